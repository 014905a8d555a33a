"""From typed tables to a job's arrays."""

from dataclasses import replace

import numpy as np
import polars as pl

from fitline.errors import BadInput, Notice, quoted
from fitline.inference.compiled import Floats
from fitline.inference.schema import Feature, Schema
from fitline.learning.data import Data
from fitline.learning.features import choose_features, find_column
from fitline.learning.folds import held_out_rows, make_folds
from fitline.learning.request import FEWEST_ROWS_TO_BLEND, CrossValidation, TrainingRequest
from fitline.tables.columns import Column, category_key
from fitline.tables.conform import conform_table
from fitline.tables.table import Table

# Squares of anything larger overflow.
LARGEST_NUMBER = 1e150


def gather(
    request: TrainingRequest, table: Table, test: Table | None
) -> tuple[Data, Table, list[Notice]]:
    """A job's data, its test rows with all their columns, and what the user should know."""
    target = find_column(table.columns, request.target, "target")
    frame, numbers, notices = _rows_with_a_target(table.frame, table.frame[target.name], "")
    _check_target_varies(frame[target.name])
    columns, left_out = choose_features(request, table.columns, frame)
    keys = _fold_keys(request, table, frame)
    needed = [*columns, target]
    if request.weights is not None and (test is None or request.weights in test.frame.columns):
        needed.append(Column(request.weights, "number"))

    test_frame, test_numbers = frame.clear(), numbers[:0]
    if test is not None:
        test_target = _conformed_test(test, [target]).to_series().alias(target.name)
        test_frame, test_numbers, dropped = _rows_with_a_target(test.frame, test_target, " test")
        notices += dropped
    elif request.test is not None and request.test.fraction is not None:
        is_test = held_out_rows(
            request.test.fraction, request.cv.method, len(frame), keys, request.seed
        )
        test_frame, test_numbers = frame.filter(is_test), numbers[is_test]
        frame, numbers = frame.filter(~is_test), numbers[~is_test]
        keys = None if keys is None else keys[~is_test]
    is_tiny_auto = request.is_auto and len(frame) < FEWEST_ROWS_TO_BLEND
    cv = (
        CrossValidation(method="loo")
        if is_tiny_auto and request.cv == CrossValidation()
        else request.cv
    )
    folds = make_folds(cv, len(frame), keys, request.seed)

    typed_test = (
        test_frame if test is None else _conformed_test(replace(test, frame=test_frame), needed)
    )
    schema = Schema(tuple(_feature(c, frame[c.name], typed_test[c.name]) for c in columns))
    rows = pl.concat([frame, typed_test], how="diagonal") if len(typed_test) else frame
    _check_sizes([rows[column.name] for column in needed if column.type == "number"])
    data = Data(
        request=request,
        schema=schema,
        matrix=schema.matrix(rows)[0],
        target=rows[target.name].to_numpy(),
        weights=None,
        row_numbers=np.concatenate([numbers, test_numbers]),
        folds=folds,
    )
    if request.weights is not None:
        weighted = len(rows) if request.weights in typed_test.columns else len(frame)
        data = replace(data, weights=_weights(rows[request.weights], weighted, data))
    return data, replace(test or table, frame=test_frame), notices + left_out


def _rows_with_a_target(
    frame: pl.DataFrame, target: pl.Series, which: str
) -> tuple[pl.DataFrame, np.ndarray, list[Notice]]:
    name, missing = quoted(target.name), target.null_count()
    if missing == len(target):
        raise BadInput("target_empty", f"target: no{which} row has a value for {name}.")
    if not missing:
        return frame, np.arange(len(frame)), []
    detail = f"{missing}{which} rows are left out because they have no value for {name}."
    notice = Notice(code="rows_without_target", detail=detail, column=target.name)
    present = target.alias("").is_not_null()
    return frame.filter(present), np.flatnonzero(present.to_numpy()), [notice]


def _conformed_test(test: Table, columns: list[Column]) -> pl.DataFrame:
    try:
        return conform_table(test, columns)
    except BadInput as problem:
        raise BadInput(problem.code, f"test.dataset: {problem.detail}") from None


def _check_target_varies(target: pl.Series) -> None:
    if len(target) > 1 and target.min() == target.max():
        raise BadInput(
            "constant_target",
            f"The target {quoted(target.name)} is constant: every row is {target[0]:g}. "
            "There is nothing to learn.",
        )


def _check_sizes(columns: list[pl.Series]) -> None:
    for cells in columns:
        if cells.null_count() < len(cells) and (cells.alias("").abs() > LARGEST_NUMBER).any():
            raise BadInput(
                "number_too_large",
                f"{quoted(cells.name)} has values beyond {LARGEST_NUMBER:g}, which cannot be "
                "squared. Empty those cells if they stand for gaps, or use a larger unit.",
            )


def _fold_keys(request: TrainingRequest, table: Table, frame: pl.DataFrame) -> Floats | None:
    if request.cv.column is None:
        return None
    column = find_column(table.columns, request.cv.column, "cv.column")
    cells, name = frame[column.name], quoted(column.name)
    if request.cv.method == "time" and column.type not in ("datetime", "number"):
        raise BadInput(
            "bad_fold_column",
            f"cv.column: time folds need dates or numbers, and {name} is a {column.type} column.",
        )
    if cells.null_count():
        raise BadInput(
            "bad_fold_column",
            f"cv.column: {name} is empty in {cells.null_count()} rows, which would have no fold.",
        )
    return cells.alias("").rank("dense").cast(pl.Float64).to_numpy()


def _feature(column: Column, training: pl.Series, test: pl.Series) -> Feature:
    """Levels that only test rows have come last, so that a model can leave them off its list."""
    feature = Feature(column.name, column.type, column.spelling)
    if not feature.has_levels:
        return feature
    levels: dict[str, str] = {}
    for cells in (training, test):
        for level in cells.alias("").drop_nulls().unique().sort().to_list():
            levels.setdefault(category_key(level), level)
    return replace(feature, levels=tuple(levels.values()))


def _weights(cells: pl.Series, weighted: int, data: Data) -> Floats:
    """Rows after the first `weighted` come from a test dataset without weights, and count alike."""
    given = cells.head(weighted).to_numpy()
    if len(bad := np.flatnonzero(~(given >= 0))):
        raise BadInput(
            "bad_weights",
            f"weights: {quoted(cells.name)} is empty or negative in {len(bad)} rows, "
            f"first in row {data.row_numbers[bad[0]]}.",
        )
    if not given[data.training_rows].any():
        raise BadInput("bad_weights", f"weights: {quoted(cells.name)} is 0 in every training row.")
    return np.concatenate([given, np.full(len(cells) - weighted, given.mean())])
