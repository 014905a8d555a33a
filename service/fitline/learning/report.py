"""From fitted parts to the model that is stored: its scores, intervals, evidence and warnings."""

from dataclasses import dataclass, replace

import numpy as np

from fitline.errors import BadInput
from fitline.inference.compiled import Floats, Ints
from fitline.inference.forms import Linear, Polynomial
from fitline.inference.intervals import Conformal, Exact
from fitline.inference.part import Part, weighted_sum
from fitline.inference.predictor import Predictor
from fitline.inference.schema import Schema
from fitline.learning.calibration import (
    FEWEST_ROWS_FOR_A_SPREAD,
    Calibration,
    calibrate,
    exact_coverage,
    for_the_refit,
    is_never_negative,
)
from fitline.learning.data import Data, some_of
from fitline.learning.doubts import doubts
from fitline.learning.events import Trained
from fitline.learning.evidence import Evidence, Rows
from fitline.learning.fitting import Fitted
from fitline.learning.pipeline import make_pipeline
from fitline.learning.plan import Plan
from fitline.learning.regressors.base import Description
from fitline.learning.request import Params
from fitline.learning.results import FeatureSummary, Member, Metrics, ModelSummary, Scores
from fitline.learning.scoring import scorer_for
from fitline.tables.conform import conform_table

# The most rows that the train score is taken on.
_MOST_QUICK_ROWS, _MOST_COSTLY_ROWS, _MOST_BLEND_ROWS = 200_000, 5000, 500
MOST_EVIDENCE_ROWS = 5000
MOST_EVIDENCE_CELLS = 1_000_000
WORST_ROWS = 100


@dataclass(frozen=True, eq=False)
class Finding:
    """What a search or a blend ends with."""

    regressor: str
    params: Params
    fits: list[Fitted]
    tested: tuple[Part, ...]
    """The model before any refit with the test rows."""
    description: Description
    metrics: Metrics
    predictions: Floats
    """Out of fold, for each training row."""
    witness: tuple[tuple[Part, ...], Ints] | None
    """One fold's model and the rows it held out. Not needed where there are test rows."""
    forward: tuple[Ints, Floats] | None
    """The latest rows, and their predictions from a fit on the earlier ones."""
    members: list[Member] | None = None
    calibration: Calibration | None = None
    """Where it has been worked out already."""


def report(finding: Finding, plan: Plan, baseline: Predictor | None) -> Trained:
    data = plan.data
    is_refitted = data.request.test is not None and data.request.test.refit
    schema = _as_seen(data, len(data.target if is_refitted else data.training_rows))
    intervals, coverage = _intervals(finding, data)
    metrics = finding.metrics.model_copy(update={"coverage": coverage or None})

    if len(test_rows := data.test_rows):
        predicted = weighted_sum(finding.tested, data.matrix[test_rows])
        metrics.test = scorer_for(data, test_rows)(predicted)
        metrics.baseline = None if baseline is None else score_baseline(baseline, plan)
        witness, held_rows = finding.tested if is_refitted else (), test_rows
    else:
        assert finding.witness is not None
        witness, held_rows = finding.witness
        predicted = finding.predictions[held_rows]
    forward_errors = None
    if finding.forward is not None:
        latest, forecast = finding.forward
        metrics.forward = scorer_for(data, latest)(forecast)
        forward_errors = (data.target[latest] - forecast)[_few(data, np.arange(len(latest)))]

    parts = tuple(fit.part for fit in finding.fits)
    description = finding.description
    summary = ModelSummary(
        regressor=finding.regressor,
        params=finding.params,
        target=data.request.target,
        features=[FeatureSummary(name=each.name, type=each.type) for each in schema.features],
        metrics=metrics,
        equation=description.equation,
        coefficients=description.coefficients,
        members=finding.members,
        details=description.details,
        warnings=[
            *plan.warnings,
            *description.warnings,
            *doubts(finding.regressor, metrics, finding.predictions, parts[0].target, data),
        ],
    )
    return Trained(
        summary,
        Predictor(schema, parts, intervals, forward_errors),
        make_pipeline(schema, finding.fits),
        _evidence(data, finding.predictions, held_rows, predicted, witness),
    )


def train_scores(parts: tuple[Part, ...], data: Data) -> Scores:
    """On the training rows, or on a sample of them where each prediction is costly."""
    most = _MOST_QUICK_ROWS if isinstance(parts[0].form, Linear | Polynomial) else _MOST_COSTLY_ROWS
    rows = some_of(data.training_rows, most if len(parts) == 1 else _MOST_BLEND_ROWS)
    return scorer_for(data, rows)(weighted_sum(parts, data.matrix[rows]))


def score_baseline(baseline: Predictor, plan: Plan) -> Scores:
    try:
        matrix, _ = baseline.schema.matrix(conform_table(plan.test, baseline.schema.columns))
        return scorer_for(plan.data, plan.data.test_rows)(baseline.predict(matrix))
    except BadInput as problem:
        raise BadInput(problem.code, f"baseline: {problem.detail}") from None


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
    is_few = len(data.training_rows) < FEWEST_ROWS_FOR_A_SPREAD
    if exact is not None and is_few and data.folds.is_shuffled and data.weights is None:
        return exact, exact_coverage(exact, finding.fits[0].part, finding.predictions, data)
    intervals, coverage = finding.calibration or calibrate(finding.predictions, data)
    intervals = for_the_refit(intervals, finding.metrics, data)
    return replace(intervals, is_never_negative=is_never_negative(data)), coverage


def _few(data: Data, rows: Ints) -> Ints:
    return some_of(rows, min(MOST_EVIDENCE_ROWS, MOST_EVIDENCE_CELLS // data.matrix.shape[1]))


def _evidence(
    data: Data, predictions: Floats, held_rows: Ints, predicted: Floats, witness: tuple[Part, ...]
) -> Evidence:
    def rows_of(rows: Ints, values: Floats) -> Rows:
        numbers = data.row_numbers[rows]
        return Rows(data.matrix[rows], data.target[rows], values, numbers, data.weights_of(rows))

    sample, held = _few(data, data.training_rows), _few(data, np.arange(len(held_rows)))
    scored = np.flatnonzero(~np.isnan(predictions))
    worst = scored[np.argsort(-np.abs(data.target[scored] - predictions[scored]))[:WORST_ROWS]]
    return Evidence(
        sample=rows_of(sample, predictions[sample]),
        worst=rows_of(worst, predictions[worst]),
        held_out=rows_of(held_rows[held], predicted[held]),
        fold_parts=witness,
    )
