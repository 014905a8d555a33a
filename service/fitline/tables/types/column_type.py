"""Guessing one column's type and spelling, from all of its cells."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import polars as pl

from fitline.errors import listed, quoted
from fitline.tables.cell_text import MISSING_MARKS, as_text, sample, without, without_missing
from fitline.tables.columns import Column, ColumnType
from fitline.tables.context import ReadContext
from fitline.tables.types import categories, dates, notations, numbers, times
from fitline.tables.types.ambiguity import Candidates
from fitline.tables.types.convert import convert, native, type_of

MAX_UNREADABLE = 0.1
A_FEW = 3
MANY_LEVELS = 12


@dataclass
class Guess:
    """A column read by the first of the spellings that fit it."""

    cells: pl.Series
    column: Column
    spellings: list[str] = field(default_factory=lambda: [""])

    def __post_init__(self) -> None:
        if self.column.spelling != self.spellings[0]:
            self.column = replace(self.column, spelling=self.spellings[0])
        self.values, self.unreadable = convert(self.cells, self.column)

    def but(self, **changes: Any) -> "Guess":
        column = replace(self.column, **changes)
        return Guess(self.cells, column, [column.spelling])

    @property
    def candidates(self) -> Candidates:
        return Candidates(self.column.name, self.column.type, self.spellings, self.cells)


def guess_type(name: str, stored: pl.Series, context: ReadContext) -> Guess | None:
    cells = native(stored)
    own, asked = type_of(cells), context.options.types.get(name)
    if own is None:
        return None
    if stored.dtype in (pl.Categorical, pl.Enum, pl.Duration):
        asked = asked or ("duration" if stored.dtype == pl.Duration else "category")
    column = Column(name, asked or own, missing=context.missing)
    if asked in ("category", "text"):
        return _words(as_text(cells), column, context, is_asked=True)
    if own == "text" or asked not in (None, own):
        return _from_text(as_text(cells), column, context, is_asked=bool(asked))
    return Guess(cells, column)


def _from_text(text: pl.Series, column: Column, context: ReadContext, is_asked: bool) -> Guess:
    text = without(text, column.missing)
    if text.null_count() == len(text):
        return Guess(text, column if is_asked else replace(column, type="number"))
    has_marks = any(cell.lower() in MISSING_MARKS for cell in sample(text))
    filled = without_missing(text) if has_marks else text
    given = context.options.date_format
    rules: dict[ColumnType, Callable[[pl.Series], list[str]]] = {
        "boolean": categories.fits_boolean,
        "datetime": partial(dates.fits, given=given),
        "time": partial(times.fits_time, name=column.name),
        "duration": partial(times.fits_duration, name=column.name, given=given),
        "number": numbers.fits,
    }
    for kind in [column.type] if is_asked else rules if filled.count() else ():
        spellings = rules[kind](filled) or ([_unspelt(filled, column)] if is_asked else [])
        if spellings and (is_asked or kind != "number" or not categories.are_codes(filled)):
            guess = Guess(text, replace(column, type=kind), spellings)
            if kind == "number" and (len(guess.unreadable) or " " in spellings[0]):
                guess = _with_notations(guess, filled, is_asked) or guess
            if is_asked or _is_mostly_read(guess):
                return guess
    return _words(text, column, context, is_asked=False)


def _unspelt(text: pl.Series, column: Column) -> str:
    """The spelling of plain numbers that are asked to be dates or times of day."""
    if column.type == "datetime":
        return dates.fits_numbers(text.cast(pl.Float64, strict=False), "", is_asked=True) or ""
    return times.DIGITS if column.type == "time" else ""


def _with_notations(plain: Guess, text: pl.Series, is_asked: bool) -> Guess | None:
    if not (found := notations.find(text)):
        return None
    spellings = numbers.fits(notations.strip(text, found)) or [""]
    guess = Guess(plain.cells, replace(plain.column, notations=found), spellings)
    # Among a few levels, <5 and 5* are levels too.
    are_amounts = text.str.contains(r"[0-9][.,][0-9]").any() or "multipliers" in found
    return guess if is_asked or are_amounts or guess.values.n_unique() > 2 * A_FEW else None


def _is_mostly_read(guess: Guess) -> bool:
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
        bad <= MAX_UNREADABLE * (good + bad)
        or (bad <= A_FEW and good >= 2 * bad and levels > bad)
        or (strays <= A_FEW and is_varied)
    )


def _words(text: pl.Series, column: Column, context: ReadContext, is_asked: bool) -> Guess:
    levels, name = text.unique().drop_nulls(), column.name
    if column.type == "text" and (is_asked or categories.is_free_text(text, len(levels))):
        return Guess(text, column)
    if categories.respellings(levels):
        counts = text.drop_nulls().alias("level").value_counts()
        commonest_first = counts.sort("count", "level", descending=[True, False])["level"]
        merged = categories.respellings(commonest_first)
        text = text.replace(merged)
        detail = f"In {quoted(name)}, {listed(merged)} are merged with categories that differ only"
        context.warn("categories_merged", f"{detail} in case, width, spaces or a full stop.", name)
    guess = Guess(text, replace(column, type="category"))
    guess.spellings = [categories.code_spelling(levels)]
    return guess
