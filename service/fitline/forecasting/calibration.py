"""The distribution of a forecast's errors, from the backtests."""

import numpy as np
from scipy import special

from fitline.forecasting.backtest import Backtest
from fitline.inference.compiled import Floats
from fitline.inference.series.errors import SCORES, ForecastErrors
from fitline.learning.data.arrays import some_of

# Of a spread's factors: the series' typical change, its errors a step ahead and at this step,
# the step, and the forecast's height. The first three add up to 1, which keeps the unit.
_PRIOR_EXPONENTS = np.array([0.3, 0.33, 0.37, 0.17, 0.5])
# That prior counts as this many errors.
_PRIOR_ERRORS = 400
# In spreads. One series that jumps after standing still must not widen the bounds of all.
_MAX_SCORE = 30
_MAX_ROWS = 50_000
_DEFAULT_RELATIVE_SIZE = 0.1
# Student's t with these degrees of freedom has the tails of most series' errors.
_TAIL_DEGREES = 4
# With this many errors beyond a quantile, it is half theirs and half Student's.
_TAIL_ERRORS = 20
# The final model errs about this much less than the folds, which had less to learn from.
_NARROWING = 0.07


def calibrate(backtest: Backtest, values: Floats) -> ForecastErrors:
    """`values` are the blend's forecasts for the backtest's rows."""
    forecasts, errors = backtest.forecasts, backtest.truth - values
    is_usable = (forecasts.levels > 0) & (forecasts.sizes[:, 1] > 0)
    relative = forecasts.sizes[is_usable, 1] / forecasts.levels[is_usable]
    relative_size = (
        float(np.minimum(relative, 1).mean()) if len(relative) else _DEFAULT_RELATIVE_SIZE
    )
    factors = forecasts.spread_factors(values, relative_size)
    rows = np.flatnonzero((factors > 0).all(axis=1))
    cells = backtest.series * 2**32 + backtest.origins + forecasts.steps
    # Forecasts of one value from several origins err together, so the values are the sample.
    a_row = len(np.unique(cells[rows])) / max(len(rows), 1)
    some = some_of(rows[~forecasts.is_intermittent[rows]], _MAX_ROWS)
    exponents = _exponents(np.log(factors[some]), np.abs(errors[some]), a_row)
    scores = errors[rows] / np.prod(factors[rows] ** exponents, axis=1)
    scores = np.clip(scores, -_MAX_SCORE, _MAX_SCORE)
    is_intermittent = forecasts.is_intermittent[rows]
    quantiles = [
        _quantiles(scores[~is_intermittent], a_row, is_centred=True),
        _quantiles(scores[is_intermittent], a_row, is_centred=False),
    ]
    is_whole = not (backtest.truth % 1).any()
    return ForecastErrors(np.array(quantiles), exponents, relative_size, is_whole)


def _exponents(logs: Floats, sizes: Floats, a_row: float) -> Floats:
    """Ridge on the errors' log sizes, towards the prior, among exponents that keep the unit."""
    if not len(sizes):
        return _PRIOR_EXPONENTS
    moves = np.array([[1, 0, -1, 0, 0], [0, 1, -1, 0, 0], [0, 0, 0, 1, 0], [0, 0, 0, 0, 1]])
    ratios = np.minimum(sizes / np.exp(logs @ _PRIOR_EXPONENTS), _MAX_SCORE)
    x, y = logs @ moves.T, np.log(ratios + 0.3 * ratios.mean() + 1e-300)
    x -= x.mean(axis=0)
    # The floor under the logarithm flattens its slope by about this much.
    found = 1.5 * np.linalg.solve(x.T @ x + _PRIOR_ERRORS / a_row * np.eye(len(moves)), x.T @ y)
    exponents: Floats = np.clip(_PRIOR_EXPONENTS + found @ moves, 0, 1)
    exponents[:3] /= exponents[:3].sum()
    return exponents


def _quantiles(scores: Floats, a_row: float, is_centred: bool) -> Floats:
    """At `SCORES`: the errors' own where they are many, and Student's in the tails beyond."""
    tails = special.ndtr(-np.abs(SCORES))
    student = -np.sign(SCORES) * special.stdtrit(_TAIL_DEGREES, tails)
    if not len(scores):
        return np.asarray(student)
    own = np.quantile(scores, special.ndtr(SCORES))
    if is_centred:
        # One period's lean says little of the next one's.
        even = np.sign(SCORES) * np.quantile(np.abs(scores), 1 - 2 * tails)
        own = (even + own - np.median(scores)) / 2
    student *= np.abs(scores).mean()
    beyond = a_row * len(scores) * tails
    share = beyond / (beyond + _TAIL_ERRORS)
    # Narrowing by a little is safe only where there are enough errors to know their size.
    narrowing = 1 - _NARROWING * share.max() ** 4
    mixed, middle = narrowing * (share * own + (1 - share) * student), len(SCORES) // 2
    # From the middle outwards, no quantile may turn back.
    below = np.minimum.accumulate(mixed[middle::-1])[:0:-1]
    return np.concatenate([below, np.maximum.accumulate(mixed[middle:])])
