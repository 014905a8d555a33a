"""What `auto` finds in the target before it tries any candidate: cycles, a trend and skew."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fitline.inference.compiled import Ints
from fitline.learning.data.arrays import Data, some_of
from fitline.learning.data.bounds import skewness
from fitline.learning.data.folds import latest_rows
from fitline.learning.data.holdouts import FORWARD_SHARE
from fitline.learning.objectives import POISSON, TWEEDIE, Objective
from fitline.learning.preprocessing.encoding import fit_trend
from fitline.learning.preprocessing.options import EncodingOptions
from fitline.learning.preprocessing.seasons import strongest_cycle
from fitline.learning.preprocessing.terms import CALENDAR
from fitline.learning.request import TransformName
from fitline.learning.selection.metrics import Scorer

_SAMPLE_ROWS = 20_000
_MAX_FEATURES_WITH_CYCLES = 30
_SKEWED = 0.9
_PROMINENT = 60
_CYCLE_R2, _TREND_R2 = 0.15, 0.3
_TREND_HARMONICS, _ROWS_A_HARMONIC = 3, 24
_MIN_ROWS_TO_FORECAST = 6
_FAR_BETTER = 0.7
# Whole amounts of money look like counts, but a count that is so often 0 is seldom large.
_MANY_ZEROS, _LARGE_FOR_A_COUNT = 0.2, 30


@dataclass(frozen=True)
class Patterns:
    periods: tuple[tuple[int, float], ...]
    """Cycles of the target along number features."""
    trend: EncodingOptions | None
    """Where time alone says much of the target, how to fit that part. Few regressors can carry a
    trend past their training rows, so they then learn only what it leaves."""
    target_transform: TransformName | None
    """One that makes a skewed target more symmetric."""
    log_link: Objective | None
    """One for a count, or for a cost with many zeros, where the job leaves that open."""


def find_patterns(data: Data) -> Patterns:
    rows = some_of(data.training_rows, _SAMPLE_ROWS)
    periods = find_periods(data, rows)
    transform = _target_transform(data, rows)
    log_link = _log_link(data, rows) if transform == "sqrt" else None
    return Patterns(periods, _trend(data, rows, periods), transform, log_link)


def find_periods(data: Data, rows: Ints) -> tuple[tuple[int, float], ...]:
    """Only cycles far beyond chance count, so finding them on all rows flatters no score."""
    periods = []
    for index, feature in enumerate(data.schema.features[:_MAX_FEATURES_WITH_CYCLES]):
        if feature.type in ("number", "datetime") and feature.name not in data.request.transforms:
            cycle = strongest_cycle(data.matrix[rows, index], data.target[rows])
            if cycle is None or cycle.prominence < _PROMINENT or cycle.explained < _CYCLE_R2:
                continue
            calendar = CALENDAR.values() if feature.type == "datetime" else ()
            if all(abs(cycle.period / period - 1) > 0.1 for period in calendar):
                periods.append((index, cycle.period))
    return tuple(periods)


def _trend(
    data: Data, rows: Ints, periods: tuple[tuple[int, float], ...]
) -> EncodingOptions | None:
    cv = data.request.cv
    times = tuple(
        index
        for index, feature in enumerate(data.schema.features)
        if feature.type == "datetime"
        or (cv.method == "time" and feature.name == cv.column)
        or index in dict(periods)
    )
    if data.objective.power or any(data.schema.names[at] in data.request.monotone for at in times):
        return None
    # What a trend leaves is negative as often as not, so the user's transform could not take it.
    if not times or data.request.target in data.request.transforms:
        return None
    harmonics = int(np.clip(len(rows) // _ROWS_A_HARMONIC, 1, _TREND_HARMONICS))
    encoding = EncodingOptions(
        calendar="waves", harmonics=harmonics, periods=periods, only=times, ignores_scale=True
    )
    (component,) = fit_trend(data, rows, encoding)
    r2 = Scorer(data.target[rows])(component.predict(data.matrix[rows])).r2
    by_chance = len(component.encoder.steps) / len(rows)
    if (r2 or 0) <= _TREND_R2 + by_chance * (1 - _TREND_R2):
        return None
    # Growth and seasons that go with the target's size are straight and steady on its log.
    growing = replace(encoding, target_transform="log")
    may_grow = data.target.min() > 0
    return (
        growing if may_grow and _forecasts_far_better(growing, encoding, rows, data) else encoding
    )


def _forecasts_far_better(
    encoding: EncodingOptions, rival: EncodingOptions, rows: Ints, data: Data
) -> bool:
    assert encoding.only
    if np.isnan(times := data.matrix[rows, encoding.only[0]]).all():
        return False
    is_late = latest_rows(times, math.ceil(FORWARD_SHARE * len(rows)))
    if min(is_late.sum(), (~is_late).sum()) < _MIN_ROWS_TO_FORECAST:
        return False
    late, score = data.matrix[rows[is_late]], Scorer(data.target[rows[is_late]])
    own, other = (
        score(fit_trend(data, rows[~is_late], each)[0].predict(late)).mse or math.inf
        for each in (encoding, rival)
    )
    return own < _FAR_BETTER * other


def _log_link(data: Data, rows: Ints) -> Objective | None:
    if data.request.objective or not data.objective.is_for_the_mean:
        return None
    target = data.target[rows]
    if np.mean(target == 0) >= _MANY_ZEROS and target[target > 0].mean() > _LARGE_FOR_A_COUNT:
        return TWEEDIE
    return POISSON if (target % 1 == 0).all() else TWEEDIE if target.min() == 0 else None


def _target_transform(data: Data, rows: Ints) -> TransformName | None:
    target = data.target[rows]
    if data.request.target in data.request.transforms or (lowest := data.target.min()) < 0:
        return None
    if skewness(target) < _SKEWED:
        return None
    # Counts near zero have a long tail to the left once logged.
    is_clear_of_zero = lowest > 0 and np.quantile(target, 0.05) > 0.1 * np.median(target)
    return "log" if is_clear_of_zero else "sqrt"
