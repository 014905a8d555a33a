"""The roles of a table's columns, and the checked way from its rows to a history."""

from functools import cached_property

import numpy as np

from fitline.errors import BadInput, quoted
from fitline.inference.compiled import Flags, Floats, Ints
from fitline.inference.hashing import Hashes, row_hashes
from fitline.inference.schema import Feature, Schema
from fitline.inference.serialization import stored
from fitline.inference.series.grid import SECONDS_A_DAY, TimeGrid, ticks
from fitline.inference.series.history import History, spans

Label = int | float | bool | str | None
"""A key or a time as JSON holds it."""

# A missing key is a key like another, and an encoder can only give numbers.
MISSING_KEY = -1e300
# Beyond this a history is mostly missing periods, and would take memory for nothing.
MAX_PERIODS_A_ROW, MAX_FREE_PERIODS = 20, 100_000
# Clocks go back on a Sunday before dawn, in the autumn of either hemisphere.
_SUNDAY, _REPEATED_HOURS, _AUTUMN_MONTHS = 3, (1, 2, 3), (2, 3, 8, 9, 10)


@stored("SeriesLayout")
class SeriesLayout:
    """Its rows are raw values in the order: the time, the series' keys, the known columns."""

    time: Feature
    keys: tuple[Feature, ...]
    known: tuple[Feature, ...]
    target: Feature
    grid: TimeGrid
    seasons: tuple[int, ...]

    @cached_property
    def schema(self) -> Schema:
        return Schema((self.time, *self.keys, *self.known))

    def split(self, rows: Floats) -> tuple[Floats, Floats, Floats]:
        """The times, the keys and the known values."""
        end = 1 + len(self.keys)
        return rows[:, 0], rows[:, 1:end], np.ascontiguousarray(rows[:, end:])

    def name(self, keys: Floats, time: float | None = None) -> str:
        """A series, and perhaps a time of it, as a message says them."""
        named = zip(self.keys, keys, strict=True)
        series = ", ".join(f"{each.name} {quoted(cell_of(each, raw))}" for each, raw in named)
        when = "" if time is None else f" at {cell_of(self.time, time)}"
        return f"{series or 'the series'}{when}"

    def history_of(self, rows: Floats, values: Floats, field: str) -> tuple[Floats, History]:
        """Each series' keys, in order, and their history. A refusal names the request's `field`."""
        times, keys, known = self.split(rows)
        keys, series = number_series(keys)
        periods = self.grid.periods(times)
        self.check_known(rows, field, "Fill it in, or leave that row out.")
        self._check_spans(keys, series, periods, field)
        self.check_repeats(rows, field)
        return keys, History.of(series, periods, values, known, self.seasons)

    def spelt_times(self, times: Floats) -> list[Label]:
        """All alike, so that midnight is no bare date among hours."""
        if self.grid.unit == "number":
            return list(times.astype(np.int64).tolist())
        seconds = ticks(times, "second")
        has_hours = self.grid.unit == "second" and self.grid.size % SECONDS_A_DAY
        unit = "datetime64[s]" if has_hours or (seconds % SECONDS_A_DAY).any() else "datetime64[D]"
        return list(seconds.astype("datetime64[s]").astype(unit).astype(str).tolist())

    def check_times(self, rows: Floats, field: str, first_row: int = 0) -> None:
        times, keys, _ = self.split(rows)
        for row in np.flatnonzero(np.isnan(times))[:1]:
            raise BadInput(
                "missing_time",
                f"{field}: row {first_row + row}, of {self.name(keys[row])}, has no "
                f"{quoted(self.time.name)}. Fill it in, or leave that row out.",
            )

    def check_known(self, rows: Floats, field: str, way_out: str) -> None:
        times, keys, known = self.split(rows)
        for row, column in np.argwhere(np.isnan(known))[:1]:
            raise BadInput(
                "missing_known_value",
                f"{field}: the known column {quoted(self.known[column].name)} has no value for "
                f"{self.name(keys[row], times[row])}. {way_out}",
            )

    def _check_spans(self, keys: Floats, series: Ints, periods: Ints, field: str) -> None:
        firsts, lasts = spans(series, periods)
        lengths = lasts - firsts + 1.0
        if lengths.sum() > MAX_PERIODS_A_ROW * len(series) + MAX_FREE_PERIODS:
            worst = int((lengths - np.bincount(series)).argmax())
            first, last = self.grid.times(np.array([firsts[worst], lasts[worst]]))
            raise BadInput(
                "too_many_missing_periods",
                f"{field}: {self.name(keys[worst])} runs from {cell_of(self.time, first)} to "
                f"{cell_of(self.time, last)}, which is {lengths[worst]:,.0f} periods, with only "
                f"{np.count_nonzero(series == worst):,} rows. Check those dates, or add the rows "
                "up by a longer step.",
            )

    def check_repeats(self, rows: Floats, field: str) -> None:
        times, keys, _ = self.split(rows)
        order = np.argsort(hashes := period_hashes(keys, self.grid.periods(times)))
        is_repeat = np.diff(hashes[order]) == 0
        is_third = is_repeat & np.append(False, is_repeat[:-1])
        repeats = order[1:][is_repeat]
        times, keys, _ = self.split(rows[repeats])
        for row in np.flatnonzero(is_third[is_repeat] | ~self._is_shown_twice(times))[:1]:
            raise BadInput(
                "duplicate_period",
                f"{field}: there is more than one row for {self.name(keys[row], times[row])}. Keep "
                "one row a period, by adding them up, or name in forecast.series the column that "
                "tells them apart.",
            )

    def _is_shown_twice(self, times: Floats) -> Flags:
        """Whether a clock may show these times twice, as daylight saving ends."""
        if self.grid.unit != "second" or self.grid.size > 3600 or self.time.zones == ("UTC",):
            return np.zeros(len(times), dtype=bool)
        days, seconds = np.divmod(ticks(times, "second"), SECONDS_A_DAY)
        is_autumn = np.isin(ticks(times, "month") % 12, _AUTUMN_MONTHS)
        is_sunday: Flags = days % 7 == _SUNDAY
        return is_autumn & is_sunday & np.isin(seconds // 3600, _REPEATED_HOURS)


def cell_of(feature: Feature, raw: float) -> Label:
    """Store 3 is 3, and not 3.0."""
    cell = feature.value(raw)
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def key_hashes(keys: Floats) -> Hashes:
    return row_hashes(np.ascontiguousarray(np.where(np.isnan(keys), MISSING_KEY, keys)))


def period_hashes(keys: Floats, periods: Ints) -> Hashes:
    return key_hashes(np.column_stack([keys, periods]))


def number_series(keys: Floats) -> tuple[Floats, Ints]:
    """The different rows of keys in their order, and each row's index among them."""
    _, firsts, series = np.unique(key_hashes(keys), return_index=True, return_inverse=True)
    order = np.lexsort(keys[firsts].T[::-1]) if keys.shape[1] else np.zeros(1, np.int64)
    return keys[firsts[order]], np.argsort(order)[series]
