"""Recognising a table of series in a job that did not ask for a forecast."""

import json
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from fitline.errors import BadInput, Notice, listed, quoted
from fitline.forecasting.plan import ForecastPlan, plan_forecast
from fitline.forecasting.request import ForecastingRequest, ForecastOptions
from fitline.forecasting.steps import usual_horizon
from fitline.inference.compiled import Floats
from fitline.inference.series.layout import key_hashes
from fitline.inference.series.outlook import MAX_FORECASTS
from fitline.learning.auto.patterns import find_periods
from fitline.learning.data.arrays import Data, some_of
from fitline.learning.preprocessing.terms import CALENDAR
from fitline.learning.request import MIN_ROWS_TO_BLEND
from fitline.tables.table import Table

_MIN_PERIODS = 8
# With more of its periods missing, a table is more likely a log of events than a series.
_MAX_MISSING_SHARE = 0.4
_MAX_CYCLE_ROWS, _MAX_HARMONIC, _SAME_PERIOD = 20_000, 12, 0.015
_MAX_KEYS, _MAX_DATES, _MAX_KNOWN = 8, 3, 50


def find_series(request: ForecastingRequest, data: Data, table: Table) -> ForecastPlan | None:
    """A plan with no known columns, where the job's features hold a regular date."""
    features = data.schema.features
    dates = [index for index, each in enumerate(features) if each.type == "datetime"]
    dates.sort(key=lambda index: features[index].name != data.request.cv.column)
    for time in dates[:_MAX_DATES] if len(data.target) >= MIN_ROWS_TO_BLEND else ():
        if (keys := _keys(data, time)) is None:
            continue
        names = [features[index].name for index in keys]
        with suppress(BadInput):
            options = ForecastOptions(time=features[time].name, series=names, horizon=1)
            plan = plan_forecast(request, options, table)
            history = plan.history
            is_dense = np.isnan(history.values).mean() <= _MAX_MISSING_SHARE
            # Weighed by rows, so that a few long series among many new ones still count.
            if is_dense and np.average(history.lengths, weights=history.lengths) >= _MIN_PERIODS:
                horizon = min(usual_horizon(plan.layout.grid), int(history.lengths.max()) // 4)
                horizon = min(horizon, MAX_FORECASTS // len(history))
                return replace(plan, options=plan.options.model_copy(update={"horizon": horizon}))
    return None


def unasked(found: ForecastPlan, data: Data, table: Table) -> ForecastPlan | None:
    """The forecast that a job means, where nothing in it or in its table says otherwise."""
    request, options = found.request, found.options
    if request.objective is not None or request.why_no_forecast(options.time, ("features",)):
        return None
    if _has_other_cycle(data, data.schema.names.index(options.time)):
        return None
    rest = [name for name in data.schema.names if name not in found.schema.names]
    keys = [data.schema.names.index(name) for name in options.series]
    # A store's region says nothing more than the store does.
    attributes = [
        name
        for name in rest
        if keys and _count(data.matrix, [*keys, data.schema.names.index(name)]) == len(found.keys)
    ]
    known = [name for name in rest if name not in attributes]
    if (known and request.cv.method != "time") or len(known) > _MAX_KNOWN:
        return None
    if any(each.type == "text" for each in data.schema.features if each.name in known):
        return None
    wanted = {"series": [*options.series, *attributes], "known": known, "step": None}
    try:
        plan = plan_forecast(request, options.model_copy(update=wanted), table) if rest else found
    except BadInput:
        return None
    bounds = max(plan.bounds[0], data.bounds[0]), min(plan.bounds[1], data.bounds[1])
    return replace(plan, bounds=bounds, warnings=[_assumed(plan), *plan.warnings])


def suggestion(found: ForecastPlan) -> Notice:
    return Notice(
        code="looks_like_series",
        detail=f"This table has {_described(found)}, and this model does not use a series' own "
        f'past. To forecast later dates, add {_as_json(found.options)}. List in its "known" any '
        "columns whose future values you will have.",
        column=found.options.time,
    )


def _has_other_cycle(data: Data, time: int) -> bool:
    """Such as the moon's. A regression follows it, and a forecast has only the calendar's."""
    period = dict(find_periods(data, some_of(data.training_rows, _MAX_CYCLE_ROWS))).get(time)
    harmonics = np.divide.outer(list(CALENDAR.values()), np.arange(1, _MAX_HARMONIC + 1))
    return period is not None and not np.isclose(harmonics, period, rtol=_SAME_PERIOD).any()


def _assumed(plan: ForecastPlan) -> Notice:
    options = plan.options
    known = f", taking {listed(options.known)} as known ahead" if options.known else ""
    return Notice(
        code="forecast_assumed",
        detail=f"This table has {_described(plan)}, so the model forecasts from the past{known}. "
        f"It is tested up to {options.horizon} steps ahead. To change that, edit and add "
        f"{_as_json(options)}. For a plain regression, name a regressor or an objective.",
        column=options.time,
    )


def _described(plan: ForecastPlan) -> str:
    options = plan.options
    series = (
        f"{len(plan.keys):,} series by {listed(options.series)}" if options.series else "one series"
    )
    return f"{series}, with a step of {quoted(options.step)} in {quoted(options.time)}"


def _as_json(options: ForecastOptions) -> str:
    given = options.model_dump(exclude={"step", "seasons"}, exclude_defaults=True)
    return f'"forecast": {json.dumps(given, ensure_ascii=False)}'


def _keys(data: Data, time: int) -> list[int] | None:
    """The fewest columns that, with the time, tell the rows apart."""
    matrix, dates = data.matrix, _count(data.matrix, [time])
    # An hour that daylight saving repeats is the only excuse for rows that nothing tells apart.
    enough = 0.995 * len(matrix) - 1
    if dates >= enough:
        return []
    if dates < _MIN_PERIODS:
        return None
    labels = [
        index
        for index, each in enumerate(data.schema.features)
        if each.has_levels
        or each.type == "boolean"
        or (each.type == "number" and not np.nansum(matrix[:, index] % 1))
    ]
    # A key's values each go on through the dates, which a count's do not.
    sizes = {index: _count(matrix, [index]) for index in labels}
    labels = [index for index in labels if sizes[index] * _MIN_PERIODS <= 2 * len(matrix)]
    labels.sort(key=lambda index: _count(matrix, [index, time]) / sizes[index], reverse=True)
    keys = labels[:_MAX_KEYS]
    if (rows := _count(matrix, [time, *keys])) < enough:
        return None
    for index in keys[::-1]:
        if _count(matrix, [time, *(others := [each for each in keys if each != index])]) == rows:
            keys = others
    return sorted(keys)


def _count(matrix: Floats, columns: list[int]) -> int:
    """How many different rows these columns have."""
    return pl.Series(key_hashes(matrix[:, columns])).n_unique()
