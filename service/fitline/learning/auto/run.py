"""The course of an `auto` job: simple models, a first round of members, a second, and the refit."""

import math
import time
from collections.abc import Generator, Iterator
from dataclasses import replace
from functools import partial

from fitline.errors import BadInput, Notice
from fitline.inference.compiled import Floats
from fitline.inference.predictor import Predictor
from fitline.learning.auto.assembly import Blend, metrics_of, params_of
from fitline.learning.auto.members import Member, Roster
from fitline.learning.auto.outlook import look_at, thinned, within_reach
from fitline.learning.auto.simple import is_as_good, simple_plan, simplest_good
from fitline.learning.auto.trials import Trial, try_member
from fitline.learning.data import Data
from fitline.learning.encoding import encoded_width
from fitline.learning.events import Outcome, Progress, Trained
from fitline.learning.finishing import finish, forward_split
from fitline.learning.fitting import failure_of
from fitline.learning.metrics import loss_of
from fitline.learning.parallel import lanes_for, run_uneven_tasks
from fitline.learning.plan import Plan
from fitline.learning.report import report
from fitline.learning.request import AUTO_BUDGET_S, FEWEST_ROWS_TO_BLEND, Params
from fitline.learning.results import Candidate, Failure
from fitline.learning.results import Member as MemberSummary
from fitline.learning.scoring import Scored, candidate_key
from fitline.learning.search import Search
from fitline.learning.style import SMOOTH

# The first model comes from at most this many cells, so that it is there within a second.
_FIRST_MODEL_CELLS = 600_000
_SIMPLE_SHARE = 0.08
_STEPS = 100


def run_auto(
    plan: Plan, deadline: float | None, baseline: Predictor | None, cores: int
) -> Iterator[Progress | Outcome]:
    return _Run(plan, deadline, baseline, cores).events()


class _Run:
    """Sizes come from the budget and not the clock, so that a seed can give the same model."""

    def __init__(self, plan: Plan, deadline: float | None, baseline: Predictor | None, cores: int):
        self._budget = plan.request.budget_s or AUTO_BUDGET_S
        # Members may run on other machines, whose wall clock agrees and whose monotonic does not.
        self._end = time.time() + (
            self._budget if deadline is None else deadline - time.monotonic()
        )
        self._baseline, self._cores = baseline, cores
        self._data = within_reach(plan.data, self._budget * cores)
        self._plan = replace(
            plan, data=self._data, warnings=plan.warnings + _sampled(self._data, plan)
        )
        self._width = encoded_width(self._data, SMOOTH)

    def events(self) -> Iterator[Progress | Outcome]:
        data = self._data
        few = thinned(data, max(_FIRST_MODEL_CELLS // (self._width + 20), 500))
        simple = yield from self._simple_search(few)
        if len(data.training_rows) < FEWEST_ROWS_TO_BLEND:
            yield from self._ending(self._simple_model(simple, few))
            return
        yield _outcome(first := self._simple_model(simple, few), final=False)
        if few is not data:
            simple = yield from self._simple_search(data)

        blend = yield from self._blend(simple)
        if blend is None:
            is_no_better = few is data or simple.regressor.name == "mean"
            yield from self._ending(first if is_no_better else self._simple_model(simple, data))
            return
        until = self._end - self._reserve()
        if sum(
            each.seconds for each in blend.wanted_refits() if each.purpose != "tested"
        ) > self._cores * (until - time.time()):
            yield _outcome(report(blend.finding(), self._plan, self._baseline), final=False)
        blend.refit(until, self._cores, self._width)
        yield from self._ending(report(blend.finding(), self._plan, self._baseline))

    def _simple_search(self, data: Data) -> Generator[Progress, None, Scored]:
        plan = simple_plan(
            replace(self._plan, data=data), _SIMPLE_SHARE * self._budget * self._cores
        )
        search = Search(plan, (), None, self._cores)
        candidates = [each for progress in search.run() for each in progress.candidates]
        if not search.leaders:
            raise BadInput(search.failures[0].code, search.failures[0].detail)
        yield self._progress(candidates)
        return simplest_good(search.ranked(), data)

    def _simple_model(self, winner: Scored, data: Data) -> Trained:
        plan = simple_plan(replace(self._plan, data=data), self._budget)
        if data is not self._data:
            plan = replace(plan, warnings=plan.warnings + _sampled(data, self._plan))
        model = next(finish([winner], plan, self._baseline, self._cores))
        if isinstance(model, Failure):
            raise BadInput(model.code, model.detail)
        summary, cv = model.summary, model.summary.metrics.cv
        summary.members = [
            MemberSummary(
                regressor=summary.regressor, params=summary.params, weight=1, cv_rmse=cv and cv.rmse
            )
        ]
        return model

    def _blend(self, simple: Scored) -> Generator[Progress, None, Blend | None]:
        """None where the simple model is as good as any blend."""
        data, share = self._data, self._search_share()
        until = time.time() + share * (self._end - self._reserve() - time.time())
        roster = Roster(
            data,
            look_at(data),
            share * self._cores * max(self._budget - self._reserve() - 0.3, 0.3),
        )
        trials = yield from self._round(roster.first(), until)
        assert simple.predictions is not None
        if not trials or is_as_good(
            simple.predictions, (blend := Blend(trials, data)).predictions, data
        ):
            return None

        # The refit's cost is known now, so whatever it leaves goes to more of the leading families.
        refit = sum(each.seconds for each in blend.wanted_refits())
        spare = share * ((self._end - self._reserve() - time.time()) * self._cores - 1.15 * refit)
        more = roster.second(blend.family_weights(), spare, longest=1.3 * spare / self._cores)
        if more:
            trials += yield from self._round(more, time.time() + spare / self._cores)
            blend = Blend(trials, data)
        yield self._progress([self._candidate("auto", {}, blend.predictions)])
        return blend

    def _round(self, members: list[Member], until: float) -> Generator[Progress, None, list[Trial]]:
        """Each member may take the part of the time left that its cost is of the costs left."""
        lanes = min(lanes_for(self._data, self._cores, self._width), len(members) or 1)
        members = sorted(members, key=lambda member: (member.family != "splines", -member.seconds))
        tasks = []
        for place, member in enumerate(members):
            running = sum(each.seconds for each in members[max(place - lanes + 1, 0) : place])
            left = sum(each.seconds for each in members[place:]) + running / 2
            share = 1.0 if member.family == "splines" else 1.15 * lanes * member.seconds / left
            tasks.append(partial(_try_in_time, member, min(share, 1), until))
        trials = []
        results = run_uneven_tasks(tasks, self._data, self._cores, self._width)
        for member, result in zip(members, results, strict=True):
            if isinstance(result, Trial):
                trials.append(result)
                name, params = member.regressor.name, params_of(result.member)
                yield self._progress([self._candidate(name, params, result.predictions)])
            elif result is not None:
                failed = Candidate(
                    key=candidate_key(repr(member)),
                    regressor=member.regressor.name,
                    params=params_of(member),
                    error=result,
                )
                yield self._progress([failed])
        return trials

    def _search_share(self) -> float:
        """The share of the time for cross-validation, which leaves enough for the refit."""
        data = self._data
        fold_share = len(data.folds.split(len(data.folds) - 1)[0]) / len(data.training_rows)
        refits = 0.9 * (fold_share < 0.95) + 0.2 * (forward_split(data) is not None)
        return len(data.folds) / (len(data.folds) + refits)

    def _reserve(self) -> float:
        """Seconds kept for the intervals, the scores and writing the model."""
        return (
            0.3 + 0.015 * self._budget + 1e-5 * len(self._data.test_rows) * math.sqrt(self._budget)
        )

    def _candidate(self, regressor: str, params: Params, predictions: Floats) -> Candidate:
        metrics = metrics_of(predictions, self._data)
        loss = metrics.cv and loss_of(metrics.cv, self._data.request.metric)
        key = candidate_key(f"{regressor}{params}")
        return Candidate(key=key, regressor=regressor, params=params, metrics=metrics, loss=loss)

    def _progress(self, candidates: list[Candidate]) -> Progress:
        spent = 1 - (self._end - time.time()) / self._budget
        return Progress(min(max(int(spent * _STEPS), 0), _STEPS - 1), _STEPS, candidates)

    def _ending(self, model: Trained) -> Iterator[Progress | Outcome]:
        yield Progress(_STEPS, _STEPS)
        yield _outcome(model, final=True)


def _try_in_time(
    member: Member, share: float, until: float, data: Data, threads: int
) -> Trial | Failure | None:
    if (now := time.time()) >= until:
        return None
    try:
        return try_member(member, now + share * (until - now), until, data, threads)
    except Exception as error:
        return failure_of(error, member.regressor.name)


def _outcome(model: Trained, final: bool) -> Outcome:
    return Outcome([model], model.summary.warnings, final)


def _sampled(data: Data, plan: Plan) -> list[Notice]:
    used, rows = len(data.training_rows), len(plan.data.training_rows)
    if used == rows:
        return []
    detail = (
        f"The time budget allowed {used:,} of the {rows:,} rows. Raise time_budget_s to use more."
    )
    return [Notice(code="rows_sampled", detail=detail)]
