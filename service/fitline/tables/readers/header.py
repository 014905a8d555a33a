"""Finding the row of names among a file's first rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import mode

from fitline.errors import BadInput
from fitline.tables.cell_text import is_date, is_label, is_value, is_word
from fitline.tables.context import ReadContext

Row = Sequence[str]

SAMPLE_ROWS = 200
SAMPLE_COLUMNS = 100
MAX_PREAMBLE_LINES = 2_000
COMMENT = r"^(#|//|```|%\s)"
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]?")
_RULE = re.compile(r":?[-–—=]+:?")
_CODED_LABEL = r"\d+[dns]|10+(\^\d)? \S+"  # The widths of fields, and units such as 1000 t.
_YEAR = re.compile(r"(1[89]|20)\d\d")
_UNIT = re.compile(
    r"[(\[].*[)\]]|[-–$€£]|[^\s\d]{0,4}[/°%²³µμ]\S{0,4}|[kmcunMG]?([mglLsWVAJNK]|Pa|Hz|Wh)[23]?"
    r"|(?i:deg\w* ?[CF]?|units?|yy.*|hh:.*)|EUR|USD|GBP|h|min|sec|years?|days?|pp[mbt]|mph|hPa"
    r"|(?i:(kilo|milli|centi)?(met(re|er)|gram|second|lit(re|er)|volt|watt|tonne)s?|celsius)|m?bar"
)


@dataclass
class Head:
    names: list[str] | None
    """As they stand in the file, or None where it has no header."""
    start: int
    """The first row after the names and their units."""
    value_columns: list[int]
    """The columns that hold numbers or dates."""


def find_head(rows: Sequence[Row], lines: Sequence[int], context: ReadContext) -> Head:
    """Where the table starts in a file's first rows, whose cells are trimmed."""
    if not any(map(any, rows)):
        raise BadInput("empty_file", "The file has no cells. Send a table with a row of data.")
    top = _Top(rows)
    header = _header(top, context)
    has_header = header is not None if context.options.header is None else context.options.header
    first = start = header if header is not None else (top.data if top.settings else top.full)[0]
    if has_header:
        # In a short file to predict, a row of words is more likely a slip, which must be refused.
        labels_needed = len(rows[first]) + 1 if context.expected and len(top.data) < 5 else 2
        start += 1
        while start + 1 < len(rows) and top.is_second_header(start, labels_needed):
            start, labels_needed = start + 1, min(labels_needed, 1)
    else:
        while first > 0 and top.is_data(first - 1):
            first = start = first - 1

    context.read_as["header"] = has_header
    if above := [at for at in range(first) if any(rows[at])]:
        context.skipped(range(lines[above[0]], lines[above[-1] + 1]), "what stands above the table")
    context.skipped(lines[first + 1 : start], "the units, labels or rule under the names")
    return Head(_names(rows[first]) if has_header else None, start, top.columns)


def is_comment(row: Row) -> bool:
    """Whether a row starts as a comment does, and not merely with a cell such as `#1` or `#`."""
    if not row or not re.match(COMMENT, row[0]) or _SPREADSHEET_ERROR.fullmatch(row[0]):
        return False
    is_cell = re.match(r"#(?![#\s])", row[0])
    return not is_cell or len(row) == 1 or (" " in row[0] and count_filled(row) == 1)


def are_keys(keys: Sequence[str]) -> bool:
    """Whether these first cells name settings, and are not slips or an id or two such as `A1`."""
    return len(set(keys)) == len(keys) > 1 and (len(keys) > 3 or not keys[-1][-1].isdigit())


def count_filled(row: Row) -> int:
    return sum(map(bool, row))


class _Top:
    """A file's first rows, sorted into labels and data by what stands in its columns of values."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        self.counts = list(map(count_filled, rows))
        filled = [at for at, count in enumerate(self.counts) if count]
        live = [at for at in filled if not is_comment(rows[at])] or filled
        usual = sorted(self.counts[at] for at in live)[len(live) // 2]
        self.full = [at for at in live if self.counts[at] > usual / 2]

        lead = Counter[int]()
        for at in live[len(live) // 3 :][-30:]:
            for column, cell in enumerate(rows[at][:SAMPLE_COLUMNS]):
                lead[column] += 2 if is_value(cell) else -is_word(cell)
        self.columns = sorted(column for column, count in lead.items() if count > 0)
        self.labels = [at for at in live if self.is_labels(at)]
        keyed = {at for at in live if 0 in self.columns and is_label(rows[at][0])}
        self.data = sorted(set(self.full) - {*self.labels, *keyed})
        self.settings = self._settings(sorted(at for at in keyed if at < min(self.data, default=0)))

    def _settings(self, keyed: list[int]) -> list[int]:
        """Of the rows above the data that start with a word, those like `Gain,5` and `[Data]`."""
        short = [at for at in keyed if self.counts[at] < 4 and not self.has_years(at)]
        valued = [at for at in short if any("=" in c or is_value(c) for c in self.rows[at])]
        # One such row may be names, as `id,2024` is, or data with a slip.
        is_list = len(valued) > 1 or (valued and sum(self.counts[at] == 2 for at in keyed) > 2)
        if not is_list or not are_keys([self.rows[at][0] for at in keyed]):
            return []
        return [at for at in keyed if at in valued or self.counts[at] == 1]

    def cells(self, at: int) -> list[str]:
        row = self.rows[at]
        return [row[column] for column in self.columns if column < len(row) and row[column]]

    def is_labels(self, at: int) -> bool:
        cells = self.cells(at)[:10]
        words = sum(map(is_word, cells))
        return words > 0 and (words > sum(map(is_value, cells)) or self.has_years(at))

    def has_years(self, at: int) -> bool:
        return len(cells := self.cells(at)) > 2 and all(map(_YEAR.fullmatch, cells[1:]))

    def is_data(self, at: int) -> bool:
        cells = self.cells(at)
        is_values = any(map(is_value, cells)) and not any(map(is_word, cells))
        return is_values and not is_comment(self.rows[at])

    def is_second_header(self, at: int, labels_needed: int) -> bool:
        """Whether a row under the names is a rule, units, a setting or more labels."""
        row, cells = self.rows[at], self.cells(at)
        is_rule = self.counts[at] and all(_RULE.fullmatch(cell) for cell in row if cell)
        # In a table of one column, a dash is a missing value.
        if at in self.settings or (is_rule and (len(row) > 1 or len(row[0]) > 2)):
            return True
        if any(is_value(cell) and cell != "1" for cell in row):
            return False
        labels = [cell for cell in cells if is_label(cell) or re.fullmatch(_CODED_LABEL, cell)]
        is_units = bool(labels) and _is_units(cells)
        return is_units or (len(labels) >= labels_needed and "1" not in row)

    def is_among_settings(self, at: int) -> bool:
        """Names lie below the settings and span the table, or else are wider than any setting."""
        widest = max((self.counts[row] for row in self.settings if row >= at), default=0)
        is_narrow = self.counts[at] == 2 < self.counts[self.data[0]] if self.settings else False
        return is_narrow or (widest > 0 and self.counts[at] <= max(widest, 2))

    def follows_empty_row(self, at: int) -> bool:
        return at > 0 and not self.counts[at - 1]


def _header(top: _Top, context: ReadContext) -> int | None:
    if context.expected:
        named = [context.count_expected(_names(row)) for row in top.rows]
        if any(named):
            return named.index(max(named))
        if all(re.fullmatch(r"column_\d+", name) for name in context.expected):
            return None
    found = (find(top) for find in (_row_of_labels, _row_in_comment, _row_unlike_the_rest))
    header = next((at for at in found if at is not None), None)
    return None if header is not None and top.is_among_settings(header) else header


def _row_of_labels(top: _Top) -> int | None:
    """The fullest row of words above the first row of values."""
    start = max((at for at in top.labels if _ends_details(top, at)), default=-1)
    first = next((at for at in top.data if at > start), len(top.rows))
    above = [at for at in top.labels if start <= at < first and not top.is_among_settings(at)]
    if not above:
        return None
    width = mode(len(top.rows[at]) for at in top.full)

    def rank(at: int) -> tuple[bool, bool, int, int]:
        # Of equals the highest wins, unless it may be a detail such as `Source,ACME`.
        row = top.rows[at]
        is_pair = top.counts[at] == 2 == sum(map(is_label, top.cells(at)))
        is_units = at != above[0] and _is_units(row)
        height = at if is_pair or top.follows_empty_row(at) else -at
        return not is_units, len(row) == width, len(set(row[:width]) - {""}), height

    best = max(above, key=rank)
    if first == len(top.rows) or 2 * top.counts[best] > top.counts[first]:
        return best
    row = top.rows[best]
    is_title = row[0] and (len(row) < len(top.rows[first]) or top.counts[best] == 1)
    return None if is_title or _row_unlike_the_rest(top) is not None else best


def _ends_details(top: _Top, at: int) -> bool:
    """Whether these labels head the table, and the few rows above are details like `Rows,24`."""
    details = [row for row in top.data if row < at]
    if not 0 < 2 * len(details) < len(top.data) or top.counts[at] < top.counts[top.data[-1]]:
        return False
    if top.follows_empty_row(at):
        return top.rows[at] not in top.rows[:at]
    firsts = Counter(top.rows[row][0] for row in top.full)
    are_new = all(firsts[top.rows[row][0]] == 1 for row in (*details, at))
    # Above a column of categories, the details have keys that never recur.
    if len(details) > 1 and are_new and 3 * len(firsts) < len(top.full):
        return True
    rivals = (*top.labels, *filter(top.is_data, details))
    return all(top.counts[row] < top.counts[at] for row in rivals if row < at)


def _row_in_comment(top: _Top) -> int | None:
    """Names in a comment just above the data, as NumPy writes them: `# x,y`."""
    at = top.full[0] - 1
    if at < 0 or not is_comment(top.rows[at]) or not top.is_data(at + 1):
        return None
    names = _names(top.rows[at])
    fit = len(names) == len(top.rows[at + 1]) and all(names) and ":" not in names[0]
    return at if fit and top.is_labels(at) else None


def _row_unlike_the_rest(top: _Top) -> int | None:
    """The first full row, if it is names: words among words, or years, dates or an axis."""
    at, row = top.full[0], top.rows[top.full[0]][:SAMPLE_COLUMNS]
    below = [other for other in top.full if top.rows[other] != top.rows[at]]
    repeats = sum(
        any(cell in top.rows[other][column : column + 1] for other in below)
        for column, cell in enumerate(row)
        if column not in top.columns and is_word(cell)
    )
    if not top.columns:
        return at if 2 * repeats <= count_filled(row) or len(row) == 1 else None
    cells, under = top.cells(at), top.cells(below[0]) if below else []
    are_years = all(map(_YEAR.fullmatch, cells)) and not all(map(_YEAR.fullmatch, under))
    are_dates = sum(map(is_date, cells)) > max(sum(map(is_date, under)), 1)
    are_indices = cells == [str(index) for index in range(len(cells))] and "." in "".join(under)
    may_be_axis = len(cells) >= (3 if are_indices else 8) or (len(cells) > 1 and not row[0])
    is_axis = may_be_axis and _rises(cells) and not _rises(under)
    is_names = any(map(is_word, cells)) or (cells and are_years) or are_dates or is_axis
    return at if is_names and not repeats else None


def _rises(cells: Sequence[str]) -> bool:
    try:
        return all(float(low) < float(high) for low, high in pairwise(cells))
    except ValueError:
        return False


def _is_units(row: Row) -> bool:
    return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in row) > count_filled(row)


def _names(row: Row) -> list[str]:
    """The row's cells, without a mark that makes it a comment. `# of rooms` is a name."""
    return [re.sub(r"^# +(?!of )", "", cell) for cell in row[:1]] + list(row[1:])
