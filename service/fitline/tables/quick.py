"""Reading a large, regular CSV on every core, with its plain numbers never held as text."""

import math
import re
from collections.abc import Sequence
from itertools import compress, zip_longest

import polars as pl

from fitline.tables.body import Body
from fitline.tables.header import Row
from fitline.tables.reading import Reading
from fitline.tables.text import GAP_MARKS

_WHOLE = re.compile(r"-?(0|[1-9][0-9]{0,14})")
_DECIMAL = re.compile(r"-?[0-9]*\.?[0-9]*([eE][-+]?[0-9]+)?")
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")


def read_quickly(
    data: bytes,
    delimiter: str,
    start: int,
    first: Sequence[Row],
    as_numbers: Sequence[bool],
    reading: Reading,
) -> Body | None:
    """The rows from line `start`, or None where the file needs to be read row by row."""
    # Polars takes `x^` for the start of a compressed file, and a quote after a space for text.
    spaced_quotes = f'{delimiter} "'.encode() in data[: 2**20]
    if len(delimiter.encode()) > 1 or spaced_quotes or data.startswith((b"x^", b"x\x01")):
        return None
    names = [str(at) for at in range(len(as_numbers))]
    last_line = pl.scan_lines(data).select(pl.len()).collect().item()
    reading.limits.check_shape(last_line, len(names), len(data))
    spare = ["spare"] if first and len(first[0]) == len(names) + 1 else []
    text = pl.scan_csv(
        data,
        has_header=False,
        separator=delimiter,
        skip_lines=start - 1,
        schema=dict.fromkeys(names + spare, pl.String),
        missing_columns="insert",
    )
    tops = dict(zip(names, zip_longest(*first, fillvalue=""), strict=False))
    try:
        frame = _collect(text, {name: tops.get(name, ()) for name in compress(names, as_numbers)})
    except pl.exceptions.PolarsError:
        return None
    if frame.is_empty() or (spare and frame["spare"].count()):
        return None

    heights = pl.repeat(1, len(frame), dtype=pl.Int64, eager=True)
    if start + len(frame) - 1 != last_line and pl.String in frame.dtypes:
        breaks = pl.sum_horizontal(pl.col(pl.String).str.count_matches("\n", literal=True))
        heights += frame.select(breaks).to_series()
    if start + heights.sum() - 1 != last_line:
        return None
    lines = heights.cum_sum() - heights + start
    columns = [frame[name] for name in names]
    return Body(columns, lines, _widths(data, delimiter, columns, lines, heights))


def _collect(text: pl.LazyFrame, tops: dict[str, Row]) -> pl.DataFrame:
    """The frame, where each column in `tops` that is plain numbers throughout is numbers."""
    gaps = {name: {cell for cell in top if cell.lower() in GAP_MARKS} for name, top in tops.items()}
    numbers = {name: _as_numbers(name, top, gaps[name]) for name, top in tops.items()}
    numbers = {name: number for name, number in numbers.items() if number is not None}
    frame = text.with_columns(**numbers).collect(engine="streaming")
    odd = {name for name in numbers if not math.isfinite(frame[name].sum())}
    marked = {name for name in numbers if gaps[name]}
    # A row of marks such as NA must not pass for an empty row.
    if marked and frame.select(pl.all_horizontal(pl.all().is_null()).any()).item():
        odd |= marked
    return frame.with_columns(text.select(*odd).collect(engine="streaming")) if odd else frame


def _as_numbers(name: str, cells: Row, gaps: set[str]) -> pl.Expr | None:
    """Where a column starts with plain numbers: its numbers, with NaN for any cell that is not."""
    filled = [cell for cell in cells if cell and cell not in gaps]
    text = pl.col(name)
    if gaps and filled:
        text = pl.when(~text.is_in(list(gaps))).then(text)
    if all(map(_WHOLE.fullmatch, filled)):
        # A later 1.234 may be a thousand, and a later 007 makes the column one of codes.
        whole = text.cast(pl.Int64, strict=False).cast(pl.Float64)
        return _or_nan(pl.when(~text.is_between(pl.lit("00"), pl.lit("0:"))).then(whole), text)
    if all(map(_DECIMAL.fullmatch, filled)) and any(map(_shows_point, filled)):
        return _or_nan(text.cast(pl.Float64, strict=False), text)
    return None


def _shows_point(cell: str) -> bool:
    return "." in cell and not _THOUSANDS.fullmatch(cell)


def _or_nan(number: pl.Expr, text: pl.Expr) -> pl.Expr:
    return pl.when(text.is_not_null()).then(number.fill_null(math.nan))


def _widths(
    data: bytes, delimiter: str, columns: list[pl.Series], lines: pl.Series, heights: pl.Series
) -> pl.Series:
    """Polars pads short rows without a word, so count the cells of those that end in a gap."""
    widths = pl.repeat(len(columns), len(lines), dtype=pl.Int64, eager=True)
    suspects = (columns[-1].is_null() & (heights == 1)).arg_true()
    if len(suspects):
        line = pl.nth(0)
        count = (line.str.count_matches(delimiter, literal=True) + 1) * (
            line.str.strip_chars() != ""
        )
        counts = pl.scan_lines(data).select(count).collect(engine="streaming").to_series()
        found = counts.gather(lines.gather(suspects) - 1).cast(pl.Int64)
        widths.scatter(suspects, found.clip(upper_bound=len(columns)))
    return widths
