"""Score the candidates of every search space on the same folds, and keep each regressor's best."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from fitline.learning.data.arrays import Data
from fitline.learning.events import Progress
from fitline.learning.preprocessing.folds import RowLimits
from fitline.learning.regressors.base import Regressor, Size
from fitline.learning.results import Candidate, Failure
from fitline.learning.selection.candidates import Batch, CVResult, candidate_key, resume
from fitline.learning.selection.cross_validation import cross_validate
from fitline.learning.selection.search_space import SearchSpace, batch_key
from fitline.learning.selection.strategies import STRATEGIES, planned_trials

# A candidate's train score comes from at most this many rows, over all its folds.
TRAIN_SCORE_ROWS = 5000
# Bounds the memory that one sweep's held-out predictions take.
_MAX_PREDICTIONS_A_BATCH = 12_000_000
# Under a deadline, only candidates of like cost share a sweep, so a slow one holds up no other.
_LIKE_COSTS = 8
_NEGLIGIBLE_S = 0.05
_WORTH_REPORTING_FOLDS_S = 1.0


class Search:
    def __init__(
        self,
        spaces: Sequence[SearchSpace],
        data: Data,
        cores: int,
        saved: Mapping[str, Candidate],
        deadline: float | None = None,
    ):
        self.failures: list[Failure] = []
        self.is_cut_short = False
        self._spaces, self._data, self._saved = spaces, data, saved
        self._deadline, self._cores = deadline, cores
        self._best: dict[str, CVResult] = {}
        self._losses: dict[tuple[str, float], float] = {}
        self._done = 0
        self._total = len(data.folds) * sum(map(planned_trials, spaces))

    def run(self) -> Iterator[Progress]:
        """Under a deadline, no fit is running while the caller holds a report with candidates."""
        yield Progress(0, self._total)
        seed = self._data.request.seed
        searches = [(space, STRATEGIES[space.strategy](space, seed)) for space in self._spaces]
        active = [(space, rounds, next(rounds)) for space, rounds in searches]
        while active:
            asked = [[space.candidate(p) for p in round_.points] for space, _, round_ in active]
            batches = [
                batch
                for (space, _, round_), regressors in zip(active, asked, strict=True)
                for batch in self._batches(regressors, space.size, round_.share)
            ]
            yield from self._score(batches)
            if self.is_cut_short:
                return
            finished, active = active, []
            for (space, rounds, round_), regressors in zip(finished, asked, strict=True):
                losses = [self._losses[candidate_key(each), round_.share] for each in regressors]
                try:
                    active.append((space, rounds, rounds.send(losses)))
                except StopIteration:
                    continue
        yield Progress(self._total, self._total)

    def ranked(self) -> list[CVResult]:
        """Each regressor's best candidate with its predictions, which a saved one lacks."""
        saved = [best for best in self._best.values() if best.predictions is None]
        again = [self._batch([best.regressor], best.size, 1) for best in saved]
        for _, results in cross_validate(again, self._data, self._cores):
            for result in results:
                del self._best[result.regressor.name]
                self._record(result, 1)
        return sorted(self._best.values(), key=_rank)

    def _batches(self, regressors: list[Regressor], size: Size, share: float) -> Iterator[Batch]:
        """Batches of the candidates whose score is not known yet."""
        groups: dict[tuple[str, int], list[Regressor]] = defaultdict(list)
        for regressor in regressors:
            if (key := (candidate_key(regressor), share)) in self._losses:
                self._done += len(self._data.folds)
                continue
            self._losses[key] = math.inf
            cost = max(regressor.cost(size), _NEGLIGIBLE_S) / _NEGLIGIBLE_S
            tier = 0 if self._deadline is None else int(math.log(cost, _LIKE_COSTS))
            groups[batch_key(regressor), tier].append(regressor)
        count = max(_MAX_PREDICTIONS_A_BATCH // self._data.folds.labels.size, 1)
        for group in groups.values():
            for start in range(0, len(group), count):
                batch = self._batch(group[start : start + count], size, share)
                results, left = resume(batch, self._saved if share == 1 else {})
                for result in results:
                    self._done += len(self._data.folds)
                    self._record(result, share)
                yield from left

    def _batch(self, regressors: list[Regressor], size: Size, share: float) -> Batch:
        folds = len(self._data.folds)
        seconds = share * folds * max(each.cost(size) for each in regressors)
        limits = RowLimits(share, scored_training=max(TRAIN_SCORE_ROWS // folds, 1))
        return Batch(regressors, regressors[0].encoding(), seconds, size, limits)

    def _score(self, batches: list[Batch]) -> Iterator[Progress]:
        """All together and the longest first or, under a deadline, singly and the shortest."""
        if self._deadline is None:
            yield from self._score_together(sorted(batches, key=lambda batch: -batch.seconds))
            return
        for batch in sorted(batches, key=lambda batch: batch.seconds):
            if self._best and time.monotonic() >= self._deadline:
                self.is_cut_short = True
                return
            yield from self._score_together([batch])

    def _score_together(self, batches: list[Batch]) -> Iterator[Progress]:
        is_long = sum(batch.seconds for batch in batches) > _WORTH_REPORTING_FOLDS_S
        shares = iter(batch.limits.share for batch in batches)
        for fits, results in cross_validate(batches, self._data, self._cores):
            self._done += fits
            if results:
                share = next(shares)
                for result in results:
                    self._record(result, share)
            if results or is_long:
                # An early round of halving must not replace a saved score on all the rows.
                new = [each.candidate for each in results if each.candidate.key not in self._saved]
                yield Progress(self._done, self._total, new)

    def _record(self, result: CVResult, share: float) -> None:
        self._losses[result.candidate.key, share] = result.loss
        best = self._best.get(result.regressor.name)
        if result.candidate.error is not None:
            self.failures.append(result.candidate.error)
        elif share == 1 and (best is None or _rank(result) < _rank(best)):
            self._best[result.regressor.name] = result


def _rank(result: CVResult) -> tuple[float, str]:
    """Ties go by key, so that a resumed job picks the same winner."""
    return result.loss, result.candidate.key
