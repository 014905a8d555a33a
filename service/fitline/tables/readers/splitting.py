"""Splitting text into cells, however loosely it is quoted or aligned."""

from collections.abc import Iterator
from itertools import islice
from typing import TextIO

import polars as pl

from fitline.errors import BadInput
from fitline.tables.limits import Limits

MAX_ROW_LENGTH = 2**25
# Blocks start small, since most callers want only the first rows.
MIN_BLOCK, MAX_BLOCK = 2**14, 2**21
SPACE = "space"
WIDE_SPACE = "two spaces"
NO_DELIMITER = "\x1f"
"""For a file of one column."""

_QUOTED = r'"((?:[^"]|"")*)"'
ALIGNED = {
    SPACE: rf"{_QUOTED}(?:\s|$)|^# +\S+|\S+",
    WIDE_SPACE: rf"{_QUOTED}(?:\s|$)|\S+(?: \S+)*",
}


def split(
    file: TextIO, delimiter: str, limits: Limits, line: int = 1
) -> Iterator[tuple[pl.Series, pl.Series]]:
    """Blocks of rows from `line` on: each row's line, and the list of its trimmed cells."""
    next(islice(file, line - 1, line - 1), None)
    pattern, size, rest = _row_pattern(delimiter), MIN_BLOCK, ""
    while len(rest) < MAX_ROW_LENGTH and (text := file.read(size)):
        text += (last := file.readline(MAX_ROW_LENGTH))
        text = rest + text.removesuffix("\n") + "\n"
        rows = pl.Series([text]).str.extract_all(f"{pattern}|(?s:.+)")[0]
        # From an open quote on, the text waits for the next block.
        rest = "" if rows[-1:].str.contains(f"^(?:{pattern})$").item() else rows[-1]
        rows, size = rows[:-1] if rest else rows, max(min(2 * size, MAX_BLOCK), len(rest))
        heights = rows.str.count_matches("\n", literal=True).cast(pl.Int64)
        lines, line = heights.cum_sum() - heights + line, line + int(heights.sum())
        # A long line is judged before it is split, though some delimiters may be inside cells.
        if len(last) > limits.cell_length:
            limits.check_columns(last.count(" " if delimiter in ALIGNED else delimiter) // 100)
        if len(last) == MAX_ROW_LENGTH:
            raise limits.long_cell(f"on line {line - 1}")
        yield lines, _cells(rows.str.strip_suffix("\n"), delimiter)
    if len(rest.partition("\n")[2].partition('"')[0]) > limits.cell_length:
        raise limits.long_cell(f"on line {line}")
    if rest:
        detail = f"The quote that opens on line {line} is not closed at the end of its cell."
        raise BadInput("unclosed_quote", f"{detail} Close it, or double it inside a quoted cell.")


def split_rows(file: TextIO, delimiter: str, limits: Limits) -> Iterator[tuple[int, list[str]]]:
    for lines, cells in split(file, delimiter, limits):
        yield from zip(lines.to_list(), cells.to_list(), strict=True)


def _cell_pattern(mark: str, quoted: str) -> str:
    return rf' *(?:{quoted}|[^" {mark}\n][^{mark}\n]*|)'


def _row_pattern(delimiter: str) -> str:
    """Text may follow a quote, as in `"Big" Joe`, only on one line: else it may swallow rows."""
    if delimiter in ALIGNED:
        return r".*\n"
    mark = _escaped(delimiter)
    on_one_line = rf'"(?:[^"\n]|"")*"(?:[^"{mark}\n][^{mark}\n]*)?'
    cell = _cell_pattern(mark, f"{on_one_line}|{_QUOTED} *")
    return rf"{cell}(?:{mark}{cell})*\n"


def _cells(rows: pl.Series, delimiter: str) -> pl.Series:
    row, cell, has_quotes = pl.first(), pl.element(), rows.str.contains('"', literal=True).any()
    # With a delimiter before every cell, an empty line has no cells.
    marked, quoted = pl.when(row != "").then(delimiter + row).otherwise(row), f"^ *{_QUOTED}"
    if pattern := ALIGNED.get(delimiter):
        cells, quoted = row.str.extract_all(pattern), rf"^{_QUOTED}\s?$"
    elif has_quotes:
        mark = _escaped(delimiter)
        cells = marked.str.extract_all(mark + _cell_pattern(mark, rf"{_QUOTED}[^{mark}]*"))
        cell = cell.str.strip_prefix(delimiter)
    else:
        cells = marked.str.split(delimiter).list.slice(1)
    if has_quotes:
        bare = cell.str.replace(quoted, "$1").str.replace_all('""', '"', literal=True)
        cell = pl.when(cell.str.contains(quoted)).then(bare).otherwise(cell)
    return rows.to_frame().select(cells.list.eval(cell.str.strip_chars())).to_series()


def _escaped(character: str) -> str:
    return rf"\x{{{ord(character):x}}}"
