"""Reading the columns of standard CSV on every core, with plain numbers never held as text."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress

import polars as pl

from fitline.tables.cell_text import LIKE_THOUSANDS, MISSING_MARKS
from fitline.tables.limits import Limits
from fitline.tables.readers.header import Row

_WHOLE = re.compile(r"-?(0|[1-9][0-9]{0,17})")
_NOT_WHOLE = -(2**63)
_THOUSANDS = re.compile(LIKE_THOUSANDS)
_PLAIN_DECIMALS = (frozenset[str](), False)
_DECIMAL = re.compile(r"-?[0-9]*\.?[0-9]*([eE][-+]?[0-9]+)?")


def read_columns(
    scan: Callable[..., pl.LazyFrame],
    shape: tuple[int, int],
    samples: Mapping[int, Row],
    limits: Limits,
    extra_columns: int = 0,
) -> pl.DataFrame:
    """Columns of text, except those in `samples` that are plain numbers throughout."""
    schema = {str(at): pl.String() for at in range(shape[1] + extra_columns)}
    groups: dict[tuple[frozenset[str], bool], list[str]] = defaultdict(list)
    for at, sample in samples.items():
        marks = frozenset(cell for cell in sample if cell.lower() in MISSING_MARKS)
        cells = set(sample) - marks - {""}
        if (is_whole := all(map(_WHOLE.fullmatch, cells))) or _are_decimals(cells):
            groups[marks, is_whole].append(str(at))
    numbers = {kind: _numbers(pl.col(names), *kind) for kind, names in groups.items()}
    limits.check_shape(*shape, count := sum(map(len, groups.values())))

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
    limits.check_shape(*shape, count - len(odd))
    return frame.with_columns(text.select(*odd).collect(engine="streaming")) if odd else frame


def _are_decimals(cells: set[str]) -> bool:
    shows_point = any("." in cell[:-1] and not _THOUSANDS.match(cell) for cell in cells)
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
