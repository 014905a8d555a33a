"""How `auto` divides its budget between cross-validation, the refit and storing the model."""

import math
import time

from fitline.learning.data.arrays import Data
from fitline.learning.data.holdouts import extra_splits

_SIMPLE_MODELS_S = 0.3
_MAX_SLOWDOWN = 4.0
STEPS = 100


class Timetable:
    """Times are on the wall clock, on which the other machines of a cluster agree."""

    def __init__(self, data: Data, deadline: float | None, cores: int) -> None:
        self.budget = data.request.auto_budget_s
        self.cores = cores
        self._started, self._started_work = time.time(), time.process_time()
        self._end = self._started + (
            self.budget if deadline is None else deadline - time.monotonic()
        )
        scoring = 1e-5 * len(data.test_rows) * math.sqrt(self.budget)
        self._storing = 0.3 + 0.015 * self.budget + scoring + 2e-8 * data.matrix.size
        fold_share = len(data.folds.split(len(data.folds) - 1)[0]) / len(data.training_rows)
        extra_share = sum(len(split.rows) for split in extra_splits(data)) / len(data.training_rows)
        refits = 0.85 * (fold_share < 0.95) + 0.25 * extra_share
        self.search_share = len(data.folds) / (len(data.folds) + refits)

    @property
    def search_core_seconds(self) -> float:
        """From the budget and not the clock, so that a seed can give the same members."""
        seconds = max(self.budget - self._storing - _SIMPLE_MODELS_S, 0.3)
        return self.search_share * self.cores * seconds

    @property
    def slowdown(self) -> float:
        """How much longer work has taken than it would on cores of its own."""
        worked = time.process_time() - self._started_work + 1e-3
        return min(max((time.time() - self._started) / worked, 1), _MAX_SLOWDOWN)

    @property
    def seconds_left(self) -> float:
        """For fitting, which must leave time for the intervals, the scores and the files."""
        return self._end - self._storing * self.slowdown - time.time()

    @property
    def steps_spent(self) -> int:
        """The part of the budget that is spent, short of all of it."""
        spent = 1 - (self._end - time.time()) / self.budget
        return min(max(int(spent * STEPS), 0), STEPS - 1)
