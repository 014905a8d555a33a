"""A typed table: what every reader gives, and what everything else takes."""

from dataclasses import dataclass, field

import polars as pl
from pydantic import JsonValue

from fitline.errors import Notice
from fitline.tables.columns import Column, ColumnType

DTYPES: dict[ColumnType, pl.DataType] = {
    "number": pl.Float64(),
    "category": pl.String(),
    "text": pl.String(),
    "boolean": pl.Boolean(),
    "datetime": pl.Datetime("us"),
    "time": pl.Time(),
    "duration": pl.Float64(),
}


@dataclass
class Table:
    """Each column of `frame` has its type's dtype, but a file's whole numbers stay integers.

    Missing values are null, never NaN. Dates are on their local clock, and durations in seconds.
    Take a column as `frame[name]`: `pl.col` and `select` read a name such as `*` as a pattern.
    """

    frame: pl.DataFrame
    columns: list[Column]
    read_as: dict[str, JsonValue] = field(default_factory=dict)
    warnings: list[Notice] = field(default_factory=list)
    kept: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The columns that `read_for` was asked to keep, with their cells as the file has them."""
