"""Everything about a forecast that can be checked and settled without fitting."""

import math
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from fitline.errors import BadInput, Notice, listed, quoted
from fitline.forecasting.regularity import checked_grid
from fitline.forecasting.request import ForecastingRequest, ForecastOptions
from fitline.forecasting.steps import calendar_seasons, step_name
from fitline.inference.compiled import Floats, Ints
from fitline.inference.predictor import Bounds
from fitline.inference.schema import Feature, Schema
from fitline.inference.series.checks import (
    check_season_size,
    check_times,
    history_of,
    missing_periods,
)
from fitline.inference.series.grid import TimeGrid
from fitline.inference.series.history import History
from fitline.inference.series.layout import SeriesLayout, cell_of, number_series
from fitline.inference.series.outlook import MAX_FORECASTS
from fitline.learning.data.bounds import choose_bounds
from fitline.learning.data.features import find_column, with_exact_names
from fitline.learning.data.from_tables import check_sizes, feature_of
from fitline.learning.data.rows import rows_with_a_target
from fitline.tables.columns import Column
from fitline.tables.table import Table

_MIN_PERIODS_TO_LEARN = 3
# A job's work, measured from 7,000 to a million rows.
_SECONDS, _SECONDS_A_ROW = 4.0, 1e-5


@dataclass(frozen=True, eq=False)
class ForecastPlan:
    request: ForecastingRequest
    options: ForecastOptions
    """With the exact names, the step and the seasons."""
    schema: Schema
    """The layout's columns, in the table's order."""
    layout: SeriesLayout
    keys: Floats
    history: History
    row_numbers: Ints
    """Each cell's row in the dataset."""
    bounds: Bounds
    warnings: list[Notice]

    @property
    def estimated_s(self) -> float:
        """Roughly the job's core-seconds."""
        return min(self.request.auto_budget_s, _SECONDS + _SECONDS_A_ROW * len(self.history.values))


def plan_forecast(
    request: ForecastingRequest, options: ForecastOptions, table: Table
) -> ForecastPlan:
    with_exact_names(request, table.columns)
    target = find_column(table.columns, request.target, "target")
    time, keys, known = _columns(options, target, table.columns)
    selected = rows_with_a_target(table.frame, table.frame[target.name])
    frame = selected.frame
    check_sizes([frame[each.name] for each in (target, time, *known)])
    features = {each.name: _feature(each, frame[each.name]) for each in (time, *keys, *known)}
    layout = SeriesLayout(
        time=features[time.name],
        keys=tuple(features[each.name] for each in keys),
        known=tuple(features[each.name] for each in known),
        target=Feature.of(target),
        grid=TimeGrid("number", 1, 0),
        seasons=(),
    )
    rows, values = layout.schema.matrix(frame)[0], frame[target.name].cast(pl.Float64).to_numpy()
    check_times(layout, rows, "forecast.time")
    times, row_keys, _ = layout.split(rows)
    series = number_series(row_keys)[1]
    layout = replace(layout, grid=checked_grid(layout, rows, series, options.step))
    series_keys, history = history_of(
        layout, rows, values, "dataset", _way_to_part(layout, table.columns)
    )
    seasons = calendar_seasons(layout.grid, int(history.lengths.max()))
    if options.seasons is not None:
        seasons = tuple(sorted(set(options.seasons) - {1}))
    layout, history = replace(layout, seasons=seasons), replace(history, seasons=seasons)
    _check_length(layout, series_keys, history, options.horizon)
    check_season_size(layout, len(history), "forecast.seasons")

    row_numbers = np.zeros(len(history.values), np.int64)
    indices = layout.grid.periods(times) - history.firsts[series]
    row_numbers[history.offsets[series] + indices] = selected.numbers
    bounds, outside = (0.0 if values.min() >= 0 else -math.inf, math.inf), list[Notice]()
    if request.bounds is not None:
        bounds, outside = choose_bounds(request, values)
    settled = ForecastOptions.model_construct(
        time=time.name,
        series=[each.name for each in keys],
        horizon=options.horizon,
        known=[each.name for each in known],
        step=step_name(layout.grid) if time.type == "datetime" else None,
        seasons=list(seasons),
    )
    schema = Schema(tuple(features[each.name] for each in table.columns if each.name in features))
    warnings = [*selected.notices, *outside, *missing_periods(layout, series_keys, history)]
    return ForecastPlan(
        request, settled, schema, layout, series_keys, history, row_numbers, bounds, warnings
    )


def _columns(
    options: ForecastOptions, target: Column, columns: list[Column]
) -> tuple[Column, list[Column], list[Column]]:
    roles = {target.name: "the target"}

    def find(name: str, role: str) -> Column:
        column = find_column(columns, name, role)
        if column.name in roles:
            detail = f"{role}: {quoted(column.name)} is already {roles[column.name]}."
            raise BadInput("bad_forecast_column", f"{detail} Name each column once.")
        roles[column.name] = f"in {role}"
        return column

    time = find(options.time, "forecast.time")
    if time.type not in ("datetime", "number"):
        raise BadInput(
            "bad_forecast_column",
            f"forecast.time: {quoted(time.name)} is a {time.type} column, and dates or whole "
            f"numbers are needed. Choose another, or upload with ?type={time.name}:datetime.",
        )
    keys = [find(name, "forecast.series") for name in options.series]
    return time, keys, [find(name, "forecast.known") for name in options.known]


def _feature(column: Column, cells: pl.Series) -> Feature:
    """With its levels or its range. Text is a label here, and is never read for its words."""
    column = replace(column, type="category") if column.type == "text" else column
    feature = feature_of(column, cells, cells.clear())
    if feature.has_levels or feature.type == "boolean" or cells.null_count() == len(cells):
        return feature
    raws = feature.raw(cells).to_numpy()
    return replace(feature, low=float(np.nanmin(raws)), high=float(np.nanmax(raws)))


def _check_length(layout: SeriesLayout, keys: Floats, history: History, horizon: int) -> None:
    longest = int(history.lengths.argmax())
    length, allowed = history.lengths[longest], _max_horizon(history)
    if horizon > allowed:
        first, last = layout.grid.times(np.array([history.firsts[longest], history.lasts[longest]]))
        way_out = f"Ask for {allowed:,} or fewer, or send" if allowed > 0 else "Send"
        raise BadInput(
            "horizon_too_long",
            f"forecast.horizon: {horizon:,} steps cannot be tested on this history. The longest is "
            f"{length:,} periods, of {layout.name(keys[longest])} from "
            f"{cell_of(layout.time, first)} to {cell_of(layout.time, last)}. "
            f"{way_out} more history.",
        )
    if horizon * len(history) > MAX_FORECASTS:
        raise BadInput(
            "too_many_forecasts",
            f"forecast.horizon: {horizon:,} steps of {len(history):,} series are past the limit of "
            f"{MAX_FORECASTS:,} forecasts. Shorten the horizon, or train on fewer series.",
        )
    if too_long := [season for season in history.seasons if season >= length]:
        raise BadInput(
            "bad_season",
            f"forecast.seasons: no series is longer than {listed(too_long)} steps. The longest is "
            f"{layout.name(keys[longest])}, with {length:,}. Leave that season out.",
        )


def _max_horizon(history: History) -> int:
    """A backtest needs a horizon to score, after at least half as many periods to learn from."""
    length = int(history.lengths.max())
    return min(length - _MIN_PERIODS_TO_LEARN, 2 * length // 3)


def _way_to_part(layout: SeriesLayout, columns: list[Column]) -> str:
    """The advice for two rows of one series and period."""
    named = layout.schema.names
    others = [quoted(c.name) for c in columns if c.type == "category" and c.name not in named]
    such = f", such as {others[0]}" if others else ""
    return f"Add such rows up, or name in forecast.series the column that tells them apart{such}."
