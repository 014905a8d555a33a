"""The course of an `auto` job: simple models, two rounds of members, and the refit."""

import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace

from fitline.errors import BadInput, Notice
from fitline.inference.compiled import Floats
from fitline.learning.auto.assembly import Blend, metrics_of, params_of
from fitline.learning.auto.members import Member, Roster
from fitline.learning.auto.outlook import look_at, thinned, within_reach
from fitline.learning.auto.robust import is_truer, robust_plans
from fitline.learning.auto.rounds import try_members
from fitline.learning.auto.simple import is_as_good, simple_plan, simplest_good
from fitline.learning.auto.timetable import STEPS, Timetable
from fitline.learning.auto.trials import Trial
from fitline.learning.data.arrays import Data
from fitline.learning.events import Outcome, Progress, Trained
from fitline.learning.final.refit import finish
from fitline.learning.final.report import report
from fitline.learning.plan import Plan
from fitline.learning.preprocessing.encoding import encoded_width
from fitline.learning.preprocessing.options import SMOOTH
from fitline.learning.request import MIN_ROWS_TO_BLEND, Params, RegressorSpec
from fitline.learning.results import Candidate, Failure
from fitline.learning.results import Member as MemberSummary
from fitline.learning.selection.cross_validation import Scored, candidate_key
from fitline.learning.selection.metrics import loss_of
from fitline.learning.selection.search import Search
from fitline.learning.selection.search_space import make_search_space

# The first model comes from at most this many encoded cells, so that it is there within a second.
_FIRST_MODEL_CELLS = 1_200_000
_SIMPLE_SHARE = 0.08
# On a machine this busy the timetable may slip, so the blend is handed over before its refit.
_WORRYING_SLOWDOWN = 1.1


class AutoRun:
    def __init__(self, plan: Plan, deadline: float | None, cores: int):
        self._whole, self._cores = plan, cores
        self._data = within_reach(plan.data, plan.request.auto_budget_s * cores)
        self._time = Timetable(self._data, deadline, cores)
        self._width = encoded_width(self._data, SMOOTH)

    def events(self) -> Iterator[Progress | Outcome]:
        few = thinned(self._data, max(_FIRST_MODEL_CELLS // (self._width + 40), 500))
        plan = self._simple_plan(few)
        simple = yield from self._search(plan)
        for robust_plan in robust_plans(plan, simple, self._time.seconds_left / 2):
            with suppress(BadInput):
                if is_truer(robust := (yield from self._search(robust_plan)), simple, few):
                    simple, plan = robust, robust_plan
        model = self._simple_model(simple, plan)
        if len(few.training_rows) >= MIN_ROWS_TO_BLEND:
            yield _outcome(model, final=False)
            if few is not self._data:
                simple = yield from self._search(self._simple_plan(self._data))
            if blend := (yield from self._blend(simple)):
                blend.refit(time.time() + self._time.seconds_left, self._cores, self._width)
                model = self._blended_model(blend)
            else:
                model = (yield from self._on_everything(simple, few)) or model
        yield Progress(STEPS, STEPS)
        yield _outcome(model, final=True)

    def _blend(self, simple: Scored) -> Generator[Progress | Outcome, None, Blend | None]:
        """None where the simple model is as good as a blend."""
        data, share = self._data, self._time.search_share
        roster = Roster(data, look_at(data), self._time.search_core_seconds)
        if not (trials := (yield from self._try(roster.first(), share * self._time.seconds_left))):
            return None
        blend = Blend(trials, data)
        assert simple.predictions is not None
        if is_as_good(simple.predictions, blend.predictions, data):
            return None
        if self._time.slowdown > _WORRYING_SLOWDOWN:
            yield _outcome(self._blended_model(blend), final=False)

        # The refit's cost is known now, so whatever it leaves goes to more of the leading families.
        refit = 1.15 * sum(each.seconds for each in blend.wanted_refits()) / self._cores
        spare = share * (self._time.seconds_left - refit)
        if more := roster.second(blend.called_families(), spare * self._cores, longest=1.3 * spare):
            blend = Blend(trials + (yield from self._try(more, spare)), data, blend)
        yield Progress(
            self._time.steps_spent, STEPS, [self._candidate("auto", {}, blend.predictions)]
        )
        return blend

    def _try(self, members: list[Member], seconds: float) -> Generator[Progress, None, list[Trial]]:
        trials = []
        for member, result in try_members(members, seconds, self._data, self._cores, self._width):
            name = member.regressor.name
            if isinstance(result, Trial):
                trials.append(result)
                candidate = self._candidate(name, params_of(result.member), result.predictions)
            elif result is not None:
                key = candidate_key(repr(member))
                candidate = Candidate(
                    key=key, regressor=name, params=params_of(member), error=result
                )
            else:
                continue
            yield Progress(self._time.steps_spent, STEPS, [candidate])
        return trials

    def _on_everything(
        self, simple: Scored, few: Data
    ) -> Generator[Progress, None, Trained | None]:
        """The simple model on all rows and folds, unless the first model is that or must do."""
        data, regressor = self._whole.data, simple.regressor
        if few.folds.labels.shape == data.folds.labels.shape and len(few.folds) == len(data.folds):
            return None
        search_space = make_search_space(
            RegressorSpec(regressor=regressor.name, params=regressor.given), data
        )
        if search_space.cost * (len(data.folds) + 2) > self._time.seconds_left:
            return None
        plan = replace(self._whole, search_spaces=[search_space])
        return self._simple_model((yield from self._search(plan)), plan)

    def _search(self, plan: Plan) -> Generator[Progress, None, Scored]:
        search = Search(plan, (), None, self._cores)
        candidates = [each for progress in search.run() for each in progress.candidates]
        if not search.leaders:
            raise BadInput(search.failures[0].code, search.failures[0].detail)
        yield Progress(self._time.steps_spent, STEPS, candidates)
        return simplest_good(search.ranked(), plan.data)

    def _simple_plan(self, data: Data) -> Plan:
        return simple_plan(self._plan_for(data), _SIMPLE_SHARE * self._time.budget * self._cores)

    def _simple_model(self, winner: Scored, plan: Plan) -> Trained:
        model = next(finish([winner], plan, self._cores))
        if isinstance(model, Failure):
            raise BadInput(model.code, model.detail)
        summary, cv = model.summary, model.summary.metrics.cv
        summary.members = [
            MemberSummary(
                regressor=summary.regressor, params=summary.params, weight=1, cv_rmse=cv and cv.rmse
            )
        ]
        return model

    def _blended_model(self, blend: Blend) -> Trained:
        return report(blend.finding(), self._plan_for(self._data))

    def _plan_for(self, data: Data) -> Plan:
        used, rows = len(data.training_rows), len(self._whole.data.training_rows)
        detail = f"The time budget allowed {used:,} of the {rows:,} rows. Raise it to use more."
        sampled = [Notice(code="rows_sampled", detail=detail)] if used < rows else []
        return replace(self._whole, data=data, warnings=self._whole.warnings + sampled)

    def _candidate(self, regressor: str, params: Params, predictions: Floats) -> Candidate:
        metrics = metrics_of(predictions, self._data)
        loss = metrics.cv and loss_of(metrics.cv, self._data.request.metric)
        key = candidate_key(f"{regressor}{params}")
        return Candidate(key=key, regressor=regressor, params=params, metrics=metrics, loss=loss)


def _outcome(model: Trained, final: bool) -> Outcome:
    return Outcome([model], model.summary.warnings, final)
