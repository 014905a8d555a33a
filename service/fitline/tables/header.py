"""Finding the row of names among a file's first rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from fitline.tables.reading import Reading
from fitline.tables.text import is_value, is_word

Row = Sequence[str]

COLUMNS_JUDGED = 100
COMMENT = re.compile(r"#(?![A-Z/0]+[!?]?$)|//|```|%\s")
_YEAR = re.compile(r"(1[89]|20)\d\d")
_UNIT = re.compile(
    r"[(\[].*[)\]]|[-%$€£°/]|°[CFK]|deg ?[CF]?|[kmcµunM]?(?:[mglsWVAJNK]|Pa|Hz|Wh)[²³23]?(?:/\S+)?"
    r"|EUR|USD|GBP|h|min|years?|days?|ppm|ppb|mph|hPa|m?bar"
)


@dataclass
class Head:
    names: list[str] | None
    """As they stand in the file, or None where it has no header."""
    header: int
    """The row of names, or where there is none the first row of data."""
    start: int
    """The first row after the names and their units."""
    value_columns: list[int]
    """The columns that hold numbers or dates."""


def find_head(rows: Sequence[Row], reading: Reading) -> Head:
    """Where the table starts in these trimmed rows, of which at least one has something in it."""
    filled = [at for at, row in enumerate(rows) if any(row)]
    live = [at for at in filled if not is_comment(rows[at])] or filled
    columns = _value_columns([rows[at] for at in live[len(live) // 3 :][-40:]])
    typical = sorted(_count(rows[at]) for at in live)[len(live) // 2]
    full = [at for at in live if _count(rows[at]) > typical / 2]

    header = _expected_header(rows, filled, reading)
    if header is None and not _is_headless_model(reading):
        header = _label_row(rows, live, full, columns)
        if header is None:
            header = _commented_header(rows, full[0], columns)
        if header is None and _is_header(rows, full, columns):
            header = full[0]
    if reading.options.header is False or (header is None and not reading.options.header):
        first = full[0] if header is None else min(header, full[0])
        while first > 0 and _is_data(rows[first - 1], columns):
            first -= 1
        return Head(None, first, first, columns)

    header = full[0] if header is None else header
    start = header + 1
    while start + 1 < len(rows) and _is_second_header(rows[start], columns):
        start += 1
    return Head(_names(rows[header], rows[full[-1]]), header, start, columns)


def is_comment(row: Row) -> bool:
    """Whether a row starts as a comment does, and not merely with a cell such as `#1` or `#`."""
    if not row or not (mark := COMMENT.match(row[0])):
        return False
    return mark[0] != "#" or row[0][1:2] in (" ", "#", "\t") or _count(row) == 1


def unique_names(names: Sequence[str]) -> list[str]:
    """Names on one line, each different: an empty one is `column_3`, a second `a` is `a_2`."""
    tidy = [
        " ".join(filter(None, map(str.strip, name.replace("\0", "").splitlines())))
        for name in names
    ]
    taken, seen = set(tidy), Counter[str]()
    for at, name in enumerate(tidy):
        if name and not seen[name]:
            seen[name] = 1
            continue
        base = tidy[at] = name or f"column_{at + 1}"
        while tidy[at] in taken:
            seen[base] = max(seen[base], 1) + 1
            tidy[at] = f"{base}_{seen[base]}"
        taken.add(tidy[at])
    return tidy


def _count(row: Row) -> int:
    return sum(map(bool, row))


def _at(row: Row, columns: Sequence[int]) -> list[str]:
    return [row[at] for at in columns if at < len(row) and row[at]]


def _value_columns(rows: Sequence[Row]) -> list[int]:
    lead = Counter[int]()
    for row in rows:
        for at, cell in enumerate(row[:COLUMNS_JUDGED]):
            lead[at] += 2 if is_value(cell) else -is_word(cell)
    return sorted(at for at, count in lead.items() if count > 0)


def _is_data(row: Row, columns: Sequence[int]) -> bool:
    cells = _at(row, columns)
    return any(map(is_value, cells)) and not any(map(is_word, cells)) and not is_comment(row)


def _is_labels(row: Row, columns: Sequence[int]) -> bool:
    cells = _at(row, columns)
    return sum(map(is_word, cells)) > sum(map(is_value, cells))


def _expected_header(rows: Sequence[Row], filled: list[int], reading: Reading) -> int | None:
    """The first row with most of a model's names."""
    best = max(filled, key=lambda at: reading.count_expected(_names(rows[at], ())))
    return best if reading.count_expected(_names(rows[best], ())) else None


def _is_headless_model(reading: Reading) -> bool:
    return bool(reading.expected) and all(re.fullmatch(r"column_\d+", k) for k in reading.expected)


def _label_row(
    rows: Sequence[Row], live: list[int], full: list[int], columns: list[int]
) -> int | None:
    """The fullest row of words above the first row of values."""
    labels = [at for at in live if _is_labels(rows[at], columns)]
    data = [at for at in full if at not in labels]
    # Lines such as `Rows,24` pass for data, but names follow them, after an empty row or in full.
    top = 0
    for at in labels:
        above = [row for row in data if row < at]
        apart = not any(rows[at - 1]) or all(_count(rows[row]) < _count(rows[at]) for row in above)
        is_new = all(rows[row] != rows[at] for row in labels if row < at)
        is_whole = _count(rows[at]) >= _count(rows[data[-1]]) if data else False
        has_header = any(_count(rows[row]) >= _count(rows[at]) for row in labels if row < at)
        if above and 2 * len(above) < len(data) and is_new and is_whole and apart:
            top = at if not has_header or not any(rows[at - 1]) else top
    first = next((at for at in data if at > top or not top), len(rows))
    above = [at for at in labels if top <= at < first]
    if not above:
        return None

    def rank(at: int) -> tuple[bool, int, int]:
        row = rows[at]
        is_plain = sum(map(is_word, _at(row, columns))) > 1 or not any(rows[at - 1] if at else "x")
        is_units = at != above[0] and _is_units(row)
        return not is_units, len(set(row) - {""}), at if is_plain else -at

    best = max(above, key=rank)
    # A title above a table that has no header is narrower than the table.
    is_title = first < len(rows) and 2 * _count(rows[best]) <= _count(rows[first])
    is_short = is_title and (len(rows[best]) < len(rows[first]) or _count(rows[best]) == 1)
    if is_short and rows[best][0]:
        return None
    return None if is_title and _is_header(rows, data, columns) else best


def _commented_header(rows: Sequence[Row], first: int, columns: list[int]) -> int | None:
    """Names in a comment just above the data, as NumPy writes them: `# x,y`."""
    if first == 0 or not is_comment(rows[first - 1]) or not _is_data(rows[first], columns):
        return None
    names = _names(rows[first - 1], rows[first])
    fit = len(names) == len(rows[first]) and all(names) and _is_labels(names, columns)
    return first - 1 if fit and not names[0].count(":") else None


def _is_header(rows: Sequence[Row], full: list[int], columns: list[int]) -> bool:
    """Whether the first full row names the columns, though it is not all words above values."""
    first, below = rows[full[0]], [rows[at] for at in full[1:] if rows[at] != rows[full[0]]]
    repeats = sum(
        any(row[at : at + 1] == [cell] for row in below)
        for at, cell in enumerate(first[:COLUMNS_JUDGED])
        if at not in columns and is_word(cell)
    )
    if not columns:
        return 2 * repeats <= _count(first[:COLUMNS_JUDGED]) or len(first) == 1
    cells, next_cells = _at(first, columns), _at(below[0], columns) if below else []
    if repeats:
        return False
    if any(map(is_word, cells)):
        return True
    if cells and all(map(_YEAR.fullmatch, cells)) and not all(map(_YEAR.fullmatch, next_cells)):
        return len(set(cells)) == len(cells)
    counts_up = cells == [str(at) for at in range(len(cells))] and "." in "".join(next_cells)
    is_axis = len(cells) >= 8 or (counts_up and len(cells) > 2) or (len(cells) > 1 and not first[0])
    has_dates = sum(map(_is_date, cells)) > max(sum(map(_is_date, next_cells)), 1)
    return has_dates or (is_axis and _rises(cells) and not _rises(next_cells))


def _is_date(cell: str) -> bool:
    return re.search(r"\d[-/]\d|[a-z]{3}", cell, re.IGNORECASE) is not None and is_value(cell)


def _rises(cells: Sequence[str]) -> bool:
    try:
        return all(float(low) < float(high) for low, high in pairwise(cells))
    except ValueError:
        return False


def _is_units(row: Row) -> bool:
    return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in row) > _count(row)


def _is_second_header(row: Row, columns: Sequence[int]) -> bool:
    cells = _at(row, columns)
    words = list(filter(is_word, cells))
    if not words or any(map(is_value, row)):
        return False
    return _is_units(cells) or (len(set(words)) > 1 and len(words) > len(columns) / 2)


def _names(row: Row, data: Row) -> list[str]:
    """The row's cells, without the mark that makes it a comment."""
    if row[0] == "#" and len(row) > len(data) > 0:
        return list(row[1:])
    return [row[0].lstrip("# ") if re.match(r"# (?!of )", row[0]) else row[0], *row[1:]]
