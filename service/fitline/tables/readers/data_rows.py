"""Which of the rows under a header are data, and not notes, totals, settings or empty."""

import re
from collections import Counter
from dataclasses import dataclass

import polars as pl

from fitline.tables.cell_text import (
    LIKE_A_VALUE,
    NO_ROWS,
    as_text,
    is_label,
    is_value,
    is_word,
    without_missing,
)
from fitline.tables.context import ReadContext
from fitline.tables.readers.header import (
    COMMENT,
    SAMPLE_COLUMNS,
    Head,
    Row,
    are_keys,
    count_filled,
    is_comment,
)

MAX_FOOTER_ROWS = 120
_TOTAL = re.compile(r"(grand |sub)?(totals?|totale|sum|summe|gesamt|somme|totaal):?", re.IGNORECASE)
_MEAN = re.compile(r"(average|avg|mean|median):?", re.IGNORECASE)
_FOOTNOTE = r"^\W?(\d\d?|[a-z])[).]? +[A-Z][a-z]{3,}(\D*$| [a-z])"
_NOTE = r"^([*©†(\[]|(?i:sources?|(foot)?notes?|generated|exported|end)\b|.*:( |$)|(\S+ ){4})"
_NOTE += f"|{_FOOTNOTE}"


@dataclass
class Body:
    columns: list[pl.Series]
    """With their text `trimmed`."""
    lines: pl.Series
    widths: pl.Series
    """How many cells each row had in the file: 0 for an empty line."""

    def only(self, keep: pl.Series) -> "Body":
        columns = [cells.filter(keep) for cells in self.columns]
        return Body(columns, self.lines.filter(keep), self.widths.filter(keep))

    def rows(self, at: pl.Series) -> list[Row]:
        cells = (cells.gather(at).to_list() for cells in self.columns[:SAMPLE_COLUMNS])
        return [
            ["" if cell is None else str(cell) for cell in row] for row in zip(*cells, strict=True)
        ]


def data_rows(body: Body, head: Head, context: ReadContext) -> Body:
    keep, empty = body.lines.is_not_null(), _empty_rows(body)

    def skip(rows: pl.Series, what: str) -> None:
        # Nobody needs to hear of a line with nothing on it.
        told = rows.filter(keep.gather(rows) & (body.widths.gather(rows) > 0))
        context.skipped(body.lines.gather(told), what)
        keep.scatter(rows, False)

    skip(_asides(body, head), "comments and repeated headers")
    notes = _notes(body, head, empty, context)
    skip(_footer(body, head, empty, notes), "the footer")
    skip(notes, "notes and labels among the rows")
    # In a file of nothing but a model's columns, an empty row is a row to predict.
    is_bare = len(body.columns) <= len(context.expected) and not context.warnings
    skip(_padding(body, empty) if is_bare else empty, "empty rows")
    return body if keep.all() else body.only(keep)


def _empty_rows(body: Body) -> pl.Series:
    rows = body.columns[0].is_null().arg_true()
    for cells in body.columns[1:]:
        rows = rows.filter(cells.gather(rows).is_null()) if len(rows) else rows
    return rows


def _padding(body: Body, empty: pl.Series) -> pl.Series:
    """Of the empty rows, those that cannot be rows of missing values."""
    rows = len(body.lines)
    at_end = empty - pl.int_range(len(empty), eager=True) == rows - len(empty)
    is_blank = body.widths.gather(empty) == 0
    if len(body.columns) == 1:
        return empty.filter(at_end & is_blank & (len(empty) < rows))
    # A spreadsheet leaves many rows of bare delimiters at the end.
    is_left_over = (at_end & ~is_blank).sum() > 1 and len(empty) < rows
    return empty.filter(is_blank | (at_end & is_left_over))


def _asides(body: Body, head: Head) -> pl.Series:
    """Comments, headings and repeats of the header among the rows."""
    first, width = body.columns[0], len(body.columns)
    if first.dtype != pl.String:
        return NO_ROWS
    marked = first.str.contains(COMMENT)
    names = head.names or [""]
    suspects = (marked | (first == names[0]) | ((body.widths == 1) & (width > 2))).arg_true()
    # Where most rows look so, that is what the data looks like.
    if len(suspects) > max(len(first) / 2, MAX_FOOTER_ROWS) or suspects.is_empty():
        return NO_ROWS

    def is_aside(row: Row, cells: int) -> bool:
        if head.names and list(row) == [*names, *[""] * width][: len(row)]:
            return width > 1 or bool(head.value_columns)
        if is_comment(row) and (width > 1 or head.value_columns):
            return cells != width or not any(map(is_value, row[1:]))
        if row[0].startswith("#") and cells != width:
            return True
        return cells == 1 and width > 2 and is_word(row[0])

    rows = zip(body.rows(suspects), body.widths.gather(suspects), strict=True)
    return suspects.filter([is_aside(row, cells) for row, cells in rows])


def _notes(body: Body, head: Head, empty: pl.Series, context: ReadContext) -> pl.Series:
    """The rows in which no cell belongs in its column, wherever they stand."""
    if not head.value_columns or len(body.columns) == 1:
        return NO_ROWS
    rows = pl.int_range(len(body.lines), eager=True, dtype=pl.UInt32)
    # The columns that rule out most rows, and most cheaply, go first.
    order = sorted(range(len(body.columns)), key=lambda at: body.columns[at].dtype == pl.String)
    for at in sorted(order, key=lambda at: at not in head.value_columns):
        if rows.is_empty():
            break
        column, cells = body.columns[at], body.columns[at].gather(rows)
        if column.dtype != pl.String or not cells.count():
            rows = rows.filter(cells.is_null())
            continue
        is_like_value = cells.str.contains(LIKE_A_VALUE) & ~cells.str.contains(_FOOTNOTE)
        rows = rows.filter(~is_like_value.fill_null(False))
        cells, others = column.gather(rows), column.clone().scatter(rows, None).drop_nulls()
        # In a column of sentences, one more sentence is no note.
        is_foreign = cells.str.contains(_NOTE) & (not others.head(50).str.contains(_NOTE).any())
        # A model is never spared a slip or a new level in one of its own columns.
        if not head.names or not context.count_expected(head.names[at : at + 1]):
            if at in head.value_columns:
                is_foreign = without_missing(cells).is_not_null()
            elif len(body.columns) > 2 and 2 * others.n_unique() <= len(others):
                is_foreign = ~cells.is_in(others.unique().implode())
        rows = rows.filter(cells.is_null() | is_foreign)
    return rows.filter(~rows.is_in(empty.implode()))


def _footer(body: Body, head: Head, empty: pl.Series, notes: pl.Series) -> pl.Series:
    """The last rows, from the first of them that is a total, a setting or a note."""
    start = max(len(body.lines) - len(empty) - MAX_FOOTER_ROWS, 0)
    tail = pl.int_range(start, len(body.lines), eager=True, dtype=pl.UInt32)
    tail = tail.filter(~tail.is_in(empty.implode())).tail(MAX_FOOTER_ROWS)
    rows, width = body.rows(tail), len(body.columns)
    settings = _settings(rows, head, width)
    top, has_passed_data = len(rows), False
    for index in range(len(rows) - 1, 0, -1):
        at, row = tail[index], rows[index]
        if count_filled(row) == 2 < width and re.fullmatch(r"\d\d?", row[0]) and " " in row[1]:
            row = ["", *row[1:]]  # A footnote's number.
        if not is_word(label := next(filter(None, row), "")):
            break
        column, is_ragged = row.index(label), (count := body.widths[at]) != width
        cells = [row[each] for each in head.value_columns if each < len(row)]
        has_values = any(map(is_value, cells))
        is_sparse = 2 * count_filled(row) <= len(row) or count_filled(row) == 1
        is_set_apart, reads_as_note = at - 1 in empty and width > 1, bool(re.search(_NOTE, label))
        # `Average` may be a category, but not among numbers.
        if _TOTAL.fullmatch(label) or (column in head.value_columns and _MEAN.fullmatch(label)):
            is_note = width > 1 and (as_text(body.columns[column]) == label).sum() == 1
        elif column == 0 and 0 in head.value_columns:
            is_note = is_ragged or is_set_apart or index in settings or reads_as_note
        elif index in settings:
            is_note, is_sparse = is_set_apart or is_ragged, True
        elif has_values:
            is_note = is_ragged and reads_as_note
        else:
            is_note = (is_sparse and is_set_apart) or count == 1 < width or count > width
        if (is_note or at in notes) and (is_set_apart or not has_passed_data):
            top, has_passed_data = index, False
        elif not is_sparse and (has_values or not any(map(is_label, cells))):
            break
        else:
            has_passed_data |= has_values
    return tail[top:]


def _settings(rows: list[Row], head: Head, width: int) -> range:
    """The last rows, if they start with keys that are foreign to the table's first column."""
    firsts, start = Counter(row[0] for row in rows), len(rows)
    is_values = 0 in head.value_columns
    while start and is_label(key := rows[start - 1][0]) and firsts[key] == 1:
        if not is_values and count_filled(rows[start - 1]) > 2:
            break
        start -= 1
    repeats = 0 < 3 * len({row[0] for row in rows[:start]}) <= start
    is_list = width > 1 and (is_values or repeats) and are_keys([row[0] for row in rows[start:]])
    return range(start, len(rows)) if is_list else range(0)
