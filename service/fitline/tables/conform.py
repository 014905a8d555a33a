"""Reading new cells as the columns that a model was trained on."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

import polars as pl

from fitline.errors import BadInput, quoted, suggest
from fitline.tables import dates, numbers, words
from fitline.tables.ambiguity import Doubt, number_spelling
from fitline.tables.columns import Column, category_key
from fitline.tables.convert import convert, native, shown, type_of
from fitline.tables.numbers import ASSUMED_POINT, BY_MARK, COMMA, POINT
from fitline.tables.reading import Cells, Reading, place
from fitline.tables.table import Table
from fitline.tables.text import trimmed, without_gaps

Cell = float | bool | str | datetime | None

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:\d\d)?)?")


def conform(frame: pl.DataFrame, columns: Sequence[Column]) -> pl.DataFrame:
    """Those columns of any frame, typed as in training. A cell that cannot be read is refused."""
    found = [frame.to_series(at) for at in _find(frame.columns, columns)]
    cells = Cells([column.name for column in columns], trimmed([native(each) for each in found]))
    return conform_cells(cells, columns, Reading())


def conform_table(table: Table, columns: Sequence[Column]) -> pl.DataFrame:
    """`conform` for a dataset that was typed on its own, perhaps not as the training data was."""
    lossy = {notice.column for notice in table.warnings if notice.code == "unreadable_cells"}
    found = []
    for column, at in zip(
        columns, _find([own.name for own in table.columns], columns), strict=True
    ):
        own = table.columns[at]
        cells = table.frame[own.name].alias("")
        if cells.count() and (option := _option_to_agree(own, column, own.name in lossy)):
            raise BadInput(
                "column_read_differently",
                f"Column {quoted(own.name)} was read as {_describe(own)} in this dataset, but as"
                f" {_describe(column)} in training. {option}",
            )
        if own.type == "boolean" and column.type in ("category", "text"):
            yes, no = (own.spelling or words.PAIRS[0]).split("/")
            cells = cells.replace_strict({True: yes, False: no}, default=None)
        found.append(cells.alias(column.name))
    return conform(pl.DataFrame(found), columns)


def conform_cells(cells: Cells, columns: Sequence[Column], reading: Reading) -> pl.DataFrame:
    found = [native(cells.columns[at]) for at in _find(cells.names, columns)]
    spelt = _as_spelt_here(columns, found, reading)
    return pl.DataFrame(
        _strictly(series, column, cells.lines, reading).alias(column.name)
        for series, column in zip(found, spelt, strict=True)
    )


def read_cells(column: Column, values: Sequence[object]) -> list[Cell]:
    """JSON values as one column's cells. No cell's meaning depends on the others."""
    cells = [_usual_cell(column, value) for value in values]
    if None not in cells:
        return cells
    rest = [None if cell is not None else value for cell, value in zip(cells, values, strict=True)]
    if all(value is None for value in rest):
        return cells
    text = pl.Series(
        "", [_as_text(column, row, value) for row, value in enumerate(rest)], pl.String
    )
    read = _strictly(trimmed([text])[0], column, None, Reading())
    return [slow if cell is None else cell for cell, slow in zip(cells, read, strict=True)]


def _usual_cell(column: Column, value: object) -> Cell:
    """The cell, where no spelling comes into it and so no series is needed, or else None."""
    try:
        if column.type == "number":
            is_number = isinstance(value, float | int) and not isinstance(value, bool)
            return float(value) if is_number and math.isfinite(value) else None  # type: ignore[arg-type]
        if column.type == "boolean":
            return words.TRUTH.get(str(value).lower())
        if not isinstance(value, str):
            return None
        if column.type != "datetime":
            is_whole = len(value) >= len(column.spelling) and value == value.strip()
            return value if value and is_whole and "\0" not in value else None
        if _ISO_DATE.fullmatch(value) and not column.spelling.startswith("%Y-%d"):
            moment = datetime.fromisoformat(value)
            return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        pass
    return None


def _as_text(column: Column, row: int, value: object) -> str | None:
    if isinstance(value, list | dict):
        raise _unreadable(column, place(row, None), value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return None if math.isnan(value) else str(value).removesuffix(".0")
    return None if value is None else str(value)


def _find(names: Sequence[str], columns: Sequence[Column]) -> list[int]:
    """Each column's position: by its name, or by the one name that differs in case or spaces."""
    exact = {name: at for at, name in enumerate(names)}
    wanted = {column.name for column in columns}
    spare: dict[str, list[int]] = {}
    for name in exact.keys() - wanted:
        spare.setdefault(category_key(name), []).append(exact[name])
    for name in (column.name for column in columns if column.name not in exact):
        if len(alike := spare.pop(category_key(name), [])) != 1:
            hint = suggest(name, [other for other in names if other not in wanted] or names)
            raise BadInput("missing_column", f"The column {quoted(name)} is missing. {hint}")
        exact[name] = alike[0]
    return [exact[column.name] for column in columns]


def _as_spelt_here(
    columns: Sequence[Column], found: Sequence[pl.Series], reading: Reading
) -> list[Column]:
    """The columns, with another decimal mark than in training only where this file shows one."""
    own = {
        column: numbers.examples(cells, numbers.parts(column.spelling)[1])
        for column, cells in zip(columns, found, strict=True)
        if column.type == "number" and cells.dtype == pl.String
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
        evidence = (
            {sure[column]} if column in sure else set(),
            {BY_MARK[reading.options.decimal]} if reading.options.decimal else set(),
            changed,
            {trained} & {POINT, COMMA},
            usual,
        )
        example = next((min(shown) for shown in evidence if len(shown) == 1), None)
        both = [numbers.spell(each, unit) for each in own[column]]
        doubt = Doubt(column.name, "number", both, cells)
        if len(both) > 1 and (example or cells.str.contains(",", literal=True).any()):
            return replace(column, spelling=number_spelling(doubt, example, reading))
        return replace(column, spelling=numbers.spell(example or trained, unit))

    return [
        spelt(column, cells) if column in own else column
        for column, cells in zip(columns, found, strict=True)
    ]


def _strictly(
    cells: pl.Series, column: Column, lines: pl.Series | None, reading: Reading
) -> pl.Series:
    if type_of(cells) is None:
        detail = f"Column {quoted(column.name)} holds lists, objects or bytes, not single values."
        raise BadInput("unreadable_value", detail)
    given = reading.options.date_format
    if column.type == "datetime" and cells.dtype == pl.String:
        # Training on ISO dates says nothing against another spelling that can be read only one way.
        free = given or column.spelling in ("", dates.ISO)
        fit = dates.fits(without_gaps(cells), given) if free else []
        if len(fit) == 1 and (fit[0] == given or column.spelling in ("", dates.ISO)):
            column = replace(column, spelling=fit[0])
    values, unreadable = convert(cells, column)
    if len(unreadable):
        raise _unreadable(column, place(unreadable[0], lines), shown(cells, unreadable[0]))
    return values


def _unreadable(column: Column, where: str, value: object) -> BadInput:
    ways = {
        "number": "a finite number",
        "boolean": "true or false",
        "datetime": "an ISO date such as 2024-01-31",
    }
    return BadInput(
        "unreadable_value",
        f"Column {quoted(column.name)}, {where}: {quoted(value)} cannot be read as"
        f" {_describe(column)}. Send {ways.get(column.type, 'text')}, or null for a gap.",
    )


def _describe(column: Column) -> str:
    spelt = f" spelt like {quoted(column.spelling.strip())}" if column.spelling else ""
    return f"a {column.type}{spelt}"


def _option_to_agree(own: Column, trained: Column, lossy: bool) -> str | None:
    """What to do where a dataset's own reading has lost what training would have seen."""
    if trained.type in ("category", "text"):
        respelt = own.type == "number" and numbers.parts(own.spelling)[1]
        if own.type == "datetime" or lossy or respelt:
            return f"Upload it again with type={own.name}:category."
    elif own.type == trained.type == "number":
        (example, unit), (usual, trained_unit) = map(
            numbers.parts, (own.spelling, trained.spelling)
        )
        if unit and unit != trained_unit:
            return "Upload it again in the units of the training data."
        if example == ASSUMED_POINT and usual == COMMA:
            return "Upload it again with decimal=. or decimal=, to name its decimal mark."
    return None
