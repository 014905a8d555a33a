"""The one way from cells to a column's values, for uploads and predictions alike."""

from collections.abc import Callable

import polars as pl

from fitline.tables import dates, numbers, words
from fitline.tables.columns import Column, ColumnType
from fitline.tables.table import DTYPES
from fitline.tables.text import as_text, without_gaps

FROM_TEXT: dict[ColumnType, Callable[[pl.Series, str], pl.Series]] = {
    "number": numbers.convert,
    "datetime": dates.convert,
    "boolean": words.convert_boolean,
    "category": words.convert_category,
    "text": words.convert_category,
}
REPEATS_JUDGED = 10_000
NO_ROWS = pl.Series("", [], dtype=pl.UInt32)


def native(cells: pl.Series) -> pl.Series:
    """A series of any flat dtype as numbers, booleans, moments in UTC or text, without its name."""
    cells, dtype = cells.alias(""), cells.dtype
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        cells = cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if dtype in (pl.Datetime, pl.Date):
        return cells.cast(DTYPES["datetime"], strict=False)
    if dtype == pl.Duration:
        return cells.dt.total_seconds(fractional=True)
    if dtype in (pl.Null, pl.Decimal):
        return cells.cast(pl.Float64)
    return cells.cast(pl.String) if dtype in (pl.Categorical, pl.Enum, pl.Time) else cells


def type_of(cells: pl.Series) -> ColumnType | None:
    """The type that a `native` series already has: `text` for any strings, None for lists."""
    if cells.dtype.is_numeric():
        return "number"
    return next((name for name in reversed(FROM_TEXT) if DTYPES[name] == cells.dtype), None)


def convert(cells: pl.Series, column: Column) -> tuple[pl.Series, pl.Series]:
    """A `native` series as the column's values, and the rows that could not be read."""
    if cells.dtype != pl.String and type_of(cells) == column.type:
        values = cells.cast(DTYPES[column.type])
        if column.type == "number":
            values = numbers.finite(values)
        elif column.type == "datetime":
            values = dates.in_range(values)
    else:
        values = _from_text(as_text(cells), column)
    if values.null_count() == cells.null_count():
        return values, NO_ROWS
    lost = (values.is_null() & cells.is_not_null()).arg_true()
    if cells.dtype != pl.Datetime:
        lost = lost.filter(without_gaps(as_text(cells.gather(lost))).is_not_null())
    return values, lost


def _from_text(text: pl.Series, column: Column) -> pl.Series:
    """Where a long column repeats itself, as dates and booleans do, each text is read once."""
    read = FROM_TEXT[column.type]
    is_long = len(text) > 5 * REPEATS_JUDGED and column.type not in ("category", "text")
    if not is_long or text.head(REPEATS_JUDGED).n_unique() > 0.7 * REPEATS_JUDGED:
        return read(text, column.spelling)
    levels = text.unique()
    return text.replace_strict(levels, read(levels, column.spelling))


def shown(cells: pl.Series, row: int) -> object:
    """A cell for a message. Python cannot hold every moment that Polars can."""
    return (cells.to_physical() if cells.dtype == pl.Datetime else cells)[row]
