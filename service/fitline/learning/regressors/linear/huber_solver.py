"""Huber regression by reweighted least squares."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fitline.inference.compiled import Floats, Ints
from fitline.learning.regressors.linear.design_matrix import DesignMatrix
from fitline.learning.regressors.linear.linear_model import LinearModel
from fitline.learning.regressors.linear.penalised_solver import ridge_path

# Updates of σ in a round. Each costs far less than the round's ridge fit.
_SCALE_STEPS = 4


@dataclass(eq=False, repr=False)
class ReweightedHuber(LinearModel):
    """Minimises what scikit-learn's `HuberRegressor` does, on data of any scale.

    That is `Σ σ (1 + huber(residual / σ)) + alpha × |coef|²`. For a given σ a weighted ridge
    fit lowers it, and for given `coef` the best σ is the root mean square of the clipped residuals.
    scikit-learn's L-BFGS is as quick on tame data, but stops far from the minimum beside a huge
    outlier or an unscaled column.
    """

    epsilon: float = 1.35
    alpha: float = 0.0
    max_iter: int = 100
    tol: float = 1e-5
    fit_intercept: bool = True
    signs: Ints | None = None

    def solve(self, x: Floats, y: Floats, weights: Floats | None) -> Self:
        weights = np.ones(len(y)) if weights is None else weights
        residuals = y - np.median(y) * self.fit_intercept
        scale = float(np.median(np.abs(residuals)) or np.abs(residuals).mean() or 1)
        min_scale, self.n_iter_, self.converged_ = 1e-10 * scale, 0, False
        while self.n_iter_ < self.max_iter and not self.converged_:
            threshold = self.epsilon * scale
            huber_weights = threshold / np.maximum(np.abs(residuals), threshold)
            design = DesignMatrix(x, y, weights * huber_weights, self.fit_intercept)
            self._set_coef(design, ridge_path(design, [self.alpha * scale], self.signs)[0])
            earlier, residuals = residuals, y - self.fitted_values(x)
            squares, earlier_scale = np.square(residuals), scale
            for _ in range(_SCALE_STEPS):
                clipped = np.minimum(squares, (self.epsilon * scale) ** 2)
                scale = max(float(np.sqrt(weights @ clipped / weights.sum())), min_scale)
            moved = np.abs(residuals - earlier).mean() + abs(scale - earlier_scale)
            self.converged_ = bool(moved <= self.tol * scale + min_scale)
            self.n_iter_ += 1
        self.scale_ = scale
        self.outliers_ = np.abs(residuals) > self.epsilon * scale
        return self
