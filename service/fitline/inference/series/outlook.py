"""The next periods of some series, from the model's history and any rows that add to it."""

from dataclasses import dataclass, replace

import numpy as np

from fitline.errors import BadInput, Notice, TooLarge, suggest
from fitline.inference.compiled import Floats, Ints
from fitline.inference.forms import Forecaster
from fitline.inference.intervals import Levels
from fitline.inference.outputs import check_quantile_count
from fitline.inference.predictor import Answer
from fitline.inference.series.checks import check_known, check_repeats, history_of, missing_periods
from fitline.inference.series.layout import (
    Label,
    SeriesLayout,
    cell_of,
    number_series,
    period_hashes,
)
from fitline.inference.series.predictor import ForecastPredictor
from fitline.inference.series.records import RecordReader, Records

# Of all series together, in one answer.
MAX_FORECASTS = 2_000_000


@dataclass(frozen=True, eq=False)
class Outlook:
    """`horizon` rows a series, in order of time."""

    labels: dict[str, list[Label]]
    """The series' keys and then the time, by column."""
    answer: Answer


def outlook(
    predictor: ForecastPredictor,
    series: Records | None = None,
    history: Records = (),
    future: Records = (),
    interval: float | None = None,
    quantiles: Levels = (),
) -> Outlook:
    """For the `series` in their order, or else for all, each from its own last value."""
    model, horizon = predictor.forecaster, predictor.horizon
    reader = RecordReader(model.layout)
    (added, values), ahead = reader.history(history), reader.future(future)
    wanted = model.keys if series is None else reader.keys(series)
    layout, notices = reader.layout, reader.notices
    if series is None and len(added):
        wanted = number_series(np.vstack([wanted, layout.split(added)[1]]))[0]
    if (count := len(wanted) * horizon) > MAX_FORECASTS:
        detail = f"{count:,} forecasts are past the limit of {MAX_FORECASTS:,}."
        raise TooLarge("too_many_rows", f"{detail} Name fewer in series.")
    check_quantile_count(count, quantiles)
    if len(added):
        model, missing = _rolled_on(replace(model, layout=layout), wanted, added, values)
        predictor, notices = predictor.with_forecaster(model), notices + missing

    indices = find_series(model, wanted, layout)
    periods = (model.history.lasts[indices, None] + np.arange(1, horizon + 1)).ravel()
    times, keys = layout.grid.times(periods), wanted.repeat(horizon, axis=0)
    rows = np.column_stack([times, keys, _known_values(layout, keys, periods, ahead)])
    way_out = "Send a row for each series and period, or name fewer series."
    check_known(layout, rows, "future", way_out)
    answer = predictor.answer(rows.take(np.argsort(predictor.order), axis=1), interval, quantiles)
    answer.warnings[:0] = [*notices, *_ended_early(model, indices)]
    return Outlook(_labels(layout, wanted, times), answer)


def find_series(model: Forecaster, keys: Floats, layout: SeriesLayout) -> Ints:
    """The `layout` can name these keys."""
    indices, is_known = model.find(keys)
    for row in np.flatnonzero(~is_known)[:1]:
        hints = (
            suggest(str(each.value(raw)), each.levels[: int(np.nanmax(own, initial=-1)) + 1]) + " "
            for each, raw, own in zip(layout.keys, keys[row], model.keys.T, strict=True)
            if each.has_levels and not np.isnan(raw) and raw not in own
        )
        raise BadInput(
            "unknown_series",
            f"series: the model has no history of {layout.name(keys[row])}. {next(hints, '')}"
            "For a new series, send its past rows as history.",
        )
    return indices


def _rolled_on(
    model: Forecaster, wanted: Floats, added: Floats, values: Floats
) -> tuple[Forecaster, list[Notice]]:
    """With only the series that are wanted or added to. An added row replaces its period's."""
    layout, past = model.layout, model.history
    times, added_keys, _ = layout.split(added)
    indices, is_known = model.find(np.vstack([wanted, added_keys]))
    cells, owners = past.cells_of(kept := np.unique(indices[is_known]))
    periods, keys = past.periods(kept[owners], cells), model.keys[kept[owners]]
    replaced = period_hashes(added_keys, layout.grid.periods(times))
    is_missing = np.isnan(past.values[cells])
    is_kept = ~is_missing & ~np.isin(period_hashes(keys, periods), replaced)
    rows = np.column_stack([layout.grid.times(periods), keys, past.known[cells]])
    rows, values = np.vstack([rows[is_kept], added]), np.append(past.values[cells[is_kept]], values)
    keys, history = history_of(layout, rows, values, "history")
    has_more_missing = np.isnan(history.values).sum() > is_missing.sum()
    notices = missing_periods(layout, keys, history) if has_more_missing else []
    return model.with_history(keys, history), notices


def _known_values(layout: SeriesLayout, keys: Floats, periods: Ints, ahead: Floats) -> Floats:
    """For these series and periods, from the rows `ahead`. NaN where there is none."""
    if not len(ahead):
        return np.full((len(periods), len(layout.known)), np.nan)
    times, given_keys, known = layout.split(ahead)
    given = period_hashes(given_keys, layout.grid.periods(times))
    wanted = period_hashes(keys, periods)
    check_repeats(layout, ahead, "future")
    order = np.argsort(given)
    rows = order[np.minimum(np.searchsorted(given, wanted, sorter=order), len(given) - 1)]
    return np.where((given[rows] == wanted)[:, None], known[rows], np.nan)


def _ended_early(model: Forecaster, indices: Ints) -> list[Notice]:
    lasts, layout = model.history.lasts[indices], model.layout
    if not len(early := np.flatnonzero(lasts < lasts.max())):
        return []
    own, latest = layout.grid.times(np.array([lasts[early[0]], lasts.max()]))
    detail = (
        f"{len(early):,} of the series end before {cell_of(layout.time, latest)}, such as "
        f"{layout.name(model.keys[indices[early[0]]], own)}. Each is forecast from its own end."
    )
    return [Notice(code="series_ended_early", detail=detail)]


def _labels(layout: SeriesLayout, keys: Floats, times: Floats) -> dict[str, list[Label]]:
    steps, labels = len(times) // len(keys), {}
    for feature, raws in zip(layout.keys, keys.T.tolist(), strict=True):
        cells = np.array([cell_of(feature, raw) for raw in raws], dtype=object)
        labels[feature.name] = cells.repeat(steps).tolist()
    return labels | {layout.time.name: layout.spelt_times(times)}
