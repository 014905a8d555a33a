"""From a file to a typed table."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from fitline.errors import BadInput
from fitline.tables.columns import Column, ColumnType
from fitline.tables.conform import conform
from fitline.tables.limits import Limits
from fitline.tables.options import ReadOptions
from fitline.tables.table import Table

__all__ = ["ReadOptions", "read_for", "read_table"]

INFER = ReadOptions()
LIMITS = Limits()


def read_table(path: Path, options: ReadOptions = INFER, limits: Limits = LIMITS) -> Table:
    frame = _load(path)
    columns = [Column(cells.name, _type_of(cells)) for cells in frame]
    return Table(conform(frame, columns), columns, {"format": "csv"})


def read_for(
    path: Path, columns: Sequence[Column], options: ReadOptions = INFER, limits: Limits = LIMITS
) -> Table:
    return Table(conform(_load(path), columns), list(columns), {"format": "csv"})


def _load(path: Path) -> pl.DataFrame:
    try:
        return pl.read_csv(path, infer_schema_length=None, try_parse_dates=True)
    except pl.exceptions.PolarsError as error:
        raise BadInput("unreadable_file", f"The file is not a table: {error}") from error


def _type_of(cells: pl.Series) -> ColumnType:
    if cells.dtype.is_numeric():
        return "number"
    if cells.dtype.is_temporal():
        return "datetime"
    if cells.dtype == pl.Boolean:
        return "boolean"
    return "text" if cells.n_unique() > max(50, 0.9 * len(cells)) else "category"
