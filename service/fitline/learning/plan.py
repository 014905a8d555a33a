"""Everything about a job that can be checked and settled without fitting."""

from dataclasses import dataclass

from fitline.errors import BadInput, Notice
from fitline.learning.data.arrays import Data
from fitline.learning.data.baseline import Baseline, Comparison, compare_with
from fitline.learning.data.checks import data_notices
from fitline.learning.data.features import with_exact_names
from fitline.learning.data.from_tables import data_from_tables
from fitline.learning.regressors import REGRESSORS
from fitline.learning.regressors.linear.least_squares import LinearRegression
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
            rows, features = len(self.data.target), len(self.data.schema.sources)
            work = _AUTO_SECONDS_A_CELL * rows * (features + _AUTO_CELLS_A_ROW)
        else:
            work = sum(_core_seconds(space, self.data) for space in self.search_spaces)
        return work if budget is None else min(budget, work)


def plan_training(
    request: TrainingRequest,
    table: Table,
    test: Table | None = None,
    baseline: Baseline | None = None,
) -> Plan:
    data, test_rows, warnings = job_data(request, table, test)
    request = data.request
    warnings += data_notices(data)
    comparison = None
    if baseline is not None:
        comparison, seen = compare_with(baseline, test_rows, data)
        warnings += seen
    if request.compare == "all":
        search_spaces, unsuited = _suitable_spaces(data)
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
    for space in search_spaces:
        _check_effort(space, data)
    return Plan(data, search_spaces, warnings, comparison)


def job_data(
    request: TrainingRequest, table: Table, test: Table | None = None
) -> tuple[Data, Table, list[Notice]]:
    is_least_squares = issubclass(REGRESSORS.get(request.regressor, object), LinearRegression)
    return data_from_tables(with_exact_names(request, table.columns), table, test, is_least_squares)


def _suitable_spaces(data: Data) -> tuple[list[SearchSpace], list[Notice]]:
    search_spaces, notices = [], []
    for name in REGRESSORS:
        if name == "auto":
            continue
        try:
            space = make_search_space(RegressorSpec(regressor=name), data)
            if name != "mean":
                _check_effort(space, data, MAX_CORE_SECONDS_IN_ALL)
            search_spaces.append(space)
        except BadInput as problem:
            if name == "mean":
                raise
            detail = f"'{name}' is left out of the comparison. {problem.detail}"
            notices.append(Notice(code="regressor_left_out", detail=detail))
    return search_spaces, notices


def _core_seconds(space: SearchSpace, data: Data) -> float:
    first = space.candidate(next(space.grid()))
    return space.cost * (2 if has_one_fit_shortcut(first, data) else len(data.folds) + 1)


def _check_effort(space: SearchSpace, data: Data, limit: float | None = None) -> None:
    is_leave_one_out = data.folds.method == "loo"
    if limit is None:
        if data.request.budget_s is not None and not is_leave_one_out:
            return
        limit = MAX_LEAVE_ONE_OUT_CORE_SECONDS if is_leave_one_out else MAX_CORE_SECONDS
    if (seconds := _core_seconds(space, data)) > limit:
        way_out = "Use k-fold" if is_leave_one_out else "Search less, or set time_budget_s"
        raise BadInput(
            "job_too_long",
            f"'{space.kind.name}' needs {space.trials * len(data.folds):,} fits on "
            f"{space.size.rows:,} rows, about {_duration(seconds)} of one core, and the "
            f"limit is {_duration(limit)}. {way_out}.",
        )


def _duration(seconds: float) -> str:
    return f"{seconds / HOUR:,.0f} hours" if seconds >= 2 * HOUR else f"{seconds / 60:.0f} minutes"
