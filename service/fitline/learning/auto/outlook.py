"""What `auto` settles about a table before it fits anything: rows, folds, cycles and skew."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fitline.inference.compiled import Ints
from fitline.learning.data.arrays import Data, some_of
from fitline.learning.data.bounds import skewness
from fitline.learning.data.folds import Folds, latest_rows
from fitline.learning.data.holdouts import FORWARD_SHARE
from fitline.learning.preprocessing.options import EncodingOptions
from fitline.learning.preprocessing.seasons import strongest_cycle
from fitline.learning.preprocessing.terms import CALENDAR
from fitline.learning.regressors import REGRESSORS
from fitline.learning.request import CrossValidation, TransformName
from fitline.learning.selection.fitting import Fitted, fit_rows
from fitline.learning.selection.metrics import Scorer

# One core-second is enough for the members to learn from this many cells, or to do justice to one
# fold of this many.
_CELLS_A_SECOND = 200_000
_FOLD_CELLS_A_SECOND = 25_000
# Blend weights and intervals gain little from more held-out rows than this.
_ENOUGH_HELD_OUT_ROWS = 5000
_MAX_HELD_OUT_ROWS = 20_000
_LOOK_ROWS = 20_000
_MAX_FEATURES_WITH_CYCLES = 30
_SKEWED = 0.9
_PROMINENT = 60
_CYCLE_R2, _TREND_R2 = 0.15, 0.3
_TREND_HARMONICS, _ROWS_A_HARMONIC = 3, 24
_MIN_ROWS_TO_FORECAST = 6
_FAR_BETTER = 0.7


@dataclass(frozen=True)
class Outlook:
    periods: tuple[tuple[int, float], ...]
    """Cycles of the target along number features."""
    trend: EncodingOptions | None
    """Where time alone says much of the target, how to fit that part. Few members can carry a
    trend past their training rows, so they then learn only what it leaves."""
    evener: TransformName | None
    """A transform that makes a skewed target more even."""


def affordable_rows(data: Data, core_seconds: float) -> int:
    return max(int(core_seconds * _CELLS_A_SECOND / _cells_a_row(data)), 2000)


def _cells_a_row(data: Data) -> int:
    return int(data.matrix.shape[1]) + 8


def within_reach(data: Data, core_seconds: float) -> Data:
    """The rows and folds that this much work can cover."""
    data = thinned(data, affordable_rows(data, core_seconds))
    folds, rows = data.folds, len(data.training_rows)
    if folds.method == "loo":
        return data
    count = int(core_seconds * _FOLD_CELLS_A_SECOND / (rows * _cells_a_row(data)))
    if data.request.cv == CrossValidation():
        count = min(count, math.ceil(_ENOUGH_HELD_OUT_ROWS * folds.per_repeat / rows))
    count = min(max(count, 1 if folds.is_shuffled else 2), folds.per_repeat)
    labels = np.maximum(folds.labels[0] - (folds.per_repeat - count), -1)
    if count == 1:
        held = some_of(np.flatnonzero(labels == 0), _MAX_HELD_OUT_ROWS, data.request.seed)
        labels = np.full(rows, -1)
        labels[held] = 0
    return replace(data, folds=Folds(labels[None], count, folds.method))


def thinned(data: Data, max_rows: int) -> Data:
    """A random sample of the training rows, in their folds, and all the test rows."""
    if len(data.training_rows) <= max_rows:
        return data
    kept = some_of(data.training_rows, max_rows, data.request.seed)
    rows = np.concatenate([kept, data.test_rows])
    old = data.folds.labels[0, kept]
    present = np.unique(old[old >= 0])
    labels = np.where(old >= 0, np.searchsorted(present, old), -1)
    return replace(
        data,
        matrix=data.matrix[rows],
        target=data.target[rows],
        weights=data.weights_of(rows),
        row_numbers=data.row_numbers[rows],
        folds=Folds(labels[None], len(present), data.folds.method),
    )


def look_at(data: Data) -> Outlook:
    rows = some_of(data.training_rows, _LOOK_ROWS)
    periods = _periods(data, rows)
    return Outlook(periods, _trend(data, rows, periods), _evener(data, rows))


def fit_trend(encoding: EncodingOptions, rows: Ints, data: Data) -> Fitted:
    """The penalty is that of one row of average weight."""
    alpha = 1.0 if data.weights is None else float(data.weights[rows].mean())
    return fit_rows(REGRESSORS["ridge"].model_validate({"alpha": alpha}), rows, data, 1, encoding)


def _periods(data: Data, rows: Ints) -> tuple[tuple[int, float], ...]:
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
    # What a trend leaves is negative as often as not, so the user's transform could not take it.
    if not times or data.request.target in data.request.transforms:
        return None
    harmonics = int(np.clip(len(rows) // _ROWS_A_HARMONIC, 1, _TREND_HARMONICS))
    encoding = EncodingOptions(
        calendar="waves", harmonics=harmonics, periods=periods, only=times, ignores_scale=True
    )
    component = fit_trend(encoding, rows, data).component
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
        score(fit_trend(each, rows[~is_late], data).component.predict(late)).mse or math.inf
        for each in (encoding, rival)
    )
    return own < _FAR_BETTER * other


def _evener(data: Data, rows: Ints) -> TransformName | None:
    target = data.target[rows]
    if data.request.target in data.request.transforms or (lowest := data.target.min()) < 0:
        return None
    if skewness(target) < _SKEWED:
        return None
    # Counts near zero have a long tail to the left once logged.
    is_clear_of_zero = lowest > 0 and np.quantile(target, 0.05) > 0.1 * np.median(target)
    return "log" if is_clear_of_zero else "sqrt"
