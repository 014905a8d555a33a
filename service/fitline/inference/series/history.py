"""The past of many series, end to end in one array, and the questions that are put to it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fitline.inference.compiled import INDEXES, VECTOR, WHOLE, Flags, Floats, Ints, compiled
from fitline.inference.serialization import stored

# A missing value is filled from the season before, moved as this many recent values have moved.
_MOVES_TO_FILL = 3
# The rows of `History.running`.
VALUES, FILLED, SUMS, LOWS = range(4)


@dataclass(frozen=True, eq=False)
class Queries:
    """Each asks for a series' value some steps after an origin, knowing nothing past the origin."""

    series: Ints
    origins: Ints
    """Counted from the series' first period."""
    steps: Ints
    known: Floats
    """The known columns, at the period that is asked for."""

    def __len__(self) -> int:
        return len(self.series)

    def __getitem__(self, rows: Ints | Flags | slice) -> "Queries":
        return Queries(self.series[rows], self.origins[rows], self.steps[rows], self.known[rows])


@stored("History")
class History:
    """A series has a cell for each period from its first value to its last."""

    firsts: Ints
    """Each series' first period."""
    offsets: Ints
    """Each series' first cell, and then the count of cells."""
    values: Floats
    """NaN for a missing period."""
    known: Floats
    """A row for each cell. A missing period repeats the row before."""
    seasons: tuple[int, ...]
    """In periods, the shortest first."""

    @classmethod
    def of(
        cls, series: Ints, periods: Ints, values: Floats, known: Floats, seasons: tuple[int, ...]
    ) -> "History":
        """From rows in any order, of series numbered from 0. Rows of one period are averaged."""
        firsts, lasts = spans(series, periods)
        offsets = np.append(0, np.cumsum(lasts - firsts + 1))
        cells, count = offsets[series] + periods - firsts[series], offsets[-1]
        with np.errstate(invalid="ignore"):
            means = np.bincount(cells, values, count) / np.bincount(cells, minlength=count)
        rows = np.zeros(count, np.int64)
        rows[cells] = np.arange(len(cells))
        return cls(firsts, offsets, means, known[rows[_latest_values(means)]], seasons)

    def __len__(self) -> int:
        return len(self.firsts)

    @property
    def season(self) -> int:
        """The shortest, or 1 where there is none."""
        return self.seasons[0] if self.seasons else 1

    @cached_property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @cached_property
    def lasts(self) -> Ints:
        return self.firsts + self.lengths - 1

    @cached_property
    def running(self) -> Floats:
        """Rows of the values, of the same with none missing, and of running sums and minimums.

        Each cell depends only on those before it.
        """
        return _running(self.values, self.offsets, self.season)

    def origins_before(self, series: Ints, indices: Ints) -> Ints:
        """The latest period with a value before each of these, or else the series' first."""
        starts = self.offsets[series]
        cells = starts + np.minimum(np.maximum(indices - 1, 0), self.lengths[series] - 1)
        return (
            self._latest_values[cells] if np.isnan(self.values[cells]).any() else cells
        ) - starts

    @cached_property
    def _latest_values(self) -> Ints:
        return _latest_values(self.values)

    def cells_of(self, series: Ints) -> tuple[Ints, Ints]:
        """All the cells of these series, and for each its series' index among them."""
        lengths = self.lengths[series]
        owners = np.repeat(np.arange(len(series)), lengths)
        shifts = self.offsets[series] - (np.cumsum(lengths) - lengths)
        return np.arange(len(owners)) + shifts[owners], owners

    def periods(self, series: Ints, cells: Ints) -> Ints:
        return cells - self.offsets[series] + self.firsts[series]

    def observed(self, series: Ints, origins: Ints, steps: Ints) -> tuple[Queries, Floats]:
        """Those of these queries whose answer is in the history, with their answers."""
        inside = np.flatnonzero((origins >= 0) & (origins + steps < self.lengths[series]))
        cells = (self.offsets[series] + origins + steps)[inside]
        is_there = ~np.isnan(self.values[cells])
        rows, cells = inside[is_there], cells[is_there]
        queries = Queries(series[rows], origins[rows], steps[rows], self.known[cells])
        return queries, self.values[cells]

    def observed_ahead(self, origins: Ints, horizon: int) -> tuple[Queries, Floats]:
        """`observed` for every step, from a row of origins for each series."""
        asked = np.arange(len(self))[:, None, None], origins[:, :, None], np.arange(1, horizon + 1)
        return self.observed(*(each.ravel() for each in np.broadcast_arrays(*asked)))

    def between(self, series: Ints, first: float, last: float) -> tuple[Ints, "History"]:
        """Those of these series that have a value in these periods, and their history there."""
        cells, owners = self.cells_of(series)
        periods, values = self.periods(series[owners], cells), self.values[cells]
        rows = (first <= periods) & (periods <= last) & ~np.isnan(values)
        kept, owners = np.unique(owners[rows], return_inverse=True)
        known = self.known[cells[rows]]
        return series[kept], History.of(owners, periods[rows], values[rows], known, self.seasons)

    def reversed(self) -> "History":
        """With time running backwards, so that the last series comes first."""
        values, known = self.values[::-1].copy(), self.known[::-1].copy()
        offsets = self.offsets[-1] - self.offsets[::-1]
        return History(-self.lasts[::-1], offsets, values, known, self.seasons)


def spans(series: Ints, periods: Ints) -> tuple[Ints, Ints]:
    """Each series' first and last period."""
    firsts, lasts = (np.full(series.max() + 1, end) for end in (periods.max(), periods.min()))
    np.minimum.at(firsts, series, periods)
    np.maximum.at(lasts, series, periods)
    return firsts, lasts


def _latest_values(values: Floats) -> Ints:
    """For each cell, the latest one that is not missing."""
    return np.maximum.accumulate(np.where(np.isnan(values), 0, np.arange(len(values))))


@compiled(VECTOR, INDEXES, WHOLE)
def _running(values: Floats, offsets: Ints, season: int) -> Floats:
    running = np.empty((4, len(values)))
    running[VALUES] = values
    filled, sums, lows = running[FILLED], running[SUMS], running[LOWS]
    for series in range(len(offsets) - 1):
        total, low, high = 0.0, math.inf, -math.inf
        for cell in range(offsets[series], offsets[series + 1]):
            value = values[cell]
            if not math.isnan(value):
                low, high = min(low, value), max(high, value)
            elif season == 1 or cell - offsets[series] < season + _MOVES_TO_FILL:
                value = filled[cell - 1]
            else:
                value = filled[cell - season]
                # The move fades, or many missing values in a row would drift without end.
                for back in range(cell - _MOVES_TO_FILL, cell):
                    value += (filled[back] - filled[back - season]) / (_MOVES_TO_FILL + 0.5)
                value = min(max(value, low), high)
            total += value
            filled[cell], sums[cell], lows[cell] = value, total, low
    return running
