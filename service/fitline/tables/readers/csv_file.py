"""Reading CSV and its relatives. Text that is not standard CSV is rewritten as that first."""

from array import array
from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from tempfile import NamedTemporaryFile

import polars as pl

from fitline.cancellation import checkpoint
from fitline.tables.cell_text import is_label, is_value, is_word, trim
from fitline.tables.columns import category_key
from fitline.tables.context import Cells, ReadContext
from fitline.tables.limits import Limits
from fitline.tables.names import unique_names
from fitline.tables.readers.csv_columns import read_columns
from fitline.tables.readers.data_rows import Body
from fitline.tables.readers.delimiter import find_delimiter
from fitline.tables.readers.header import (
    MAX_PREAMBLE_LINES,
    SAMPLE_ROWS,
    Head,
    Row,
    find_head,
    is_comment,
)
from fitline.tables.readers.splitting import NO_DELIMITER, SPACE, WIDE_SPACE, split_rows
from fitline.tables.readers.table_area import table_cells
from fitline.tables.readers.utf8 import CHUNK, open_text

SAMPLE_CELLS = 50_000
_ROWS_BETWEEN_CHECKS = 1000
_scan_csv = partial(pl.scan_csv, glob=False, has_header=False, missing_columns="insert")


@dataclass(frozen=True)
class _Layout:
    """What a file's first rows show of the rest."""

    delimiter: str
    start: int
    """The line of the first row under the header."""
    width: int
    has_trailing_delimiter: bool
    """Some programs end each row, but not the header, with one."""
    samples: dict[int, Row]


def read_csv(path: Path, context: ReadContext) -> Cells:
    delimiter = find_delimiter(path, context)
    shown = {WIDE_SPACE: SPACE, NO_DELIMITER: ","}.get(delimiter, delimiter)
    context.read_as |= {"format": "csv", "delimiter": shown}
    first = _first_rows(path, delimiter, context.limits)
    rows, lines = list(first.values()), list(first)
    head = find_head(rows, lines, context)
    if head.start == len(rows):
        return Cells([], [])
    below = [row for row in rows[head.start :] if any(row) and not is_comment(row)]
    width = _width(head, below, delimiter)
    samples = _samples(below, head.names or [""] * width, context)
    is_wider = bool(below) and len(below[0]) == width + 1
    layout = _Layout(delimiter, lines[head.start], width, is_wider, samples)
    body = _read_standard(path, layout, context.limits)
    body = body or _read_rewritten(path, layout, head, context)
    return table_cells(body, head, context)


def _first_rows(path: Path, delimiter: str, limits: Limits) -> dict[int, Row]:
    """By their lines."""
    first: dict[int, Row] = {}
    rows = cells = 0
    with open_text(path) as file:
        for line, row in islice(split_rows(file, delimiter, limits), MAX_PREAMBLE_LINES):
            first[line] = row
            limits.check_columns(_extent(row))
            if any(row) and not row[0].startswith("#"):
                rows, cells = rows + 1, cells + len(row)
            if rows >= SAMPLE_ROWS or (rows >= 20 and cells > SAMPLE_CELLS):
                break
    return first


def _extent(row: Row) -> int:
    """The count of cells up to the last that holds something."""
    return next((at for at in range(len(row), 0, -1) if row[at - 1]), 0)


def _width(head: Head, below: list[Row], delimiter: str) -> int:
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


def _samples(rows: list[Row], names: Row, context: ReadContext) -> dict[int, Row]:
    """The first cells of each column whose plain numbers need not be kept as they are spelt."""
    samples: dict[int, Row] = {}
    columns = zip_longest(*rows, fillvalue="")
    for at, name in enumerate(unique_names(names)):
        cells, trained = next(columns, ()), context.expected.get(category_key(name))
        is_plain = not trained or (trained.type, trained.spelling) == ("number", "")
        if is_plain and name not in context.options.types and not context.keeps(name):
            samples[at] = cells
    return samples


def _is_misread(path: Path, delimiter: str) -> bool:
    """Polars takes `x^` for the start of a compressed file, and a quote after a space for text."""
    with path.open("rb") as file:
        top = file.read(CHUNK)
    is_zlib = top.startswith((b"x^", b"x\x01", b"x\xda"))
    has_padded_quote = b' "' in top and (b'\n "' in top or f'{delimiter} "'.encode() in top)
    return is_zlib or has_padded_quote or len(delimiter.encode()) > 1


def _read_standard(path: Path, layout: _Layout, limits: Limits) -> Body | None:
    """The rows under the header, or None where the file is not standard CSV."""
    delimiter, start, width = layout.delimiter, layout.start, layout.width
    if _is_misread(path, delimiter):
        return None
    scan = partial(_scan_csv, path, separator=delimiter, skip_lines=start - 1)
    file_lines = pl.scan_lines(path, glob=False)
    try:
        count = file_lines.select(pl.len()).collect().item() - start + 1
        frame = read_columns(
            scan, (count, width), layout.samples, limits, layout.has_trailing_delimiter
        )
    except pl.exceptions.PolarsError:
        return None
    heights = pl.repeat(1, len(frame), dtype=pl.Int64, eager=True)
    if len(frame) != count and pl.String in frame.dtypes:
        text = pl.col(pl.String).str
        frame = frame.with_columns(text.replace_all("\r\n", "\n", literal=True))
        heights += frame.select(pl.sum_horizontal(text.count_matches("\n"))).to_series()
    if heights.sum() != count or (layout.has_trailing_delimiter and frame[:, width].count()):
        return None
    frame = frame.lazy().with_columns(trim(pl.col(pl.String))).collect()
    columns = [cells.alias("") for cells in frame][:width]
    lines = heights.cum_sum() - heights + start

    # Polars pads short rows silently, so count the cells of those whose last one is missing.
    widths = pl.repeat(width, len(lines), dtype=pl.Int64, eager=True)
    if len(short := (columns[-1].is_null() & (heights == 1)).arg_true()):
        line = pl.nth(0).str
        is_filled = line.strip_chars(" \r" if width > 1 else "\r") != ""
        cells = (line.count_matches(delimiter, literal=True) + 1) * is_filled
        counts = file_lines.select(cells).collect(engine="streaming").to_series()
        widths.scatter(short, counts.gather(lines.gather(short) - 1).clip(upper_bound=width))
    return Body(columns, lines, widths)


def _read_rewritten(path: Path, layout: _Layout, head: Head, context: ReadContext) -> Body:
    """By way of a copy that needs no quotes: no cell holds its delimiter NUL or its line end CR."""
    lines, widths, remarks = array("q"), array("q"), list[int]()
    width, limits = layout.width, context.limits
    ends_in_value = width - 1 in head.value_columns
    with open_text(path) as file, NamedTemporaryFile("w", encoding="utf-8", newline="") as copy:
        copy.write("\r")  # A first cell could pass for the start of a compressed file.
        for line, cells in split_rows(file, layout.delimiter, limits, layout.start):
            if len(lines) % _ROWS_BETWEEN_CHECKS == 0:
                checkpoint()
                limits.check_shape(len(lines), width, len(layout.samples))
            # Words after a row's last number, such as `Provisional`, are no shifted cell.
            is_long = ends_in_value and len(cells) > width
            if is_long and is_value(cells[width - 1]) and is_label(cells[width]):
                remarks.append(line)
                del cells[width:]
            lines.append(line)
            widths.append(_cell_count(cells, width))
            copy.write("\0".join(cells[:width]) + "\r")
        copy.flush()
        dialect = {"separator": "\0", "eol_char": "\r", "quote_char": None}
        scan = partial(_scan_csv, copy.name, skip_lines=1, **dialect)
        frame = read_columns(scan, (len(lines), width), layout.samples, limits)
    context.skipped(remarks, "the remarks after the last column")
    return Body([cells.alias("") for cells in frame], pl.Series(lines), pl.Series(widths))


def _cell_count(cells: Row, width: int) -> int:
    """Empty cells past `width` do not count, nor does the only cell of a line of spaces."""
    if len(cells) > width:
        return max(_extent(cells), width)
    return 0 if cells == [""] and width > 1 else len(cells)
