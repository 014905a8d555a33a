"""Ridge and the elastic net, from one pass over the rows however many penalties are tried."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from scipy import linalg

from fitline.inference.compiled import Floats
from fitline.learning.estimators.design import Design
from fitline.learning.estimators.least_squares import LinearModel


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
