"""Splitting lines of text into cells, and finding the delimiter that does so."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from fitline.errors import BadInput, quoted
from fitline.tables.header import COLUMNS_JUDGED, is_comment
from fitline.tables.limits import Limits
from fitline.tables.reading import Reading
from fitline.tables.text import is_value

SPACE = "space"
WIDE_SPACE = "two spaces"
NO_DELIMITER = "\x1f"
"""For a file of one column."""

_ALIGNED = {
    SPACE: re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)'),
    WIDE_SPACE: re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+(?: \S+)*)'),
}
_USUAL = ("\t", ";", "|", ",")
_NAMED = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", " ": SPACE}
ROWS_SNIFFED = 60
BYTES_SNIFFED = 2**20


class Record(NamedTuple):
    line: int
    cells: list[str]


def records(data: bytes, delimiter: str, limits: Limits, start: int = 1) -> Iterator[Record]:
    """The rows of UTF-8 text, from its line `start`."""
    held: list[str] = []
    lines = _lines(data, delimiter, limits, start, held)
    if pattern := _ALIGNED.get(delimiter):
        for number, _ in enumerate(lines, start):
            found = pattern.findall(held.pop())
            yield Record(number, [bare or inner.replace('""', '"') for inner, bare in found])
        return
    csv.field_size_limit(max(csv.field_size_limit(), limits.cell_length))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        number = start + reader.line_num
        held.clear()
        try:
            yield Record(number, next(reader))
        except StopIteration:
            return
        except csv.Error as error:
            yield Record(number, _loosely(held, delimiter, number, str(error), limits))


def find_delimiter(data: bytes, reading: Reading) -> str:
    if given := reading.options.delimiter:
        given = _NAMED.get(given, given)
        if given != SPACE and (len(given) != 1 or given in '"\r\n\0'):
            detail = f"The delimiter {quoted(given)} is not one character, `tab` or `space`."
            raise BadInput("invalid_option", detail)
        if given != SPACE:
            return given
    head = data[: max(data.rfind(b"\n", 0, BYTES_SNIFFED), 0) or BYTES_SNIFFED]
    choices = list(_ALIGNED) if given else [d for d in _USUAL if d.encode() in head] + [*_ALIGNED]
    samples = {choice: _sample(head, choice, reading.limits) for choice in (*choices, NO_DELIMITER)}
    scores = {choice: _score(choice, samples, reading) for choice in choices}
    best = max(scores, key=lambda choice: scores[choice])
    if given:
        return best
    named, regular, _ = scores[best]
    lone = [row[0] for row in samples[NO_DELIMITER]]
    if named > 1:
        return best
    if 2 * regular <= len(lone) and (best in _ALIGNED or regular < 2) and len(lone) > 2 * regular:
        return NO_DELIMITER
    return (
        NO_DELIMITER if not regular or _is_one_column(lone, samples[best], best, reading) else best
    )


def _lines(
    data: bytes, delimiter: str, limits: Limits, start: int, held: list[str]
) -> Iterator[str]:
    for number, raw in enumerate(islice(io.BytesIO(data), start - 1, None), start):
        # A very long line is judged by its delimiters before it is split at them.
        if len(raw) > limits.cell_length:
            cuts = raw.count(b" " if delimiter in _ALIGNED else delimiter.encode())
            limits.check_columns(cuts // (1 if b'"' not in raw and len(delimiter) == 1 else 100))
            if len(raw) > 4 * limits.cell_length * (cuts + raw.count(b"\t") + 1):
                raise limits.long_cell(f"on line {number}")
        held.append(raw.decode(errors="replace"))
        yield held[-1]


def _loosely(lines: list[str], delimiter: str, number: int, why: str, limits: Limits) -> list[str]:
    """A row with quotes inside a cell, as in `"Big" Joe`. An open quote would swallow rows."""
    if "field limit" in why:
        raise limits.long_cell(f"on line {number}")
    text = "".join(lines)
    spaced = re.search(rf'" +({re.escape(delimiter)}|$)', lines[-1])
    if "end of data" not in why and (len(lines) == 1 or spaced):
        with suppress(csv.Error):
            return next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
    detail = f"The quote that opens on line {number} is not closed at the end of its cell."
    raise BadInput("unclosed_quote", f"{detail} Close it, or double it inside a quoted cell.")


def _sample(head: bytes, delimiter: str, limits: Limits) -> list[list[str]]:
    rows: list[list[str]] = []
    comments: list[list[str]] = []
    # The right delimiter's faults are reported when the file is read with it.
    with suppress(BadInput):
        for _, cells in islice(records(head, delimiter, Limits(columns=BYTES_SNIFFED)), 1000):
            row = [cell.strip() for cell in cells]
            if any(row):
                (
                    comments
                    if is_comment(row) or (row[0] == "#" and delimiter in _ALIGNED)
                    else rows
                ).append(row)
            if len(rows) == ROWS_SNIFFED:
                break
    return rows or comments


def _score(
    delimiter: str, samples: dict[str, list[list[str]]], reading: Reading
) -> tuple[int, int, int]:
    """The model's names that a delimiter shows, the rows it splits alike, and values in those."""
    rows = samples[delimiter]
    named = max(map(reading.count_expected, rows), default=0)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0, 0, 0
    width, regular = max(widths.items(), key=lambda item: item[::-1])
    last = [row[:COLUMNS_JUDGED] for row in rows if len(row) == width][-5:]
    values = sum(is_value(cell) for row in last for cell in row)
    if delimiter not in _ALIGNED:
        # Some programs leave out the empty cells that end a row.
        return (
            named,
            max(regular, sum(len(r) > 1 for r in rows if len(r) <= len(rows[0])) - 1),
            values,
        )
    lines = [row[0] for row in samples[NO_DELIMITER]][-5:]
    is_cut = all(any(re.search("[,;|]", c) and not is_value(c) for c in row) for row in last)
    is_tabbed = all("\t" in line and "  " not in line for line in lines)
    has_quotes = any('"' in line for line in lines)
    return (
        (0, 0, 0)
        if (is_cut and not has_quotes) or is_tabbed or not values
        else (named, regular, values)
    )


def _is_one_column(lone: list[str], rows: list[list[str]], best: str, reading: Reading) -> bool:
    """Whether what splits is one cell after all: `1,5` or `New York 2` under a single name."""
    if len(reading.expected) == 1 and reading.count_expected(lone):
        return True
    if best in _ALIGNED:
        is_date = sum(
            is_value(cell) and bool(re.search(r"\d[-/:]\d|[a-z]{3}", cell)) for cell in lone
        )
        is_lone = (
            len(rows[0]) == 1 and not all(map(is_value, rows[-1])) and any(map(is_value, rows[1]))
        )
        return 2 * is_date >= len(lone) or is_lone
    return best == "," and len(rows[0]) == 1 and all(map(_is_one_number, lone[1:]))


def _is_one_number(line: str) -> bool:
    return (
        re.fullmatch(r"\D?-?(\d[\d. ]*(,\d+)?|\d{1,3}(,\d{3})+(\.\d+)?)\D{0,2}|[^,]*", line)
        is not None
    )
