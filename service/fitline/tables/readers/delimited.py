"""Reading CSV and its relatives."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import polars as pl

from fitline.cancellation import checkpoint
from fitline.tables.columns import category_key
from fitline.tables.limits import Limits
from fitline.tables.names import unique_names
from fitline.tables.readers.body import Body
from fitline.tables.readers.dialect import find_delimiter
from fitline.tables.readers.encoding import open_text
from fitline.tables.readers.grid import table_cells
from fitline.tables.readers.header import (
    LONGEST_PREAMBLE,
    ROWS_JUDGED,
    Head,
    Row,
    find_head,
    is_comment,
)
from fitline.tables.readers.quick import read_quickly
from fitline.tables.readers.splitting import NO_DELIMITER, SPACE, WIDE_SPACE, Record, split
from fitline.tables.reading import Cells, Reading
from fitline.tables.types.text import is_label, is_value, is_word, trimmed

CELLS_JUDGED = 50_000
CELLS_AT_ONCE = 200_000
QUICK_FROM_BYTES = 5_000


def read_delimited(path: Path, reading: Reading) -> Cells:
    delimiter = find_delimiter(path, reading)
    shown = {WIDE_SPACE: SPACE, NO_DELIMITER: ","}.get(delimiter, delimiter)
    reading.read_as |= {"format": "csv", "delimiter": shown}
    with open_text(path) as file:
        first = _first_records(split(file, delimiter, reading.limits), reading)
    rows = [[cell.strip() for cell in record.cells] for record in first]
    head = find_head(rows, [record.line for record in first], reading)
    below = [row for row in rows[head.start :] if any(row) and not is_comment(row)]
    width = _width(head, below, delimiter)
    if head.start == len(first):
        return Cells([], [])

    start, body = first[head.start].line, None
    if path.stat().st_size > QUICK_FROM_BYTES:
        as_numbers = _may_be_numbers(head, width, reading)
        body = read_quickly(path, delimiter, start, below, as_numbers, reading.limits)
    if body is None:
        with open_text(path) as file:
            records = split(file, delimiter, reading.limits, start)
            body = _read_patiently(
                _without_remarks(records, head, width, reading), width, reading.limits
            )
    return table_cells(body, head, reading)


def _first_records(records: Iterator[Record], reading: Reading) -> list[Record]:
    first, rows, cells = [], 0, 0
    for record in islice(records, LONGEST_PREAMBLE):
        first.append(record)
        reading.limits.check_columns(_extent(record.cells))
        if any(record.cells) and not record.cells[0].startswith("#"):
            rows, cells = rows + 1, cells + len(record.cells)
        if rows >= ROWS_JUDGED or (rows >= 20 and cells > CELLS_JUDGED):
            break
    return first


def _extent(row: Row) -> int:
    """The count of cells up to the last that holds something."""
    return next((at for at in range(len(row), 0, -1) if row[at - 1].strip()), 0)


def _width(head: Head, below: list[list[str]], delimiter: str) -> int:
    if head.names is None:
        return Counter(map(len, below)).most_common(1)[0][0] if below else 1
    # R leaves out the name of its row labels. After commas, a decimal comma is more likely.
    labels = [row[0] for row in below if _extent(row) == len(head.names) + 1]
    are_labels = 2 * len(set(labels)) > len(below) and (
        labels[0] in ("0", "1") or is_word(labels[0])
    )
    if are_labels and delimiter != ",":
        head.names.insert(0, "")
    return len(head.names)


def _may_be_numbers(head: Head, width: int, reading: Reading) -> list[bool]:
    """For each column, whether plain numbers in it need not be kept as they are spelt."""
    names = unique_names(head.names or [""] * width)
    trained = (reading.expected.get(category_key(name)) for name in names)
    return [
        name not in reading.options.types
        and (not column or (column.type, column.spelling) == ("number", ""))
        for name, column in zip(names, trained, strict=True)
    ]


def _without_remarks(
    records: Iterator[Record], head: Head, width: int, reading: Reading
) -> Iterator[Record]:
    """Words after a row's last number, such as `Provisional`, cannot be a cell that has shifted."""
    lines = []
    for record in records:
        line, cells = record
        if (
            len(cells) > width
            and width - 1 in head.value_columns
            and is_label(cells[width])
            and is_value(cells[width - 1])
        ):
            lines.append(line)
            del cells[width:]
        yield record
    reading.skipped(lines, "the remarks after the last column")


def _read_patiently(records: Iterator[Record], width: int, limits: Limits) -> Body:
    """Row by row, which any quoting and any length of row survives."""
    columns = [pl.Series("", [], pl.String) for _ in range(width)]
    lines, widths = pl.Series("", [], pl.Int64), pl.Series("", [], pl.Int64)
    while batch := list(islice(records, max(CELLS_AT_ONCE // width, 200))):
        checkpoint()
        limits.check_shape(len(lines) + len(batch), width)
        counts = [len(cells) for _, cells in batch]
        for at in [at for at, count in enumerate(counts) if count != width or count == 1]:
            cells = batch[at].cells
            is_blank = len(cells) == 1 and width > 1 and not cells[0].strip()
            counts[at] = 0 if is_blank else min(len(cells), max(_extent(cells), width))
            cells[:] = cells[:width] + [""] * (width - len(cells))
        rows = zip(*(cells for _, cells in batch), strict=True)
        for column, texts in zip(columns, rows, strict=True):
            column.append(pl.Series("", texts, pl.String))
        lines.append(pl.Series("", [line for line, _ in batch], pl.Int64))
        widths.append(pl.Series("", counts, pl.Int64))
    return Body(trimmed(columns), lines, widths)
