"""The regressions on lags that all series share, as they are applied."""

from typing import TYPE_CHECKING

import numpy as np

from fitline.inference.compiled import Floats
from fitline.inference.serialization import stored
from fitline.inference.series.grid import TimeGrid, first_days, ticks
from fitline.inference.series.history import History, Queries
from fitline.inference.series.lags import Lags, known_changes

if TYPE_CHECKING:
    from fitline.inference.component import Component

# A series' level counts as at most this many of its typical changes.
_MAX_LEVEL = 30.0
_MAX_DAILY_SECONDS = 7 * 86_400


@stored("Design")
class Design:
    """How queries become the rows that the pooled regressors read."""

    grid: TimeGrid
    horizon: int
    amounts: tuple[int, ...]
    """Which of the known columns are not categories."""

    def matrices(self, history: History, queries: Queries, lags: Lags) -> tuple[Floats, Floats]:
        """For the linear fit, with the products that it cannot find for itself; and for trees."""
        steps = np.minimum(queries.steps, self.horizon)[:, None]
        nearness, changes = steps**-0.5, lags.changes
        level = np.minimum(lags.levels / np.maximum(lags.scales, 1e-300), _MAX_LEVEL)[:, None]
        known = known_changes(history, queries, self.amounts)
        linear = [changes, changes * nearness, changes * lags.roughness[:, None], nearness]
        calendar = self._calendar(history, queries)
        return (
            np.hstack([*linear, known, known * level]),
            np.hstack([changes, lags.context, steps, level, calendar, known, queries.known]),
        )

    def _calendar(self, history: History, queries: Queries) -> Floats:
        """The period of each season, and for days and weeks the day of the month and the year."""
        periods = history.firsts[queries.series] + queries.origins + queries.steps
        columns = [periods % season for season in history.seasons]
        if self.grid.unit == "second" and self.grid.size <= _MAX_DAILY_SECONDS:
            months = ticks(days := self.grid.times(periods), "month")
            columns += [np.floor(days) - first_days(start) for start in (months, months // 12 * 12)]
        return np.array(columns, np.float64).reshape(len(columns), len(queries)).T


@stored("PooledModels")
class PooledModels:
    """Regressions on lags, over all series. The trees learn what the linear fit leaves."""

    linear: "Component | None" = None
    trees: "Component | None" = None

    def linear_part(self, matrix: Floats, lags: Lags) -> Floats:
        """An intermittent series gets none, since its median is no weighted sum."""
        if self.linear is None:
            return np.zeros(len(matrix))
        return np.where(lags.is_intermittent, 0, self.linear.predict(matrix))

    def forecasts(self, design: Design, history: History, queries: Queries, lags: Lags) -> Floats:
        """A column for the linear fit, and one for that with the trees."""
        for_linear, for_trees = design.matrices(history, queries, lags)
        linear = self.linear_part(for_linear, lags)
        boosted = linear + self.trees.predict(for_trees) if self.trees else linear
        return np.column_stack([lags.centres + lags.scales * each for each in (linear, boosted)])
