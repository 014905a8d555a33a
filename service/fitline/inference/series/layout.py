"""The roles of columns in a forecast, and how its series and times are told apart and named."""

from functools import cached_property

import numpy as np

from fitline.errors import quoted
from fitline.inference.compiled import Floats, Ints
from fitline.inference.hashing import Hashes, row_hashes
from fitline.inference.schema import Feature, Schema
from fitline.inference.serialization import stored
from fitline.inference.series.grid import SECONDS_A_DAY, TimeGrid, ticks

Label = int | float | bool | str | None
"""A key or a time as JSON holds it."""

# A missing key is a key like another, and an encoder can only give numbers.
MISSING_KEY = -1e300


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

    def spelt_times(self, times: Floats) -> list[Label]:
        """All alike, so that midnight is no bare date among hours."""
        if self.grid.unit == "number":
            return list(times.astype(np.int64).tolist())
        seconds = ticks(times, "second")
        has_hours = self.grid.unit == "second" and self.grid.size % SECONDS_A_DAY
        unit = "datetime64[s]" if has_hours or (seconds % SECONDS_A_DAY).any() else "datetime64[D]"
        return list(seconds.astype("datetime64[s]").astype(unit).astype(str).tolist())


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
