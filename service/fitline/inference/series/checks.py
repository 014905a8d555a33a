"""The checked way from rows to a history. A refusal names the request's `field`."""

import numpy as np

from fitline.errors import BadInput, Notice, quoted
from fitline.inference.compiled import Flags, Floats, Ints
from fitline.inference.series.grid import SECONDS_A_DAY, ticks
from fitline.inference.series.history import History, spans
from fitline.inference.series.layout import SeriesLayout, cell_of, number_series, period_hashes

# Beyond this a history is mostly missing periods, and would take memory for nothing.
_MAX_PERIODS_A_ROW, _FREE_PERIODS = 20, 100_000
_MAX_SEASONAL_EFFECTS = 20_000_000
# Clocks change on a Sunday before dawn, in spring or autumn. Days and months count from 0.
_SUNDAY, _CHANGED_HOURS, _CHANGE_MONTHS = 3, (1, 2, 3), (2, 3, 8, 9, 10)


def history_of(
    layout: SeriesLayout, rows: Floats, values: Floats, field: str, if_repeated: str = ""
) -> tuple[Floats, History]:
    """Each series' keys, in order, and their history."""
    times, row_keys, known = layout.split(rows)
    (keys, series), periods = number_series(row_keys), layout.grid.periods(times)
    check_known(layout, rows, field, "Fill it in, or leave that row out.")
    _check_spans(layout, keys, series, periods, field)
    check_season_size(layout, len(keys), field)
    check_repeats(layout, rows, field, if_repeated)
    return keys, History.of(series, periods, values, known, layout.seasons)


def check_times(layout: SeriesLayout, rows: Floats, field: str) -> None:
    times, keys, _ = layout.split(rows)
    for row in np.flatnonzero(np.isnan(times))[:1]:
        raise BadInput(
            "missing_time",
            f"{field}: a row of {layout.name(keys[row])} has no {quoted(layout.time.name)}. "
            "Fill it in, or leave that row out.",
        )


def check_known(layout: SeriesLayout, rows: Floats, field: str, way_out: str) -> None:
    times, keys, known = layout.split(rows)
    for row, column in np.argwhere(np.isnan(known))[:1]:
        raise BadInput(
            "missing_known_value",
            f"{field}: the known column {quoted(layout.known[column].name)} has no value for "
            f"{layout.name(keys[row], times[row])}. {way_out}",
        )


def check_repeats(layout: SeriesLayout, rows: Floats, field: str, way_out: str = "") -> None:
    """Only the hour that the end of daylight saving repeats may have two rows."""
    times, keys, _ = layout.split(rows)
    order = np.argsort(hashes := period_hashes(keys, layout.grid.periods(times)))
    is_repeat = np.diff(hashes[order]) == 0
    is_third = (is_repeat & np.append(False, is_repeat[:-1]))[is_repeat]
    repeats = order[1:][is_repeat]
    is_wrong = is_third | ~_is_clock_change(layout, times[repeats])
    for row in np.sort(repeats[is_wrong])[:1].tolist():
        raise BadInput(
            "duplicate_period",
            f"{field}: there is more than one row for {layout.name(keys[row], times[row])}. "
            f"{way_out or 'Send one row for each series and period.'}",
        )


def check_season_size(layout: SeriesLayout, series: int, field: str) -> None:
    """Even the shortest series keeps an effect for each period of the season."""
    if layout.seasons and series * layout.seasons[0] > _MAX_SEASONAL_EFFECTS:
        raise BadInput(
            "bad_season",
            f"{field}: {series:,} series times a season of {layout.seasons[0]:,} is past the limit "
            f"of {_MAX_SEASONAL_EFFECTS:,}. Send fewer series, or train with a shorter season.",
        )


def missing_periods(layout: SeriesLayout, keys: Floats, history: History) -> list[Notice]:
    cells = np.flatnonzero(np.isnan(history.values))
    series = np.searchsorted(history.offsets, cells, "right") - 1
    times = layout.grid.times(history.periods(series, cells))
    if not len(missing := np.flatnonzero(~_is_clock_change(layout, times))):
        return []
    detail = (
        f"{len(missing):,} of {len(history.values):,} periods have no value, such as "
        f"{layout.name(keys[series[missing[-1]]], times[missing[-1]])}. They count as unknown. "
        "If they mean 0, add those rows."
    )
    return [Notice(code="missing_periods", detail=detail, column=layout.time.name)]


def _check_spans(
    layout: SeriesLayout, keys: Floats, series: Ints, periods: Ints, field: str
) -> None:
    firsts, lasts = spans(series, periods)
    lengths = lasts - firsts + 1.0
    if lengths.sum() > _MAX_PERIODS_A_ROW * len(series) + _FREE_PERIODS:
        worst = int((lengths - np.bincount(series)).argmax())
        first, last = layout.grid.times(np.array([firsts[worst], lasts[worst]]))
        raise BadInput(
            "too_many_missing_periods",
            f"{field}: {layout.name(keys[worst])} runs from {cell_of(layout.time, first)} to "
            f"{cell_of(layout.time, last)}, which is {lengths[worst]:,.0f} periods, with only "
            f"{np.count_nonzero(series == worst):,} rows. Check those dates, or add the rows "
            "up by a longer step.",
        )


def _is_clock_change(layout: SeriesLayout, times: Floats) -> Flags:
    """Whether daylight saving may skip or repeat these times. Most tables do not give a zone."""
    if layout.grid.unit != "second" or layout.grid.size > 3600 or layout.time.zones == ("UTC",):
        return np.zeros(len(times), dtype=bool)
    days, seconds = np.divmod(ticks(times, "second"), SECONDS_A_DAY)
    is_sunday: Flags = days % 7 == _SUNDAY
    is_in_season = np.isin(ticks(times, "month") % 12, _CHANGE_MONTHS)
    return is_sunday & is_in_season & np.isin(seconds // 3600, _CHANGED_HOURS)
