"""From fits and backtests to the model that is stored, with its scores and reference rows."""

from collections.abc import Iterator

import numpy as np

from fitline.errors import Notice
from fitline.forecasting.backtest import Backtest
from fitline.forecasting.calibration import calibrate
from fitline.forecasting.plan import ForecastPlan
from fitline.forecasting.reference_rows import reference_rows
from fitline.forecasting.scores import backtest_record, backtest_scores, fold_metrics
from fitline.inference.compiled import Floats
from fitline.inference.component import Component
from fitline.inference.encoder import FILL, SCALE, SOURCE, Encoder
from fitline.inference.forms.forecaster import MEMBERS, Forecaster
from fitline.inference.intervals import ends
from fitline.inference.predictor import within
from fitline.inference.series.errors import ForecastErrors
from fitline.inference.series.layout import MISSING_KEY
from fitline.inference.series.pooled import PooledModels
from fitline.inference.series.predictor import ForecastPredictor
from fitline.inference.transforms import TargetTransform
from fitline.learning.events import Trained
from fitline.learning.final.conformal import REPORTED_LEVELS
from fitline.learning.results import (
    FeatureSummary,
    ForecastSummary,
    Member,
    Metrics,
    ModelSummary,
    finite,
)
from fitline.learning.selection.metrics import Scorer

# Totals get a warning where this share of the forecasts is intermittent, and they miss this much.
_MIN_SPARSE_SHARE, _MISSED_SHARE = 0.1, 0.05


def report(
    plan: ForecastPlan,
    model: Forecaster,
    last_fold: PooledModels,
    backtest: Backtest,
    blended: Floats,
) -> Trained:
    """`blended` is the backtest's forecasts, by weights that saw nothing of their own fold."""
    horizon, values = plan.options.horizon, within(plan.bounds, blended)
    errors = calibrate(backtest, values)
    predictor = ForecastPredictor(
        schema=plan.schema,
        components=(_component(plan, model),),
        target_bounds=plan.bounds,
        errors=errors,
        backtest=backtest_record(backtest, values, len(plan.history), horizon),
        is_asked_for=plan.request.forecast is not None,
    )
    reference = reference_rows(plan, predictor, last_fold, backtest, values)
    sample = reference.sample
    scored = fold_metrics(backtest, values)
    metrics = Metrics(
        train=Scorer(sample.target)(predictor.predict(sample.matrix)),
        cv=scored.cv,
        folds=scored.folds,
        forward=scored.folds[-1],
        coverage=_coverage(errors, backtest, values),
        backtest=backtest_scores(backtest, values, horizon),
        seasonal_naive=backtest_scores(backtest, backtest.forecasts.members[:, 0], horizon),
    )
    summary = ModelSummary(
        regressor="auto",
        params={},
        target=plan.layout.target.name,
        features=[FeatureSummary(name=each.name, type=each.type) for each in plan.schema.features],
        metrics=metrics,
        bounds=list(map(finite, plan.bounds)),
        members=_members(model.weights, backtest),
        forecast=ForecastSummary(**dict(plan.options), series_count=len(plan.history)),
        warnings=[*plan.warnings, *_diagnostics(plan, metrics, backtest)],
    )
    return Trained(summary, predictor, reference)


def _component(plan: ForecastPlan, model: Forecaster) -> Component:
    """Its encoder only orders the columns, and fills what a row lacks with something usual."""
    layout, known = plan.layout, plan.history.known
    usual = np.quantile(known, 0.5, axis=0, method="nearest")
    steps = np.zeros((len(plan.schema.names), SCALE + 1))
    steps[:, SOURCE] = list(map(plan.schema.names.index, layout.schema.names))
    steps[:, FILL] = [layout.time.high, *[MISSING_KEY] * len(layout.keys), *usual]
    steps[:, SCALE] = 1
    return Component(Encoder(steps, np.zeros(0)), model, TargetTransform())


def _members(weights: Floats, backtest: Backtest) -> list[Member]:
    forecasts = backtest.forecasts
    shares = weights[forecasts.is_intermittent.astype(np.int64)].mean(axis=0)
    errors = np.maximum(forecasts.members.T, forecasts.floors) - backtest.truth
    members = [
        Member(regressor=name, params={}, weight=share, cv_rmse=finite(np.sqrt(np.mean(own**2))))
        for name, share, own in zip(MEMBERS, shares, errors, strict=True)
        if share > 0
    ]
    return sorted(members, key=lambda member: -member.weight)


def _coverage(errors: ForecastErrors, backtest: Backtest, values: Floats) -> dict[str, float]:
    spreads, truth, coverage = errors.spreads(backtest.forecasts, values), backtest.truth, {}
    for level in REPORTED_LEVELS:
        lower, upper = errors.around(backtest.forecasts, values, spreads, ends(level))
        is_inside = (np.minimum(lower, values) <= truth) & (truth <= np.maximum(upper, values))
        coverage[f"{level:g}"] = float(is_inside.mean())
    return coverage


def _diagnostics(plan: ForecastPlan, metrics: Metrics, backtest: Backtest) -> Iterator[Notice]:
    own, naive = metrics.backtest, metrics.seasonal_naive
    assert own is not None and naive is not None
    if (own.mase or 0) > (naive.mase or 0) + 1e-6 and (own.rmse or 0) > (naive.rmse or 0):
        yield Notice(
            code="no_better_than_seasonal_naive",
            detail="In the backtests, repeating the last season did better than the model: "
            f"its MAE is {naive.mae:.4g}, against {own.mae:.4g}. More history may help.",
        )
    is_sparse = (
        backtest.forecasts.is_intermittent.mean() > _MIN_SPARSE_SHARE and backtest.truth.min() >= 0
    )
    share = (own.bias or 0) / (backtest.truth.mean() or 1)
    if is_sparse and not plan.request.forecast_objective.is_for_the_mean and share < -_MISSED_SHARE:
        yield Notice(
            code="misses_total",
            detail=f"The forecasts add up to {1 + share:.0%} of the true total, since each is a "
            'median and many values are 0. For totals, set "objective": "squared_error".',
            column=plan.layout.target.name,
        )
