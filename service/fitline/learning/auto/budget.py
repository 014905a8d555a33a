"""How `auto` spends its time: on which rows and folds, on which candidates, and on which refits."""

import math
import time
from dataclasses import replace

import numpy as np

from fitline.learning.data.arrays import Data, some_of
from fitline.learning.data.folds import Folds
from fitline.learning.data.holdouts import extra_splits
from fitline.learning.events import Progress
from fitline.learning.request import CrossValidation
from fitline.learning.results import Candidate
from fitline.learning.selection.candidates import Batch, TimeLimit

# One core-second is enough for the candidates to learn from this many cells, or to do justice to
# one fold of this many.
_CELLS_A_SECOND = 200_000
_FOLD_CELLS_A_SECOND = 25_000
# An ensemble's weights and intervals gain little from more held-out rows than this.
_ENOUGH_HELD_OUT_ROWS = 5000
_MAX_HELD_OUT_ROWS = 20_000
# With fewer, the weights may never meet a rare row on which a member goes far astray. That is
# worth up to this many times the folds, with smaller members.
_MIN_HELD_OUT_ROWS, _MAX_STRETCH = 2500, 3
_SIMPLE_MODELS_S = 0.3
_MAX_SLOWDOWN = 4.0
# Some candidates end early, so each may take a little more than its due.
_OVERBOOKING = 1.15
_STEPS = 100
ITERATIVE = ("gradient_boosting", "neural_network")


def affordable_rows(data: Data, cores: int) -> int:
    cells = data.request.auto_budget_s * cores * _CELLS_A_SECOND
    return max(int(cells / _cells_a_row(data)), 2000)


def affordable_data(data: Data, cores: int) -> Data:
    """The rows and folds that the budget can cover."""
    data = data.subsampled(affordable_rows(data, cores))
    folds, rows = data.folds, len(data.training_rows)
    if folds.method == "loo":
        return data
    cells = data.request.auto_budget_s * cores * _FOLD_CELLS_A_SECOND
    affordable = cells / (rows * _cells_a_row(data))
    wanted = math.ceil(_MIN_HELD_OUT_ROWS * folds.per_repeat / rows)
    count = int(np.clip(wanted, affordable, _MAX_STRETCH * affordable))
    if data.request.cv == CrossValidation():
        count = min(count, math.ceil(_ENOUGH_HELD_OUT_ROWS * folds.per_repeat / rows))
    count = min(max(count, 1 if folds.is_shuffled else 2), folds.per_repeat)
    labels = np.maximum(folds.labels[0] - (folds.per_repeat - count), -1)
    if count == 1:
        held = some_of(np.flatnonzero(labels == 0), _MAX_HELD_OUT_ROWS, data.request.seed)
        labels = np.full(rows, -1)
        labels[held] = 0
    return replace(data, folds=Folds(labels[None], count, folds.method))


def _cells_a_row(data: Data) -> int:
    return len(data.schema.sources) + int(data.text_cells / 2) + 8


def last_fold_share(data: Data) -> float:
    """Of the training rows, those that the last fold is fitted on."""
    return len(data.folds.split(len(data.folds) - 1)[0]) / len(data.training_rows)


def is_refit_worthwhile(data: Data) -> bool:
    return last_fold_share(data) < 0.95


def those_that_fit(batches: list[Batch], seconds: float, cores: int) -> list[Batch]:
    """The first ones that can end in about this time."""
    chosen: list[Batch] = []
    for batch in batches:
        left = 1.2 * seconds * cores - sum(each.seconds for each in chosen)
        if batch.seconds <= min(1.3 * seconds, left):
            chosen.append(batch)
    return chosen


def with_time_limits(batches: list[Batch], seconds: float, lanes: int) -> list[Batch]:
    """Each may take the part of the time left that its cost is of the costs left.

    Those that can be cut short go last, since they can make up for the others' delays.
    """
    deadline, lanes, limited = time.time() + seconds, min(lanes, len(batches)), []
    batches = sorted(batches, key=lambda b: (b.regressors[0].name in ITERATIVE, -b.seconds))
    for index, batch in enumerate(batches):
        running = sum(each.seconds for each in batches[max(index - lanes + 1, 0) : index])
        left = sum(each.seconds for each in batches[index:]) + running / 2
        share = min(_OVERBOOKING * lanes * batch.seconds / left, 1)
        limited.append(replace(batch, time_limit=TimeLimit(deadline, share)))
    return limited


class Clock:
    """Times are on the wall clock, on which the other machines of a cluster agree."""

    def __init__(self, data: Data, deadline: float | None, cores: int) -> None:
        self.budget, self._cores = data.request.auto_budget_s, cores
        self._started, self._started_work = time.time(), time.process_time()
        self._end = self._started + (
            self.budget if deadline is None else deadline - time.monotonic()
        )
        scoring = 1e-5 * len(data.test_rows) * math.sqrt(self.budget)
        self._storing = 0.3 + 0.015 * self.budget + scoring + 2e-8 * data.matrix.size
        extra_share = sum(len(split.rows) for split in extra_splits(data)) / len(data.training_rows)
        refits = 0.85 * is_refit_worthwhile(data) + 0.25 * extra_share
        self.search_share = len(data.folds) / (len(data.folds) + refits)

    @property
    def search_core_seconds(self) -> float:
        """From the budget and not the clock, so that a seed can give the same candidates."""
        seconds = max(self.budget - self._storing - _SIMPLE_MODELS_S, 0.3)
        return self.search_share * self._cores * seconds

    @property
    def slowdown(self) -> float:
        """How much longer work has taken than it would on cores of its own."""
        worked = time.process_time() - self._started_work + 1e-3
        return min(max((time.time() - self._started) / worked, 1), _MAX_SLOWDOWN)

    @property
    def seconds_left(self) -> float:
        """For fitting, which must leave time for the intervals, the scores and the files."""
        return self._end - self._storing * self.slowdown - time.time()

    def progress(self, *candidates: Candidate, is_done: bool = False) -> Progress:
        """By the part of the budget that is spent."""
        spent = int(_STEPS * (1 - (self._end - time.time()) / self.budget))
        done = _STEPS if is_done else min(max(spent, 0), _STEPS - 1)
        return Progress(done, _STEPS, list(candidates))
