"""Everything about a job that can be checked and settled without fitting."""

from dataclasses import dataclass

from fitline.errors import BadInput, Notice
from fitline.learning.baseline import Baseline, Comparison, compare_with
from fitline.learning.contests import Contest, make_contest
from fitline.learning.data import Data
from fitline.learning.features import with_exact_names
from fitline.learning.gathering import gather
from fitline.learning.regressors import REGRESSORS
from fitline.learning.request import FEWEST_ROWS_TO_BLEND, Contender, TrainingRequest
from fitline.learning.scoring import has_one_fit_shortcut
from fitline.learning.traps import data_notices
from fitline.tables.table import Table

HOUR = 3600
MOST_CORE_SECONDS = 7 * 24 * HOUR
MOST_LEAVE_ONE_OUT_CORE_SECONDS = 4 * HOUR
# `compare: "all"` leaves out a regressor whose own search would take longer.
MOST_CORE_SECONDS_IN_ALL = 300
# Until its budget binds, `auto` works about this long: measured from 50 to 1,000 rows.
_AUTO_SECONDS_A_CELL, _AUTO_CELLS_A_ROW = 1e-3, 16


@dataclass(frozen=True, eq=False)
class Plan:
    data: Data
    contests: list[Contest]
    warnings: list[Notice]
    comparison: Comparison | None = None
    unsuited: tuple[Notice, ...] = ()
    """Why regressors were left out of a comparison, which is news of the job and of no model."""

    @property
    def request(self) -> TrainingRequest:
        return self.data.request

    @property
    def estimated_s(self) -> float:
        """Roughly the job's core-seconds."""
        budget = self.request.budget_s
        if self.request.is_auto:
            rows, features = self.data.matrix.shape
            work = _AUTO_SECONDS_A_CELL * rows * (features + _AUTO_CELLS_A_ROW)
        else:
            work = sum(_core_seconds(contest, self.data) for contest in self.contests)
        return work if budget is None else min(budget, work)


def plan_training(
    request: TrainingRequest,
    table: Table,
    test: Table | None = None,
    baseline: Baseline | None = None,
) -> Plan:
    request = with_exact_names(request, table.columns)
    data, test_rows, warnings = gather(request, table, test)
    warnings += data_notices(data)
    comparison = None
    if baseline is not None:
        comparison, seen = compare_with(baseline, test_rows, data)
        warnings += seen
    if request.compare == "all":
        contests, unsuited = _suitable_contests(data)
        return Plan(data, contests, warnings, comparison, tuple(unsuited))

    if request.is_auto and data.folds.method == "loo" and len(data.folds) >= FEWEST_ROWS_TO_BLEND:
        raise BadInput(
            "job_too_long",
            f"Leave-one-out would fit each member of 'auto' {len(data.folds):,} times. "
            "Use k-fold, or name a regressor.",
        )
    contenders: list[Contender] = list(request.compare or [request])
    if request.compare is not None:
        names = {contender.regressor for contender in contenders}
        if "auto" in names:
            raise BadInput(
                "bad_compare",
                "Each entry of compare needs a regressor, and 'auto' is a job of its own.",
            )
        if "mean" not in names:
            contenders.append(Contender(regressor="mean"))
    contests = [make_contest(contender, data) for contender in contenders]
    for contest in contests:
        _check_effort(contest, data)
    return Plan(data, contests, warnings, comparison)


def _suitable_contests(data: Data) -> tuple[list[Contest], list[Notice]]:
    contests, notices = [], []
    for name in REGRESSORS:
        if name == "auto":
            continue
        try:
            contest = make_contest(Contender(regressor=name), data)
            if name != "mean":
                _check_effort(contest, data, MOST_CORE_SECONDS_IN_ALL)
            contests.append(contest)
        except BadInput as problem:
            if name == "mean":
                raise
            detail = f"'{name}' is left out of the comparison. {problem.detail}"
            notices.append(Notice(code="regressor_left_out", detail=detail))
    return contests, notices


def _core_seconds(contest: Contest, data: Data) -> float:
    first = contest.candidate(next(contest.grid()))
    return contest.cost * (2 if has_one_fit_shortcut(first, data) else len(data.folds) + 1)


def _check_effort(contest: Contest, data: Data, most: float | None = None) -> None:
    is_leave_one_out = data.folds.method == "loo"
    if most is None:
        if data.request.budget_s is not None and not is_leave_one_out:
            return
        most = MOST_LEAVE_ONE_OUT_CORE_SECONDS if is_leave_one_out else MOST_CORE_SECONDS
    if (seconds := _core_seconds(contest, data)) > most:
        way_out = "Use k-fold" if is_leave_one_out else "Search less, or set time_budget_s"
        raise BadInput(
            "job_too_long",
            f"'{contest.kind.name}' needs {contest.trials * len(data.folds):,} fits on "
            f"{contest.size.rows:,} rows, about {_duration(seconds)} of one core, and the limit is "
            f"{_duration(most)}. {way_out}.",
        )


def _duration(seconds: float) -> str:
    return f"{seconds / HOUR:,.0f} hours" if seconds >= 2 * HOUR else f"{seconds / 60:.0f} minutes"
