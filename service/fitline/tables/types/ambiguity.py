"""Settling a column that can be read two ways, from the rest of its file, or else refusing it."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from fitline.errors import BadInput, quoted
from fitline.tables.columns import ColumnType
from fitline.tables.context import ReadContext
from fitline.tables.types import dates, numbers
from fitline.tables.types.numbers import ASSUMED_POINT, BY_MARK, COMMA, PLAIN, POINT


class Ambiguous(BadInput):
    """The file can be read two ways, and either of the `options` would say which."""

    def __init__(self, code: str, reason: str, *options: str) -> None:
        super().__init__(code, f"{reason} Add the option {' or '.join(options)} to say which.")
        self.reason, self.options = reason, options


class Candidates(NamedTuple):
    """A column with the spellings that its own cells allow: one, or two where it is ambiguous."""

    name: str
    type: ColumnType
    spellings: list[str]
    cells: pl.Series


def settle(columns: Sequence[Candidates], context: ReadContext) -> list[str]:
    """One spelling for each column."""
    usual = _usual_example([column for column in columns if column.type == "number"], context)
    if "delimiter" in context.read_as:
        context.read_as["decimal"] = "," if usual == COMMA else "."
    dated = [column for column in columns if column.type == "datetime"]
    sure = [
        context.options.date_format or "",
        *(d.spellings[0] for d in dated if not d.spellings[1:]),
    ]
    orders = set(map(dates.is_day_first, sure)) - {None}
    if len(orders) != 1:
        orders = {_even_order(column) for column in dated if column.spellings[1:]} - {None}
    day_first = orders.pop() if len(orders) == 1 else None

    def spelling(column: Candidates) -> str:
        if column.type == "number":
            return number_spelling(column, usual, context)
        if len(column.spellings) > 1:
            return _date_spelling(column, day_first, context)
        return column.spellings[0]

    return list(map(spelling, columns))


def number_spelling(column: Candidates, usual: str | None, context: ReadContext) -> str:
    """A number column's spelling, in a file whose other numbers are spelt like `usual`."""
    example, unit = numbers.parts(column.spellings[0])
    if len(column.spellings) > 1:
        example = usual or _likely_example(column, unit, context)
    elif example == PLAIN and usual == COMMA:
        example = COMMA
    if example == POINT and not unit and not _has_commas(column):
        example = PLAIN
    return numbers.spell(example, unit)


def _usual_example(columns: Sequence[Candidates], context: ReadContext) -> str | None:
    """How the file spells its numbers, if the columns that show it agree."""
    if context.options.decimal:
        return BY_MARK[context.options.decimal]
    sure = [(numbers.parts(d.spellings[0])[0], d) for d in columns if len(d.spellings) == 1]
    commas = any(example == COMMA for example, _ in sure)
    # Only in a text file is a plain 1.5 spelt by the file's writer.
    is_text = "delimiter" in context.read_as
    points = any(
        (is_text or _has_commas(column)) if example == POINT else is_text and _has_fractions(column)
        for example, column in sure
    )
    return None if commas == points else COMMA if commas else POINT


def _has_commas(column: Candidates) -> bool:
    return column.cells.str.contains(r"[0-9],[0-9]").any()


def _has_fractions(column: Candidates) -> bool:
    return column.cells.dtype.is_float() and any(cell % 1 for cell in column.cells[:200] if cell)


def _likely_example(column: Candidates, unit: str, context: ReadContext) -> str:
    """For cells like 1,234 or 1.234 in a file that shows no decimal mark anywhere."""
    semicolons = context.read_as.get("delimiter") == ";"
    if unit in ("$", "£", "US$", "₹", "¥"):
        return POINT
    if not semicolons and not _has_commas(column):
        return ASSUMED_POINT
    # A 950 among the cells shows that the mark comes only with a fourth digit.
    if not semicolons and column.cells.str.contains(r"^[0-9]{3}$").any():
        return POINT
    cell = column.cells.filter(column.cells.str.contains(r"[0-9][.,][0-9]"))[0]
    raise Ambiguous(
        "ambiguous_number",
        f"In column {quoted(column.name)}, the mark in {quoted(cell)} may be a decimal mark or a"
        " thousands mark, and nothing else in the file tells.",
        "decimal=.",
        "decimal=,",
    )


def _even_order(column: Candidates) -> bool | None:
    """Whether the day comes first, if only one order reads every cell and gives an even step."""
    cells = column.cells.unique()
    read = {spelling: dates.convert(cells, spelling) for spelling in column.spellings}
    even = [spelling for spelling, moments in read.items() if dates.is_evenly_spaced(moments)]
    is_whole = len({moments.count() for moments in read.values()}) == 1
    return dates.is_day_first(even[0]) if len(even) == 1 and is_whole else None


def _date_spelling(column: Candidates, day_first: bool | None, context: ReadContext) -> str:
    name, (one, other) = quoted(column.name), column.spellings
    if day_first is None:
        raise Ambiguous(
            "ambiguous_date",
            f"The dates of column {name}, such as {quoted(column.cells.drop_nulls()[0])}, do not"
            " show whether the day or the month comes first.",
            f"date_format={one}",
            f"date_format={other}",
        )
    spelling = one if dates.is_day_first(one) == day_first else other
    detail = (
        f"The dates of {name} fit both orders of day and month. Their step or another column gives"
    )
    context.warn("date_order", f"{detail} {spelling}; date_format overrides that.", column.name)
    return spelling
