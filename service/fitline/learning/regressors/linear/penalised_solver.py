"""Ridge and the elastic net, from one pass over the rows however many penalties are tried."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import linalg

from fitline.inference.compiled import MATRIX, NUMBER, VECTOR, WHOLE, Floats, compiled
from fitline.learning.regressors.linear.design import Design
from fitline.learning.regressors.linear.least_squares_solver import LinearModel


class GramRidge(LinearModel):
    """scikit-learn's `Ridge`, with no copy of the rows."""

    def __init__(self, alpha: float = 1.0, fit_intercept: bool = True) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept

    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None = None) -> Self:
        design = Design(X, y, sample_weight, self.fit_intercept)
        return self._keep(design, ridge_path(design, [self.alpha])[0])


def ridge_path(design: Design, alphas: Sequence[float]) -> Floats:
    """A row of slopes for each alpha."""
    if design.width <= len(design.y):
        return _shifted_solutions(design.gram[:-1, :-1], design.gram[:-1, -1], alphas)
    rows = np.vstack(list(design.blocks()))
    x, y = rows[:, :-1], rows[:, -1]
    return _shifted_solutions(x @ x.T, y, alphas) @ x


def _shifted_solutions(gram: Floats, right: Floats, alphas: Sequence[float]) -> Floats:
    """Cholesky for each alpha: unlike one eigendecomposition, it is safe on unscaled columns."""
    solutions = np.empty((len(alphas), len(right)))
    for solution, alpha in zip(solutions, alphas, strict=True):
        norms = np.sqrt(np.diag(gram) + alpha)
        norms[norms == 0] = 1
        shifted = gram / norms / norms[:, None]
        np.fill_diagonal(shifted, 1)
        triangle, failed = linalg.lapack.dpotrf(shifted.T)
        if failed or np.diag(triangle).min() < 1e-6:
            solution[:] = linalg.lstsq(shifted, right / norms, cond=1e-13)[0] / norms
        else:
            solution[:] = linalg.lapack.dpotrs(triangle, right / norms)[0] / norms
    return solutions


class GramElasticNet(LinearModel):
    """scikit-learn's `ElasticNet`, by coordinate descent on the Gram matrix.

    It stops once no slope's step moves the fit by more than `tol` of the target's spread.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-8,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol

    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None = None) -> Self:
        design = Design(X, y, sample_weight, self.fit_intercept)
        slopes, self.last_step_ = self.descend(design, np.zeros(design.width))
        return self._keep(design, slopes)

    def descend(self, design: Design, start: Floats) -> tuple[Floats, float]:
        penalty = self.alpha * design.total_weight
        l1, l2 = penalty * self.l1_ratio, penalty * (1 - self.l1_ratio)
        if not l1:
            return ridge_path(design, [l2])[0], 0.0
        return _coordinate_descent(design.gram, start, l1, l2, self.max_iter, self.tol)


def elastic_net_path(design: Design, nets: Sequence[GramElasticNet]) -> Floats:
    """A row of slopes for each net. Each starts from the answer for the next larger penalty."""
    path, slopes = np.empty((len(nets), design.width)), np.zeros(design.width)
    for index in sorted(range(len(nets)), key=lambda at: (nets[at].l1_ratio, -nets[at].alpha)):
        path[index] = slopes = nets[index].descend(design, slopes)[0]
    return path


@compiled(MATRIX, VECTOR, NUMBER, NUMBER, WHOLE, NUMBER)
def _coordinate_descent(
    gram: Floats, start: Floats, l1: float, l2: float, max_sweeps: int, tolerance: float
) -> tuple[Floats, float]:
    """The slopes, and the last sweep's largest step as a share of the target's spread."""
    slopes, pulls, largest = start.copy(), gram[-1] - np.append(start, 0.0) @ gram, 0.0
    for _ in range(max_sweeps):
        largest = 0.0
        for term in range(len(slopes)):
            row = gram[term]
            pull = pulls[term] + row[term] * slopes[term]
            slope = (pull - np.sign(pull) * l1) / (row[term] + l2) if abs(pull) > l1 else 0.0
            step, slopes[term] = slope - slopes[term], slope
            if step != 0:
                for other in range(len(slopes)):
                    pulls[other] -= step * row[other]
                largest = max(largest, abs(step) * np.sqrt(row[term] / gram[-1, -1]))
        if largest <= tolerance:
            break
    return slopes, largest
