"""Reading new cells as the columns of an earlier table."""

from collections.abc import Sequence
from datetime import datetime

import polars as pl

from fitline.errors import BadInput, quoted, suggest
from fitline.tables.columns import Column
from fitline.tables.table import DTYPES

Cell = float | bool | str | datetime | None


def conform(frame: pl.DataFrame, columns: Sequence[Column]) -> pl.DataFrame:
    for column in columns:
        if column.name not in frame.columns:
            hint = suggest(column.name, frame.columns)
            raise BadInput("missing_column", f"There is no column {quoted(column.name)}. {hint}")
    return pl.DataFrame([_convert(frame[column.name], column) for column in columns])


def read_cells(column: Column, values: Sequence[object]) -> list[Cell]:
    return [_convert(pl.Series(column.name, [value]), column).item() for value in values]


def _convert(cells: pl.Series, column: Column) -> pl.Series:
    try:
        if column.type == "datetime" and cells.dtype == pl.String:
            return cells.str.to_datetime(time_unit="us")
        typed = cells.cast(DTYPES[column.type])
    except pl.exceptions.PolarsError as error:
        detail = f"Column {quoted(column.name)} holds a value that is not a {column.type}."
        raise BadInput("unreadable_value", detail) from error
    return typed.fill_nan(None) if column.type == "number" else typed
