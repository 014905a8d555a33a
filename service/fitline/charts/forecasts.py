"""A forecast's pictures: one series, and the error at each step."""

from collections.abc import Sequence

import numpy as np

from fitline.charts.chart import Axis, Chart, Panel, Series, Tone, axis_of
from fitline.charts.formatting import counted, figure, shortened
from fitline.charts.model_view import ModelView
from fitline.errors import BadInput, listed
from fitline.inference.compiled import Floats
from fitline.inference.series.backtests import series_errors, series_past
from fitline.inference.series.outlook import find_series
from fitline.inference.series.predictor import ForecastPredictor
from fitline.inference.series.records import RecordReader
from fitline.learning.results import BacktestScores

# Enough of the past to show its pattern, and not so much that the forecast is a sliver.
_MIN_PERIODS, _HORIZONS, _SEASONS = 40, 5, 3
_MAX_PERIODS = 2000


def forecast(view: ModelView, keys: Sequence[str], interval: float) -> Chart:
    """`keys` has a value for each series column. With none, the largest series is drawn."""
    model = view.predictor
    assert isinstance(model, ForecastPredictor)
    layout, index = model.forecaster.layout, _index_of(model, keys)
    past, rows = series_past(model, index), next_rows(model, index)
    answer, times = model.answer(rows, interval), rows[:, model.order[0]]
    assert answer.lower is not None and answer.upper is not None
    periods = max(
        _MIN_PERIODS, _HORIZONS * model.horizon, _SEASONS * model.forecaster.history.season
    )
    shown = np.flatnonzero(~np.isnan(past.values))[-min(periods, _MAX_PERIODS) :]

    def from_last(values: Floats) -> Floats:
        return np.append(past.values[-1], values)

    ahead = np.append(past.times[-1], times)
    band = {"x": ahead, "low": from_last(answer.lower), "high": from_last(answer.upper)}
    series = [
        Series("Actual", "line", "ink", x=past.times[shown], y=past.values[shown]),
        Series("Backtest", "line", "accent", x=past.backtest_times, y=past.backtest),
        Series("Forecast", "line", x=times, y=answer.predictions),
        Series(f"{figure(100 * interval)}% interval", "band", "main", **band),
    ]
    panel = Panel(
        x=axis_of(layout.time.type, ahead, layout.time.name),
        y=Axis(label=view.target),
        series=[each for each in series if each.x],
    )
    of = f" for {shortened(layout.name(model.forecaster.keys[index]))}" if layout.keys else ""
    return Chart(
        title=f"Forecast of {view.target}{of}", caption=_caption(model, index), panels=[panel]
    )


def error_by_step(view: ModelView) -> Chart:
    own, naive = view.summary.metrics.backtest, view.summary.metrics.seasonal_naive
    assert own is not None and naive is not None
    is_scaled = own.mase is not None

    def line(name: str, tone: Tone, scores: BacktestScores) -> Series:
        errors = [each.mase if is_scaled else each.mae for each in scores.by_step]
        return Series(name, "line", tone, x=[each.step for each in scores.by_step], y=errors)

    panel = Panel(
        x=Axis(label="Steps ahead", scale="whole"),
        y=Axis(label="MASE" if is_scaled else "MAE"),
        series=[line("This model", "main", own), line("Seasonal naive", "accent", naive)],
    )
    caption = (
        f"{counted(own.rows, 'forecast')} from {counted(own.origins, 'origin')}, each made without "
        "the rows after it. Seasonal naive repeats the last season."
    )
    return Chart(title=f"Error in {view.target} by step", caption=caption, panels=[panel])


def largest_series(model: ForecastPredictor) -> int:
    """By its last value."""
    return int(np.abs(model.forecaster.last_values).argmax())


def next_rows(model: ForecastPredictor, index: int) -> Floats:
    """A series' raw rows up to the horizon, with each known column at its recent median."""
    forecaster, history = model.forecaster, model.forecaster.history
    times = forecaster.layout.grid.times(history.lasts[index] + 1 + np.arange(model.horizon))
    known = history.known[history.offsets[index] : history.offsets[index + 1]]
    usual = np.quantile(known[-max(model.horizon, history.season) :], 0.5, 0, method="nearest")
    rows = np.empty((len(times), len(model.order)))
    rows[:, model.order[0]] = times
    rows[:, model.order[1:]] = np.append(forecaster.keys[index], usual)
    return rows


def _index_of(model: ForecastPredictor, keys: Sequence[str]) -> int:
    reader = RecordReader(model.forecaster.layout)
    names = [feature.name for feature in reader.layout.keys]
    if not keys:
        return largest_series(model)
    if len(keys) != len(names):
        advice = f"Give it once for each of {listed(names)}." if names else "Leave it out."
        detail = f"series: the model has {counted(len(names), 'series column')}. {advice}"
        raise BadInput("invalid_request", detail)
    raws = reader.keys([dict(zip(names, keys, strict=True))])
    return int(find_series(model.forecaster, raws, reader.layout)[0])


def _caption(model: ForecastPredictor, index: int) -> str:
    errors, known = series_errors(model, index), model.forecaster.layout.known
    caption = "This series had no rows in the backtests."
    if errors.mae is not None:
        caption = (
            f"The latest backtest is drawn. Over all of them the MAE is {figure(errors.mae)}, and "
            f"seasonal naive's is {figure(errors.seasonal_naive_mae)}."
        )
    held = f" The forecast holds {listed(each.name for each in known)} at recent medians."
    return caption + held if known else caption
