"""A model's input columns, and the matrix of raw values that stands for rows of them.

The raw matrix has a float64 column for each feature: a number as it is, a boolean as 0 or 1, a
date as days since 1970, a time of day or a duration as seconds, and a category as its index in the
feature's levels. A missing value is NaN. A text is its length, and its bytes are packed into
further columns after all those. A category may have its words read in the same way.
"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, fields
from datetime import datetime, time, timedelta
from functools import cached_property

import numpy as np
import polars as pl

from fitline.errors import Notice, listed, quoted
from fitline.inference.compiled import MATRIX, VECTOR, Flags, Floats, Ints, compiled
from fitline.inference.serialization import stored
from fitline.inference.text import SOURCE_NAMES
from fitline.inference.words import BYTES_A_COLUMN, packed, unpacked
from fitline.tables.columns import Column, ColumnType, category_key
from fitline.tables.types.convert import missing_codes

UNSEEN = -1.0
EPOCH = datetime(1970, 1, 1)
MICROSECONDS_A_DAY = 86_400e6
# New rows often pass the training range a little, so a warning takes this share of its width.
RANGE_MARGIN = 0.5
_TEXTS_AT_ONCE = 2048

Cell = float | bool | str | None
"""A value as JSON holds it."""
Raw = tuple[Floats, list[Notice]]
"""A raw matrix, with what was noticed in making it."""


@stored("Feature")
class Feature:
    name: str
    type: ColumnType
    spelling: str = ""
    levels: tuple[str, ...] = ()
    low: float = -np.inf
    high: float = np.inf
    missing: tuple[str, ...] = ()
    notations: tuple[str, ...] = ()
    zones: tuple[str, ...] = ()
    first_year: int = Column.first_year
    text_width: int = 0
    """How many raw columns hold its bytes. With none, a text is taken as a category."""

    @classmethod
    def of(cls, column: Column) -> "Feature":
        return cls(**asdict(column))

    @cached_property
    def column(self) -> Column:
        return Column(**{field.name: getattr(self, field.name) for field in fields(Column)})

    @property
    def has_levels(self) -> bool:
        return self.type == "category" or (self.type == "text" and not self.text_width)

    @property
    def text_bytes(self) -> int:
        """How much of a cell is read."""
        return self.text_width * BYTES_A_COLUMN

    @cached_property
    def exact_codes(self) -> dict[str, float]:
        return {level: float(code) for code, level in enumerate(self.levels)}

    @cached_property
    def _loose_codes(self) -> dict[str, float]:
        return {category_key(level): code for level, code in self.exact_codes.items()}

    def code(self, level: str) -> float:
        exact = self.exact_codes.get(level)
        return self._loose_codes.get(category_key(level), UNSEEN) if exact is None else exact

    def raw(self, cells: pl.Series) -> pl.Series:
        """A typed column as raw values, with null where one is missing."""
        # Polars would read a name such as `^a$` as a pattern.
        cells = cells.alias("")
        if self.has_levels:
            present = cells.drop_nulls().unique()
            codes = pl.Series(list(map(self.code, present.to_list())), dtype=pl.Float64)
            return cells.replace_strict(present, codes, default=None, return_dtype=pl.Float64)
        if self.type == "text":
            return cells.str.len_chars().clip(upper_bound=self.text_bytes).cast(pl.Float64)
        if self.type == "datetime":
            return pl.Series(cells.dt.epoch("us").to_numpy() / MICROSECONDS_A_DAY)
        if self.type == "time":
            return cells.to_physical() / 1e9
        return cells.cast(pl.Float64)

    def raw_value(self, cell: float | bool | str | datetime | time | None) -> float:
        """One typed cell as a raw value."""
        if isinstance(cell, str):
            return self.code(cell) if self.has_levels else min(len(cell), self.text_bytes)
        if isinstance(cell, datetime):
            return (cell - EPOCH) // timedelta(microseconds=1) / MICROSECONDS_A_DAY
        if isinstance(cell, time):
            return (datetime.combine(EPOCH, cell) - EPOCH).total_seconds()
        return np.nan if cell is None else float(cell)

    def value(self, raw: float) -> Cell:
        """A raw value as a user would write it in JSON."""
        if np.isnan(raw):
            return None
        if self.has_levels:
            return None if raw == UNSEEN else self.levels[int(raw)]
        if self.type == "datetime":
            return str(np.datetime64(round(raw * 86_400), "s")).removesuffix("T00:00:00")
        if self.type == "time":
            return str((EPOCH + timedelta(seconds=round(raw))).time())
        return bool(raw) if self.type == "boolean" else float(raw)

    def unseen_notice(self, levels: Iterable[object]) -> Notice:
        detail = f"Training never saw {listed(levels)} in {quoted(self.name)}."
        instead = "Its words are still read." if self.text_width else "A neutral value is used."
        return Notice(code="unseen_category", detail=f"{detail} {instead}", column=self.name)


@stored("Schema")
class Schema:
    features: tuple[Feature, ...]

    @cached_property
    def columns(self) -> list[Column]:
        return [feature.column for feature in self.features]

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @cached_property
    def texts(self) -> dict[int, slice]:
        """By the index of each feature whose words are read, the raw columns of its bytes."""
        ends = len(self.features) + np.cumsum([each.text_width for each in self.features])
        return {
            index: slice(end - feature.text_width, end)
            for index, (feature, end) in enumerate(zip(self.features, ends.tolist(), strict=True))
            if feature.text_width
        }

    @cached_property
    def text_edges(self) -> Ints:
        return np.array([len(self.features), *(each.stop for each in self.texts.values())])

    @cached_property
    def owners(self) -> Ints:
        """For each raw column, the index of its feature. Column `i` is feature `i`'s first."""
        firsts = np.arange(len(self.features))
        return np.append(firsts, firsts.repeat([each.text_width for each in self.features]))

    @cached_property
    def sources(self) -> list[Feature]:
        """The columns that an encoder's steps read: the features, and what is made of each text."""
        firsts = (
            Feature(f"length({each.name})", "number")
            if each.type == "text" and each.text_width
            else each
            for each in self.features
        )
        made = (f"{what}({self.names[index]})" for index in self.texts for what in SOURCE_NAMES)
        return [*firsts, *(Feature(name, "number") for name in made)]

    @cached_property
    def source_owners(self) -> Ints:
        """For each of the sources, the index of its feature."""
        made = np.array(list(self.texts), np.int64).repeat(len(SOURCE_NAMES))
        return np.append(np.arange(len(self.features)), made)

    @cached_property
    def is_all_numbers(self) -> bool:
        return all(feature.type == "number" for feature in self.features)

    def matrix(self, frame: pl.DataFrame) -> Raw:
        """The raw matrix of a typed frame, with a notice for each column's unseen categories."""
        raws, notices = [], []
        for feature in self.features:
            cells = frame.get_column(feature.name).alias("")
            raws.append(raw := feature.raw(cells))
            if feature.has_levels and (unseen := raw == UNSEEN).any():
                levels = cells.filter(unseen).unique(maintain_order=True)
                notices.append(feature.unseen_notice(levels))
        matrix = pl.DataFrame({str(index): raw for index, raw in enumerate(raws)})
        texts = [frame.get_column(self.names[index]) for index in self.texts]
        return self.with_texts(matrix.to_numpy(order="c"), texts), notices

    def with_texts(self, firsts: Floats, texts: Sequence[list[str | None] | pl.Series]) -> Floats:
        """The raw matrix, from each feature's first column and the cells of each text."""
        if not texts:
            return firsts
        matrix = np.empty((len(firsts), len(self.owners)))
        matrix[:, : len(self.features)] = firsts
        for (index, columns), cells in zip(self.texts.items(), texts, strict=True):
            for start in range(0, len(matrix), _TEXTS_AT_ONCE):
                rows = slice(start, start + _TEXTS_AT_ONCE)
                matrix[rows, columns] = packed(cells[rows], self.features[index].text_width)
        return matrix

    def value(self, index: int, row: Floats) -> Cell:
        """A feature's value in a raw row, as a user would write it in JSON."""
        if index in self.texts:
            return unpacked(row[self.texts[index]]) or None
        return self.features[index].value(row[index])

    def cells(self, row: Floats) -> dict[str, Cell]:
        return {name: self.value(index, row) for index, name in enumerate(self.names)}

    @cached_property
    def _missing_codes(self) -> dict[int, list[float]]:
        codes = map(missing_codes, self.columns)
        return {index: each for index, each in enumerate(codes) if each}

    def without_codes(self, matrix: Floats) -> Floats:
        """The matrix with NaN for the codes, such as -999, that meant missing in training."""
        if self._missing_codes and not matrix.flags.writeable:
            matrix = matrix.copy()
        for index, codes in self._missing_codes.items():
            column = matrix[:, index]
            for code in codes:
                column[column == code] = np.nan
        return matrix

    @cached_property
    def training_range(self) -> tuple[Floats, Floats]:
        ranges = np.tile([-np.inf, np.inf], (len(self.owners), 1))
        ranges[: len(self.features)] = [(each.low, each.high) for each in self.features]
        return ranges[:, 0], ranges[:, 1]

    def is_beyond_training(self, matrix: Floats) -> Flags:
        lows, highs = self.training_range
        is_beyond: Flags = np.any((matrix < lows) | (matrix > highs), axis=1)
        return is_beyond

    @cached_property
    def _usual_range(self) -> tuple[Floats, Floats]:
        lows, highs = self.training_range
        margins = RANGE_MARGIN * (highs - lows)
        is_date = np.array([feature.type == "datetime" for feature in self.features])[self.owners]
        highs = highs + np.where(is_date, 0, margins)
        # A text that reaches its last column has been cut short.
        highs[self.text_edges[1:] - 1] = 0
        return lows - margins, highs

    def range_notices(self, matrix: Floats, first_row: int = 0) -> list[Notice]:
        """A notice for each column with a value far outside, or dated after, the training data."""
        outside = _first_out_of_range(matrix, *self._usual_range)
        if not len(outside):
            return []
        return [
            _range_notice(self.features[self.owners[index]], first_row + row, matrix[row, index])
            for index, row in outside
        ]


def _range_notice(feature: Feature, row: int, raw: float) -> Notice:
    if feature.text_width:
        detail = f"Only the first {feature.text_bytes:,} bytes of {quoted(feature.name)} are read"
        return Notice(
            code="text_cut_short", detail=f"{detail}, and row {row} has more.", column=feature.name
        )
    is_later = feature.type == "datetime" and raw > feature.high
    where = "after" if is_later else "far outside"
    return Notice(
        code="after_training_dates" if is_later else "outside_training_range",
        detail=f"{quoted(feature.name)} is {feature.value(raw)} in row {row}, {where} the training "
        f"data's {feature.value(feature.low)} to {feature.value(feature.high)}. "
        "The prediction is an extrapolation.",
        column=feature.name,
    )


@compiled(MATRIX, VECTOR, VECTOR)
def _first_out_of_range(matrix: Floats, lows: Floats, highs: Floats) -> Ints:
    """(column, row) of each column's first value beyond its bounds."""
    is_any = False
    for row in range(len(matrix)):
        for index in range(len(lows)):
            is_any |= (matrix[row, index] < lows[index]) | (matrix[row, index] > highs[index])
    if not is_any:
        return np.empty((0, 2), np.int64)
    first = np.full(len(lows), -1)
    for row in range(len(matrix)):
        for index in range(len(lows)):
            value = matrix[row, index]
            if (value < lows[index] or value > highs[index]) and first[index] < 0:
                first[index] = row
    indices = np.nonzero(first >= 0)[0]
    return np.column_stack((indices, first[indices]))
