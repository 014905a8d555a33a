"""A dataset's columns, read a few at a time so that a large table is never in memory whole."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fitline.errors import BadInput, quoted, suggest
from fitline.inference.compiled import Flags, Floats
from fitline.inference.schema import Feature
from fitline.tables.columns import ORDERED, QUANTITIES, Column

OUTLIER_Z = 3.0
_CELLS_AT_ONCE = 8_000_000
# An axis that reached the largest float would have no room for its margins.
_MAX_VALUE = 1e300


@dataclass(frozen=True, eq=False)
class Columns:
    frame: pl.LazyFrame
    layout: Sequence[Column]
    rows: int

    def named(self, name: str) -> Column:
        for column in self.layout:
            if column.name == name:
                return column
        hint = suggest(name, (column.name for column in self.layout))
        raise BadInput("unknown_column", f"The dataset has no column {quoted(name)}. {hint}")

    def chosen(self, names: Sequence[str]) -> list[Column]:
        """The named columns, or all where none is named."""
        return [self.named(name) for name in dict.fromkeys(names)] or list(self.layout)

    def target(self, name: str) -> Column:
        if (column := self.named(name)).type not in QUANTITIES:
            detail = f"target: {quoted(name)} is a {column.type} column. Choose a number column."
            raise BadInput("target_not_a_number", detail)
        return column

    def read(self, wanted: Sequence[Column]) -> Iterator[tuple[Column, pl.Series]]:
        indices = {column.name: index for index, column in enumerate(self.layout)}
        step = max(_CELLS_AT_ONCE // max(self.rows, 1), 1)
        for start in range(0, len(wanted), step):
            some = wanted[start : start + step]
            # Polars reads some names as patterns, so columns go by their indices.
            picks = (pl.nth(indices[each.name]).alias(str(n)) for n, each in enumerate(some))
            yield from zip(some, self.frame.select(picks).collect().get_columns(), strict=True)


def is_numeric(column: Column) -> bool:
    return column.type in (*ORDERED, "boolean")


def numbers_of(column: Column, cells: pl.Series) -> Floats:
    """A numeric column with NaN for a missing value, and a date as days since 1970."""
    values: Floats = Feature(column.name, column.type).raw(cells).to_numpy()
    return values.clip(-_MAX_VALUE, _MAX_VALUE)


@np.errstate(all="ignore")
def z_scores(values: Floats) -> Floats:
    """How many standard deviations each value is from the mean. NaN where none varies."""
    is_missing = np.isnan(values)
    known = values[~is_missing] if is_missing.any() else values
    if not len(known) or (low := known.min()) == (high := known.max()):
        return np.full(len(values), np.nan)
    # A power of two divides exactly, and keeps the squares of huge numbers finite.
    scores: Floats = values / 2.0 ** (np.frexp(max(-low, high))[1] - 1)
    scores[is_missing] = 0
    scores -= scores.sum() / len(known)
    scores[is_missing] = 0
    scores /= np.sqrt(np.einsum("i,i", scores, scores) / len(known))
    scores[is_missing] = np.nan
    return scores


def are_outliers(column: Column, scores: Floats, z: float = OUTLIER_Z) -> Flags:
    """By z-scores. It takes a number with three values or more: a rare 1 among 0s is none."""
    if column.type not in QUANTITIES:
        return np.zeros(len(scores), dtype=bool)
    is_outlier: Flags = np.abs(scores) > z
    if is_outlier.any() and not ((scores > np.nanmin(scores)) & (scores < np.nanmax(scores))).any():
        is_outlier[:] = False
    return is_outlier
