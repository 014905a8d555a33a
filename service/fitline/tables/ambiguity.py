"""Settling a column that can be read two ways, from the rest of its file, or else refusing it."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from fitline.errors import BadInput, quoted
from fitline.tables import dates, numbers
from fitline.tables.columns import ColumnType
from fitline.tables.numbers import ASSUMED_POINT, BY_MARK, COMMA, PLAIN, POINT
from fitline.tables.reading import Reading

PLAIN_DECIMALS = r"^[-+]?[0-9]*\.?[0-9]*(?:[eE][-+]?[0-9]+)?$"


class Doubt(NamedTuple):
    """A column with the spellings that its own cells allow: one, or two where it is ambiguous."""

    name: str
    type: ColumnType
    spellings: list[str]
    cells: pl.Series


def settle(doubts: Sequence[Doubt], reading: Reading) -> list[str]:
    """One spelling for each column."""
    shown = {_own_example(doubt) for doubt in doubts if doubt.type == "number"} & {POINT, COMMA}
    if reading.options.decimal:
        shown = {BY_MARK[reading.options.decimal]}
    usual = shown.pop() if len(shown) == 1 else None
    if "delimiter" in reading.read_as:
        reading.read_as["decimal"] = "," if usual == COMMA else "."

    orders = {dates.is_day_first(doubt.spellings[0]) for doubt in doubts if _is_sure_date(doubt)}
    orders.add(dates.is_day_first(reading.options.date_format or ""))
    known = orders - {None} or ({True} if usual == COMMA else set())
    day_first = known.pop() if len(known) == 1 else None

    return [
        number_spelling(doubt, usual, reading)
        if doubt.type == "number"
        else _date_spelling(doubt, day_first, reading)
        if len(doubt.spellings) > 1
        else doubt.spellings[0]
        for doubt in doubts
    ]


def number_spelling(doubt: Doubt, usual: str | None, reading: Reading) -> str:
    """A number column's spelling, in a file whose other numbers are spelt like `usual`."""
    example, unit = numbers.parts(doubt.spellings[0])
    if len(doubt.spellings) > 1:
        example = usual or _likely_example(doubt, unit, reading)
    elif example == PLAIN and usual == COMMA:
        example = COMMA
    elif example == POINT and not unit and doubt.cells.str.contains(PLAIN_DECIMALS).all():
        example = PLAIN
    return numbers.spell(example, unit)


def _own_example(doubt: Doubt) -> str | None:
    if doubt.cells.dtype.is_float():
        head = doubt.cells.drop_nulls().head(100).to_list()
        return PLAIN if all(map(float.is_integer, head)) else POINT
    return numbers.parts(doubt.spellings[0])[0] if len(doubt.spellings) == 1 else None


def _likely_example(doubt: Doubt, unit: str, reading: Reading) -> str:
    """For cells like 1,234 or 1.234 in a file that shows no decimal mark anywhere."""
    semicolons = reading.read_as.get("delimiter") == ";"
    commas = doubt.cells.filter(doubt.cells.str.contains(",", literal=True))
    if unit in ("$", "£", "US$", "₹", "¥"):
        return POINT
    if not semicolons and commas.is_empty():
        return ASSUMED_POINT
    # A 950 among the cells shows that the mark comes only with a fourth digit.
    if not semicolons and doubt.cells.str.contains(r"^[0-9]{3}$").any():
        return POINT
    cell = doubt.cells.filter(doubt.cells.str.contains(r"[0-9][.,][0-9]"))[0]
    raise BadInput(
        "ambiguous_number",
        f"In column {quoted(doubt.name)}, the mark in {quoted(cell)} may be a decimal mark or a"
        " thousands mark, and nothing in the file says which. Add the option decimal=. or"
        " decimal=, to name the decimal mark.",
    )


def _is_sure_date(doubt: Doubt) -> bool:
    return doubt.type == "datetime" and len(doubt.spellings) == 1


def _date_spelling(doubt: Doubt, day_first: bool | None, reading: Reading) -> str:
    name, (one, other) = quoted(doubt.name), doubt.spellings
    if day_first is None:
        raise BadInput(
            "ambiguous_date",
            f"The dates of column {name}, such as {quoted(doubt.cells.drop_nulls()[0])}, do not"
            f" show whether the day or the month comes first. Add the option date_format={one}"
            f" or date_format={other}.",
        )
    spelling = one if dates.is_day_first(one) == day_first else other
    detail = f"The dates of {name} fit both orders of day and month. The rest of the file points to"
    reading.warn("date_order", f"{detail} {spelling}; date_format overrides that.", doubt.name)
    return spelling
