"""The members' weights, from their errors in the backtests."""

import numpy as np

from fitline.forecasting.backtest import Backtest
from fitline.inference.compiled import Flags, Floats
from fitline.learning.auto.weights import blend_weights
from fitline.learning.data.arrays import some_of
from fitline.learning.objectives import Objective

# Of the members, before any backtest: for ordinary series, and for intermittent ones.
PRIOR = np.array([[0.0, 0.15, 0.15, 0.3, 0.4], [0.0, 0.05, 0.05, 0.3, 0.6]])
# The prior counts as this many horizons of backtests, each of an unrelated series.
_PRIOR_HORIZONS = 10
_MAX_ROWS = 50_000
# In typical changes. A larger error is a break that no member could foresee.
_MAX_ERROR = 30
_EVIDENCE_POWER = 8


def choose_weights(
    backtest: Backtest, is_used: Flags, horizon: int, objective: Objective
) -> Floats:
    forecasts, weights = backtest.forecasts, PRIOR.copy()
    scales = forecasts.sizes[:, 0]
    for kind, is_own in enumerate((~forecasts.is_intermittent, forecasts.is_intermittent)):
        rows = np.flatnonzero(is_used & is_own & (scales > 0))
        if len(rows) < len(PRIOR[kind]):
            continue
        # Series move together, so many of them are worth less than as many separate periods.
        periods = np.ptp(backtest.origins[rows] + forecasts.steps[rows]) + 1
        evidence = periods / horizon * len(np.unique(backtest.series[rows])) ** 0.5
        rows = some_of(rows, _MAX_ROWS)
        members = np.maximum(forecasts.members[rows], forecasts.floors[rows, None])
        errors = np.clip((members.T - backtest.truth[rows]) / scales[rows], -_MAX_ERROR, _MAX_ERROR)
        sizes = np.abs(errors).mean(axis=1)
        if sizes.min() < 1e-6:
            weights[kind] = np.arange(len(sizes)) == sizes.argmin()
            continue
        found = blend_weights(errors, np.full(len(rows), 1 / len(rows)), objective)
        # Where the prior is plainly worse, little evidence is enough.
        losses = [
            objective.loss(each @ errors, np.zeros(len(rows))).mean()
            for each in (PRIOR[kind], found)
        ]
        evidence *= max(losses[0] / losses[1], 1) ** _EVIDENCE_POWER
        share = evidence / (evidence + _PRIOR_HORIZONS)
        weights[kind] += share * (found - weights[kind])
    return weights


def honest_forecasts(backtest: Backtest, horizon: int, objective: Objective) -> Floats:
    """Each fold's blend, by weights from the values that were in by its first origin."""
    values, periods = np.empty(len(backtest.truth)), backtest.origins + backtest.forecasts.steps
    for fold in np.unique(backtest.folds):
        is_own = backtest.folds == fold
        is_earlier = periods <= backtest.origins[is_own].min()
        weights = choose_weights(backtest, is_earlier, horizon, objective)
        values[is_own] = backtest.forecasts.blended(weights)[is_own]
    return values
