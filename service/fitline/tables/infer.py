"""Deciding each column's type and spelling, from all of its cells."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import polars as pl

from fitline.cancellation import checkpoint
from fitline.errors import MOST_LISTED, BadInput, listed, quoted, suggest
from fitline.tables import dates, missing, notations, numbers, times, words, zones
from fitline.tables.ambiguity import Doubt, settle
from fitline.tables.columns import Column, ColumnType
from fitline.tables.convert import convert, native, shown, type_of
from fitline.tables.reading import Cells, Reading, place
from fitline.tables.table import Table
from fitline.tables.text import (
    EXACT_INTEGERS,
    GAP_MARKS,
    as_text,
    name_words,
    sample,
    without,
    without_gaps,
)

MOST_UNREADABLE = 0.1
A_FEW = 3
MANY_LEVELS = 12


@dataclass
class _Guess:
    """A column read by the first of the spellings that fit it."""

    cells: pl.Series
    column: Column
    spellings: list[str] = field(default_factory=lambda: [""])

    def __post_init__(self) -> None:
        if self.column.spelling != self.spellings[0]:
            self.column = replace(self.column, spelling=self.spellings[0])
        self.values, self.unreadable = convert(self.cells, self.column)

    def but(self, **changes: Any) -> "_Guess":
        column = replace(self.column, **changes)
        return _Guess(self.cells, column, [column.spelling])

    @property
    def doubt(self) -> Doubt:
        return Doubt(self.column.name, self.column.type, self.spellings, self.cells)


def infer(cells: Cells, reading: Reading) -> Table:
    for name in reading.options.types.keys() - cells.names:
        detail = f"The option `type` names {quoted(name)}, which is not a column."
        raise BadInput("unknown_column", f"{detail} {suggest(name, cells.names)}")
    guesses = []
    for name, column in zip(cells.names, cells.columns, strict=True):
        checkpoint()
        if guess := _guess(name, column, reading):
            guesses.append(guess)
        else:
            detail = f"{quoted(name)} is left out: its cells are lists, objects or bytes."
            reading.warn("column_left_out", detail, name)
    if not guesses:
        raise BadInput("no_columns", "The table has no column of numbers, dates or text.")
    for at, spelling in enumerate(settle([guess.doubt for guess in guesses], reading)):
        if len(guesses[at].spellings) > 1:
            guesses[at] = guesses[at].but(spelling=spelling)
        elif spelling != guesses[at].column.spelling:
            guesses[at].column = replace(guesses[at].column, spelling=spelling)
    if "none" not in reading.options.missing:
        _find_codes(guesses, reading)
    guesses = [_on_local_clock(_as_dates(guess, reading) or guess) for guess in guesses]
    for guess in guesses:
        _report(guess, cells.lines, reading)
    frame = pl.DataFrame([_exact(guess).alias(guess.column.name) for guess in guesses])
    columns = list(map(_with_marks, guesses))
    if spelt := {column.name: column.spelling.strip() for column in columns if column.spelling}:
        reading.read_as["spellings"] = dict(spelt)
    if clocks := {c.name: c.zones[0] for c in columns if c.zones not in ((), (zones.LOCAL,))}:
        reading.read_as["zones"] = dict(clocks)
    if reading.options.types:
        reading.read_as["types"] = dict(reading.options.types)
    return Table(frame, columns, reading.read_as, reading.warnings)


def _guess(name: str, stored: pl.Series, reading: Reading) -> _Guess | None:
    cells = native(stored)
    own, asked = type_of(cells), reading.options.types.get(name)
    if own is None:
        return None
    if stored.dtype in (pl.Categorical, pl.Enum, pl.Duration):
        asked = asked or ("duration" if stored.dtype == pl.Duration else "category")
    column = Column(name, asked or own, missing=reading.missing)
    if asked in ("category", "text"):
        return _words(as_text(cells), column, reading, is_asked=True)
    if own == "text" or asked not in (None, own):
        return _from_text(as_text(cells), column, reading, is_asked=bool(asked))
    return _Guess(cells, column)


def _from_text(text: pl.Series, column: Column, reading: Reading, is_asked: bool) -> _Guess:
    text = without(text, column.missing)
    if text.null_count() == len(text):
        return _Guess(text, column if is_asked else replace(column, type="number"))
    has_marks = any(cell.lower() in GAP_MARKS for cell in sample(text))
    filled = without_gaps(text) if has_marks else text
    given = reading.options.date_format
    rules: dict[ColumnType, Callable[[pl.Series], list[str]]] = {
        "boolean": words.fits_boolean,
        "datetime": partial(dates.fits, given=given),
        "time": partial(times.fits_time, name=column.name),
        "duration": partial(times.fits_duration, name=column.name, given=given),
        "number": numbers.fits,
    }
    for kind in [column.type] if is_asked else rules if filled.count() else ():
        spellings = rules[kind](filled) or ([_unspelt(filled, column)] if is_asked else [])
        if spellings and (is_asked or kind != "number" or not words.are_codes(filled)):
            guess = _Guess(text, replace(column, type=kind), spellings)
            if kind == "number" and (len(guess.unreadable) or " " in spellings[0]):
                guess = _with_notations(guess, filled, is_asked) or guess
            if is_asked or _is_mostly_read(guess):
                return guess
    return _words(text, column, reading, is_asked=False)


def _unspelt(text: pl.Series, column: Column) -> str:
    """The spelling of plain numbers that are asked to be dates or times of day."""
    if column.type == "datetime":
        return dates.fits_numbers(text.cast(pl.Float64, strict=False), "", is_asked=True) or ""
    return times.DIGITS if column.type == "time" else ""


def _with_notations(plain: _Guess, text: pl.Series, is_asked: bool) -> _Guess | None:
    if not (found := notations.find(text)):
        return None
    spellings = numbers.fits(notations.strip(text, found)) or [""]
    guess = _Guess(plain.cells, replace(plain.column, notations=found), spellings)
    # Among a few levels, <5 and 5* are levels too.
    are_amounts = text.str.contains(r"[0-9][.,][0-9]").any() or "multipliers" in found
    return guess if is_asked or are_amounts or guess.values.n_unique() > 2 * A_FEW else None


def _is_mostly_read(guess: _Guess) -> bool:
    """Whether the cells that could not be read are slips, rather than categories like `3+`."""
    good, bad = guess.values.count(), len(guess.unreadable)
    if not bad or not good:
        return good > 0
    kind, spelling = guess.column.type, guess.column.spelling
    if kind == "datetime" and len(guess.spellings) > 1 and good >= bad:
        return True
    if kind == "boolean" or (kind == "datetime" and "%d" not in spelling):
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


def _find_codes(guesses: list[_Guess], reading: Reading) -> None:
    numeric = [at for at, guess in enumerate(guesses) if guess.column.type == "number"]
    numeric = [at for at in numeric if "id" not in name_words(guesses[at].column.name)]
    found = missing.find_codes([guesses[at].values for at in numeric])
    for at, codes in zip(numeric, found, strict=True):
        if spelt := tuple(str(code).removesuffix(".0") for code in codes):
            old, name = guesses[at], guesses[at].column.name
            guesses[at] = old.but(missing=old.column.missing + spelt)
            count = _count_cells(old.values.count() - guesses[at].values.count())
            detail = f"In {count} of {quoted(name)}, {' or '.join(spelt)} is far from the rest, and"
            way_out = "If it is a real value, add the option missing=none."
            reading.warn("missing_codes", f"{detail} is read as missing. {way_out}", name)


def _as_dates(guess: _Guess, reading: Reading) -> _Guess | None:
    """Numbers such as 20240131, 45322 or 1706659200, where they are dates."""
    column, given = guess.column, reading.options.date_format or ""
    if column.type != "number" or " " in column.spelling or column.name in reading.options.types:
        return None
    own = given if re.fullmatch(r"(?=.*%Y)(%[YmdHMS]){2,}", given) else None
    for spelling in filter(None, (own, dates.fits_numbers(guess.values, column.name))):
        dated = _Guess(as_text(guess.values), replace(column, type="datetime"), [spelling])
        if dated.values.count() and dated.unreadable.is_empty():
            return dated
    return None


def _on_local_clock(guess: _Guess) -> _Guess:
    """Dates with their century and their zone decided."""
    column = guess.column
    if column.type != "datetime" or not guess.values.count():
        return guess
    if "%y" in column.spelling:
        guess = guess.but(first_year=dates.first_year(guess.values, column.name))
    clocks = zones.own_clocks(guess.cells, guess.values)
    is_utc = column.spelling == dates.UNIX
    found = (zones.UTC,) if is_utc else zones.find(guess.cells, guess.values, clocks)
    guess.column = replace(guess.column, zones=found)
    guess.values = dates.in_range(zones.localise(guess.values, clocks, found))
    return guess


def _exact(guess: _Guess) -> pl.Series:
    """Numbers that were written as integers stay so, with every digit."""
    cells, values = guess.cells, guess.values
    if guess.column.type != "number" or cells.dtype.is_float() or cells.dtype == values.dtype:
        return values
    if not values.count() or any(value % 1 for value in values.head(20).drop_nulls()):
        return values
    is_long = values.abs() >= EXACT_INTEGERS
    if cells.dtype == pl.String:
        mark = "," if guess.column.spelling.startswith(numbers.COMMA) else "."
        cells = cells.str.strip_suffix(f"{mark}0") if is_long.any() else cells
        has_fractions = cells.str.contains(rf"[{mark}]\d|\d[eE]") & (not guess.column.notations)
        if has_fractions.any() or (values != values.floor()).any():
            return values
    for dtype in (pl.Int64, pl.UInt64, pl.Int128):
        whole = values.cast(dtype, strict=False)
        whole = cells.cast(dtype, strict=False).zip_with(is_long, whole) if is_long.any() else whole
        if whole.count() == values.count():
            return whole
    return values


def _with_marks(guess: _Guess) -> Column:
    """A word that stood for a missing value again and again, as `<LOD` may, does so later too."""
    if len(guess.unreadable) < 2:
        return guess.column
    strays = as_text(guess.cells.gather(guess.unreadable))
    marks = strays.filter(strays.is_duplicated()).unique().sort().head(A_FEW)
    return replace(guess.column, missing=(*guess.column.missing, *marks))


def _words(text: pl.Series, column: Column, reading: Reading, is_asked: bool) -> _Guess:
    levels, name = text.unique().drop_nulls(), column.name
    if column.type == "text" and (is_asked or words.is_free_text(text, len(levels))):
        return _Guess(text, column)
    if words.respellings(levels):
        counts = text.drop_nulls().alias("level").value_counts()
        commonest_first = counts.sort("count", "level", descending=[True, False])["level"]
        merged = words.respellings(commonest_first)
        text = text.replace(merged)
        detail = f"In {quoted(name)}, {listed(merged)} are merged with categories that differ only"
        reading.warn("categories_merged", f"{detail} in case, width, spaces or a full stop.", name)
    guess = _Guess(text, replace(column, type="category"))
    guess.spellings = [words.code_spelling(levels)]
    return guess


def _report(guess: _Guess, lines: pl.Series | None, reading: Reading) -> None:
    rows, column, name = guess.unreadable, guess.column, guess.column.name
    if meanings := "; ".join(notations.MEANINGS[each] for each in column.notations):
        reading.warn("number_notation", f"In {quoted(name)}, {meanings}.", name)
    if column.spelling in times.PAIRS.values() and reading.options.date_format not in times.PAIRS:
        detail = f"In {quoted(name)}, a duration such as 1:30 is read as {column.spelling}."
        reading.warn("duration_unit", f"{detail} date_format=%H:%M or %M:%S overrides that.", name)
    if rows.is_empty():
        return
    cells = ", ".join(
        f"{quoted(shown(guess.cells, row))} in {place(row, lines)}" for row in rows[:MOST_LISTED]
    )
    count = _count_cells(len(rows))
    detail = f"{count} of {quoted(name)} cannot be read as a {column.type}: {cells}."
    if not guess.values.count():
        raise BadInput("unreadable_value", f"{detail} Check the options `type` and `date_format`.")
    way_out = f"Mend the file, or upload it with type={name}:category."
    reading.warn("unreadable_cells", f"{detail} Each is missing. {way_out}", name)


def _count_cells(cells: int) -> str:
    return f"{cells:,} cell{'s' * (cells > 1)}"
