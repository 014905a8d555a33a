"""Run a planned forecast from its backtests to its finished model, within its time budget."""

import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from fitline.errors import Notice
from fitline.forecasting.backtest import Backtest, backtest_fold, choose_origins, joined
from fitline.forecasting.blending import Blender
from fitline.forecasting.plan import ForecastPlan
from fitline.forecasting.pooled import FINAL_ROWS, FOLD_ROWS, PooledFitter
from fitline.forecasting.report import report
from fitline.forecasting.scores import candidates
from fitline.inference.compiled import Ints
from fitline.inference.forms import Forecaster
from fitline.inference.series.pooled import Design, PooledModels
from fitline.inference.series.smoothing import Smoothing
from fitline.learning.events import Outcome, Progress, Trained
from fitline.learning.selection.parallel import limit_threads

# Measured core-seconds: to fit on a row, to make and score a forecast, and to smooth a value.
_A_ROW_S, _A_FORECAST_S, _A_VALUE_S = 3e-5, 8e-6, 6e-7
# The work is sized to this share of the time, which leaves room for a slow or busy machine.
_PLANNED_SHARE = 0.5
_HURRIED = Notice(
    code="time_limit",
    detail="The time budget allowed fewer backtests and smaller fits than usual. "
    "Raise time_budget_s for a better forecast.",
)


def train_forecast(
    plan: ForecastPlan, deadline: float | None, cores: int
) -> Iterator[Progress | Outcome]:
    """Where time is short, a model with no regressions is handed over first."""
    end = deadline or time.monotonic() + plan.request.auto_budget_s
    history, horizon = plan.history, plan.options.horizon
    folds = choose_origins(history, horizon, plan.request.cv.folds)
    if _core_seconds(plan, folds) > _PLANNED_SHARE / 2 * (end - time.monotonic()) * cores:
        model = yield from _train(plan, [folds[-1][-1:]], 0, end, cores)
        yield Outcome([model], model.summary.warnings, final=False)

    affordable = _PLANNED_SHARE * max(end - time.monotonic(), 0) * cores
    effort = min(affordable / _core_seconds(plan, folds), 1)
    kept = folds[-max(round(effort**0.5 * len(folds)), 1) :]
    rows_share = min(affordable / _core_seconds(plan, kept), 1)
    model = yield from _train(plan, kept, rows_share, end, cores)
    model.summary.warnings += [_HURRIED] if effort < 1 else []
    yield Outcome([model], model.summary.warnings, final=True)


def _core_seconds(plan: ForecastPlan, folds: list[Ints]) -> float:
    forecasts = sum(map(len, folds)) * plan.options.horizon * len(plan.history)
    values = len(plan.history.values)
    fitted = sum(
        min(rows, 2 * values * plan.options.horizon)
        for rows in (FINAL_ROWS, *[FOLD_ROWS] * len(folds))
    )
    return _A_ROW_S * fitted + _A_FORECAST_S * forecasts + _A_VALUE_S * values * (len(folds) + 2)


def _train(
    plan: ForecastPlan, folds: list[Ints], effort: float, end: float, cores: int
) -> Generator[Progress, None, Trained]:
    """`effort` is the share of the usual rows that the regressions get."""
    history, layout, request = plan.history, plan.layout, plan.request
    design = Design.of(layout, history, plan.options.horizon)
    until = time.time() + (1 + _PLANNED_SHARE) / 2 * (end - time.monotonic())
    objective = request.forecast_objective
    fitter = PooledFitter(history, design, layout.known, objective, request.seed, until)
    blender = Blender(objective, design.horizon, bool(history.seasons))

    def fit(cutoff: int, rows: int) -> Forecaster:
        fitted = Smoothing.of(history, cutoff), design, fitter.fit(cutoff, int(effort * rows))
        return Forecaster(
            layout, plan.keys, history, *fitted, blender.prior, request.bounds is None
        )

    def test(fold: int) -> tuple[PooledModels, Backtest]:
        model = fit(int(folds[fold][0]), FOLD_ROWS)
        return model.pooled, backtest_fold(model, folds[fold], fold)

    limit_threads(1)
    with ThreadPoolExecutor(cores, initializer=limit_threads, initargs=(1,)) as pool:
        final, tests = pool.submit(fit, int(history.lasts.max()), FINAL_ROWS), []
        for each in pool.map(test, range(len(folds))):
            tests.append(each)
            if effort:
                yield Progress(len(tests), len(folds) + 1)
    backtest = joined([each for _, each in tests])
    model = replace(final.result(), weights=blender.weights(backtest))
    trained = report(plan, model, tests[-1][0], backtest, blender.nested_forecasts(backtest))
    if effort:
        scored = candidates(backtest, trained.summary.metrics, request.metric)
        yield Progress(len(folds) + 1, len(folds) + 1, scored)
    return trained
