"""Deciding each column's type and spelling, from all of its cells."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from fitline.errors import MOST_LISTED, BadInput, listed, quoted, suggest
from fitline.tables import dates, numbers, words
from fitline.tables.ambiguity import Doubt, settle
from fitline.tables.columns import Column, ColumnType
from fitline.tables.convert import convert, native, shown, type_of
from fitline.tables.reading import Cells, Reading, place
from fitline.tables.table import Table
from fitline.tables.text import GAP_MARKS, as_text, sample, without_gaps

MOST_UNREADABLE = 0.1
A_FEW = 3
MANY_LEVELS = 12
_DATE_NAME = re.compile(r"(.*[ _])?(date|datum|fecha)", re.IGNORECASE)
_NUMBERED_DAYS = {dates.SERIAL: (20_000, 60_000), dates.COMPACT: (1900_01_01, 2100_01_01)}


@dataclass
class _Guess:
    """A column read by the first of the spellings that fit it."""

    name: str
    cells: pl.Series
    type: ColumnType
    spellings: list[str]
    values: pl.Series = field(init=False)
    unreadable: pl.Series = field(init=False)

    def __post_init__(self) -> None:
        self.values, self.unreadable = convert(self.cells, self.column)

    @property
    def column(self) -> Column:
        return Column(self.name, self.type, self.spellings[0])


def infer(cells: Cells, reading: Reading) -> Table:
    for name in reading.options.types.keys() - cells.names:
        detail = f"The option `type` names {quoted(name)}, which is not a column."
        raise BadInput("unknown_column", f"{detail} {suggest(name, cells.names)}")
    guesses = []
    for name, column in zip(cells.names, cells.columns, strict=True):
        if guess := _guess(name, column, reading):
            guesses.append(guess)
        else:
            detail = f"{quoted(name)} is left out: its cells are lists, objects or bytes."
            reading.warn("column_left_out", detail, name)
    if not guesses:
        raise BadInput("no_columns", "The table has no column of numbers, dates or text.")
    doubts = [Doubt(guess.name, guess.type, guess.spellings, guess.cells) for guess in guesses]
    for at, (guess, spelling) in enumerate(zip(guesses, settle(doubts, reading), strict=True)):
        if len(guess.spellings) > 1:
            guess = guesses[at] = _Guess(guess.name, guess.cells, guess.type, [spelling])
        guess.spellings = [spelling]
        _report_unreadable(guess, cells.lines, reading)
    frame = pl.DataFrame([guess.values.alias(guess.name) for guess in guesses])
    columns = [guess.column for guess in guesses]
    if spelt := {column.name: column.spelling.strip() for column in columns if column.spelling}:
        reading.read_as["spellings"] = dict(spelt)
    return Table(frame, columns, reading.read_as, reading.warnings)


def _guess(name: str, stored: pl.Series, reading: Reading) -> _Guess | None:
    cells = native(stored)
    own, asked = type_of(cells), reading.options.types.get(name)
    if own is None:
        return None
    if stored.dtype in (pl.Categorical, pl.Enum):
        asked = asked or "category"
    if asked in ("category", "text"):
        return _words(name, as_text(cells), asked, reading)
    if own == "text" or asked not in (None, own):
        guess = _from_text(name, as_text(cells), asked, reading)
    else:
        guess = _Guess(name, cells, own, [""])
    if guess.type == "number" and not asked:
        return _numbered_days(guess, reading) or guess
    return guess


def _from_text(name: str, text: pl.Series, asked: ColumnType | None, reading: Reading) -> _Guess:
    if text.null_count() == len(text):
        return _Guess(name, text, asked or "number", [""])
    has_marks = any(cell.lower() in GAP_MARKS for cell in sample(text))
    filled = without_gaps(text) if has_marks else text
    rules: dict[ColumnType, Callable[[pl.Series], list[str]]] = {
        "boolean": words.fits_boolean,
        "datetime": partial(dates.fits, given=reading.options.date_format),
        "number": numbers.fits,
    }
    if asked:
        counted = _day_count(filled.cast(pl.Float64, strict=False)) if asked == "datetime" else None
        return _Guess(name, text, asked, rules[asked](filled) or [counted or ""])
    for kind, fits in rules.items() if filled.count() else ():
        if (spellings := fits(filled)) and not (kind == "number" and words.are_codes(filled)):
            guess = _Guess(name, text, kind, spellings)
            if _is_mostly_read(guess):
                return guess
    return _words(name, text, None, reading)


def _is_mostly_read(guess: _Guess) -> bool:
    """Whether the cells that could not be read are slips, rather than categories like `3+`."""
    good, bad = guess.values.count(), len(guess.unreadable)
    if not bad or not good:
        return good > 0
    if guess.type == "datetime" and len(guess.spellings) > 1 and good >= bad:
        return True
    spelling = guess.spellings[0]
    if guess.type == "boolean" or (guess.type == "datetime" and "%d" not in spelling):
        return False
    levels, strays = guess.values.n_unique(), guess.cells.gather(guess.unreadable).n_unique()
    is_varied = levels > MANY_LEVELS or (levels > 2 * A_FEW and 2 * levels > good)
    if not is_varied and bad >= A_FEW * strays and bad > 0.01 * good:
        return False
    return (
        bad <= MOST_UNREADABLE * (good + bad)
        or (bad <= A_FEW and good >= 2 * bad and levels > bad)
        or (strays <= A_FEW and is_varied)
    )


def _numbered_days(guess: _Guess, reading: Reading) -> _Guess | None:
    """Dates such as 20240131 or 45322, where the name or the options say that they are dates."""
    given = reading.options.date_format
    if given and re.fullmatch(r"(%[Yymd]){2,}", given):
        dated = _Guess(guess.name, guess.cells, "datetime", [given])
        if dated.values.count() and dated.unreadable.is_empty() and "%Y" in given:
            return dated
    if _DATE_NAME.fullmatch(guess.name) and (spelling := _day_count(guess.values)):
        dated = _Guess(guess.name, guess.cells, "datetime", [spelling])
        return dated if dated.unreadable.is_empty() else None
    return None


def _day_count(values: pl.Series) -> str | None:
    spans = _NUMBERED_DAYS.items() if values.count() else ()
    return next((spelling for spelling, span in spans if values.is_between(*span).all()), None)


def _words(name: str, text: pl.Series, asked: ColumnType | None, reading: Reading) -> _Guess:
    levels = text.unique().drop_nulls()
    if asked == "text" or (not asked and words.is_free_text(text, len(levels))):
        return _Guess(name, text, "text", [""])
    if words.respellings(levels):
        counts = text.drop_nulls().alias("level").value_counts()
        commonest_first = counts.sort("count", "level", descending=[True, False])["level"]
        merged = words.respellings(commonest_first)
        text = text.replace(merged)
        detail = f"In {quoted(name)}, {listed(merged)} differ from other categories only in case"
        reading.warn("categories_merged", f"{detail} or spaces, and are merged with them.", name)
    guess = _Guess(name, text, "category", [""])
    guess.spellings = [words.code_spelling(levels)]
    return guess


def _report_unreadable(guess: _Guess, lines: pl.Series | None, reading: Reading) -> None:
    rows, name = guess.unreadable, guess.name
    if rows.is_empty():
        return
    cells = ", ".join(
        f"{quoted(shown(guess.cells, row))} in {place(row, lines)}" for row in rows[:MOST_LISTED]
    )
    count = f"{len(rows):,} cell{'s' * (len(rows) > 1)}"
    detail = f"{count} of {quoted(name)} cannot be read as a {guess.type}: {cells}."
    if not guess.values.count():
        raise BadInput("unreadable_value", f"{detail} Check the options `type` and `date_format`.")
    way_out = f"Mend the file, or upload it with type={name}:category."
    reading.warn("unreadable_cells", f"{detail} Each is a gap. {way_out}", name)
