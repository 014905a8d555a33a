"""The next periods of some series, from the model's history and any rows that add to it."""

from dataclasses import dataclass, replace

import numpy as np

from fitline.errors import BadInput, Notice, TooLarge, quoted
from fitline.inference.compiled import Floats, Ints
from fitline.inference.forms import Forecaster
from fitline.inference.intervals import Levels
from fitline.inference.outputs import check_quantile_count
from fitline.inference.predictor import Answer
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
    added, values = reader.history(history)
    ahead = reader.future(future) if model.layout.known else added[:0]
    wanted = reader.keys(series) if series is not None else None
    layout = reader.layout

    added_keys = layout.split(added)[1]
    if wanted is None:
        wanted = number_series(np.vstack([model.keys, added_keys]))[0] if history else model.keys
    if (count := len(wanted) * horizon) > MAX_FORECASTS:
        detail = f"{count:,} forecasts are past the limit of {MAX_FORECASTS:,}."
        raise TooLarge("too_many_rows", f"{detail} Name fewer in series.")
    check_quantile_count(count, quantiles)
    if history:
        model = _rolled_on(replace(model, layout=layout), wanted, added, values)
        predictor = predictor.with_forecaster(model)
    indices = find_series(model, wanted, layout)
    periods = (model.history.lasts[indices, None] + np.arange(1, horizon + 1)).ravel()
    times, keys = layout.grid.times(periods), wanted.repeat(horizon, axis=0)
    rows = np.column_stack([times, keys, _known_values(layout, keys, periods, ahead)])
    layout.check_known(
        rows, "future", "Send a row for each series and period, or name fewer series."
    )

    answer = predictor.answer(rows[:, np.argsort(predictor.order)].copy(), interval, quantiles)
    answer.warnings[:0] = [*reader.notices, *_ended_early(model, indices)]
    return Outlook(_labels(layout, wanted, times), answer)


def find_series(model: Forecaster, keys: Floats, layout: SeriesLayout) -> Ints:
    """The `layout` can name these keys."""
    indices, is_known = model.find(keys)
    for row in np.flatnonzero(~is_known)[:1]:
        raise BadInput(
            "unknown_series",
            f"series: the model has no history of {layout.name(keys[row])}. "
            "Check its spelling, or send its past rows as history.",
        )
    return indices


def _rolled_on(model: Forecaster, wanted: Floats, added: Floats, values: Floats) -> Forecaster:
    """With only the series that are wanted or added to. An added row replaces its period's."""
    layout, past = model.layout, model.history
    times, added_keys, _ = layout.split(added)
    indices, is_known = model.find(np.vstack([wanted, added_keys]))
    cells, owners = past.cells_of(kept := np.unique(indices[is_known]))
    periods, keys = past.periods(kept[owners], cells), model.keys[kept[owners]]
    is_kept = ~np.isin(
        period_hashes(keys, periods), period_hashes(added_keys, layout.grid.periods(times))
    )
    rows = np.column_stack([layout.grid.times(periods), keys, past.known[cells]])
    rows, values = np.vstack([rows[is_kept], added]), np.append(past.values[cells][is_kept], values)
    if not (has_value := ~np.isnan(values)).any():
        detail = f"history: no row has a value for {quoted(layout.target.name)}. Send at least one."
        raise BadInput("target_empty", detail)
    return model.with_history(*layout.history_of(rows[has_value], values[has_value], "history"))


def _known_values(layout: SeriesLayout, keys: Floats, periods: Ints, ahead: Floats) -> Floats:
    """For these series and periods, from the rows `ahead`. NaN where there is none."""
    if not len(ahead):
        return np.full((len(periods), len(layout.known)), np.nan)
    times, given_keys, known = layout.split(ahead)
    given, wanted = (
        period_hashes(given_keys, layout.grid.periods(times)),
        period_hashes(keys, periods),
    )
    layout.check_repeats(ahead, "future")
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
    steps, labels = range(len(times) // len(keys)), {}
    for feature, raws in zip(layout.keys, keys.T.tolist(), strict=True):
        labels[feature.name] = [
            cell for raw in raws for cell in [cell_of(feature, raw)] for _ in steps
        ]
    return labels | {layout.time.name: layout.spelt_times(times)}
