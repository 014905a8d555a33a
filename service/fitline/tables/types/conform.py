"""Reading new cells as the columns that a model was trained on."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, time, timedelta

import polars as pl

from fitline.cancellation import checkpoint
from fitline.errors import BadInput, quoted
from fitline.tables.cell_text import trimmed, without_missing
from fitline.tables.columns import Column
from fitline.tables.context import Cells, ReadContext, name_row
from fitline.tables.names import positions
from fitline.tables.table import DTYPES, Table
from fitline.tables.types import categories, dates, notations, numbers, times, zones
from fitline.tables.types.ambiguity import Candidates, number_spelling
from fitline.tables.types.convert import convert, native, shown, type_of
from fitline.tables.types.numbers import ASSUMED_POINT, BY_MARK, COMMA, POINT

Cell = float | bool | str | datetime | time | None

_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,30}(\.[0-9]+)?")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:\d\d)?)?")


def conform(frame: pl.DataFrame, columns: Sequence[Column]) -> pl.DataFrame:
    """Those columns of any frame, typed as in training. A cell that cannot be read is refused."""
    found = [frame.to_series(at) for at in positions(frame.columns, _names(columns))]
    cells = Cells(_names(columns), trimmed([native(each) for each in found]))
    return conform_cells(cells, columns, ReadContext())


def conform_table(table: Table, columns: Sequence[Column]) -> pl.DataFrame:
    """`conform` for a dataset that was typed on its own, perhaps not as the training data was."""
    lossy = {notice.column for notice in table.warnings if notice.code == "unreadable_cells"}
    found = []
    for column, at in zip(columns, positions(_names(table.columns), _names(columns)), strict=True):
        own = table.columns[at]
        cells = table.frame[own.name].alias("")
        if cells.count() and (option := _option_to_agree(own, column, own.name in lossy)):
            raise BadInput(
                "column_read_differently",
                f"Column {quoted(own.name)} was read as {_describe(own)} in this dataset, but as"
                f" {_describe(column)} in training. {option}",
            )
        if own.type == column.type == "datetime":
            cells = _on_trained_clock(cells, own, column)
        if own.type == "boolean" and column.type in ("category", "text"):
            yes, no = (own.spelling or categories.PAIRS[0]).split("/")
            cells = cells.replace_strict({True: yes, False: no}, default=None)
        found.append(cells.alias(column.name))
    return conform(pl.DataFrame(found), columns)


def conform_cells(cells: Cells, columns: Sequence[Column], context: ReadContext) -> pl.DataFrame:
    found = [native(cells.columns[at]) for at in positions(cells.names, _names(columns))]
    typed = []
    spelt = _as_spelt_here(columns, found, context)
    for series, column, here in zip(found, columns, spelt, strict=True):
        checkpoint()
        if type_of(series) is None:
            detail = f"Column {quoted(column.name)} holds lists, objects or bytes."
            raise BadInput("unreadable_value", f"{detail} Send plain values.")
        here = replace(here, missing=here.missing + context.missing)
        values, unreadable = _read(series, here, context.options.date_format)
        for row in unreadable[:1]:
            raise _unreadable(column, name_row(row, cells.lines), shown(series, row))
        typed.append(values.cast(DTYPES[column.type]).alias(column.name))
    return pl.DataFrame(typed)


def read_cells(
    column: Column, values: Sequence[object], rows: Sequence[int] | None = None
) -> list[Cell]:
    """JSON values as one column's cells, each on its own. `rows` numbers them in a refusal."""
    cells = [_plain_cell(column, value) for value in values]
    rest = [at for at, cell in enumerate(cells) if cell is None and values[at] is not None]
    if rest:
        text = pl.Series("", [_as_text(values[at]) for at in rest], pl.String)
        read, unreadable = _read(trimmed([text])[0], column, None)
        nested = (at for at in rest if isinstance(values[at], list | dict))
        if (at := min((*nested, *(rest[at] for at in unreadable[:1])), default=None)) is not None:
            raise _unreadable(column, name_row(rows[at] if rows else at, None), values[at])
        for at, cell in zip(rest, read, strict=True):
            cells[at] = cell
    return cells


def _names(columns: Sequence[Column]) -> list[str]:
    return [column.name for column in columns]


def _plain_cell(column: Column, value: object) -> Cell:
    """What `convert` gives for a cell that is plain already, or else None.

    This takes microseconds, and `convert` a millisecond or two however few the cells.
    """
    if value is None or isinstance(value, list | dict):
        return None
    if column.type == "number" and type(value) is float:
        return value if math.isfinite(value) else None
    if (text := _as_text(value) or "") in column.missing:
        return None
    if column.type in ("time", "duration"):
        return times.READERS[column.type](text, column.spelling)
    if column.type == "number":
        is_plain = type(value) is int or not column.spelling.startswith(COMMA)
        return float(text) if is_plain and _PLAIN_NUMBER.fullmatch(text) else None
    if column.type == "boolean":
        return categories.TRUTH.get(text.lower())
    if column.type != "datetime":
        is_whole = len(text) >= len(column.spelling) and text == text.strip()
        return text if text and is_whole and "\0" not in text else None
    is_compact = column.spelling == "%Y%m%d" and type(value) is int and len(text) == 8
    if is_compact or (_ISO_DATE.fullmatch(text) and not column.spelling.startswith("%Y-%d")):
        with suppress(ValueError, OverflowError, LookupError):
            return zones.localise_one(datetime.fromisoformat(text), column.zones)
    if column.spelling == dates.UNIX and type(value) is int and 0 <= value < 1e11:
        return datetime(1970, 1, 1) + timedelta(seconds=value)
    return None


def _on_trained_clock(clocks: pl.Series, own: Column, trained: Column) -> pl.Series:
    if "%y" in own.spelling and "%y" in trained.spelling:
        clocks = dates.in_century(clocks, trained.first_year)
    if own.zones in ((), (zones.LOCAL,), (zones.MIXED,), trained.zones):
        return clocks
    return zones.localise(zones.in_utc(clocks, own.zones[0]), clocks, trained.zones)


def _as_text(value: object) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return None if math.isnan(value) else str(value).removesuffix(".0")
    return str(value)


def _as_spelt_here(
    columns: Sequence[Column], found: Sequence[pl.Series], context: ReadContext
) -> list[Column]:
    """The columns, with another decimal mark than in training only where this file shows one."""
    own = {
        each: numbers.examples(notations.strip(cells, each.notations), _unit(each))
        for each, cells in zip(columns, found, strict=True)
        if each.type == "number" and cells.dtype == pl.String
    }
    sure = {column: fit[0] for column, fit in own.items() if fit in ([POINT], [COMMA])}
    changed = {
        example
        for column, example in sure.items()
        if (example == COMMA) != column.spelling.startswith(COMMA)
    }
    usual = set(sure.values())

    def spelt(column: Column, cells: pl.Series) -> Column:
        trained, unit = numbers.parts(column.spelling)
        clues = (
            {sure[column]} if column in sure else set(),
            {BY_MARK[context.options.decimal]} if context.options.decimal else set(),
            changed,
            {trained} & {POINT, COMMA},
            usual,
        )
        example = next((min(shown) for shown in clues if len(shown) == 1), None)
        both = [numbers.spell(each, unit) for each in own[column]]
        candidates = Candidates(column.name, "number", both, cells)
        if len(both) > 1 and (example or cells.str.contains(",", literal=True).any()):
            return replace(column, spelling=number_spelling(candidates, example, context))
        return replace(column, spelling=numbers.spell(example or trained, unit))

    return [
        spelt(column, cells) if column in own else column
        for column, cells in zip(columns, found, strict=True)
    ]


def _read(cells: pl.Series, column: Column, given: str | None) -> tuple[pl.Series, pl.Series]:
    """`convert`, for which training on ISO dates allows any date that has only one reading."""
    is_free = column.spelling in ("", dates.ISO)
    if column.type == "datetime" and cells.dtype == pl.String and (given or is_free):
        fit = dates.fits(without_missing(cells), given)
        if len(fit) == 1 and (is_free or fit[0] == given):
            column = replace(column, spelling=fit[0])
    return convert(cells, column)


def _unreadable(column: Column, where: str, value: object) -> BadInput:
    ways = {
        "number": "a finite number",
        "boolean": "true or false",
        "datetime": "an ISO date such as 2024-01-31",
        "time": "a time such as 18:30",
        "duration": "seconds, or a length such as 1:30:00",
    }
    return BadInput(
        "unreadable_value",
        f"Column {quoted(column.name)}, {where}: {quoted(value)} cannot be read as"
        f" {_describe(column)}. Send {ways.get(column.type, 'text')}, or null if it is missing.",
    )


def _describe(column: Column) -> str:
    spelt = f" spelt like {quoted(column.spelling.strip())}" if column.spelling else ""
    return f"a {column.type}{spelt}"


def _unit(column: Column) -> str:
    return numbers.parts(column.spelling)[1] if column.type == "number" else ""


def _option_to_agree(own: Column, trained: Column, lossy: bool) -> str | None:
    """What to do where a dataset's own reading has lost what training would have seen."""
    is_retyped = own.type != trained.type and own.type in ("datetime", "time", "duration")
    if trained.type in ("category", "text"):
        is_lost = is_retyped or lossy or bool(_unit(own) or own.notations)
        return f"Upload it again with type={own.name}:category." if is_lost else None
    if own.type == trained.type == "number":
        if _unit(own) not in ("", _unit(trained)) and not trained.notations:
            return "Upload it again in the units of the training data."
        if numbers.parts(own.spelling)[0] == ASSUMED_POINT and trained.spelling.startswith(COMMA):
            return "Upload it again with decimal=. or decimal=, to name its decimal mark."
    is_lost = (
        (is_retyped and (own.type, trained.type) != ("duration", "number"))
        or (own.zones == (zones.MIXED,) and trained.zones not in (own.zones, (zones.LOCAL,)))
        or (_unit(own) not in ("", _unit(trained)) and trained.type == "number")
        or (lossy and not set(trained.notations) <= set(own.notations))
        or {own.spelling, trained.spelling} == set(times.PAIRS.values())
    )
    return f"Upload it again with type={own.name}:text." if is_lost else None
