"""Splitting lines of text into cells, however loosely they are quoted or aligned."""

import csv
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import TextIO

from fitline.errors import BadInput
from fitline.tables.limits import Limits

MAX_LINE_LENGTH = 2**25
SPACE = "space"
WIDE_SPACE = "two spaces"
NO_DELIMITER = "\x1f"
"""For a file of one column."""

_QUOTED = r'"((?:[^"]|"")*+)"(?!\S)'
ALIGNED = {
    SPACE: re.compile(rf"{_QUOTED}|(^# +\S+|\S+)"),
    WIDE_SPACE: re.compile(rf"{_QUOTED}|(\S+(?: \S+)*)"),
}


def split_rows(
    file: TextIO, delimiter: str, limits: Limits, start: int = 1
) -> Iterator[tuple[int, list[str]]]:
    """Each row's line and its trimmed cells, from the line `start` on."""
    if pattern := ALIGNED.get(delimiter):
        for number, line in enumerate(_lines(file, " ", limits, start), start):
            found = pattern.findall(line)
            yield number, [bare or inner.replace('""', '"').strip() for inner, bare in found]
        return

    row_lines: list[str] = []

    def remembered() -> Iterator[str]:
        for line in _lines(file, delimiter, limits, start):
            row_lines.append(line)
            yield line
        row_lines.append("")  # Only an open quote reads past the last line.

    csv.field_size_limit(max(csv.field_size_limit(), limits.cell_length))
    try:
        for cells in csv.reader(remembered(), delimiter=delimiter, skipinitialspace=True):
            if len(row_lines) > 1:
                _check_quotes(row_lines, delimiter, start)
            yield start, list(map(str.strip, cells))
            start += len(row_lines)
            row_lines.clear()
    except csv.Error:
        raise limits.long_cell(f"on line {start}") from None


def _lines(file: TextIO, delimiter: str, limits: Limits, start: int) -> Iterator[str]:
    lines = iter(partial(file.readline, MAX_LINE_LENGTH), "")
    for number, line in enumerate(islice(lines, start - 1, None), start):
        # A long line is judged before it is split, though some delimiters may be inside cells.
        if len(line) > limits.cell_length:
            limits.check_columns(line.count(delimiter) // 100)
            if len(line) == MAX_LINE_LENGTH:
                raise limits.long_cell(f"on line {number}")
        yield line


def _check_quotes(lines: list[str], delimiter: str, number: int) -> None:
    """Text may follow a quote, as in `"Big" Joe`, only on one line: else it may swallow rows."""
    unpadded = (re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', line) for line in lines)
    try:
        next(csv.reader(unpadded, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        detail = f"The quote that opens on line {number} is not closed at the end of its cell."
        raise BadInput(
            "unclosed_quote", f"{detail} Close it, or double it inside a quoted cell."
        ) from None
