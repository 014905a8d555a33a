"""Reading a regular CSV on every core, with its plain numbers never held as text."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import compress, zip_longest
from pathlib import Path

import polars as pl

from fitline.tables.limits import Limits
from fitline.tables.readers.body import Body
from fitline.tables.readers.header import Row
from fitline.tables.types.text import MISSING_MARKS, trim

_WHOLE = re.compile(r"-?(0|[1-9][0-9]{0,17})")
_NOT_WHOLE = -(2**63)
_PLAIN_DECIMALS = (frozenset[str](), False)
_DECIMAL = re.compile(r"-?[0-9]*\.?[0-9]*([eE][-+]?[0-9]+)?")
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")


def read_quickly(
    path: Path,
    delimiter: str,
    start: int,
    first: Sequence[Row],
    as_numbers: Sequence[bool],
    limits: Limits,
) -> Body | None:
    """The rows from line `start`, or None where the file needs to be read row by row."""
    with path.open("rb") as file:
        head = file.read(2**20)
    # Polars takes `x^` for the start of a compressed file, and a quote after a space for text.
    is_mistaken = head.startswith((b"x^", b"x\x01", b"x\xda")) or f'{delimiter} "'.encode() in head
    if is_mistaken or len(delimiter.encode()) > 1:
        return None
    names = [str(at) for at in range(len(as_numbers))]
    # Some programs end each row, but not the header, with a delimiter.
    spare = ["spare"] if first and len(first[0]) == len(names) + 1 else []
    tops = dict(zip(names, zip_longest(*first, fillvalue=""), strict=False))
    scan = partial(
        pl.scan_csv,
        path,
        glob=False,
        has_header=False,
        separator=delimiter,
        skip_lines=start - 1,
        missing_columns="insert",
    )
    try:
        file_lines = pl.scan_lines(path, glob=False)
        last_line = file_lines.select(pl.len()).collect().item()
        tops = {name: tops.get(name, ()) for name in compress(names, as_numbers)}
        fit = partial(limits.check_shape, last_line - start + 1, len(names))
        frame = _collect(scan, dict.fromkeys(names + spare, pl.String()), tops, fit)
        if frame.is_empty() or (spare and frame["spare"].count()):
            return None

        heights = pl.repeat(1, len(frame), dtype=pl.Int64, eager=True)
        if start + len(frame) - 1 != last_line and pl.String in frame.dtypes:
            text = pl.col(pl.String).str
            frame = frame.with_columns(text.replace_all("\r\n", "\n", literal=True))
            heights += frame.select(pl.sum_horizontal(text.count_matches("\n"))).to_series()
        if start + heights.sum() - 1 != last_line:
            return None
        frame = frame.lazy().with_columns(trim(pl.col(pl.String))).collect()
        lines = heights.cum_sum() - heights + start
        columns = [frame[name].alias("") for name in names]
        return Body(columns, lines, _widths(file_lines, delimiter, columns, lines, heights))
    except pl.exceptions.PolarsError:
        return None


def _collect(
    scan: Callable[..., pl.LazyFrame],
    schema: dict[str, pl.DataType],
    tops: Mapping[str, Row],
    check_fit: Callable[[int], None],
) -> pl.DataFrame:
    """The frame, where each column in `tops` that is plain numbers throughout is numbers."""
    groups: dict[tuple[frozenset[str], bool], list[str]] = defaultdict(list)
    for name, top in tops.items():
        marks = frozenset(cell for cell in top if cell.lower() in MISSING_MARKS)
        cells = set(top) - marks - {""}
        if (is_whole := all(map(_WHOLE.fullmatch, cells))) or _are_decimals(cells):
            groups[marks, is_whole].append(name)
    numbers = {kind: _numbers(pl.col(names), *kind) for kind, names in groups.items()}
    check_fit(count := sum(map(len, groups.values())))

    text, frame = scan(schema=schema), None
    # The parser's own floats are the quickest, but it gives up at the first odd cell.
    if direct := dict.fromkeys(groups.get(_PLAIN_DECIMALS, ()), pl.Float64()):
        with suppress(pl.exceptions.ComputeError):
            others = (number for kind, number in numbers.items() if kind != _PLAIN_DECIMALS)
            frame = scan(schema=schema | direct).with_columns(others).collect(engine="streaming")
    if frame is None:
        frame = text.with_columns(numbers.values()).collect(engine="streaming")

    odd = {name for names in groups.values() for name in names if _is_odd(frame[name])}
    marked = {name for (marks, _), names in groups.items() if marks for name in names}
    odd |= {name for name in marked if not frame[name].count()}
    # A row of marks such as NA must not pass for an empty row.
    if marked and frame.select(pl.all_horizontal(pl.all().is_null()).any()).item():
        odd |= marked
    check_fit(count - len(odd))
    return frame.with_columns(text.select(*odd).collect(engine="streaming")) if odd else frame


def _are_decimals(cells: set[str]) -> bool:
    shows_point = any("." in cell and not _THOUSANDS.fullmatch(cell) for cell in cells)
    return shows_point and all(map(_DECIMAL.fullmatch, cells))


def _is_odd(cells: pl.Series) -> bool:
    return cells.min() == _NOT_WHOLE if cells.dtype == pl.Int64 else not math.isfinite(cells.sum())


def _numbers(text: pl.Expr, marks: frozenset[str], is_whole: bool) -> pl.Expr:
    """Plain numbers, with NaN or `_NOT_WHOLE` for any other text."""
    if marks:
        text = pl.when(~text.is_in(list(marks))).then(text)
    number = text.cast(pl.Float64, strict=False).fill_null(math.nan)
    if is_whole:
        # A later 1.234 may be a thousand, and a later 007 makes the column one of codes.
        is_code = text.is_between(pl.lit("00"), pl.lit("0:"))
        number = pl.when(~is_code).then(text.cast(pl.Int64, strict=False)).fill_null(_NOT_WHOLE)
    return pl.when(text.is_not_null()).then(number)


def _widths(
    file_lines: pl.LazyFrame,
    delimiter: str,
    columns: list[pl.Series],
    lines: pl.Series,
    heights: pl.Series,
) -> pl.Series:
    """Polars pads short rows without a word, so count the cells of those that end in a gap."""
    widths = pl.repeat(len(columns), len(lines), dtype=pl.Int64, eager=True)
    suspects = (columns[-1].is_null() & (heights == 1)).arg_true()
    if len(suspects):
        line = pl.nth(0).str
        count = (line.count_matches(delimiter, literal=True) + 1) * (line.strip_chars(" \r") != "")
        counts = file_lines.select(count).collect(engine="streaming").to_series()
        found = counts.gather(lines.gather(suspects) - 1).cast(pl.Int64)
        widths.scatter(suspects, found.clip(upper_bound=len(columns)))
    return widths
