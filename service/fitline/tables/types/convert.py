"""The one way from cells to a column's values, for uploads and predictions alike."""

import polars as pl

from fitline.tables.cell_text import NO_ROWS, as_text, without, without_missing
from fitline.tables.columns import QUANTITIES, Column, ColumnType
from fitline.tables.table import DTYPES
from fitline.tables.types import categories, dates, notations, numbers, times, zones

SAMPLE_REPEATS = 10_000


def native(cells: pl.Series) -> pl.Series:
    """A series of any flat dtype as numbers, booleans, dates, times or text, without its name."""
    cells, dtype = cells.alias(""), cells.dtype
    if dtype == pl.Duration:
        return cells.dt.total_seconds(fractional=True)
    if dtype in (pl.Null, pl.Decimal):
        return cells.cast(pl.Int128 if getattr(dtype, "scale", None) == 0 else pl.Float64)
    if dtype == pl.Date:
        return cells.cast(DTYPES["datetime"], strict=False)
    return cells.cast(pl.String) if dtype in (pl.Categorical, pl.Enum) else cells


def type_of(cells: pl.Series) -> ColumnType | None:
    """The type that a `native` series already has: `text` for any strings, None for lists."""
    if cells.dtype.is_numeric():
        return "number"
    return next((name for name in reversed(DTYPES) if type(DTYPES[name]) == cells.dtype), None)


def convert(cells: pl.Series, column: Column) -> tuple[pl.Series, pl.Series]:
    """A `native` series as the column's values, and the rows that could not be read."""
    if cells.dtype != pl.String and type_of(cells) == column.type.replace("duration", "number"):
        is_kept = cells.dtype == pl.Int64 and column.type == "number" and cells.count()
        values = cells if is_kept else cells.cast(DTYPES[column.type], strict=False)
        values = numbers.finite(values) if values.dtype == pl.Float64 else values
    else:
        cells = without(as_text(cells), column.missing)
        values = _from_text(cells, column)
    if column.zones:
        values = zones.localise(values, zones.own_clocks(cells, values), column.zones)
    if column.type == "datetime":
        values = dates.in_range(values)
    lost = NO_ROWS
    if values.null_count() > cells.null_count():
        lost = (values.is_null() & cells.is_not_null()).arg_true()
        if cells.dtype != pl.Datetime:
            lost = lost.filter(without_missing(as_text(cells.gather(lost))).is_not_null())
    if codes := missing_codes(column):
        values = values.set(values.cast(pl.Float64).is_in(codes).fill_null(False), None)
    return values, lost


def missing_codes(column: Column) -> list[float]:
    if not column.missing or column.type not in QUANTITIES:
        return []
    return numbers.convert(pl.Series(column.missing), numbers.PLAIN).drop_nulls().to_list()


def _from_text(text: pl.Series, column: Column) -> pl.Series:
    """Where a long column repeats itself, as dates and booleans do, each text is read once."""
    is_long = len(text) > 5 * SAMPLE_REPEATS and column.type not in ("category", "text")
    if not is_long or text.head(SAMPLE_REPEATS).n_unique() > 0.7 * SAMPLE_REPEATS:
        return _parse(text, column)
    levels = text.unique()
    return text.replace_strict(levels, _parse(levels, column))


def _parse(text: pl.Series, column: Column) -> pl.Series:
    match column.type:
        case "number":
            bare = numbers.convert(notations.strip(text, column.notations), column.spelling)
            return notations.scale(bare, text, column.notations)
        case "datetime":
            return dates.convert(text, column.spelling, column.first_year)
        case "time" | "duration":
            return times.convert(text, column.spelling, column.type)
        case "boolean":
            return categories.convert_boolean(text)
    return categories.convert_category(text, column.spelling)


def shown(cells: pl.Series, row: int) -> object:
    """A cell for a message. Python cannot hold every moment that Polars can."""
    return (cells.to_physical() if cells.dtype == pl.Datetime else cells)[row]
