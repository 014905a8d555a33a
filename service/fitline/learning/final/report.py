"""From fits to the model that is stored: its scores, intervals, reference rows and warnings."""

from dataclasses import dataclass, replace

import numpy as np

from fitline.inference.compiled import Floats, Ints
from fitline.inference.component import weighted_sum
from fitline.inference.forms import Linear, Polynomial
from fitline.inference.hashing import row_hashes
from fitline.inference.intervals import Exact, NewGroupErrors
from fitline.inference.predictor import Predictor, within
from fitline.inference.reference_rows import ReferenceRows, Rows, max_reference_rows
from fitline.inference.schema import Schema
from fitline.learning.data.arrays import Data, Entity, some_of
from fitline.learning.data.baseline import example_hashes
from fitline.learning.data.holdouts import SplitPredictions
from fitline.learning.events import Trained
from fitline.learning.final.conformal import (
    MIN_ROWS_FOR_A_SPREAD,
    Calibration,
    calibrate,
    exact_coverage,
)
from fitline.learning.final.diagnostics import diagnose
from fitline.learning.plan import Plan
from fitline.learning.preprocessing.encoding import Components
from fitline.learning.regressors.base import Description
from fitline.learning.results import (
    FeatureSummary,
    Member,
    Metrics,
    ModelSummary,
    NewGroupScores,
    Scores,
    finite,
)
from fitline.learning.selection.metrics import Scorer, scorer_for
from fitline.tables.columns import ORDERED

# The most rows that the train score is taken on.
_MAX_QUICK_ROWS, _MAX_COSTLY_ROWS, _MAX_ENSEMBLE_ROWS = 200_000, 5000, 500
WORST_ROWS = 100


@dataclass(frozen=True, eq=False)
class FitResult:
    regressor: str
    model: Components
    tested: Components
    """The model before any refit with the test rows."""
    description: Description
    metrics: Metrics
    predictions: Floats
    """Out of fold, for each training row."""
    fold_model: tuple[Components, Ints] | None
    """One fold's model and the rows that it held out. Not needed where there are test rows."""
    splits: list[SplitPredictions]
    members: list[Member] | None


def report(result: FitResult, calibration: Calibration | None, plan: Plan) -> Trained:
    """The `calibration` is worked out here unless it has been already."""
    data, description = plan.data, result.description
    schema = _as_seen(data, data.fitted_count)
    metrics = result.metrics.model_copy(update={"train": _train_scores(result.tested, data)})
    intervals, coverage = (
        _exact_intervals(result, data)
        or calibration
        or calibrate(result.predictions, metrics, data)
    )
    metrics.coverage = coverage or None

    if result.fold_model is None:
        held_rows = data.test_rows
        predicted = within(data.bounds, weighted_sum(result.tested, data.matrix[held_rows]))
        metrics.test, metrics.baseline = _test_scores(predicted, plan)
        fold_model = result.tested if data.fitted_count == len(data.target) else ()
    else:
        fold_model, held_rows = result.fold_model
        predicted = result.predictions[held_rows]
    forward_errors = None
    if forward := _pooled(result.splits, None, data):
        _, metrics.forward, forward_errors = forward
    metrics.new_groups, new_group_errors = _new_groups(result.splits, data)

    fitted_scale = result.model[0].target
    summary = ModelSummary(
        regressor=result.regressor,
        params=description.params,
        target=data.request.target,
        features=[FeatureSummary(name=each.name, type=each.type) for each in schema.features],
        objective=data.objective.name,
        quantile=data.request.quantile,
        power=data.objective.power if data.objective.name == "tweedie" else None,
        exposure=data.request.exposure,
        monotone=data.request.monotone,
        metrics=metrics,
        bounds=list(map(finite, data.bounds)),
        equation=description.equation,
        coefficients=description.coefficients,
        members=result.members,
        details=description.details,
        warnings=[
            *plan.warnings,
            *description.warnings,
            *diagnose(result.regressor, metrics, result.predictions, fitted_scale, data),
        ],
    )
    return Trained(
        summary,
        Predictor(schema, result.model, intervals, forward_errors, data.bounds, new_group_errors),
        _reference_rows(data, result.predictions, held_rows, predicted, fold_model),
    )


def _train_scores(model: Components, data: Data) -> Scores:
    """On the training rows, or on a sample of them where each prediction is costly."""
    is_quick = isinstance(model[0].form, Linear | Polynomial)
    count = _MAX_QUICK_ROWS if is_quick else _MAX_COSTLY_ROWS
    rows = some_of(data.training_rows, count if len(model) == 1 else _MAX_ENSEMBLE_ROWS)
    return scorer_for(data, rows)(weighted_sum(model, data.matrix[rows]))


def _test_scores(predicted: Floats, plan: Plan) -> tuple[Scores, Scores | None]:
    """The model's, and the baseline's on the same rows."""
    data, comparison = plan.data, plan.comparison
    if comparison is None:
        return scorer_for(data, data.test_rows)(predicted), None
    rows = data.test_rows[comparison.indices]
    score = Scorer(data.target[rows], data.weights_of(rows), objective=data.objective)
    return score(predicted[comparison.indices]), score(comparison.predictions)


def _pooled(
    splits: list[SplitPredictions], entity: Entity | None, data: Data
) -> tuple[Ints, Scores, Floats] | None:
    """The rows that one kind of split held out, their scores, and a sample of their errors."""
    if not (own := [each for each in splits if each.split.entity is entity]):
        return None
    rows = np.concatenate([each.split.held_rows for each in own])
    values = within(data.bounds, np.concatenate([each.values for each in own]))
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
    seen = data.matrix[:rows, : len(data.schema.features)]
    lows, highs = np.fmin.reduce(seen).tolist(), np.fmax.reduce(seen).tolist()
    features = []
    for feature, low, high in zip(data.schema.features, lows, highs, strict=True):
        if feature.has_levels:
            feature = replace(
                feature, levels=() if np.isnan(high) else feature.levels[: int(high) + 1]
            )
        elif feature.type in ORDERED and not np.isnan(high):
            feature = replace(feature, low=low, high=high)
        features.append(feature)
    return Schema(tuple(features))


def _exact_intervals(result: FitResult, data: Data) -> tuple[Exact, dict[str, float]] | None:
    """Those of least-squares theory, where the rows are too few to judge by their errors."""
    exact = result.description.exact_interval
    is_few = len(data.training_rows) < MIN_ROWS_FOR_A_SPREAD
    if exact is None or not (is_few and data.folds.is_shuffled and data.weights is None):
        return None
    return exact, exact_coverage(exact, result.model[0], result.predictions, data)


def _few(data: Data, rows: Ints) -> Ints:
    return some_of(rows, max_reference_rows(data.matrix.shape[1]))


def _reference_rows(
    data: Data,
    predictions: Floats,
    held_rows: Ints,
    predicted: Floats,
    fold_model: Components,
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
