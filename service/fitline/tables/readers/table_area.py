"""From the rows of a text file or a sheet to the table's own cells."""

import polars as pl

from fitline.errors import BadInput
from fitline.tables.cell_text import trimmed
from fitline.tables.context import Cells, ReadContext, name_lines
from fitline.tables.readers.data_rows import Body, data_rows
from fitline.tables.readers.header import MAX_PREAMBLE_LINES, SAMPLE_ROWS, Head, find_head


def grid_cells(columns: list[pl.Series], context: ReadContext) -> Cells:
    """The table in a rectangle of text, such as a sheet."""
    rows = first_rows(pl.DataFrame({str(at): cells for at, cells in enumerate(columns)}))
    head = find_head(rows, range(1, len(rows) + 2), context)
    lines = pl.int_range(head.start + 1, len(columns[0]) + 1, eager=True)
    widths = pl.repeat(len(columns), len(lines), dtype=pl.Int64, eager=True)
    body = Body(trimmed([cells[head.start :] for cells in columns]), lines, widths)
    return table_cells(body, head, context)


def first_rows(text: pl.DataFrame) -> list[list[str]]:
    filled = text.head(MAX_PREAMBLE_LINES).select(pl.any_horizontal(pl.all().is_not_null()))
    rows = text.head((filled.to_series().arg_max() or 0) + SAMPLE_ROWS).rows()
    return [[(cell or "").strip() for cell in row] for row in rows]


def table_cells(body: Body, head: Head, context: ReadContext) -> Cells:
    width = len(body.columns)
    names = [*(head.names or ()), *[""] * width][:width]
    body = data_rows(body, head, context)
    _check_widths(body, names, context)
    # To a model, an empty column with no name may still be `column_3`.
    used = [at for at in range(width) if names[at] or body.columns[at].count() or context.expected]
    if head.names is None and used:
        used = list(range(used[0], used[-1] + 1))
    return Cells([names[at] for at in used], [body.columns[at] for at in used], body.lines)


def _check_widths(body: Body, names: list[str], context: ReadContext) -> None:
    named = max((at + 1 for at, name in enumerate(names) if name), default=len(names))
    if len(long := body.lines.filter(body.widths > len(names))):
        raise BadInput(
            "ragged_rows",
            f"The table has {len(names)} columns, but there are more cells on {name_lines(long)}."
            " Put quotes around cells that hold the delimiter, or set the option `delimiter`.",
        )
    if len(short := body.lines.filter((body.widths > 0) & (body.widths < named))):
        detail = f"The table has {named} columns, but there are fewer cells on {name_lines(short)}."
        if context.read_as.get("delimiter") == "space":
            raise BadInput("ragged_rows", f"{detail} Write a mark such as NA for missing cells.")
        context.warn("short_rows", f"{detail} The last columns are missing there.")
