"""RANSAC, with a threshold that comes from a robust fit's residuals."""

import math
from typing import Self

import numpy as np
from scipy import linalg

from fitline.errors import BadInput
from fitline.inference.compiled import Flags, Floats
from fitline.inference.forms.linear import Products
from fitline.learning.data.arrays import some_of
from fitline.learning.regressors.linear.least_squares_solver import LeastSquares, LinearModel

# Trials are drawn from and judged on a sample of the rows. The last fits take them all.
_TRIAL_ROWS = 4000
_MAX_SCALE_TRIALS = 300
_STARTS_REFINED = 4
_REFITS = 8
# In robust standard deviations: about 1% of normal errors fall beyond it.
_CUTOFF = 2.5
_MEDIAN_TO_SIGMA = 1.4826


class RansacEstimator(LinearModel):
    """Least squares on the rows within `threshold_` of the fit. `outliers_` marks the others."""

    def __init__(
        self,
        min_samples: int = 2,
        residual_threshold: float | None = None,
        max_trials: int = 100,
        stop_probability: float = 0.99,
        fit_intercept: bool = True,
        products: Products | None = None,
        random_state: int = 0,
    ) -> None:
        self.min_samples = min_samples
        self.residual_threshold = residual_threshold
        self.max_trials = max_trials
        self.stop_probability = stop_probability
        self.fit_intercept = fit_intercept
        self.products = products
        self.random_state = random_state

    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None = None) -> Self:
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        max_rows = max(_TRIAL_ROWS, 3 * self.min_samples)
        rows = some_of(np.flatnonzero(weights), max_rows, self.random_state)
        terms = X[rows] if self.products is None else self.products.expand(X[rows])
        trials = _Trials(terms, y[rows], weights[rows], self.fit_intercept, self.random_state)

        starts = trials.plain_fits()
        if self.residual_threshold is None:
            robust = trials.least_median(starts, min(self.max_trials, _MAX_SCALE_TRIALS))
            self.threshold_ = trials.threshold(robust)
            starts.append(robust)
        else:
            self.threshold_ = self.residual_threshold
        starts.append(self._best_trial(trials))
        settled = [trials.settled(errors, self.threshold_) for errors in starts]
        best = min(settled, key=lambda errors: trials.capped_loss(errors, self.threshold_))

        trusted = np.zeros(len(y), dtype=bool)
        trusted[rows] = best <= self.threshold_
        return self._fit_inliers(X, y, weights, trusted)

    def _best_trial(self, trials: "_Trials") -> Floats:
        """Draw until a sample of inliers alone has come up with `stop_probability`."""
        best, best_share, self.n_trials_ = np.full(len(trials.y), np.inf), 0.0, 0
        while self.n_trials_ < self.max_trials:
            errors = trials.draw(self.min_samples)
            self.n_trials_ += 1
            if (share := np.mean(errors <= self.threshold_)) > best_share:
                best, best_share = errors, float(share)
            if (1 - best_share**self.min_samples) ** self.n_trials_ <= 1 - self.stop_probability:
                break
        return best

    def _fit_inliers(self, x: Floats, y: Floats, weights: Floats, trusted: Flags) -> Self:
        for _ in range(3):
            if not (weights * trusted).any():
                raise BadInput(
                    "no_consensus",
                    f"No fit has rows within a residual_threshold of {self.threshold_:g}. "
                    "Raise it, or leave it out to have one chosen.",
                )
            fit = LeastSquares(self.fit_intercept, self.products).fit(x, y, weights * trusted)
            earlier, trusted = trusted, np.abs(y - fit.predict(x)) <= self.threshold_
            if np.array_equal(earlier, trusted):
                break
        self.coef_, self.intercept_, self.outliers_ = fit.coef_, fit.intercept_, ~trusted
        self.n_features_in_ = x.shape[1]
        return self


class _Trials:
    """Quick fits on some rows. Each is known only by the size of its error on every row."""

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
        self.y, self.roots = y, np.sqrt(weights / weights.mean())
        self.random = np.random.default_rng(seed)
        # A fit can pass through `rank` rows, so the median that counts is that of the others.
        self.middle = min((len(y) + self.rank) // 2, len(y) - 1)
        self.spread = float(np.median(np.abs(y)) or np.abs(y).mean() or 1)
        self.rounding = 1e-8 * self.spread

    def errors(self, rows: np.ndarray) -> Floats:
        some = self.basis[rows] * self.roots[rows, None]
        gram = some.T @ some
        # Some rows may say nothing of a term, as with a rare category.
        gram.flat[:: self.rank + 1] += 1e-13 * gram.trace() / self.rank + 1e-300
        slopes = linalg.lapack.dposv(gram, (self.y[rows] * self.roots[rows]) @ some)[1]
        errors: Floats = np.abs(self.y - self.basis @ slopes)
        return errors

    def draw(self, size: int) -> Floats:
        return self.errors(self.random.choice(len(self.y), min(size, len(self.y)), replace=False))

    def plain_fits(self) -> list[Floats]:
        """Least squares and the median. With many terms, few random draws do as well."""
        return [self.errors(np.arange(len(self.y))), np.abs(self.y)]

    def median(self, errors: Floats) -> float:
        """Zero where most rows, and more than any fit could pass through, lie on this one."""
        if np.count_nonzero(errors <= self.rounding) > max(len(errors) / 2, self.rank + 1):
            return 0.0
        return float(np.partition(errors, self.middle)[self.middle])

    def least_median(self, starts: list[Floats], draws: int) -> Floats:
        """The best of many draws, each of the leaders refitted to the half that it fits best."""
        drawn = sorted((self.draw(self.rank) for _ in range(draws)), key=self.median)
        fits = []
        for errors in starts + drawn[:_STARTS_REFINED]:
            fits.append(errors)
            for _ in range(_REFITS // 2):
                errors = self.errors(np.argpartition(errors, self.middle)[: self.middle + 1])
            fits.append(errors)
        return min(fits, key=self.median)

    def threshold(self, errors: Floats) -> float:
        if (median := self.median(errors)) > self.rounding:
            small_sample = 1 + 5 / max(len(errors) - self.rank, 1)
            return _CUTOFF * _MEDIAN_TO_SIGMA * small_sample * median
        # With no noise to measure, stay well short of the nearest row that is off the fit.
        nearest = errors[errors > self.rounding].min(initial=math.inf)
        return float(max(min(nearest / 2, self.spread / 100), self.rounding))

    def settled(self, errors: Floats, threshold: float) -> Floats:
        """Refit to the inliers until they stay the same."""
        for _ in range(_REFITS):
            if not (inliers := errors <= threshold).any():
                break
            errors = self.errors(np.flatnonzero(inliers))
            if np.array_equal(inliers, errors <= threshold):
                break
        return errors

    def capped_loss(self, errors: Floats, threshold: float) -> float:
        return float(np.square(self.roots * np.minimum(errors / threshold, 1)).sum())
