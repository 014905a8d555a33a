"""Splitting lines of text into cells, a row at a time."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple, TextIO

from fitline.errors import BadInput
from fitline.tables.limits import Limits

LONGEST_LINE = 2**25
SPACE = "space"
WIDE_SPACE = "two spaces"
NO_DELIMITER = "\x1f"
"""For a file of one column."""

_QUOTED = r'"((?:[^"]|"")*+)"(?!\S)'
ALIGNED = {
    SPACE: re.compile(rf"{_QUOTED}|(^# +\S+|\S+)"),
    WIDE_SPACE: re.compile(rf"{_QUOTED}|(\S+(?: \S+)*)"),
}


class Record(NamedTuple):
    line: int
    cells: list[str]


def split(file: TextIO, delimiter: str, limits: Limits, start: int = 1) -> Iterator[Record]:
    """The rows of a text, from its line `start`."""
    if pattern := ALIGNED.get(delimiter):
        for number, line in enumerate(_lines(file, " ", limits, start), start):
            found = pattern.findall(line)
            yield Record(number, [bare or inner.replace('""', '"') for inner, bare in found])
        return

    held: list[str] = []

    def holding() -> Iterator[str]:
        for line in _lines(file, delimiter, limits, start):
            held.append(line)
            yield line

    csv.field_size_limit(max(csv.field_size_limit(), limits.cell_length))
    reader = csv.reader(holding(), delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        number = start + reader.line_num
        held.clear()
        try:
            yield Record(number, next(reader))
        except StopIteration:
            return
        except csv.Error as error:
            if "field limit" in str(error):
                raise limits.long_cell(f"on line {number}") from None
            yield Record(number, _loosely(held, delimiter, number, str(error)))


def _lines(file: TextIO, delimiter: str, limits: Limits, start: int) -> Iterator[str]:
    lines = iter(partial(file.readline, LONGEST_LINE), "")
    for number, line in enumerate(islice(lines, start - 1, None), start):
        # A long line is judged before it is split, though some delimiters may be inside cells.
        if len(line) > limits.cell_length:
            limits.check_columns(line.count(delimiter) // 100)
            if len(line) == LONGEST_LINE:
                raise limits.long_cell(f"on line {number}")
        yield line


def _loosely(lines: list[str], delimiter: str, number: int, why: str) -> list[str]:
    """A row with text after a quote, as in `"Big" Joe`. An open quote would swallow other rows."""
    is_padded = re.search(rf'" +({re.escape(delimiter)}|$)', lines[-1])
    if "end of data" not in why and (len(lines) == 1 or is_padded):
        with suppress(csv.Error):
            return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    detail = f"The quote that opens on line {number} is not closed at the end of its cell."
    raise BadInput("unclosed_quote", f"{detail} Close it, or double it inside a quoted cell.")
