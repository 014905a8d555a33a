"""RANSAC, with a threshold that comes from a robust fit's residuals."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from fitline.errors import BadInput
from fitline.inference.compiled import Flags, Floats, Ints
from fitline.inference.forms.linear import Products
from fitline.learning.data.arrays import some_of
from fitline.learning.regressors.linear.least_squares_solver import LeastSquares
from fitline.learning.regressors.linear.linear_model import LinearModel

# Trials are drawn from and judged on a sample of the rows. The last fits take them all.
_TRIAL_ROWS = 4000
# The threshold needs only a rough fit, so just the best few of its draws are refined.
_MAX_SCALE_TRIALS, _STARTS_REFINED = 300, 4
# The inliers seldom change after this many refits.
_REFITS = 8
# In robust standard deviations: about 1% of normal errors fall beyond it.
_CUTOFF = 2.5
# For normal errors, the standard deviation over the median absolute error.
_MEDIAN_TO_SIGMA = 1.4826


@dataclass(eq=False, repr=False)
class RansacEstimator(LinearModel):
    """Least squares on the rows within `threshold_` of the fit. `outliers_` marks the others."""

    min_samples: int = 2
    residual_threshold: float | None = None
    max_trials: int = 100
    stop_probability: float = 0.99
    fit_intercept: bool = True
    products: Products | None = None
    random_state: int = 0

    def solve(self, x: Floats, y: Floats, weights: Floats | None) -> Self:
        weights = np.ones(len(y)) if weights is None else weights
        max_rows = max(_TRIAL_ROWS, 3 * self.min_samples)
        rows = some_of(np.flatnonzero(weights), max_rows, self.random_state)
        terms = x[rows] if self.products is None else self.products.expand(x[rows])
        trials = _Trials(terms, y[rows], weights[rows], self.fit_intercept, self.random_state)

        starts = trials.initial_fits()
        if self.residual_threshold is None:
            robust = trials.least_median(starts, min(self.max_trials, _MAX_SCALE_TRIALS))
            self.threshold_ = trials.threshold(robust)
            starts.append(robust)
        else:
            self.threshold_ = self.residual_threshold
        starts.append(self._best_trial(trials))
        refined = [trials.refined(residuals, self.threshold_) for residuals in starts]
        best = min(refined, key=lambda residuals: trials.truncated_loss(residuals, self.threshold_))

        inliers = np.zeros(len(y), dtype=bool)
        inliers[rows] = best <= self.threshold_
        return self._fit_inliers(x, y, weights, inliers)

    def _best_trial(self, trials: "_Trials") -> Floats:
        """Draw until a sample of inliers alone has come up with `stop_probability`."""
        best, best_share, self.n_trials_ = np.full(len(trials.y), np.inf), 0.0, 0
        while self.n_trials_ < self.max_trials:
            residuals = trials.draw(self.min_samples)
            self.n_trials_ += 1
            if (share := np.mean(residuals <= self.threshold_)) > best_share:
                best, best_share = residuals, float(share)
            if (1 - best_share**self.min_samples) ** self.n_trials_ <= 1 - self.stop_probability:
                break
        return best

    def _fit_inliers(self, x: Floats, y: Floats, weights: Floats, inliers: Flags) -> Self:
        for _ in range(3):
            if not (weights * inliers).any():
                raise BadInput(
                    "no_consensus",
                    f"No fit has rows within a residual_threshold of {self.threshold_:g}. "
                    "Raise it, or leave it out to have one chosen.",
                )
            fit = LeastSquares(self.fit_intercept, self.products).solve(x, y, weights * inliers)
            earlier, inliers = inliers, np.abs(y - fit.fitted_values(x)) <= self.threshold_
            if np.array_equal(earlier, inliers):
                break
        self.coef_, self.intercept_, self.outliers_ = fit.coef_, fit.intercept_, ~inliers
        return self


class _Trials:
    """Quick fits on some rows. Each is known only by its absolute residual on every row."""

    def __init__(self, terms: Floats, y: Floats, weights: Floats, has_intercept: bool, seed: int):
        if has_intercept:
            terms = np.column_stack([np.ones(len(y)), terms - terms.mean(axis=0)])
            y = y - np.median(y)
        # On orthonormal columns the normal equations are safe, whatever the degree.
        norms = np.linalg.norm(terms, axis=0)
        basis, triangle, _ = linalg.qr(
            terms / np.where(norms, norms, 1), mode="economic", pivoting=True
        )
        self.rank = max(int(np.count_nonzero(np.abs(np.diag(triangle)) > 1e-10)), 1)
        self.basis = np.ascontiguousarray(basis[:, : self.rank])
        self.y, self.root_weights = y, np.sqrt(weights / weights.mean())
        self.random = np.random.default_rng(seed)
        # A fit can pass through `rank` rows, so the median that counts is that of the others.
        self.middle = min((len(y) + self.rank) // 2, len(y) - 1)
        self.spread = float(np.median(np.abs(y)) or np.abs(y).mean() or 1)
        self.rounding = 1e-8 * self.spread

    def residuals(self, rows: Ints) -> Floats:
        some = self.basis[rows] * self.root_weights[rows, None]
        gram = some.T @ some
        # Some rows may say nothing of a term, as with a rare category.
        gram.flat[:: self.rank + 1] += 1e-13 * gram.trace() / self.rank + 1e-300
        coef = linalg.lapack.dposv(gram, (self.y[rows] * self.root_weights[rows]) @ some)[1]
        residuals: Floats = np.abs(self.y - self.basis @ coef)
        return residuals

    def draw(self, size: int) -> Floats:
        rows = self.random.choice(len(self.y), min(size, len(self.y)), replace=False)
        return self.residuals(rows)

    def initial_fits(self) -> list[Floats]:
        """Least squares and the median. With many terms, few random draws do as well."""
        return [self.residuals(np.arange(len(self.y))), np.abs(self.y)]

    def median(self, residuals: Floats) -> float:
        """Zero where most rows, and more than any fit could pass through, lie on this one."""
        if np.count_nonzero(residuals <= self.rounding) > max(len(residuals) / 2, self.rank + 1):
            return 0.0
        return float(np.partition(residuals, self.middle)[self.middle])

    def least_median(self, starts: list[Floats], draws: int) -> Floats:
        """Least median of squares: the best draws, each refitted to the half that it fits best."""
        drawn = sorted((self.draw(self.rank) for _ in range(draws)), key=self.median)
        fits = []
        for residuals in starts + drawn[:_STARTS_REFINED]:
            fits.append(residuals)
            for _ in range(_REFITS // 2):
                best_half = np.argpartition(residuals, self.middle)[: self.middle + 1]
                residuals = self.residuals(best_half)
            fits.append(residuals)
        return min(fits, key=self.median)

    def threshold(self, residuals: Floats) -> float:
        if (median := self.median(residuals)) > self.rounding:
            # A fit to few rows understates their noise.
            small_sample = 1 + 5 / max(len(residuals) - self.rank, 1)
            return _CUTOFF * _MEDIAN_TO_SIGMA * small_sample * median
        # With no noise to measure, stay well short of the nearest row that is off the fit.
        nearest = residuals[residuals > self.rounding].min(initial=math.inf)
        return float(max(min(nearest / 2, self.spread / 100), self.rounding))

    def refined(self, residuals: Floats, threshold: float) -> Floats:
        """Refit to the inliers until they stay the same."""
        for _ in range(_REFITS):
            if not (inliers := residuals <= threshold).any():
                break
            residuals = self.residuals(np.flatnonzero(inliers))
            if np.array_equal(inliers, residuals <= threshold):
                break
        return residuals

    def truncated_loss(self, residuals: Floats, threshold: float) -> float:
        return float(np.square(self.root_weights * np.minimum(residuals / threshold, 1)).sum())
