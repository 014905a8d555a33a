"""Huber regression by reweighted least squares."""

from typing import Self

import numpy as np

from fitline.inference.compiled import Floats
from fitline.learning.regressors.linear.design import Design
from fitline.learning.regressors.linear.least_squares_solver import LinearModel
from fitline.learning.regressors.linear.penalised_solver import ridge_path

_SCALE_STEPS = 4


class ReweightedHuber(LinearModel):
    """Minimises what scikit-learn's `HuberRegressor` does, on a target of any scale.

    That is `Σ σ (1 + huber(residual / σ)) + alpha × |slopes|²`. For a given σ a weighted ridge
    fit lowers it, and for given slopes the best σ is the root mean square of the clipped residuals.
    """

    def __init__(
        self,
        epsilon: float = 1.35,
        alpha: float = 0.0,
        max_iter: int = 100,
        tol: float = 1e-5,
        fit_intercept: bool = True,
    ) -> None:
        self.epsilon = epsilon
        self.alpha = alpha
        self.max_iter = max_iter
        self.tol = tol
        self.fit_intercept = fit_intercept

    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None = None) -> Self:
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        residuals = y - np.median(y) * self.fit_intercept
        scale = float(np.median(np.abs(residuals)) or np.abs(residuals).mean() or 1)
        least_scale, self.n_iter_, self.converged_ = 1e-10 * scale, 0, False
        while self.n_iter_ < self.max_iter and not self.converged_:
            reach = self.epsilon * scale
            trust = reach / np.maximum(np.abs(residuals), reach)
            design = Design(X, y, weights * trust, self.fit_intercept)
            self._keep(design, ridge_path(design, [self.alpha * scale])[0])
            earlier, residuals = residuals, y - self.predict(X)
            squares, earlier_scale = np.square(residuals), scale
            for _ in range(_SCALE_STEPS):
                clipped = np.minimum(squares, (self.epsilon * scale) ** 2)
                scale = max(float(np.sqrt(weights @ clipped / weights.sum())), least_scale)
            moved = np.abs(residuals - earlier).mean() + abs(scale - earlier_scale)
            self.converged_ = bool(moved <= self.tol * scale + least_scale)
            self.n_iter_ += 1
        self.scale_ = scale
        self.outliers_ = np.abs(residuals) > self.epsilon * scale
        return self
