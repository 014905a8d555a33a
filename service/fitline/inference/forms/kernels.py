"""Weighted sums of a kernel over stored points: support vectors and Gaussian processes."""

import math
from collections.abc import Iterator
from functools import cached_property, reduce
from typing import Literal

import numpy as np

from fitline.inference.compiled import MATRIX, STACK, Floats, compiled
from fitline.inference.forms.kernel_functions import decay, matern
from fitline.inference.serialization import stored

Shape = Literal["rbf", "matern", "rational_quadratic", "periodic", "dot"]

# Few enough kernel values to stay in the processor's cache.
_CELLS_AT_ONCE = 1 << 15


@stored("Factor")
class Factor:
    """A kernel on the columns multiplied by `scales`, with `r` the distance between two rows.

    - rbf: exp(-r² / 2)
    - matern: of order `a`, which is 0.5, 1.5 or 2.5
    - rational_quadratic: (1 + r² / 2a) ^ -a
    - periodic: exp(-2 sin²(π r) / a²)
    - dot: (x · y + a) ^ b
    """

    shape: Shape
    scales: Floats
    a: float = 0.0
    b: float = 1.0

    def anchor(self, points: Floats) -> Floats:
        """Points laid out for `between`, which may be called many times with them."""
        return np.ascontiguousarray((points * self.scales).T)

    def between(self, rows: Floats, anchors: Floats) -> Floats:
        scaled = rows * self.scales
        if self.shape == "dot":
            return _whole_power(scaled @ anchors + self.a, int(self.b))
        return self.of_squares(squared_distances(scaled, anchors))

    def within(self, rows: Floats) -> Floats:
        """The kernel among each set of rows, shaped (..., rows, columns)."""
        scaled = rows * self.scales
        if self.shape == "dot":
            return _whole_power(scaled @ scaled.swapaxes(-1, -2) + self.a, int(self.b))
        return self.of_squares(squares_within(scaled))

    def diagonal(self, rows: Floats) -> Floats:
        if self.shape == "dot":
            return _whole_power(np.square(rows * self.scales).sum(axis=1) + self.a, int(self.b))
        return np.ones(len(rows))

    def of_squares(self, squares: Floats) -> Floats:
        """The kernel at these squared distances."""
        if self.shape == "rbf":
            return decay(0.5 * squares)
        if self.shape == "rational_quadratic":
            return decay(self.a * np.log1p(squares / (2 * self.a)))
        if self.shape == "periodic":
            return decay(2 * np.square(np.sin(np.pi * np.sqrt(squares)) / self.a))
        return matern(squares, self.a)


@stored("Product")
class Product:
    variance: float
    factors: tuple[Factor, ...]


@stored("Kernel")
class Kernel:
    """A sum of products."""

    products: tuple[Product, ...]

    def anchor(self, points: Floats) -> list[list[Floats]]:
        return [[factor.anchor(points) for factor in each.factors] for each in self.products]

    def blocks(
        self, rows: Floats, anchors: list[list[Floats]], points: int
    ) -> Iterator[tuple[slice, float, Floats]]:
        """For a few rows at a time, each product's variance and its factors at the points."""
        step = max(4, _CELLS_AT_ONCE // max(points, 1))
        for start in range(0, len(rows), step):
            some = rows[start : start + step]
            for product, laid_out in zip(self.products, anchors, strict=True):
                values = list(
                    map(Factor.between, product.factors, [some] * len(laid_out), laid_out)
                )
                block = reduce(np.multiply, values) if values else np.ones((len(some), points))
                yield slice(start, start + step), product.variance, block

    def between(self, rows: Floats, points: Floats) -> Floats:
        values = np.zeros((len(rows), len(points)))
        for where, variance, block in self.blocks(rows, self.anchor(points), len(points)):
            values[where] += variance * block
        return values

    def within(self, rows: Floats) -> Floats:
        total = np.zeros((*rows.shape[:-1], rows.shape[-2]))
        for product in self.products:
            values = (factor.within(rows) for factor in product.factors)
            total += math.prod(values, start=product.variance)
        return total

    def diagonal(self, rows: Floats) -> Floats:
        total = np.zeros(len(rows))
        for product in self.products:
            total += product.variance * np.prod([f.diagonal(rows) for f in product.factors], axis=0)
        return total


@stored("KernelSum")
class KernelSum:
    """A Gaussian process has `explained`: its variance is k(x, x) + noise - |k(x) explained|²."""

    kernel: Kernel
    points: Floats
    weights: Floats
    intercept: float = 0.0
    explained: Floats | None = None
    noise: float = 0.0

    @cached_property
    def anchors(self) -> list[list[Floats]]:
        return self.kernel.anchor(self.points)

    def predict(self, encoded: Floats) -> Floats:
        values = np.full(len(encoded), self.intercept)
        for where, variance, block in self.kernel.blocks(encoded, self.anchors, len(self.points)):
            values[where] += variance * (block @ self.weights)
        return values

    def std(self, encoded: Floats) -> Floats | None:
        if self.explained is None:
            return None
        projected = self.kernel.between(encoded, self.points) @ self.explained
        explained = np.square(projected).sum(axis=1)
        variances: Floats = np.maximum(self.kernel.diagonal(encoded) - explained, 0) + self.noise
        return np.sqrt(variances)


def squares_within(rows: Floats) -> Floats:
    """Squared distances among each set of rows, shaped (..., rows, columns)."""
    sets = np.ascontiguousarray(rows).reshape(-1, *rows.shape[-2:])
    return _squares_within(sets).reshape(*rows.shape[:-1], -1)


def _whole_power(values: Floats, power: int) -> Floats:
    return reduce(np.multiply, [values] * power, np.ones_like(values)) if power != 1 else values


@compiled(MATRIX, MATRIX, reorder_sums=True)
def squared_distances(rows: Floats, anchors: Floats) -> Floats:
    """Summed from differences: expanding the square would lose the digits of near points."""
    squares, in_fours = np.zeros((len(rows), anchors.shape[1])), len(anchors) // 4 * 4
    for row in range(len(rows)):
        totals, values = squares[row], rows[row]
        # Four columns a pass, since reading and writing the totals costs more than the arithmetic.
        for column in range(0, in_fours, 4):
            a, b, c, d = values[column], values[column + 1], values[column + 2], values[column + 3]
            for point in range(len(totals)):
                totals[point] += (
                    (a - anchors[column, point]) ** 2
                    + (b - anchors[column + 1, point]) ** 2
                    + (c - anchors[column + 2, point]) ** 2
                    + (d - anchors[column + 3, point]) ** 2
                )
        for column in range(in_fours, len(anchors)):
            value, others = values[column], anchors[column]
            for point in range(len(totals)):
                totals[point] += (value - others[point]) ** 2
    return squares


@compiled(STACK)
def _squares_within(sets: Floats) -> Floats:
    squares = np.empty((len(sets), sets.shape[1], sets.shape[1]))
    for index in range(len(sets)):
        squares[index] = squared_distances(sets[index], np.ascontiguousarray(sets[index].T))
    return squares
