"""Which rows of a table a job learns from."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from fitline.errors import BadInput, Notice, listed, quoted
from fitline.inference.compiled import Flags, Ints
from fitline.learning.request import RegressorSpec, TrainingRequest
from fitline.tables.columns import Column


@dataclass(frozen=True)
class SelectedRows:
    frame: pl.DataFrame
    numbers: Ints
    """Each row's index in its dataset."""
    notices: tuple[Notice, ...] = ()
    """Why the other rows are left out."""

    def filter(self, is_kept: Flags, *why: Notice) -> Self:
        if is_kept.all():
            return self
        return type(self)(self.frame.filter(is_kept), self.numbers[is_kept], self.notices + why)


def rows_with_a_target(frame: pl.DataFrame, target: pl.Series, which: str = "") -> SelectedRows:
    name, missing = quoted(target.name), target.null_count()
    if missing == len(target):
        raise BadInput("target_empty", f"target: no{which} row has a value for {name}.")
    detail = f"{missing}{which} rows are left out because they have no value for {name}."
    notice = Notice(code="rows_without_target", detail=detail, column=target.name)
    return SelectedRows(frame, np.arange(len(frame))).filter(_is_present(target), notice)


def rows_with_weight(rows: SelectedRows, cells: pl.Series, which: str = "") -> SelectedRows:
    """A row of weight 0 must not show in anything: an interval, a median or a range."""
    weights, name = cells.alias("").cast(pl.Float64).to_numpy(), quoted(cells.name)
    if len(bad := np.flatnonzero(~(weights >= 0))):
        raise BadInput(
            "bad_weights",
            f"weights: {name} is empty or negative in {len(bad)}{which} rows, "
            f"first in row {rows.numbers[bad[0]]}.",
        )
    if not weights.any():
        raise BadInput("bad_weights", f"weights: {name} is 0 in every{which} row.")
    detail = f"{np.count_nonzero(weights == 0)}{which} rows are left out because {name} is 0."
    return rows.filter(
        weights > 0, Notice(code="rows_without_weight", detail=detail, column=cells.name)
    )


def complete_rows(
    rows: SelectedRows, features: list[Column], request: TrainingRequest, is_least_squares: bool
) -> SelectedRows:
    """Without the rows that lack a number, date or boolean, where least squares drops them."""
    is_asked = any(map(_asks_to_drop, _specs(request)))
    is_default = is_least_squares and (
        (request.params or {}).get("missing") is None and "missing" not in (request.search or {})
    )
    incomplete = [
        cells
        for column in features
        if column.type not in ("category", "text")
        and (cells := rows.frame[column.name]).null_count()
    ]
    if not (incomplete and (is_asked or is_default)):
        return rows
    is_complete = np.logical_and.reduce([_is_present(cells) for cells in incomplete])
    if not is_asked and is_complete.mean() < 0.5:
        return rows
    names = listed(cells.name for cells in incomplete)
    way_out = 'To keep them, set the parameter missing to "fill".'
    if not is_complete.any():
        raise BadInput("too_few_rows", f"Every row lacks a value in one of {names}. {way_out}")
    detail = (
        f"{np.count_nonzero(~is_complete)} of {len(is_complete)} rows are left out because they "
        f"have a missing value in {names}. {way_out}"
    )
    return rows.filter(is_complete, Notice(code="rows_with_missing_values", detail=detail))


def _specs(request: TrainingRequest) -> list[RegressorSpec]:
    return request.compare if isinstance(request.compare, list) else [request]


def _asks_to_drop(spec: RegressorSpec) -> bool:
    searched = (spec.search or {}).get("missing")
    if isinstance(searched, list) and "drop" in searched:
        detail = 'search.missing: candidates are scored on the same rows, so put "drop" in params.'
        raise BadInput("bad_search", detail)
    return (spec.params or {}).get("missing") == "drop"


def _is_present(cells: pl.Series) -> Flags:
    return cells.alias("").is_not_null().to_numpy()
