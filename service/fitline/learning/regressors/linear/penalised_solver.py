"""Ridge and the elastic net, from one pass over the rows however many penalties are tried."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fitline.inference.compiled import (
    INDEXES,
    MATRIX,
    NUMBER,
    VECTOR,
    WHOLE,
    Floats,
    Ints,
    compiled,
)
from fitline.learning.regressors.linear.design_matrix import DesignMatrix
from fitline.learning.regressors.linear.linear_model import LinearModel
from fitline.learning.regressors.linear.normal_equations import (
    solve_gram,
    terms_at_bound,
    with_signs,
)


@dataclass(eq=False, repr=False)
class GramRidge(LinearModel):
    """scikit-learn's `Ridge`, with no copy of the rows."""

    alpha: float = 1.0
    fit_intercept: bool = True
    signs: Ints | None = None

    def solve(self, x: Floats, y: Floats, weights: Floats | None) -> Self:
        design = DesignMatrix(x, y, weights, self.fit_intercept)
        return self._set_coef(design, ridge_path(design, [self.alpha], self.signs)[0])


def ridge_path(design: DesignMatrix, alphas: Sequence[float], signs: Ints | None = None) -> Floats:
    """A row of coefficients for each alpha."""
    if signs is None and design.width > len(design.y):
        rows = np.vstack(list(design.blocks()))
        x, y = rows[:, :-1], rows[:, -1]
        products = x @ x.T
        return np.array([solve_gram(products, y, alpha) for alpha in alphas]) @ x
    gram, path = design.gram, np.zeros((len(alphas), design.width))
    for coef, alpha in zip(path, alphas, strict=True):
        kept = slice(None) if signs is None else ~terms_at_bound(gram, signs, alpha)
        coef[kept] = solve_gram(gram[:-1, :-1][kept][:, kept], gram[:-1, -1][kept], alpha)
    return with_signs(path, signs)


@dataclass(eq=False, repr=False)
class GramElasticNet(LinearModel):
    """scikit-learn's `ElasticNet`, by coordinate descent on the Gram matrix.

    It stops once no coefficient's step moves the fit by more than `tol` of the target's spread.
    """

    alpha: float = 1.0
    l1_ratio: float = 0.5
    fit_intercept: bool = True
    max_iter: int = 1000
    tol: float = 1e-8
    signs: Ints | None = None

    def solve(self, x: Floats, y: Floats, weights: Floats | None) -> Self:
        design = DesignMatrix(x, y, weights, self.fit_intercept)
        coef, self.last_step_, self.n_iter_ = self.descend(design, np.zeros(design.width))
        return self._set_coef(design, coef)

    def descend(self, design: DesignMatrix, start: Floats) -> tuple[Floats, float, int]:
        penalty = self.alpha * design.total_weight
        l1, l2 = penalty * self.l1_ratio, penalty * (1 - self.l1_ratio)
        if not l1:
            return ridge_path(design, [l2], self.signs)[0], 0.0, 1
        signs = np.zeros(design.width, np.int64) if self.signs is None else self.signs
        return _coordinate_descent(design.gram, signs, start, l1, l2, self.max_iter, self.tol)


def elastic_net_path(design: DesignMatrix, nets: Sequence[GramElasticNet]) -> Floats:
    """A row of coefficients for each net. Each is warm-started from the next larger alpha."""
    path, coef = np.empty((len(nets), design.width)), np.zeros(design.width)
    for index in sorted(range(len(nets)), key=lambda at: (nets[at].l1_ratio, -nets[at].alpha)):
        path[index] = coef = nets[index].descend(design, coef)[0]
    return path


@compiled(MATRIX, INDEXES, VECTOR, NUMBER, NUMBER, WHOLE, NUMBER)
def _coordinate_descent(
    gram: Floats, signs: Ints, start: Floats, l1: float, l2: float, max_iter: int, tol: float
) -> tuple[Floats, float, int]:
    """The coefficients, the last pass's largest step over the target's spread, and the passes."""
    coef, correlations = start.copy(), gram[-1] - np.append(start, 0.0) @ gram
    largest, n_iter = np.inf, 0
    while largest > tol and n_iter < max_iter:
        largest, n_iter = 0.0, n_iter + 1
        for term in range(len(coef)):
            row = gram[term]
            partial = correlations[term] + row[term] * coef[term]
            excess = abs(partial) - l1 if partial * signs[term] >= 0 else 0.0
            shrunk = np.sign(partial) * excess / (row[term] + l2) if excess > 0 else 0.0
            step, coef[term] = shrunk - coef[term], shrunk
            if step != 0:
                for other in range(len(coef)):
                    correlations[other] -= step * row[other]
                largest = max(largest, abs(step) * np.sqrt(row[term] / gram[-1, -1]))
    return coef, largest, n_iter
