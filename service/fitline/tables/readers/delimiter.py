"""Finding the delimiter of a text file."""

import io
import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TextIO

from fitline.errors import BadInput, quoted
from fitline.tables.cell_text import is_date, is_value
from fitline.tables.context import ReadContext
from fitline.tables.limits import Limits
from fitline.tables.readers.header import MAX_PREAMBLE_LINES, SAMPLE_COLUMNS, is_comment
from fitline.tables.readers.splitting import ALIGNED, NO_DELIMITER, SPACE, WIDE_SPACE, split_rows
from fitline.tables.readers.utf8 import open_text

ROWS_SNIFFED = 60
TEXT_SNIFFED = 2**20
_USUAL = ("\t", ";", "|", ",")
"""A tie goes to the earlier, which is the rarer inside a cell."""
_NAMED = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", " ": SPACE}
_ONE_CELL = re.compile(r"[^,]*|\D?-?(\d[\d. ]*,\d+|\d{1,3}(,\d{3})+(\.\d+)?)\D{0,2}")


class _Score(NamedTuple):
    named: int = 0
    """How many of a model's names stand in one row."""
    regular: int = 0
    """How many rows are split alike."""
    values: int = 0
    """How many numbers and dates come out."""


def find_delimiter(path: Path, context: ReadContext) -> str:
    given = _NAMED.get(context.options.delimiter or "", context.options.delimiter)
    if given and given != SPACE:
        if len(given) != 1 or given in '"\r\n\0':
            detail = f"The delimiter {quoted(given)} is not one character, `tab` or `space`."
            raise BadInput("invalid_option", detail)
        return given
    with open_text(path) as file:
        head = file.read(TEXT_SNIFFED) + file.readline(TEXT_SNIFFED)
    text = io.StringIO(head)
    lines = [row[0] for row in _sample(text, NO_DELIMITER)]
    choices = [usual for usual in _USUAL if not given and usual in head] + [SPACE]
    choices += [WIDE_SPACE] * (2 * sum("  " in line.strip() for line in lines) > len(lines))
    samples = {choice: _sample(text, choice) for choice in choices}
    scores = {choice: _score(choice, samples[choice], lines, context) for choice in choices}
    best = max(scores, key=scores.__getitem__)
    if given or scores[best].named > 1:
        return best
    is_named_whole = len(context.expected) == 1 and context.count_expected(lines)
    # A few lines that split are notes, or stray delimiters in a column of text.
    is_rare = 2 * scores[best].regular < len(samples[best]) and len(samples[best][-1]) == 1
    if is_named_whole or is_rare or not scores[best].regular:
        return NO_DELIMITER
    return NO_DELIMITER if _is_one_column(lines, samples[best], best) else best


def _sample(text: TextIO, delimiter: str) -> list[list[str]]:
    rows: list[list[str]] = []
    comments: list[list[str]] = []
    # The right delimiter's faults are reported when the file is read with it.
    with suppress(BadInput):
        unlimited = Limits(columns=TEXT_SNIFFED, cell_length=TEXT_SNIFFED)
        text.seek(0)
        for _, row in islice(split_rows(text, delimiter, unlimited), MAX_PREAMBLE_LINES):
            if any(row):
                (comments if is_comment(row) else rows).append(row)
            if len(rows) == ROWS_SNIFFED:
                break
    return rows or comments


def _score(delimiter: str, rows: list[list[str]], lines: list[str], context: ReadContext) -> _Score:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return _Score()
    width, regular = max(widths.items(), key=lambda item: item[::-1])
    last = [row[:SAMPLE_COLUMNS] for row in rows if len(row) == width][-5:]
    named = max(map(context.count_expected, rows))
    values = sum(is_value(cell) for row in last for cell in row)
    if delimiter not in ALIGNED:
        # Some programs leave out the empty cells that end a row.
        within = sum(count for each, count in widths.items() if each <= len(rows[0]))
        return _Score(named, max(regular, within - 1), values)
    # Spaces are in most text, so they must show more: values, and no other delimiter at work.
    is_cut = all(
        any(re.search(r"[,;|]", c) and _is_bare_word(c, lines) for c in row) for row in last
    )
    is_tabbed = all("\t" in line and "  " not in line for line in lines[-5:])
    return _Score() if is_cut or is_tabbed or not values else _Score(named, regular, values)


def _is_bare_word(cell: str, lines: list[str]) -> bool:
    return not is_value(cell) and not any(f'"{cell}"' in line for line in lines)


def _is_one_column(lines: list[str], rows: list[list[str]], delimiter: str) -> bool:
    """Whether what splits is one cell after all: `1,5`, `5 May 2024` or `12 kg` under one name."""
    has_one_name = len(rows[0]) == 1 and len(rows) > 1 and any(map(is_value, rows[1]))
    if delimiter in ALIGNED:
        are_dates = 2 * sum(map(is_date, lines)) >= len(lines)
        middle = rows[len(rows) // 2]
        return are_dates or (has_one_name and len(middle) < 5 and not all(map(is_value, middle)))
    return delimiter == "," and has_one_name and all(map(_ONE_CELL.fullmatch, lines[1:]))
