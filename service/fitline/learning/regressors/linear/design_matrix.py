"""The design matrix, read a block of rows at a time so that nothing copies it whole."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.inference.compiled import MATRIX, VECTOR, Floats, compiled
from fitline.inference.forms.linear import Products

# A block of 1 MB stays in the processor's cache.
_CELLS_AT_ONCE = 1 << 17


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    """Columns `x`, or their `products`, and a target `y`. An intercept centres them all."""

    x: Floats
    y: Floats
    weights: Floats | None = None
    fit_intercept: bool = True
    products: Products | None = None

    @property
    def width(self) -> int:
        return self.x.shape[1] if self.products is None else len(self.products.parents)

    @cached_property
    def row_weights(self) -> Floats:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @cached_property
    def total_weight(self) -> float:
        return float(self.row_weights.sum())

    @cached_property
    def means(self) -> Floats:
        """Of each term, and last of the target. Zeros where there is no intercept."""
        if not self.fit_intercept:
            return np.zeros(self.width + 1)
        # Measured from the first row, a constant column centres to exactly zero.
        first = self._terms(slice(0, 1))[0]
        weights = np.ascontiguousarray(self.row_weights)
        sums = sum(_sums_from(first, self._terms(at), weights[at]) for at in self._slices())
        target = self.y[0] + self.row_weights @ (self.y - self.y[0]) / self.total_weight
        return np.append(first + sums / self.total_weight, target)

    @cached_property
    def gram(self) -> Floats:
        """The weighted products of every pair of centred terms, with the target as the last."""
        gram = np.zeros((self.width + 1, self.width + 1))
        for block in self.blocks():
            gram += block.T @ block
        return gram

    def blocks(self) -> Iterator[Floats]:
        """Centred terms and then the target, each row times the root of its weight."""
        for rows in self._slices():
            y, weights = (np.ascontiguousarray(each[rows]) for each in (self.y, self.row_weights))
            yield _centred_block(self._terms(rows), y, weights, self.means)

    def intercept(self, coef: Floats) -> Floats:
        """The intercept that goes with these coefficients, or with each row of them."""
        intercept: Floats = self.means[-1] - coef @ self.means[:-1]
        return intercept

    def predict(self, coef: Floats, X_test: Floats) -> Floats:
        """A row of predictions for each row of coefficients."""
        predictions = coef @ X_test.T
        predictions += self.intercept(coef)[:, None]
        return predictions

    def _slices(self) -> Iterator[slice]:
        # Each block is added to the whole Gram matrix, so a wide one needs enough rows to pay.
        step = max(_CELLS_AT_ONCE // (self.width + 1), min(4 * self.width, 4096))
        return (slice(start, start + step) for start in range(0, len(self.y), step))

    def _terms(self, rows: slice) -> Floats:
        x = np.ascontiguousarray(self.x[rows])
        return x if self.products is None else self.products.expand(x)


@compiled(VECTOR, MATRIX, VECTOR)
def _sums_from(origin: Floats, terms: Floats, weights: Floats) -> Floats:
    sums = np.zeros(len(origin))
    for row, weight in enumerate(weights):
        for term in range(len(origin)):
            sums[term] += weight * (terms[row, term] - origin[term])
    return sums


@compiled(MATRIX, VECTOR, VECTOR, VECTOR)
def _centred_block(terms: Floats, y: Floats, weights: Floats, means: Floats) -> Floats:
    block = np.empty((len(y), len(means)))
    for row in range(len(y)):
        root = np.sqrt(weights[row])
        for term in range(len(means) - 1):
            block[row, term] = root * (terms[row, term] - means[term])
        block[row, -1] = root * (y[row] - means[-1])
    return block
