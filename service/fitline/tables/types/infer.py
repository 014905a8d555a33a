"""From cells to a typed table: each column is guessed alone, then settled beside the others."""

import re
from dataclasses import replace

import polars as pl

from fitline.cancellation import checkpoint
from fitline.errors import MAX_LISTED, BadInput, quoted, suggest
from fitline.tables.cell_text import EXACT_INTEGERS, as_text, name_words
from fitline.tables.columns import Column
from fitline.tables.context import Cells, ReadContext, name_row
from fitline.tables.table import Table
from fitline.tables.types import dates, notations, numbers, sentinels, times, zones
from fitline.tables.types.ambiguity import settle
from fitline.tables.types.column_type import A_FEW, Guess, guess_type
from fitline.tables.types.convert import shown


def infer(cells: Cells, context: ReadContext) -> Table:
    for name in context.options.types.keys() - cells.names:
        detail = f"The option `type` names {quoted(name)}, which is not a column."
        raise BadInput("unknown_column", f"{detail} {suggest(name, cells.names)}")
    guesses = []
    for name, column in zip(cells.names, cells.columns, strict=True):
        checkpoint()
        if guess := guess_type(name, column, context):
            guesses.append(guess)
        else:
            detail = f"{quoted(name)} is left out: its cells are lists, objects or bytes."
            context.warn("column_left_out", detail, name)
    if not guesses:
        raise BadInput("no_columns", "The table has no column of numbers, dates or text.")
    for at, spelling in enumerate(settle([guess.candidates for guess in guesses], context)):
        if len(guesses[at].spellings) > 1:
            guesses[at] = guesses[at].but(spelling=spelling)
        elif spelling != guesses[at].column.spelling:
            guesses[at].column = replace(guesses[at].column, spelling=spelling)
    if "none" not in context.options.missing:
        _find_codes(guesses, context)
    guesses = [_on_local_clock(_as_dates(guess, context) or guess) for guess in guesses]
    for guess in guesses:
        _report(guess, cells.lines, context)
    frame = pl.DataFrame([_exact(guess).alias(guess.column.name) for guess in guesses])
    columns = list(map(_with_marks, guesses))
    if spelt := {column.name: column.spelling.strip() for column in columns if column.spelling}:
        context.read_as["spellings"] = dict(spelt)
    if clocks := {c.name: c.zones[0] for c in columns if c.zones not in ((), (zones.LOCAL,))}:
        context.read_as["zones"] = dict(clocks)
    if context.options.types:
        context.read_as["types"] = dict(context.options.types)
    return Table(frame, columns, context.read_as, context.warnings)


def _find_codes(guesses: list[Guess], context: ReadContext) -> None:
    numeric = [at for at, guess in enumerate(guesses) if guess.column.type == "number"]
    numeric = [at for at in numeric if "id" not in name_words(guesses[at].column.name)]
    found = sentinels.find_codes([guesses[at].values for at in numeric])
    for at, codes in zip(numeric, found, strict=True):
        if spelt := tuple(str(code).removesuffix(".0") for code in codes):
            old, name = guesses[at], guesses[at].column.name
            guesses[at] = old.but(missing=old.column.missing + spelt)
            count = _count_cells(old.values.count() - guesses[at].values.count())
            detail = f"In {count} of {quoted(name)}, {' or '.join(spelt)} is far from the rest, and"
            way_out = "If it is a real value, add the option missing=none."
            context.warn("missing_codes", f"{detail} is read as missing. {way_out}", name)


def _as_dates(guess: Guess, context: ReadContext) -> Guess | None:
    """Numbers such as 20240131, 45322 or 1706659200, where they are dates."""
    column, given = guess.column, context.options.date_format or ""
    if column.type != "number" or " " in column.spelling or column.name in context.options.types:
        return None
    own = given if re.fullmatch(r"(?=.*%Y)(%[YmdHMS]){2,}", given) else None
    for spelling in filter(None, (own, dates.fits_numbers(guess.values, column.name))):
        dated = Guess(as_text(guess.values), replace(column, type="datetime"), [spelling])
        if dated.values.count() and dated.unreadable.is_empty():
            return dated
    return None


def _on_local_clock(guess: Guess) -> Guess:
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


def _exact(guess: Guess) -> pl.Series:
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


def _with_marks(guess: Guess) -> Column:
    """A word that stood for a missing value again and again, as `<LOD` may, does so later too."""
    if len(guess.unreadable) < 2:
        return guess.column
    strays = as_text(guess.cells.gather(guess.unreadable))
    marks = strays.filter(strays.is_duplicated()).unique().sort().head(A_FEW)
    return replace(guess.column, missing=(*guess.column.missing, *marks))


def _report(guess: Guess, lines: pl.Series | None, context: ReadContext) -> None:
    rows, column, name = guess.unreadable, guess.column, guess.column.name
    if meanings := "; ".join(notations.MEANINGS[each] for each in column.notations):
        context.warn("number_notation", f"In {quoted(name)}, {meanings}.", name)
    if column.spelling in times.PAIRS.values() and context.options.date_format not in times.PAIRS:
        detail = f"In {quoted(name)}, a duration such as 1:30 is read as {column.spelling}."
        context.warn("duration_unit", f"{detail} date_format=%H:%M or %M:%S overrides that.", name)
    if rows.is_empty():
        return
    cells = ", ".join(
        f"{quoted(shown(guess.cells, row))} in {name_row(row, lines)}" for row in rows[:MAX_LISTED]
    )
    count = _count_cells(len(rows))
    detail = f"{count} of {quoted(name)} cannot be read as a {column.type}: {cells}."
    if not guess.values.count():
        raise BadInput("unreadable_value", f"{detail} Check the options `type` and `date_format`.")
    way_out = f"Mend the file, or upload it with type={name}:category."
    context.warn("unreadable_cells", f"{detail} Each is missing. {way_out}", name)


def _count_cells(cells: int) -> str:
    return f"{cells:,} cell{'s' * (cells > 1)}"
