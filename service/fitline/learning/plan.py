"""Everything about a job that can be checked and settled without fitting."""

from dataclasses import dataclass

from fitline.errors import BadInput, Notice
from fitline.learning.data.arrays import Data
from fitline.learning.data.checks import data_notices
from fitline.learning.data.features import with_exact_names
from fitline.learning.data.from_tables import gather
from fitline.learning.final.baseline import Baseline, Comparison, compare_with
from fitline.learning.regressors import REGRESSORS
from fitline.learning.request import MIN_ROWS_TO_BLEND, RegressorSpec, TrainingRequest
from fitline.learning.selection.cross_validation import has_one_fit_shortcut
from fitline.learning.selection.search_space import SearchSpace, make_search_space
from fitline.tables.table import Table

HOUR = 3600
MAX_CORE_SECONDS = 7 * 24 * HOUR
MAX_LEAVE_ONE_OUT_CORE_SECONDS = 4 * HOUR
# `compare: "all"` leaves out a regressor whose own search would take longer.
MAX_CORE_SECONDS_IN_ALL = 300
# Until its budget binds, `auto` works about this long: measured from 50 to 1,000 rows.
_AUTO_SECONDS_A_CELL, _AUTO_CELLS_A_ROW = 1e-3, 16


@dataclass(frozen=True, eq=False)
class Plan:
    data: Data
    search_spaces: list[SearchSpace]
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
            work = sum(
                _core_seconds(search_space, self.data) for search_space in self.search_spaces
            )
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
        search_spaces, unsuited = _suitable_contests(data)
        return Plan(data, search_spaces, warnings, comparison, tuple(unsuited))

    if request.is_auto and data.folds.method == "loo" and len(data.folds) >= MIN_ROWS_TO_BLEND:
        raise BadInput(
            "job_too_long",
            f"Leave-one-out would fit each member of 'auto' {len(data.folds):,} times. "
            "Use k-fold, or name a regressor.",
        )
    specs: list[RegressorSpec] = list(request.compare or [request])
    if request.compare is not None:
        names = {spec.regressor for spec in specs}
        if "auto" in names:
            raise BadInput(
                "bad_compare",
                "Each entry of compare needs a regressor, and 'auto' is a job of its own.",
            )
        if "mean" not in names:
            specs.append(RegressorSpec(regressor="mean"))
    search_spaces = [make_search_space(spec, data) for spec in specs]
    for search_space in search_spaces:
        _check_effort(search_space, data)
    return Plan(data, search_spaces, warnings, comparison)


def _suitable_contests(data: Data) -> tuple[list[SearchSpace], list[Notice]]:
    search_spaces, notices = [], []
    for name in REGRESSORS:
        if name == "auto":
            continue
        try:
            search_space = make_search_space(RegressorSpec(regressor=name), data)
            if name != "mean":
                _check_effort(search_space, data, MAX_CORE_SECONDS_IN_ALL)
            search_spaces.append(search_space)
        except BadInput as problem:
            if name == "mean":
                raise
            detail = f"'{name}' is left out of the comparison. {problem.detail}"
            notices.append(Notice(code="regressor_left_out", detail=detail))
    return search_spaces, notices


def _core_seconds(search_space: SearchSpace, data: Data) -> float:
    first = search_space.candidate(next(search_space.grid()))
    return search_space.cost * (2 if has_one_fit_shortcut(first, data) else len(data.folds) + 1)


def _check_effort(search_space: SearchSpace, data: Data, most: float | None = None) -> None:
    is_leave_one_out = data.folds.method == "loo"
    if most is None:
        if data.request.budget_s is not None and not is_leave_one_out:
            return
        most = MAX_LEAVE_ONE_OUT_CORE_SECONDS if is_leave_one_out else MAX_CORE_SECONDS
    if (seconds := _core_seconds(search_space, data)) > most:
        way_out = "Use k-fold" if is_leave_one_out else "Search less, or set time_budget_s"
        raise BadInput(
            "job_too_long",
            f"'{search_space.kind.name}' needs {search_space.trials * len(data.folds):,} fits on "
            f"{search_space.size.rows:,} rows, about {_duration(seconds)} of one core, and the "
            f"limit is {_duration(most)}. {way_out}.",
        )


def _duration(seconds: float) -> str:
    return f"{seconds / HOUR:,.0f} hours" if seconds >= 2 * HOUR else f"{seconds / 60:.0f} minutes"
