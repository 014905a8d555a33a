"""From JSON's rows or columns to the raw matrix, with no data frame."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import chain
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitline.api.serving.json_body import Array, pieces
from fitline.errors import BadInput, quoted
from fitline.inference.compiled import Floats
from fitline.inference.schema import UNSEEN, Feature, Raw, Schema
from fitline.tables.names import positions
from fitline.tables.types.conform import read_cells

Piece = list[Any] | Floats

_CELLS_AT_ONCE = 4096
# The types of cell that NumPy turns into a column's raw values as they are.
_PLAIN: dict[str, set[type]] = {"number": {float, int, NoneType}, "boolean": {bool, NoneType}}
_PLAIN["duration"] = _PLAIN["number"]


def from_records(schema: Schema, rows: Array, first_row: int = 0) -> Raw:
    """Rows that are objects, keyed by column."""
    reader = _Reader(schema, first_row)
    return reader.read(rows, reader.records, as_numbers=False)


def from_lists(schema: Schema, columns: Sequence[str], data: Array, first_row: int = 0) -> Raw:
    """Rows that are lists, in the order of `columns`."""
    reader, indices = _Reader(schema, first_row), positions(columns, schema.names, "The input")
    convert = partial(reader.lists, indices, len(columns))
    return reader.read(data, convert, as_numbers=schema.is_all_numbers)


def from_columns(
    schema: Schema,
    names: Sequence[str],
    columns: Sequence[Array | NDArray[Any]],
    first_row: int = 0,
) -> Raw:
    """Whole columns. In an array of numbers, which must not be infinite, NaN is missing."""
    reader = _Reader(schema, first_row)
    own = [columns[index] for index in positions(names, schema.names, "The input")]
    raws = dict(zip(schema.names, map(reader.column, schema.features, own), strict=True))
    shortest, longest = (pick(raws, key=lambda name: len(raws[name])) for pick in (min, max))
    if len(raws[shortest]) != len(raws[longest]):
        raise BadInput(
            "uneven_columns",
            f"Column {quoted(shortest)} has {len(raws[shortest])} values, but {quoted(longest)} "
            f"has {len(raws[longest])}. Give each a value for every row, or null if missing.",
        )
    return reader.finish(np.column_stack(list(raws.values())))


class _Reader:
    """Turns runs of cells into raw values, counting rows and noting unseen categories."""

    def __init__(self, schema: Schema, first_row: int) -> None:
        self.schema = schema
        self.rows_read = self.first_row = first_row
        self.unseen: dict[Feature, dict[object, None]] = {}
        self.texts: dict[Feature, list[Any]] = {schema.features[at]: [] for at in schema.texts}

    def read(self, array: Array, convert: Callable[[Piece], Floats], as_numbers: bool) -> Raw:
        if isinstance(array, list):
            return self.finish(convert(array))
        blocks = []
        for piece in array.pieces(as_numbers):
            blocks.append(convert(piece))
            self.rows_read += len(piece)
        return self.finish(np.concatenate(blocks))

    def finish(self, firsts: Floats) -> Raw:
        matrix = self.schema.with_texts(self.schema.without_codes(firsts), [*self.texts.values()])
        return matrix, [feature.unseen_notice(levels) for feature, levels in self.unseen.items()]

    def records(self, rows: Piece) -> Floats:
        names = self.schema.names
        try:
            cells = [row[name] for row in rows for name in names]
        except (LookupError, TypeError):
            cells = list(chain.from_iterable(map(self._by_loose_names, rows, self._numbers(rows))))
        return self._matrix(cells)

    def lists(self, indices: list[int], width: int, rows: Piece) -> Floats:
        if isinstance(rows, np.ndarray):
            if rows.shape[1:] == (width,):
                return rows if indices == list(range(width)) else rows.take(indices, axis=1)
            rows = list(rows.tolist())
        for number, row in enumerate(rows, self.rows_read):
            if type(row) is not list or len(row) != width:
                found = f"has {len(row)} values" if type(row) is list else f"is {quoted(row)}"
                raise BadInput(
                    "ragged_row",
                    f"Row {number} {found}, but there are {width} columns. "
                    "Make each row a list with a value for every column, or null if missing.",
                )
        return self._matrix([row[index] for row in rows for index in indices])

    def column(self, feature: Feature, cells: Array | NDArray[Any]) -> Floats:
        is_number = feature.type == "number"
        if not isinstance(cells, np.ndarray):
            runs = pieces(cells, is_number)
        elif is_number and cells.dtype.kind in "fiu":
            return cells.astype(np.float64, copy=False)
        else:
            runs = (run.tolist() for run in np.array_split(cells, 1 + len(cells) // _CELLS_AT_ONCE))
        self.rows_read, blocks = self.first_row, []
        for run in runs:
            if isinstance(run, np.ndarray) and run.ndim == 1:
                blocks.append(run)
            else:
                raws = self._raws(feature, run if isinstance(run, list) else run.tolist())
                blocks.append(np.array(raws, dtype=np.float64))
            self.rows_read += len(run)
        return np.concatenate(blocks)

    def _numbers(self, rows: Piece) -> range:
        return range(self.rows_read, self.rows_read + len(rows))

    def _by_loose_names(self, row: object, number: int) -> list[object]:
        if not isinstance(row, Mapping):
            raise BadInput(
                "invalid_row",
                f"Row {number} is not an object. Send rows such as "
                f"{{{quoted(self.schema.names[0])}: …}}, or use `columns` and `data`.",
            )
        cells = list(row.values())
        return [cells[index] for index in positions(list(row), self.schema.names, f"Row {number}")]

    def _matrix(self, cells: list[Any]) -> Floats:
        """`cells` holds row after row of the features' values."""
        width = len(self.schema.features)
        if not (self.schema.is_all_numbers and _PLAIN["number"].issuperset(map(type, cells))):
            for index, feature in enumerate(self.schema.features):
                cells[index::width] = self._raws(feature, cells[index::width])
        return np.fromiter(cells, np.float64, len(cells)).reshape(-1, width)

    def _raws(self, feature: Feature, cells: list[Any]) -> list[Any]:
        """One column's cells as raw values, with None for a missing value."""
        if feature.text_width:
            # Spaces at an end are common in text, and would send a cell the slow way.
            cells = [cell.strip() or None if type(cell) is str else cell for cell in cells]
            cells = read_cells(feature.column, cells, self._numbers(cells))
            self.texts[feature] += cells
        plain = _PLAIN.get(feature.type, {NoneType})
        if plain.issuperset(map(type, cells)):
            return cells
        codes, spelt = feature.exact_codes, []
        for row, cell in enumerate(cells):
            if type(cell) is str and cell in codes:
                cells[row] = codes[cell]
            elif type(cell) not in plain:
                spelt.append(row)
        if spelt:
            numbers = [self.rows_read + row for row in spelt]
            values = read_cells(feature.column, [cells[row] for row in spelt], numbers)
            for row, value in zip(spelt, values, strict=True):
                cells[row] = feature.raw_value(value)
                if feature.has_levels and cells[row] == UNSEEN:
                    self.unseen.setdefault(feature, {})[value] = None
        return cells
