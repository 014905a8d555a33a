"""Score the candidates of every contest on the same folds, and keep each regressor's best."""

import itertools
import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from fitline.learning.events import Progress
from fitline.learning.plan import Plan
from fitline.learning.regressors.base import Regressor
from fitline.learning.results import Candidate, Failure
from fitline.learning.selection.cross_validation import Batch, FoldResults, Scored, unscored
from fitline.learning.selection.parallel import run_tasks
from fitline.learning.selection.search_space import SearchSpace, batch_key
from fitline.learning.selection.strategies import STRATEGIES, planned_trials

# Bounds the memory that one sweep's held-out predictions take.
_MAX_PREDICTIONS_A_BATCH = 12_000_000
# Under a deadline, only candidates of like cost share a sweep, so a slow one holds up no other.
_LIKE_COSTS = 8
_NEGLIGIBLE_S = 0.05


class Search:
    def __init__(self, plan: Plan, saved: Sequence[Candidate], deadline: float | None, cores: int):
        self.leaders: dict[str, Scored] = {}
        self.failures: list[Failure] = []
        self.is_cut_short = False
        self._plan, self._data = plan, plan.data
        self._deadline, self._cores = deadline, cores
        self._saved = {each.key: each for each in saved if each.loss is not None or each.error}
        self._losses: dict[tuple[str, float], float] = {}
        self._done = 0
        self._total = len(plan.data.folds) * sum(map(planned_trials, plan.search_spaces))

    def run(self) -> Iterator[Progress]:
        """Under a deadline, no fit is running while the caller holds a report with candidates."""
        yield Progress(0, self._total)
        seed = self._data.request.seed
        searches = [(c, STRATEGIES[c.strategy](c, seed)) for c in self._plan.search_spaces]
        active = [(search_space, rounds, next(rounds)) for search_space, rounds in searches]
        while active:
            asked = [
                [search_space.candidate(p) for p in round_.points]
                for search_space, _, round_ in active
            ]
            batches = [
                (search_space, batch)
                for (search_space, _, round_), regressors in zip(active, asked, strict=True)
                for batch in self._batches(search_space, regressors, round_.share)
            ]
            yield from self._score(batches)
            if self.is_cut_short:
                return
            finished, active = active, []
            for (search_space, rounds, round_), regressors in zip(finished, asked, strict=True):
                losses = [self._losses[unscored(each).key, round_.share] for each in regressors]
                try:
                    active.append((search_space, rounds, rounds.send(losses)))
                except StopIteration:
                    continue
        yield Progress(self._total, self._total)

    def ranked(self) -> list[Scored]:
        return sorted(self.leaders.values(), key=lambda scored: scored.loss)

    def _batches(
        self, search_space: SearchSpace, regressors: list[Regressor], share: float
    ) -> Iterator[Batch]:
        """Batches of the candidates whose score is not known yet."""
        groups: dict[tuple[str, int], list[Regressor]] = defaultdict(list)
        for regressor in regressors:
            key = unscored(regressor).key
            if (key, share) in self._losses:
                self._done += len(self._data.folds)
            elif share == 1 and (saved := self._saved.get(key)):
                self._done += len(self._data.folds)
                self._record(
                    Scored(regressor, saved, math.inf if saved.loss is None else saved.loss), 1
                )
            else:
                self._losses[key, share] = math.inf
                cost = max(regressor.cost(search_space.size), _NEGLIGIBLE_S) / _NEGLIGIBLE_S
                tier = 0 if self._deadline is None else int(math.log(cost, _LIKE_COSTS))
                groups[batch_key(regressor), tier].append(regressor)
        most = max(_MAX_PREDICTIONS_A_BATCH // self._data.folds.labels.size, 1)
        for group in groups.values():
            for start in range(0, len(group), most):
                yield Batch(group[start : start + most], share)

    def _score(self, batches: list[tuple[SearchSpace, Batch]]) -> Iterator[Progress]:
        def cost(entry: tuple[SearchSpace, Batch]) -> float:
            search_space, batch = entry
            return batch.share * max(each.cost(search_space.size) for each in batch.regressors)

        if self._deadline is None:
            waves = [sorted(batches, key=cost, reverse=True)] if batches else []
        else:
            waves = [[entry] for entry in sorted(batches, key=cost)]
        for wave in waves:
            if self._deadline is not None and self.leaders and time.monotonic() >= self._deadline:
                self.is_cut_short = True
                return
            seconds = sum(map(cost, wave)) * len(self._data.folds)
            width = max(search_space.size.width for search_space, _ in wave)
            yield from self._score_together([batch for _, batch in wave], seconds, width)

    def _score_together(
        self, batches: list[Batch], seconds: float, width: int
    ) -> Iterator[Progress]:
        data = self._data
        tasks = [batch.tasks(data) for batch in batches]
        stream = run_tasks(list(itertools.chain(*tasks)), data, self._cores, seconds, width)
        for batch, own_tasks in zip(batches, tasks, strict=True):
            fits = len(batch.regressors) * len(data.folds)
            results: list[FoldResults] = []
            for _ in own_tasks:
                if results and seconds > 1:
                    yield Progress(self._done + fits * len(results) // len(own_tasks), self._total)
                results.append(next(stream))
            if batch is batches[-1]:
                next(stream, None)
            self._done += fits
            news = []
            for scored in batch.scored(data, results):
                self._record(scored, batch.share)
                if scored.candidate.key not in self._saved:
                    news.append(scored.candidate)
            yield Progress(self._done, self._total, news)

    def _record(self, scored: Scored, share: float) -> None:
        self._losses[scored.candidate.key, share] = scored.loss
        leader = self.leaders.get(scored.regressor.name)
        if scored.candidate.error is not None:
            self.failures.append(scored.candidate.error)
        elif share == 1 and (leader is None or _rank(scored) < _rank(leader)):
            self.leaders[scored.regressor.name] = scored


def _rank(scored: Scored) -> tuple[float, str]:
    """Ties go by key, so that a resumed job picks the same winner."""
    return scored.loss, scored.candidate.key
