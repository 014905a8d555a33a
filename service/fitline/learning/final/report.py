"""From fitted parts to the model that is stored: its scores, intervals, evidence and warnings."""

from dataclasses import dataclass, replace

import numpy as np

from fitline.inference.compiled import Floats, Ints
from fitline.inference.component import Component, weighted_sum
from fitline.inference.forms import Linear, Polynomial
from fitline.inference.hashing import row_hashes
from fitline.inference.intervals import Conformal, Exact, NewGroupErrors
from fitline.inference.predictor import Predictor, within
from fitline.inference.reference_rows import ReferenceRows, Rows, max_reference_rows
from fitline.inference.schema import Schema
from fitline.learning.data.arrays import Data, Entity, some_of
from fitline.learning.data.holdouts import SplitPredictions
from fitline.learning.events import Trained
from fitline.learning.final.baseline import example_hashes
from fitline.learning.final.conformal import (
    MIN_ROWS_FOR_A_SPREAD,
    Calibration,
    calibrate,
    exact_coverage,
)
from fitline.learning.final.diagnostics import doubts
from fitline.learning.plan import Plan
from fitline.learning.regressors.base import Description
from fitline.learning.regressors.linear.equations import finite
from fitline.learning.request import Params
from fitline.learning.results import (
    FeatureSummary,
    Member,
    Metrics,
    ModelSummary,
    NewGroupScores,
    Scores,
)
from fitline.learning.selection.cross_validation import scorer_for
from fitline.learning.selection.fitting import Fitted
from fitline.learning.selection.metrics import Scorer

# The most rows that the train score is taken on.
_MAX_QUICK_ROWS, _MAX_COSTLY_ROWS, _MAX_BLEND_ROWS = 200_000, 5000, 500
WORST_ROWS = 100


@dataclass(frozen=True, eq=False)
class Finding:
    """What a search or a blend ends with."""

    regressor: str
    params: Params
    fits: list[Fitted]
    tested: tuple[Component, ...]
    """The model before any refit with the test rows."""
    description: Description
    metrics: Metrics
    predictions: Floats
    """Out of fold, for each training row."""
    fold_model: tuple[tuple[Component, ...], Ints] | None
    """One fold's model and the rows it held out. Not needed where there are test rows."""
    splits: list[SplitPredictions]
    members: list[Member] | None = None
    calibration: Calibration | None = None
    """Where it has been worked out already."""


def report(finding: Finding, plan: Plan) -> Trained:
    data = plan.data
    schema = _as_seen(data, data.fitted_count)
    intervals, coverage = _intervals(finding, data)
    metrics = finding.metrics.model_copy(update={"coverage": coverage or None})

    if len(test_rows := data.test_rows):
        predicted = within(data.bounds, weighted_sum(finding.tested, data.matrix[test_rows]))
        metrics.test, metrics.baseline = _test_scores(predicted, plan)
        is_refitted = data.fitted_count == len(data.target)
        fold_model, held_rows = finding.tested if is_refitted else (), test_rows
    else:
        assert finding.fold_model is not None
        fold_model, held_rows = finding.fold_model
        predicted = finding.predictions[held_rows]
    forward_errors = None
    if forward := _pooled(finding.splits, None, data):
        _, metrics.forward, forward_errors = forward
    metrics.new_groups, new_group_errors = _new_groups(finding.splits, data)

    components = tuple(fit.component for fit in finding.fits)
    description = finding.description
    summary = ModelSummary(
        regressor=finding.regressor,
        params=finding.params,
        target=data.request.target,
        features=[FeatureSummary(name=each.name, type=each.type) for each in schema.features],
        metrics=metrics,
        bounds=list(map(finite, data.bounds)),
        equation=description.equation,
        coefficients=description.coefficients,
        members=finding.members,
        details=description.details,
        warnings=[
            *plan.warnings,
            *description.warnings,
            *doubts(finding.regressor, metrics, finding.predictions, components[0].target, data),
        ],
    )
    return Trained(
        summary,
        Predictor(schema, components, intervals, forward_errors, data.bounds, new_group_errors),
        _reference_rows(data, finding.predictions, held_rows, predicted, fold_model),
    )


def train_scores(components: tuple[Component, ...], data: Data) -> Scores:
    """On the training rows, or on a sample of them where each prediction is costly."""
    most = (
        _MAX_QUICK_ROWS if isinstance(components[0].form, Linear | Polynomial) else _MAX_COSTLY_ROWS
    )
    rows = some_of(data.training_rows, most if len(components) == 1 else _MAX_BLEND_ROWS)
    return scorer_for(data, rows)(weighted_sum(components, data.matrix[rows]))


def _test_scores(predicted: Floats, plan: Plan) -> tuple[Scores, Scores | None]:
    """The model's, and the baseline's on the same rows."""
    data, comparison = plan.data, plan.comparison
    if comparison is None:
        return scorer_for(data, data.test_rows)(predicted), None
    rows = data.test_rows[comparison.indices]
    score = Scorer(data.target[rows], data.weights_of(rows))
    return score(predicted[comparison.indices]), score(comparison.predictions)


def _pooled(
    splits: list[SplitPredictions], entity: Entity | None, data: Data
) -> tuple[Ints, Scores, Floats] | None:
    """The rows that one kind of split held out, their scores, and a sample of their errors."""
    if not (own := [split for split in splits if split.entity is entity]):
        return None
    rows = np.concatenate([split.rows for split in own])
    values = within(data.bounds, np.concatenate([split.values for split in own]))
    errors = (data.target[rows] - values)[_few(data, np.arange(len(rows)))]
    return rows, scorer_for(data, rows)(values), errors


def _new_groups(
    splits: list[SplitPredictions], data: Data
) -> tuple[NewGroupScores | None, tuple[NewGroupErrors, ...]]:
    """The scores for the kind of entity that is hardest when new, and the errors for each kind."""
    scores, errors = [], []
    for entity in data.entities:
        if pooled := _pooled(splits, entity, data):
            groups = len(np.unique(entity.labels[data.row_numbers[pooled[0]]]))
            scores.append(NewGroupScores(**dict(pooled[1]), column=entity.column, groups=groups))
            keys = data.matrix[: data.fitted_count, entity.keys]
            seen = np.unique(row_hashes(keys[~np.isnan(keys).all(axis=1)]))
            errors.append(NewGroupErrors(pooled[2], groups, entity.keys, seen))
    return max(scores, key=lambda each: each.rmse or 0, default=None), tuple(errors)


def _as_seen(data: Data, rows: int) -> Schema:
    """The schema with the levels and ranges of the first `rows` rows."""
    seen = data.matrix[:rows]
    lows, highs = np.fmin.reduce(seen).tolist(), np.fmax.reduce(seen).tolist()
    features = []
    for feature, low, high in zip(data.schema.features, lows, highs, strict=True):
        if feature.has_levels:
            feature = replace(
                feature, levels=() if np.isnan(high) else feature.levels[: int(high) + 1]
            )
        elif feature.type != "boolean" and not np.isnan(high):
            feature = replace(feature, low=low, high=high)
        features.append(feature)
    return Schema(tuple(features))


def _intervals(finding: Finding, data: Data) -> tuple[Conformal | Exact, dict[str, float]]:
    exact = finding.description.exact_interval
    is_few = len(data.training_rows) < MIN_ROWS_FOR_A_SPREAD
    if exact is not None and is_few and data.folds.is_shuffled and data.weights is None:
        return exact, exact_coverage(exact, finding.fits[0].component, finding.predictions, data)
    return finding.calibration or calibrate(finding.predictions, finding.metrics, data)


def _few(data: Data, rows: Ints) -> Ints:
    return some_of(rows, max_reference_rows(data.matrix.shape[1]))


def _reference_rows(
    data: Data,
    predictions: Floats,
    held_rows: Ints,
    predicted: Floats,
    fold_model: tuple[Component, ...],
) -> ReferenceRows:
    def rows_of(rows: Ints, values: Floats) -> Rows:
        numbers = data.row_numbers[rows]
        return Rows(data.matrix[rows], data.target[rows], values, numbers, data.weights_of(rows))

    fitted = slice(data.fitted_count)
    sample, held = _few(data, data.training_rows), _few(data, np.arange(len(held_rows)))
    scored = np.flatnonzero(~np.isnan(predictions))
    worst = scored[np.argsort(-np.abs(data.target[scored] - predictions[scored]))[:WORST_ROWS]]
    return ReferenceRows(
        sample=rows_of(sample, predictions[sample]),
        worst=rows_of(worst, predictions[worst]),
        held_out=rows_of(held_rows[held], predicted[held]),
        fold_components=fold_model,
        training_hashes=example_hashes(data.matrix[fitted], data.target[fitted]),
    )
