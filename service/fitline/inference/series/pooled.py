"""The regressions on lags that all series share, as they are applied."""

from typing import TYPE_CHECKING

import numpy as np

from fitline.inference.compiled import Floats
from fitline.inference.serialization import stored
from fitline.inference.series.grid import SECONDS_A_DAY, TimeGrid, first_days, ticks
from fitline.inference.series.history import History, Queries
from fitline.inference.series.known import known_changes
from fitline.inference.series.lags import Lags
from fitline.inference.series.layout import SeriesLayout

if TYPE_CHECKING:
    from fitline.inference.component import Component

# A series' level counts as at most this many of its typical changes.
_MAX_LEVEL = 30.0
_DAYS_FOR_MONTHS, _DAYS_FOR_YEARS = 180, 450


@stored("Design")
class Design:
    """How queries become the rows that the pooled regressors read."""

    grid: TimeGrid
    horizon: int
    amounts: tuple[int, ...]
    """Which of the known columns are not categories."""
    calendar_months: tuple[int, ...]
    """The trees see the day of the month for a 1, and the day of the year for a 12."""

    @classmethod
    def of(cls, layout: SeriesLayout, history: History, horizon: int) -> "Design":
        """Until a cycle has repeated, its days would only tell the trees how recent a row is."""
        grid, months = layout.grid, []
        days = np.ptp(grid.times(np.array([history.firsts.min(), history.lasts.max()])))
        if grid.unit == "second" and grid.size <= 7 * SECONDS_A_DAY:
            months += [1] if grid.size >= SECONDS_A_DAY and days >= _DAYS_FOR_MONTHS else []
            months += [12] if days >= _DAYS_FOR_YEARS else []
        amounts = tuple(index for index, each in enumerate(layout.known) if not each.has_levels)
        return cls(grid, horizon, amounts, tuple(months))

    def matrices(self, history: History, queries: Queries, lags: Lags) -> tuple[Floats, Floats]:
        """For the linear fit, with the products that it cannot find for itself; and for trees."""
        steps = np.minimum(queries.steps, self.horizon)[:, None]
        nearness, changes = steps**-0.5, lags.changes
        # A known column's effect is often in proportion to the value, and so to this.
        size = np.where(lags.is_intermittent, lags.levels, np.abs(lags.centres))
        level = np.minimum(size / np.where(lags.scales > 0, lags.scales, np.inf), _MAX_LEVEL)[
            :, None
        ]
        known = known_changes(history, queries, self.amounts)
        linear = [changes, changes * nearness, changes * lags.roughness[:, None], nearness]
        calendar = self._calendar(history, queries)
        return (
            np.hstack([*linear, known, known * level]),
            np.hstack([changes, lags.context, steps, level, calendar, known, queries.known]),
        )

    def _calendar(self, history: History, queries: Queries) -> Floats:
        """The period of each season, and the days of `calendar_months`."""
        periods = history.firsts[queries.series] + queries.origins + queries.steps
        columns = [periods % season for season in history.seasons]
        if self.calendar_months:
            months = ticks(days := self.grid.times(periods), "month")
            columns += [np.floor(days) - first_days(months // n * n) for n in self.calendar_months]
        return np.array(columns, np.float64).reshape(len(columns), len(queries)).T


@stored("PooledModels")
class PooledModels:
    """Regressions on lags, over all series."""

    linear: "Component | None" = None
    trees: "Component | None" = None

    def forecasts(self, design: Design, history: History, queries: Queries, lags: Lags) -> Floats:
        """A column for each. One that had too few rows to fit leaves the lags' centres."""
        targets = np.zeros((2, len(queries)))
        for_linear, for_trees = design.matrices(history, queries, lags)
        if self.linear is not None:
            # The median of an intermittent series is no weighted sum.
            targets[0] = self.linear.predict(for_linear) * ~lags.is_intermittent
        if self.trees is not None:
            targets[1] = self.trees.predict(for_trees)
        forecasts: Floats = (lags.centres + lags.scales * targets).T
        return forecasts
