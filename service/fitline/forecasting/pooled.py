"""Fitting the regressions on lags that all series share, with the ordinary regressors."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fitline.inference.compiled import Flags, Floats
from fitline.inference.component import Component
from fitline.inference.schema import Feature, Schema
from fitline.inference.series.history import History, Queries
from fitline.inference.series.lags import lags_of
from fitline.inference.series.pooled import Design, PooledModels
from fitline.learning.data.arrays import Data
from fitline.learning.data.folds import Folds
from fitline.learning.objectives import Objective
from fitline.learning.preprocessing.encoding import encode
from fitline.learning.regressors.base import Regressor
from fitline.learning.regressors.linear.robust import Huber
from fitline.learning.regressors.trees.gradient_boosting import GradientBoosting
from fitline.learning.request import TrainingRequest

# The rows to fit on, in a fold and in the end.
FOLD_ROWS, FINAL_ROWS = 12_000, 40_000
_MIN_ROWS = 30
# An origin needs this many values before it to have a scale.
_FIRST_ORIGIN = 2
# A row's age is a uniform share of its series' length, raised to this power.
_RECENCY = 2.0
# In typical changes. A larger one is a break, which nothing in the lags foretells.
_MAX_TARGET = 30
# These count values of the history, of which each may be the target of many rows. The penalty
# grows with the horizon, since the errors within one horizon go together.
_PENALTY, _PENALTY_A_STEP, _VALUES_A_LEAF = 200, 20, 15
_FEW_VALUES = 1000
# Huber's thresholds: nearly the absolute error, and squared for all but wild errors.
_FOR_THE_MEDIAN, _FOR_THE_MEAN = 1.1, 4.0
# The final fit takes more and smaller steps than a fold's, which makes it vary less.
_ROWS_A_ROUND, _MIN_ROUNDS, _RATE_TIMES_ROUNDS = 220, 80, 11


@dataclass(frozen=True, eq=False)
class PooledFitter:
    history: History
    design: Design
    known: tuple[Feature, ...]
    objective: Objective
    seed: int
    until: float = math.inf
    """When, on the wall clock, boosting stops."""

    def fit(self, cutoff: int, rows: int) -> PooledModels:
        """On about this many past forecasts whose true value was in by the period `cutoff`."""
        queries, truth = self._sample(cutoff, rows)
        lags = lags_of(self.history, queries)
        if (is_usable := lags.scales > 0).sum() < _MIN_ROWS:
            return PooledModels()
        target = (truth - lags.centres) / np.where(is_usable, lags.scales, 1)
        target = np.clip(target, -_MAX_TARGET, _MAX_TARGET)
        for_linear, for_trees = self.design.matrices(self.history, queries, lags)
        cells = self.history.offsets[queries.series] + queries.origins + queries.steps
        values, for_the_mean = len(np.unique(cells)), self.objective.is_for_the_mean

        penalty = _PENALTY + _PENALTY_A_STEP * self.design.horizon
        # In a short history, so much would hide most of a known column's effect.
        penalty = min(penalty, 1 + values // 3) if self.known and values < _FEW_VALUES else penalty
        epsilon = _FOR_THE_MEAN if for_the_mean else _FOR_THE_MEDIAN
        huber = Huber(alpha=penalty * len(cells) / values, epsilon=epsilon, max_iter=5)
        rounds = max(rows // _ROWS_A_ROUND, _MIN_ROUNDS)
        boosting = GradientBoosting(
            objective="l2" if for_the_mean else "l1",
            min_child_samples=round(_VALUES_A_LEAF * len(cells) / values),
            n_estimators=rounds,
            learning_rate=_RATE_TIMES_ROUNDS / rounds,
            max_bin=63,
            colsample_bytree=0.35,
        )
        return PooledModels(
            self._fit(huber, for_linear, target, is_usable & ~lags.is_intermittent),
            self._fit(boosting, for_trees, target, is_usable, self.known),
        )

    def _sample(self, cutoff: int, count: int) -> tuple[Queries, Floats]:
        """Drawn towards recent origins. A long series gives more, but not in proportion."""
        history, horizon = self.history, self.design.horizon
        lasts = np.clip(cutoff - history.firsts, -1, history.lengths - 1)
        spans = np.maximum(lasts - _FIRST_ORIGIN, 0)
        count = min(count, 2 * int((spans * np.minimum(spans, horizon)).sum()))
        random, shares = np.random.default_rng(self.seed), np.cumsum(np.sqrt(spans))
        series = np.searchsorted(shares, np.sort(random.random(count)) * shares[-1], "right")
        spans = spans[series]
        steps = 1 + (random.random(count) * np.minimum(spans, horizon)).astype(np.int64)
        ages = (random.random(count) ** _RECENCY * (spans - steps + 1)).astype(np.int64)
        return history.observed(series, lasts[series] - ages - steps, steps)

    def _fit(
        self,
        regressor: Regressor,
        matrix: Floats,
        target: Floats,
        is_used: Flags,
        last_columns: tuple[Feature, ...] = (),
    ) -> Component | None:
        if is_used.sum() < _MIN_ROWS:
            return None
        lags = range(matrix.shape[1] - len(last_columns))
        data = Data(
            request=TrainingRequest(target="", seed=self.seed),
            schema=Schema((*(Feature(f"lag {index}", "number") for index in lags), *last_columns)),
            matrix=matrix,
            target=target,
            weights=None,
            row_numbers=np.arange(len(target)),
            folds=Folds(np.full((1, len(target)), -1), 0, "time"),
        )
        encoded = encode(data, np.flatnonzero(is_used), regressor.encoding(), served=False)
        (component,) = encoded.model(
            regressor.form(regressor.fit(replace(encoded, until=self.until)))
        )
        return component
