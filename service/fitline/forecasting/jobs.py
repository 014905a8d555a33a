"""The way into training: each job is a forecast or a regression."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from fitline.errors import BadInput
from fitline.forecasting.detection import find_series, suggestion, unasked
from fitline.forecasting.plan import ForecastPlan, plan_forecast
from fitline.forecasting.request import ForecastingRequest
from fitline.inference.predictor import merged_notices
from fitline.learning.data.baseline import Baseline
from fitline.learning.events import Outcome, Progress
from fitline.learning.plan import Plan, plan_training
from fitline.learning.results import Candidate
from fitline.learning.training import train
from fitline.tables.table import Table


def plan_job(
    request: ForecastingRequest,
    table: Table,
    test: Table | None = None,
    baseline: Baseline | None = None,
) -> Plan | ForecastPlan:
    if request.forecast is not None:
        if baseline is not None:
            detail = "With forecast, leave out baseline, and compare the models' metrics.backtest."
            raise BadInput("baseline_needs_test", detail)
        return plan_forecast(request, request.forecast, table)
    plan = plan_training(request, table, test, baseline)
    if not request.is_auto or (found := find_series(request, plan.data, table)) is None:
        return plan
    if (forecast := unasked(found, plan.data, table)) is None:
        return replace(plan, warnings=[*plan.warnings, suggestion(found)])
    return replace(forecast, warnings=merged_notices([forecast.warnings, plan.warnings]))


def train_job(
    plan: Plan | ForecastPlan,
    *,
    saved: Sequence[Candidate] = (),
    deadline: float | None = None,
    cores: int,
) -> Iterator[Progress | Outcome]:
    if isinstance(plan, Plan):
        return train(plan, saved=saved, deadline=deadline, cores=cores)
    from fitline.forecasting.training import train_forecast

    return train_forecast(plan, deadline, cores)
