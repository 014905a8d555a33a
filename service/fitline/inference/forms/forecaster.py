"""A blend of forecasts from each series' own history, which it carries with it."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from fitline.inference.compiled import Flags, Floats, Ints
from fitline.inference.hashing import Hashes
from fitline.inference.serialization import stored
from fitline.inference.series.decomposition import Decomposition, short_season
from fitline.inference.series.errors import Forecasts
from fitline.inference.series.history import LOWS, History, Queries
from fitline.inference.series.lags import lags_of
from fitline.inference.series.layout import SeriesLayout, key_hashes
from fitline.inference.series.pooled import Design, PooledModels
from fitline.inference.series.smoothing import METHODS, Smoothing

MEMBERS = (*METHODS, "seasonal_median", "huber", "gradient_boosting")


@stored("Forecaster")
class Forecaster:
    """It reads rows as its `layout` orders them, with no value missing."""

    layout: SeriesLayout
    keys: Floats
    """A row for each series of the history."""
    history: History
    smoothing: Smoothing
    design: Design
    pooled: PooledModels
    weights: Floats
    """Of the `MEMBERS`: a row for ordinary series and a row for intermittent ones."""
    floors_at_zero: bool = True
    """Whether a series that was never negative is forecast not to be."""

    def predict(self, encoded: Floats) -> Floats:
        """A period inside the history is forecast from the last value before it.

        Where later values say more, as at the start, it is also forecast backwards from those.
        """
        queries, shares, shifts = self.nearer(self.queries(encoded))
        forecasts = self.forecasts(queries)
        values = shares * forecasts.blended(self.weights) + shifts
        series, indices = queries.series, self.indices(encoded)[1]
        if len(rows := np.flatnonzero(self.is_backcast(series, indices))):
            earlier, steps = self._backcasts(series[rows], indices[rows])
            share = np.where(indices[rows] > 0, steps / (steps + queries.steps[rows]), 0)
            values[rows] = share * values[rows] + (1 - share) * earlier
        return np.maximum(values, forecasts.floors)

    def nearer(self, queries: Queries) -> tuple[Queries, Floats, Floats]:
        """Queries past the horizon, moved back by whole short seasons to where it was tested.

        With them come a factor and a term for each answer. Those carry it along the series' trend
        and yearly wave, and let its distance from them fade, unless known columns are the cause.
        """
        history, grid = self.history, self.layout.grid
        shares, shifts = np.ones(len(queries)), np.zeros(len(queries))
        if (season := short_season(grid, history.seasons)) is None:
            return queries, shares, shifts
        reach, steps = max(self.design.horizon, season), queries.steps.copy()
        is_last = queries.origins == history.lengths[queries.series] - 1
        far = np.flatnonzero(is_last & (steps > reach))
        steps[far] = reach - (reach - steps[far]) % season
        for series in np.unique(queries.series[far]):
            rows = far[queries.series[far] == series]
            parts, asked = Decomposition.of(history, series, grid, season), queries.steps[rows]
            near, faded = parts.at(steps[rows]), (1 - reach / asked) * (not self.layout.known)
            shares[rows] -= parts.r2 * faded
            shifts[rows] = parts.r2 * (parts.at(asked) - near + faded * near)
        return replace(queries, steps=steps), shares, shifts

    def is_backcast(self, series: Ints, indices: Ints) -> Flags:
        """A backcast cannot read known columns, so with those it is only the last resort."""
        has_later = indices < self.history.lengths[series] - 1
        return has_later & ((indices <= 0) | (not self.layout.known))

    def find(self, keys: Floats) -> tuple[Ints, Flags]:
        """Each row's series and whether it is known. An unknown one gets the middle-sized one."""
        (hashes, order), wanted = self._lookup, key_hashes(keys)
        found = np.minimum(np.searchsorted(hashes, wanted), len(hashes) - 1)
        is_known = hashes[found] == wanted
        series = (
            order[found] if is_known.all() else np.where(is_known, order[found], self.middle_series)
        )
        return series, is_known

    def indices(self, encoded: Floats) -> tuple[Ints, Ints]:
        """Each row's series, and its period counted from that series' first."""
        times, keys, _ = self.layout.split(encoded)
        series = self.find(keys)[0]
        return series, self.layout.grid.periods(times) - self.history.firsts[series]

    def queries(self, encoded: Floats) -> Queries:
        series, indices = self.indices(encoded)
        origins = self.history.origins_before(series, indices)
        steps = np.maximum(np.abs(indices - origins), 1)
        return Queries(series, origins, steps, self.layout.split(encoded)[2])

    def forecasts(self, queries: Queries, with_members: bool = True) -> Forecasts:
        """Bounds for values that are already known need no members."""
        history, lags = self.history, lags_of(self.history, queries)
        members = [np.empty((len(queries), 0))]
        if with_members:
            members = [
                self.smoothing.forecasts(history, queries),
                lags.seasonal_medians,
                self.pooled.forecasts(self.design, history, queries, lags),
            ]
        lows = history.running[LOWS, history.offsets[queries.series] + queries.origins]
        # Past the horizon nothing was tested, and the spread grows by a rule of its own.
        tested = replace(queries, steps=np.minimum(queries.steps, self.design.horizon))
        return Forecasts(
            members=np.column_stack(members),
            floors=np.where(self.floors_at_zero & (lows >= 0), 0, -np.inf),
            is_intermittent=lags.is_intermittent,
            levels=lags.levels,
            sizes=np.column_stack([lags.scales, self.smoothing.error_sizes(history, tested)]),
            origins=queries.origins,
            steps=tested.steps,
        )

    def with_history(
        self, keys: Floats, history: History, cutoff: int | None = None
    ) -> "Forecaster":
        return replace(self, keys=keys, history=history, smoothing=Smoothing.of(history, cutoff))

    @cached_property
    def last_values(self) -> Floats:
        return self.history.values[self.history.offsets[1:] - 1]

    def _backcasts(self, series: Ints, indices: Ints) -> tuple[Floats, Ints]:
        """By Theta on the reversed series, with the steps from the next value."""
        history, smoothing = self._reversed
        series = len(history) - 1 - series
        indices = history.lengths[series] - 1 - indices
        origins = history.origins_before(series, indices)
        queries = Queries(series, origins, indices - origins, history.known[:0])
        return smoothing.forecasts(history, queries)[:, METHODS.index("theta")], queries.steps

    @cached_property
    def _reversed(self) -> tuple[History, Smoothing]:
        history = self.history.reversed()
        return history, Smoothing.of(history)

    @cached_property
    def _lookup(self) -> tuple[Hashes, Ints]:
        order = np.argsort(hashes := key_hashes(self.keys))
        return hashes[order], order

    @cached_property
    def middle_series(self) -> int:
        return int(np.argsort(self.last_values)[len(self.keys) // 2])
