"""From typed tables to a job's arrays."""

from dataclasses import replace

import numpy as np
import polars as pl

from fitline.errors import BadInput, Notice, quoted
from fitline.inference.compiled import Floats
from fitline.inference.schema import Feature
from fitline.learning.data.arrays import Data
from fitline.learning.data.bounds import choose_bounds
from fitline.learning.data.entities import find_entities
from fitline.learning.data.features import choose_features, find_column
from fitline.learning.data.folds import held_out_rows, make_folds
from fitline.learning.data.integer_codes import as_category, as_labels, code_notice, find_codes
from fitline.learning.data.objective_checks import check_objective
from fitline.learning.data.rounding import without_rounding_noise
from fitline.learning.data.rows import (
    SelectedRows,
    complete_rows,
    rows_with_a_target,
    rows_with_weight,
)
from fitline.learning.data.texts import with_text_widths
from fitline.learning.request import MIN_ROWS_TO_BLEND, CrossValidation, TrainingRequest
from fitline.tables.columns import ORDERED, QUANTITIES, Column, category_key
from fitline.tables.table import Table
from fitline.tables.types.conform import conform_table

# Squares of anything larger overflow.
LARGEST_NUMBER = 1e150


def data_from_tables(
    request: TrainingRequest, table: Table, test: Table | None, is_least_squares: bool
) -> tuple[Data, Table, list[Notice]]:
    """A job's data, its test rows with all their columns, and what the user should know."""
    table = replace(table, frame=without_rounding_noise(table.frame))
    target = find_column(table.columns, request.target, "target")
    training = rows_with_a_target(table.frame, table.frame[target.name])
    if request.weights is not None:
        training = rows_with_weight(training, training.frame[request.weights])
    _check_target_varies(training.frame[target.name])
    testable = (test or table).frame.columns
    columns, left_out = choose_features(request, table.columns, training.frame, testable)
    training = complete_rows(training, columns, request, is_least_squares)
    keys = _fold_keys(request, table, training.frame)
    notices = [*training.notices, *left_out]

    held_out = SelectedRows(training.frame.clear(), training.numbers[:0])
    if test is not None:
        held_out = _test_rows(test, target, request.weights)
        notices += held_out.notices
    elif request.test is not None and request.test.fraction is not None:
        is_test = held_out_rows(
            request.test.fraction, request.cv.method, len(training.frame), keys, request.seed
        )
        training, held_out = training.filter(~is_test), training.filter(is_test)
        keys = None if keys is None else keys[~is_test]
    folds = make_folds(
        _cross_validation(request, training), len(training.frame), keys, request.seed
    )

    codes = find_codes(request, columns, training.frame) if request.is_auto else []
    if isinstance(set_by_user := table.read_as.get("types"), dict):
        codes = [name for name in codes if name not in set_by_user]
    columns = [as_category(each) if each.name in codes else each for each in columns]
    if request.exposure is not None:
        columns.append(find_column(table.columns, request.exposure, "exposure"))
    needed = [*columns, target]
    if request.weights is not None and (test is None or request.weights in test.frame.columns):
        needed.append(Column(request.weights, "number"))
    frame, test_table = (
        as_labels(training.frame, codes),
        replace(test or table, frame=held_out.frame),
    )
    typed_test = (
        as_labels(held_out.frame, codes) if test is None else _conformed_test(test_table, needed)
    )
    features = [feature_of(each, frame[each.name], typed_test[each.name]) for each in columns]
    tries_phrases = request.is_auto and len(frame) >= MIN_ROWS_TO_BLEND
    schema = with_text_widths(features, frame, tries_phrases)
    rows = pl.concat([frame, typed_test], how="diagonal_relaxed") if len(typed_test) else frame
    check_sizes([rows[column.name] for column in needed if column.type in QUANTITIES])
    data = Data(
        request=request,
        schema=schema,
        matrix=schema.matrix(rows)[0],
        target=rows[target.name].cast(pl.Float64).to_numpy(),
        weights=None if request.weights is None else _weights(rows[request.weights]),
        row_numbers=np.concatenate([training.numbers, held_out.numbers]),
        folds=folds,
        entities=find_entities(request, table.columns, columns, training),
    )
    check_objective(data)
    bounds, outside = choose_bounds(request, data.target[: data.fitted_count])
    return replace(data, bounds=bounds), test_table, [*notices, *map(code_notice, codes), *outside]


def _cross_validation(request: TrainingRequest, training: SelectedRows) -> CrossValidation:
    is_tiny_auto = request.is_auto and len(training.frame) < MIN_ROWS_TO_BLEND
    is_default = request.cv == CrossValidation()
    return CrossValidation(method="loo") if is_tiny_auto and is_default else request.cv


def _test_rows(test: Table, target: Column, weights: str | None) -> SelectedRows:
    cells = _conformed_test(test, [target]).to_series().alias(target.name)
    rows = rows_with_a_target(test.frame, cells, " test")
    if weights not in test.frame.columns:
        return rows
    typed = _conformed_test(replace(test, frame=rows.frame), [Column(weights, "number")])
    return rows_with_weight(rows, typed.to_series(), " test")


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


def check_sizes(columns: list[pl.Series]) -> None:
    for cells in columns:
        if cells.dtype.is_float() and (cells.alias("").abs() > LARGEST_NUMBER).any():
            raise BadInput(
                "number_too_large",
                f"{quoted(cells.name)} has values beyond {LARGEST_NUMBER:g}, which cannot be "
                "squared. Empty those cells if they mean missing, or use a larger unit.",
            )


def _fold_keys(request: TrainingRequest, table: Table, frame: pl.DataFrame) -> Floats | None:
    if request.cv.column is None:
        return None
    column = find_column(table.columns, request.cv.column, "cv.column")
    cells, name = frame[column.name], quoted(column.name)
    if request.cv.method == "time" and column.type not in ORDERED:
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


def feature_of(column: Column, training: pl.Series, test: pl.Series) -> Feature:
    """Levels that only test rows have come last, so that a model can leave them off its list."""
    feature = Feature.of(column)
    if feature.type != "category":
        return feature
    levels: dict[str, str] = {}
    for cells in (training, test):
        for level in cells.alias("").drop_nulls().unique().sort().to_list():
            levels.setdefault(category_key(level), level)
    return replace(feature, levels=tuple(levels.values()))


def _weights(cells: pl.Series) -> Floats:
    """The rows of a test dataset without weights count alike."""
    return cells.alias("").cast(pl.Float64).fill_null(strategy="mean").to_numpy()
