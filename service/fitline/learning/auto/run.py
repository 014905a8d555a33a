"""The course of an `auto` job: simple models, rounds of candidates, and the refit."""

import math
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fitline.errors import BadInput, Notice
from fitline.learning.auto.budget import Clock, affordable_data, those_that_fit, with_time_limits
from fitline.learning.auto.effort import RefitPlanner
from fitline.learning.auto.ensemble import Ensemble, as_member
from fitline.learning.auto.portfolio import Portfolio
from fitline.learning.auto.robust import is_nearer_to_inliers, robust_spaces
from fitline.learning.auto.simple import is_as_good, simple_spaces, simplest_good
from fitline.learning.auto.text import learn_ahead, with_useful_text
from fitline.learning.data.arrays import Data
from fitline.learning.events import Outcome, Progress, Trained
from fitline.learning.final.refit import Selected, refit
from fitline.learning.plan import Plan
from fitline.learning.preprocessing.columns import encoded_width
from fitline.learning.preprocessing.options import SMOOTH
from fitline.learning.request import MIN_ROWS_TO_BLEND, RegressorSpec
from fitline.learning.results import Candidate, Failure, Member
from fitline.learning.selection.candidates import Batch, CVResult, resume
from fitline.learning.selection.cross_validation import cross_validate
from fitline.learning.selection.parallel import lanes_for
from fitline.learning.selection.search import Search
from fitline.learning.selection.search_space import SearchSpace, make_search_space

# The first model comes from at most this many encoded cells, so that it is there within a second.
_FIRST_MODEL_CELLS = 1_200_000
_SIMPLE_SHARE = 0.08
# A refit may not end in time, so an ensemble is handed over before it: on a machine this busy, and
# under a budget so long that storing one more model costs little of it.
_WORRYING_SLOWDOWN, _AMPLE_BUDGET_S = 1.1, 15
_REFIT_MARGIN, _REFIT_GRACE_S = 1.15, 0.3
# The search ends after rounds that gain less than this share of the loss: 2 at 30 s, 7 at 300 s.
_MIN_GAIN, _SECONDS_FOR_ONE_IDLE_ROUND = 0.002, 8


class AutoRun:
    def __init__(
        self, plan: Plan, cores: int, saved: Mapping[str, Candidate], deadline: float | None
    ):
        plan = with_useful_text(plan, cores)
        self._plan, self._cores, self._saved = plan, cores, saved
        self._data = affordable_data(plan.data, cores)
        self._clock = Clock(self._data, deadline, cores)
        self._width = encoded_width(self._data, SMOOTH)
        self._lanes = lanes_for(self._data, cores, self._width)

    def events(self) -> Iterator[Progress | Outcome]:
        cells = self._width + 40 + 10 * self._data.text_cells
        few = self._data.subsampled(max(int(_FIRST_MODEL_CELLS / cells), 500))
        simple = yield from self._search(self._simple_spaces(few), few)
        for space in robust_spaces(simple, few, self._clock.seconds_left / 2):
            with suppress(BadInput):
                robust = yield from self._search([space], few)
                simple = robust if is_nearer_to_inliers(robust, simple, few) else simple
        model = self._simple_model(simple, few)
        if len(few.training_rows) >= MIN_ROWS_TO_BLEND:
            yield _outcome(model, final=False)
            learn_ahead(self._data, self._cores)
            if few is not self._data:
                simple = yield from self._search(self._simple_spaces(self._data), self._data)
                if self._clock.slowdown > _WORRYING_SLOWDOWN:
                    yield _outcome(self._simple_model(simple, self._data), final=False)
            if ensemble := (yield from self._ensemble(simple)):
                seconds = self._clock.seconds_left
                fits = RefitPlanner(ensemble.weights, self._data).within(seconds, self._lanes)
                until = time.time() + seconds + _REFIT_GRACE_S
                model = self._refit(ensemble.selected(fits), self._data, until)
            else:
                model = (yield from self._on_everything(simple, few)) or model
        yield self._clock.progress(is_done=True)
        yield _outcome(model, final=True)

    def _ensemble(self, simple: CVResult) -> Generator[Progress | Outcome, None, Ensemble | None]:
        """None where the simple model is as good."""
        data, clock = self._data, self._clock
        portfolio = Portfolio(data, clock.search_core_seconds)
        seconds = clock.search_share * clock.seconds_left
        saved, batches = self._resumed(portfolio.first_round())
        if not (results := saved + (yield from self._cross_validate(batches, seconds))):
            return None
        ensemble = Ensemble(results, data)
        if is_as_good(simple.out_of_fold, ensemble.predictions, data):
            return None
        if clock.slowdown > _WORRYING_SLOWDOWN or clock.budget >= _AMPLE_BUDGET_S:
            fits = RefitPlanner(ensemble.weights, data).essential()
            yield _outcome(self._refit(ensemble.selected(fits), data), final=False)
        ensemble = yield from self._improved(ensemble, portfolio)
        yield clock.progress(ensemble.candidate)
        return ensemble

    def _improved(
        self, first: Ensemble, portfolio: Portfolio
    ) -> Generator[Progress, None, Ensemble]:
        """Rounds of the leading families, until the refit needs the time or gains have ended."""
        data, clock, families = self._data, self._clock, first.called_families()
        ensemble, least, idle_rounds = first, first.loss, 0
        while idle_rounds < math.sqrt(clock.budget / _SECONDS_FOR_ONE_IDLE_ROUND):
            refitting = RefitPlanner(ensemble.weights, data).wanted_seconds / self._cores
            seconds = clock.search_share * (clock.seconds_left - _REFIT_MARGIN * refitting)
            saved, batches = self._resumed(portfolio.next_round(families, 3 * self._cores))
            batches = those_that_fit(batches, seconds, self._cores)
            if not (more := saved + (yield from self._cross_validate(batches, seconds))):
                break
            ensemble = Ensemble(ensemble.useful + more, data, first)
            has_gained = ensemble.loss < (1 - _MIN_GAIN) * least
            least, idle_rounds = (ensemble.loss, 0) if has_gained else (least, idle_rounds + 1)
        return ensemble

    def _resumed(self, batches: list[Batch]) -> tuple[list[CVResult], list[Batch]]:
        pairs = [resume(batch, self._saved) for batch in batches]
        saved = [as_member(each, self._data) for results, _ in pairs for each in results]
        return self._usable(saved), [batch for _, left in pairs for batch in left]

    def _cross_validate(
        self, batches: list[Batch], seconds: float
    ) -> Generator[Progress, None, list[CVResult]]:
        members, batches = [], with_time_limits(batches, seconds, self._lanes)
        for _, results in cross_validate(batches, self._data, self._cores):
            for result in results:
                members.append(as_member(result, self._data))
                yield self._clock.progress(members[-1].candidate)
        return self._usable(members)

    def _usable(self, results: list[CVResult]) -> list[CVResult]:
        rows = self._data.folds.held_out_rows
        scored = (each for each in results if each.predictions is not None)
        return [each for each in scored if np.isfinite(each.out_of_fold[rows]).all()]

    def _on_everything(
        self, simple: CVResult, few: Data
    ) -> Generator[Progress, None, Trained | None]:
        """The simple model on all rows and folds, unless the first model is that or must do."""
        data, regressor = self._plan.data, simple.regressor
        if few.folds.labels.shape == data.folds.labels.shape and len(few.folds) == len(data.folds):
            return None
        spec = RegressorSpec(regressor=regressor.name, params=regressor.given)
        space = make_search_space(spec, data)
        if space.cost * (len(data.folds) + 2) > self._clock.seconds_left:
            return None
        return self._simple_model((yield from self._search([space], data)), data)

    def _simple_spaces(self, data: Data) -> list[SearchSpace]:
        return simple_spaces(data, _SIMPLE_SHARE * self._clock.budget * self._cores)

    def _search(self, spaces: list[SearchSpace], data: Data) -> Generator[Progress, None, CVResult]:
        """Only scores on the job's usual rows are saved, so that they can be compared."""
        is_usual = data is self._data
        search = Search(spaces, data, self._cores, self._saved if is_usual else {})
        candidates = [each for progress in search.run() for each in progress.candidates]
        if not (winners := search.ranked()):
            raise BadInput(search.failures[0].code, search.failures[0].detail)
        yield self._clock.progress(*candidates if is_usual else ())
        return simplest_good(winners, data)

    def _simple_model(self, winner: CVResult, data: Data) -> Trained:
        model = self._refit(Selected.alone(winner, data), data)
        summary, cv = model.summary, model.summary.metrics.cv
        summary.members = [
            Member(
                regressor=summary.regressor, params=summary.params, weight=1, cv_rmse=cv and cv.rmse
            )
        ]
        return model

    def _refit(self, selected: Selected, data: Data, until: float = math.inf) -> Trained:
        used, rows = len(data.training_rows), len(self._plan.data.training_rows)
        detail = f"The time budget allowed {used:,} of the {rows:,} rows. Raise it to use more."
        sampled = [Notice(code="rows_sampled", detail=detail)] if used < rows else []
        plan = replace(self._plan, data=data, warnings=self._plan.warnings + sampled)
        (model,) = refit([selected], plan, self._cores, until)
        if isinstance(model, Failure):
            raise BadInput(model.code, model.detail)
        return model


def _outcome(model: Trained, final: bool) -> Outcome:
    return Outcome([model], model.summary.warnings, final)
