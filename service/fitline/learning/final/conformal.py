"""Conformal intervals from out-of-fold errors, and how often they cover."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fitline.errors import BadInput
from fitline.inference.compiled import Floats, Ints
from fitline.inference.component import Component, weighted_sum
from fitline.inference.intervals import Conformal, Exact, natural_spreads
from fitline.inference.schema import Feature, Schema
from fitline.learning.data.arrays import Data, some_of
from fitline.learning.objectives import GAMMA
from fitline.learning.preprocessing.encoding import encode
from fitline.learning.preprocessing.options import TREES
from fitline.learning.request import TrainingRequest
from fitline.learning.results import Metrics

REPORTED_LEVELS = (0.8, 0.9, 0.95)
MIN_ROWS_FOR_A_SPREAD = 100
_MAX_ERRORS = 20_000
# A share of the mean weight. The fit all but ignores such a row, so its error says nothing.
_NEGLIGIBLE_WEIGHT = 1e-3
_MAX_SPREAD_ROWS = 4000
_MAX_SPREAD_FEATURES = 12
# In deviance a row, over one constant size.
_MIN_SPREAD_GAIN = 0.006
_ERRORS_A_BAND = 400
_MAX_BANDS = 10
_SHARE_BETWEEN_FOLDS = 0.05
_MIN_ROWS_TO_NARROW = 2000
_CURABLE_SHARE, _MAX_ADDED_SHARE = 0.35, 0.2

Calibration = tuple[Conformal, dict[str, float]]


def calibrate(predictions: Floats, metrics: Metrics, data: Data) -> Calibration:
    """Intervals from each training row's out-of-fold prediction, and their measured coverage.

    Whatever is learnt from one half of the errors is judged on the other. The halves are made of
    whole folds, so that a group is never on both sides.
    """
    rows = np.flatnonzero(~np.isnan(predictions))
    if (weights := data.weights_of(rows)) is not None:
        rows = rows[weights >= _NEGLIGIBLE_WEIGHT * weights.mean()]
    rows = some_of(rows, _MAX_ERRORS, data.request.seed)
    values, errors = predictions[rows], data.target[rows] - predictions[rows]
    labels = np.arange(len(rows)) if data.folds.is_shuffled else data.folds.labels[0, rows]
    halves = np.flatnonzero(labels % 2 == 0), np.flatnonzero(labels % 2 == 1)

    exponent = data.objective.power / 2
    errors = errors / natural_spreads(values, exponent)
    spread, spreads = None, np.ones(len(rows))
    if min(map(len, halves)) >= MIN_ROWS_FOR_A_SPREAD / 2 and errors.any():
        spread, spreads = _fit_spread(data, rows, values, np.abs(errors), halves)
    scores = errors / spreads
    shape = _even if not data.folds.is_shuffled and _folds_lean_apart(scores, labels) else _banded
    narrowing = _narrowing(metrics, data)

    def make(values: Floats, scores: Floats) -> Conformal:
        return shape(values, narrowing * scores)

    intervals = replace(
        make(values, scores), spread=spread, is_never_negative=_has_floor(data), exponent=exponent
    )
    return intervals, _coverage(make, values, scores, halves)


def calibration_seconds(data: Data) -> float:
    return 2.5e-6 * min(len(data.training_rows), _MAX_ERRORS)


def _has_floor(data: Data) -> bool:
    target = data.target[data.training_rows]
    is_judged = data.request.bounds is None and len(target) >= MIN_ROWS_FOR_A_SPREAD
    return is_judged and bool(target.min() >= 0)


def _narrowing(metrics: Metrics, data: Data) -> float:
    """A factor a few per cent under 1 at most, since the stored model saw more rows than a fold.

    About half of the excess of held-out over training error is the kind that falls in proportion
    to the rows. Less than that is counted on, to err on the wide side.
    """
    rows, train, cv = len(data.training_rows), metrics.train, metrics.cv
    if not data.folds.is_shuffled or rows < _MIN_ROWS_TO_NARROW or not (train and cv and cv.mse):
        return 1.0
    overfit = max(1 - (train.mse or 0) / cv.mse, 0)
    added = min(1 - data.folds.min_training_rows / rows, _MAX_ADDED_SHARE)
    return math.sqrt(1 - _CURABLE_SHARE * overfit * added)


def exact_coverage(
    exact: Exact, component: Component, predictions: Floats, data: Data
) -> dict[str, float]:
    """How often a row is inside the exact interval, moved to its held-out prediction."""
    matrix, target = data.matrix[data.training_rows], data.target[data.training_rows]
    fitted = component.predict(matrix)
    actual = fitted + target - predictions
    rounding = 1e-9 * np.abs(target).max()
    coverage = {}
    for level in REPORTED_LEVELS:
        lower, upper = exact.bounds(component, matrix, level)
        is_inside = (lower - rounding <= actual) & (actual <= upper + rounding)
        coverage[f"{level:g}"] = float(is_inside.mean())
    return coverage


def _folds_lean_apart(scores: Floats, labels: Ints) -> bool:
    """Where a whole period or group errs one way, its lean says nothing of the next one's."""
    counts, offsets = np.bincount(labels), scores - scores.mean()
    between = (np.square(np.bincount(labels, offsets)) / np.maximum(counts, 1)).sum()
    return bool(between > _SHARE_BETWEEN_FOLDS * (offsets @ offsets))


def _even(values: Floats, scores: Floats) -> Conformal:
    return Conformal((np.sort(scores),), np.zeros(1), is_even=True)


def _banded(values: Floats, scores: Floats) -> Conformal:
    count = int(np.clip(len(values) // _ERRORS_A_BAND, 1, _MAX_BANDS))
    edges = np.unique(np.quantile(values, np.linspace(0, 1, count + 1)[1:-1]))
    indices = np.searchsorted(edges, values)
    bands = [np.flatnonzero(indices == index) for index in np.unique(indices)]
    if min(map(len, bands)) < _ERRORS_A_BAND / 4:
        bands = [np.arange(len(values))]
    centres = np.array([np.median(values[band]) for band in bands])
    return Conformal(tuple(np.sort(scores[band]) for band in bands), centres)


def _coverage(
    make: Callable[[Floats, Floats], Conformal],
    values: Floats,
    scores: Floats,
    halves: tuple[Ints, Ints],
) -> dict[str, float]:
    if not min(map(len, halves)):
        return {}
    coverage = {}
    judged = [(make(values[own], scores[own]), other) for own, other in (halves, halves[::-1])]
    for level in REPORTED_LEVELS:
        try:
            inside = 0
            for intervals, rows in judged:
                lower, upper = intervals.bounds(values[rows, None], values[rows], level)
                actual = values[rows] + scores[rows]
                inside += int(np.count_nonzero((lower <= actual) & (actual <= upper)))
        except BadInput:
            break
        coverage[f"{level:g}"] = inside / len(values)
    return coverage


def _fit_spread(
    data: Data, rows: Ints, values: Floats, sizes: Floats, halves: tuple[Ints, Ints]
) -> tuple[Component | None, Floats]:
    """A small boosted model of the errors' size, and each row's size by the other half's model.

    None, where it foretells the sizes no better than one constant does.
    """
    from fitline.learning.regressors.trees.lightgbm_trees import fit_small_booster

    unit = sizes.mean()
    sizes = np.clip(sizes / unit, 0.01, None)
    features = data.schema.sources[: len(data.schema.features)]
    features = [replace(each, text_width=0) for each in features]
    matrix = np.column_stack([data.matrix[rows, : len(features)], values])
    errors = replace(
        data,
        request=TrainingRequest(target="", seed=data.request.seed),
        schema=Schema((*features, Feature("prediction", "number"))),
        matrix=matrix,
        target=np.minimum(sizes, max(np.quantile(sizes, 0.995), 1)),
        weights=None,
    )
    encoding = replace(TREES, target="own", only=_informative_features(errors))
    spreads = np.empty(len(rows))
    for own, other in (halves[::-1], halves):
        encoded = encode(errors, some_of(own, _MAX_SPREAD_ROWS), encoding)
        component = fit_small_booster(encoded, GAMMA)
        spreads[other] = weighted_sum([component], matrix[other])
    constant = np.full(len(rows), errors.target.mean())
    gain = np.mean(GAMMA.loss(errors.target, constant) - GAMMA.loss(errors.target, spreads))
    return (component, spreads) if gain > _MIN_SPREAD_GAIN else (None, np.ones(len(rows)))


def _informative_features(errors: Data) -> tuple[int, ...] | None:
    """The prediction, and the features that go most with the errors' size."""
    width = errors.matrix.shape[1]
    if width <= _MAX_SPREAD_FEATURES:
        return None
    rows = some_of(np.arange(len(errors.target)), _MAX_SPREAD_ROWS // 2)
    encoded = encode(errors, rows, replace(TREES, target="standard"), served=False)
    away = np.abs(encoded.x) - np.abs(encoded.x).mean(axis=0)
    strength = np.maximum(np.abs(encoded.y @ encoded.x), np.abs(encoded.y @ away))
    ranked = [width - 1, *(encoded.terms[index].source for index in np.argsort(-strength))]
    return tuple(dict.fromkeys(ranked))[:_MAX_SPREAD_FEATURES]
