"""Reading CSV and its relatives."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

import polars as pl

from fitline.errors import BadInput
from fitline.tables import dialect
from fitline.tables.body import Body, table_cells
from fitline.tables.columns import category_key
from fitline.tables.dialect import Record
from fitline.tables.header import Head, Row, find_head, is_comment, unique_names
from fitline.tables.quick import read_quickly
from fitline.tables.reading import Cells, Reading

ROWS_JUDGED = 200
CELLS_JUDGED = 50_000
LONGEST_PREAMBLE = 2_000
CELLS_AT_ONCE = 200_000
QUICK_FROM_BYTES = 50_000


def read_delimited(data: bytes, reading: Reading) -> Cells:
    """`data` is UTF-8 whose lines end in LF."""
    delimiter = dialect.find_delimiter(data, reading)
    shown = {dialect.WIDE_SPACE: dialect.SPACE, dialect.NO_DELIMITER: ","}
    reading.read_as |= {"format": "csv", "delimiter": shown.get(delimiter, delimiter)}
    first = _first_records(dialect.records(data, delimiter, reading.limits), reading)
    rows = [[cell.strip() for cell in record.cells] for record in first]
    if delimiter in (dialect.SPACE, dialect.WIDE_SPACE):
        rows = [[f"# {row[1]}", *row[2:]] if row[1:] and row[0] == "#" else row for row in rows]
    if not any(map(any, rows)):
        raise BadInput("empty_file", "The file has no cells. Send a table with a row of data.")

    head = find_head(rows, reading)
    report_head(head, rows, [record.line for record in first], reading)
    below = [row for row in rows[head.start :] if any(row) and not is_comment(row)]
    width = _width(head, below, delimiter)
    reading.limits.check_columns(width)
    start = first[head.start].line if head.start < len(first) else data.count(b"\n") + 2

    body = None
    if len(data) > QUICK_FROM_BYTES:
        body = read_quickly(data, delimiter, start, below, _as_text(head, width, reading), reading)
    body = body or _read_patiently(data, delimiter, start, width, reading)
    return table_cells(body, head, reading)


def report_head(head: Head, rows: list[list[str]], lines: list[int], reading: Reading) -> None:
    reading.read_as["header"] = head.names is not None
    above = [at for at in range(head.header) if any(rows[at])]
    if above:
        reading.skipped(range(lines[above[0]], lines[above[-1] + 1]), "what stands above the table")
    reading.skipped(lines[head.header + 1 : head.start], "the units or labels under the names")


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
    usual = Counter(map(len, below)).most_common(1)[0][0] if below else 0
    if head.names is None:
        return usual or 1
    # R leaves out the name of its row labels. After commas, that is more likely a decimal comma.
    labelled = [row[0] for row in below if _extent(row) == len(head.names) + 1]
    if delimiter != "," and usual == len(head.names) + 1 and 2 * len(set(labelled)) > len(below):
        if (
            (len(set(labelled)) == len(labelled)
            and labelled[0] == "1")
            or not labelled[0][:1].isdigit()
        ):
            head.names.insert(0, "")
    return len(head.names)


def _as_text(head: Head, width: int, reading: Reading) -> list[bool]:
    """For each column, whether its cells must be kept as they are spelt."""
    names = unique_names(head.names or [""] * width)
    expected = [reading.expected.get(category_key(name)) for name in names]
    return [
        name in reading.options.types
        or bool(column and (column.type != "number" or column.spelling))
        for name, column in zip(names, expected, strict=True)
    ]


def _read_patiently(data: bytes, delimiter: str, start: int, width: int, reading: Reading) -> Body:
    """Row by row, which any quoting and any length of row survives."""
    reading.limits.check_shape(data.count(b"\n"), width, len(data))
    records = dialect.records(data, delimiter, reading.limits, start)
    columns = [pl.Series("", [], pl.String) for _ in range(width)]
    lines, widths = pl.Series("", [], pl.Int64), pl.Series("", [], pl.Int64)
    while batch := list(islice(records, max(CELLS_AT_ONCE // width, 200))):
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
    return Body(columns, lines, widths)
