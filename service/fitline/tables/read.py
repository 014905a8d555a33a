"""From a file to a typed table."""

import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from fitline.errors import BadInput, quoted
from fitline.tables.columns import Column, category_key, trim_name
from fitline.tables.context import Cells, ReadContext, name_row
from fitline.tables.limits import Limits
from fitline.tables.names import kept_positions, unique_names
from fitline.tables.options import ReadOptions
from fitline.tables.readers.formats import read_file
from fitline.tables.table import Table
from fitline.tables.types.conform import conform_cells
from fitline.tables.types.infer import infer

__all__ = ["ReadOptions", "read_for", "read_table"]

INFER = ReadOptions()
LIMITS = Limits()
_UNNAMED = re.compile(r"|Unnamed: 0(\.\d+)?|\.\.\.1")


def read_table(path: Path, options: ReadOptions = INFER, limits: Limits = LIMITS) -> Table:
    """The table in a file of any format, with each column's type and spelling decided."""
    context = ReadContext(options, limits.for_file(path))
    cells = read_file(path, context)
    row_numbers = [at for at in range(len(cells.names)) if _is_index(cells, at, context)]
    _finish(cells, context)
    for at in reversed(row_numbers):
        detail = f"Column {at + 1} has no name and numbers the rows, so it is left out."
        context.warn("index_left_out", detail)
        del cells.names[at], cells.columns[at]
    return infer(cells, context)


def read_for(
    path: Path,
    columns: Sequence[Column],
    options: ReadOptions = INFER,
    limits: Limits = LIMITS,
    keep: Sequence[str] = (),
) -> Table:
    """A model's columns from a file of any format, meaning what they meant in training."""
    expected = {category_key(column.name): column for column in columns}
    context = ReadContext(options, limits.for_file(path), expected, set(map(category_key, keep)))
    cells = read_file(path, context)
    _finish(cells, context)
    kept = {cells.names[at]: cells.columns[at] for at in kept_positions(cells.names, keep)}
    frame = conform_cells(cells, columns, context)
    return Table(frame, list(columns), context.read_as, context.warnings, pl.DataFrame(kept))


def _finish(cells: Cells, context: ReadContext) -> None:
    """Gives the columns their final names, and checks what holds for every format."""
    if not cells.columns or cells.columns[0].is_empty():
        detail = "The file has no rows of data. If its first row is data, set header=false."
        raise BadInput("no_rows", detail)
    limit = context.limits.cell_length
    if max(map(len, cells.names)) > limit:
        raise context.limits.long_cell("among the names")
    given, cells.names = cells.names, unique_names(cells.names)
    for old, name, column in zip(given, cells.names, cells.columns, strict=True):
        if trim_name(old) not in ("", name):
            detail = f"A second column is named {quoted(old)}. It is now {quoted(name)}."
            context.warn("column_renamed", detail, name)
        if column.dtype == pl.String and (column.str.len_bytes() > limit).any():
            for row in (column.str.len_chars() > limit).arg_true()[:1]:
                raise context.limits.long_cell(f"in {quoted(name)}, {name_row(row, cells.lines)},")


def _is_index(cells: Cells, at: int, context: ReadContext) -> bool:
    """Whether a column is the row numbers that pandas and R write without a name."""
    name, column = cells.names[at], cells.columns[at]
    is_leading = at < 3 and all(map(_UNNAMED.fullmatch, cells.names[: at + 1]))
    is_unnamed = name == "__index_level_0__" or (is_leading and at + 1 < len(cells.names))
    is_kept = (name or f"column_{at + 1}") in context.options.types
    may_count = column.dtype == pl.String or column.dtype.is_numeric()
    if not is_unnamed or is_kept or not may_count or context.read_as.get("header") is False:
        return False
    rows = column.cast(pl.Float64, strict=False)
    are_counts = not rows.has_nulls() and ((rows == rows.floor()) & (rows >= 0)).all()
    are_years = rows.is_between(1800, 2100).all()
    # Tables that were joined end to end number their rows over again.
    counts_from_start = at == 0 and (rows <= 1).any()
    return are_counts and not are_years and (counts_from_start or rows.n_unique() == len(rows))
