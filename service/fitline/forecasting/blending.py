"""The members' weights, from their errors in the backtests.

Weights that fit a few origins best seldom beat even ones later (the forecast combination puzzle).
So they start from a prior, and move only as far as the backtests are evidence.
"""

from dataclasses import dataclass

import numpy as np

from fitline.forecasting.backtest import Backtest
from fitline.inference.compiled import Flags, Floats, Ints
from fitline.inference.forms.forecaster import MEMBERS
from fitline.learning.auto.weights import blend_weights
from fitline.learning.data.arrays import some_of
from fitline.learning.objectives import Objective

_ORDINARY = {"exponential_smoothing": 0.12, "theta": 0.13, "huber": 0.35, "gradient_boosting": 0.4}
_INTERMITTENT_MEDIAN = {"huber": 0.4, "gradient_boosting": 0.6}
_INTERMITTENT_MEAN = {"exponential_smoothing": 0.25, "theta": 0.25, "gradient_boosting": 0.5}
# The prior counts as this many horizons of backtests, each of an unrelated series.
_PRIOR_HORIZONS = 300
# A large gain is no chance: the evidence doubles with each 2.8% by which the loss is less.
_GAIN_POWER, _MAX_GAIN = 25, 10
# A fold counts as this share of the next, whose fit was more like the final one.
_FOLD_DECAY = 0.7
# A member that errs this many times as much as the best would only offset a passing bias.
_MAX_ERROR_RATIO = 2
_MIN_WEIGHT = 0.025
_MAX_ROWS = 50_000
# In typical changes. A larger error is a break that no member could foresee.
_MAX_ERROR, _NO_ERROR = 30, 1e-6


@dataclass(frozen=True)
class Blender:
    objective: Objective
    horizon: int
    has_seasons: bool

    @property
    def prior(self) -> Floats:
        """A row for ordinary series, and a row for intermittent ones."""
        sparse = _INTERMITTENT_MEAN if self.objective.is_for_the_mean else _INTERMITTENT_MEDIAN
        return np.array([[row.get(name, 0.0) for name in MEMBERS] for row in (_ORDINARY, sparse)])

    def weights(self, backtest: Backtest, is_used: Flags | bool = True) -> Floats:
        forecasts, weights = backtest.forecasts, self.prior
        is_used = is_used & (forecasts.scales > 0)
        for own, is_intermittent in zip(weights, (False, True), strict=True):
            rows = np.flatnonzero(is_used & (forecasts.is_intermittent == is_intermittent))
            if len(rows) < len(MEMBERS):
                continue
            best, gain = self._best(backtest, some_of(rows, _MAX_ROWS), own)
            # Series move together, so many of them are worth less than as many separate periods.
            periods = np.ptp(backtest.origins[rows] + forecasts.steps[rows]) + 1
            series = np.count_nonzero(np.bincount(backtest.series[rows]))
            evidence = periods / self.horizon * series**0.5 * gain**_GAIN_POWER
            own += evidence / (evidence + _PRIOR_HORIZONS) * (best - own)
            own[own < _MIN_WEIGHT] = 0
            own /= own.sum()
        return weights

    def nested_forecasts(self, backtest: Backtest) -> Floats:
        """Each fold's blend, by weights from the values that were in by its first origin."""
        values, periods = np.empty(len(backtest.truth)), backtest.origins + backtest.forecasts.steps
        for fold in np.unique(backtest.folds):
            is_own = backtest.folds == fold
            weights = self.weights(backtest, periods <= backtest.origins[is_own].min())
            values[is_own] = backtest.forecasts.blended(weights)[is_own]
        return values

    def _best(self, backtest: Backtest, rows: Ints, prior: Floats) -> tuple[Floats, float]:
        """The weights with the least loss, and how many times less it is than the prior's."""
        forecasts, folds = backtest.forecasts, backtest.folds[rows]
        members = np.maximum(forecasts.members[rows].T, forecasts.floors[rows])
        errors = (members - backtest.truth[rows]) / forecasts.scales[rows]
        errors = np.clip(errors, -_MAX_ERROR, _MAX_ERROR)
        shares = _FOLD_DECAY ** (folds.max() - folds)
        shares /= shares.sum()
        if (sizes := np.abs(errors).mean(axis=1)).min() < _NO_ERROR:
            return np.eye(len(sizes))[sizes.argmin()], _MAX_GAIN
        # With no season, smoothing can already be what the seasonal members are.
        allowed = np.array([self.has_seasons or "seasonal" not in name for name in MEMBERS])
        allowed &= sizes <= _MAX_ERROR_RATIO * sizes[allowed].min()
        best = np.zeros(len(MEMBERS))
        best[allowed] = blend_weights(errors[allowed], shares, self.objective)
        before, after = (
            shares @ self.objective.loss(w @ errors, 0 * shares) for w in (prior, best)
        )
        return best, float(np.clip(before / max(after, _NO_ERROR**2), 1, _MAX_GAIN))
