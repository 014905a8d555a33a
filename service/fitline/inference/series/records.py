"""Rows of JSON as a layout's raw values. A series that training never saw gets a new level."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fitline.errors import BadInput, Notice, quoted
from fitline.inference.compiled import Floats
from fitline.inference.schema import UNSEEN, Feature, Schema
from fitline.inference.series.checks import check_times
from fitline.inference.series.layout import SeriesLayout
from fitline.tables.columns import category_key
from fitline.tables.names import positions
from fitline.tables.types.conform import read_cells

Records = Sequence[Mapping[str, object]]

# Squares of anything larger overflow.
_LARGEST_VALUE = 1e150


class RecordReader:
    def __init__(self, layout: SeriesLayout) -> None:
        self.layout = layout
        """It gains the levels of new series."""
        self.notices: list[Notice] = []

    def keys(self, records: Records) -> Floats:
        if not records:
            raise BadInput("no_series", "series: name at least one, or leave it out to get all.")
        return self._read(records, self.layout.keys, "series")

    def history(self, records: Records) -> tuple[Floats, Floats]:
        """The rows that have a target, and their targets."""
        target = self.layout.target
        rows = self._dated(records, (*self.layout.schema.features, target), "history")
        if (np.abs(rows) > _LARGEST_VALUE).any():
            detail = f"history: a value is beyond {_LARGEST_VALUE:g}, which cannot be squared."
            raise BadInput("number_too_large", f"{detail} Correct it, or leave that row out.")
        if (is_empty := np.isnan(rows[:, -1])).any():
            detail = f"history: rows with no value for {quoted(target.name)} are left out."
            self.notices.append(
                Notice(code="rows_without_target", detail=detail, column=target.name)
            )
        return rows[~is_empty, :-1], rows[~is_empty, -1]

    def future(self, records: Records) -> Floats:
        if records and not self.layout.known:
            detail = "future is not used, since the model has no known columns."
            records, hint = (), "To forecast chosen dates, send them to /predict."
            self.notices.append(Notice(code="future_not_used", detail=f"{detail} {hint}"))
        return self._dated(records, self.layout.schema.features, "future")

    def _dated(self, records: Records, features: tuple[Feature, ...], field: str) -> Floats:
        rows = self._read(records, features, field)
        check_times(self.layout, rows, field)
        return rows

    def _read(self, records: Records, features: tuple[Feature, ...], field: str) -> Floats:
        rows = np.empty((len(records), len(features)))
        if not rows.size:
            return rows
        names = [feature.name for feature in features]
        try:
            cells = [_cells(record, names, number) for number, record in enumerate(records)]
            for index, column in enumerate(zip(*cells, strict=True)):
                rows[:, index] = self._raws(features[index], column)
        except BadInput as problem:
            raise BadInput(problem.code, f"{field}: {problem.detail}") from None
        return Schema(features).without_codes(rows)

    def _raws(self, feature: Feature, column: Sequence[object]) -> list[float]:
        cells = read_cells(feature.column, column)
        raws = {cell: feature.raw_value(cell) for cell in dict.fromkeys(cells)}
        if feature.has_levels and (new := [str(c) for c, raw in raws.items() if raw == UNSEEN]):
            if feature not in self.layout.keys:
                self.notices.append(feature.unseen_notice(new))
            else:
                levels = {category_key(level): level for level in new}.values()
                wider = replace(feature, levels=(*feature.levels, *levels))
                keys = tuple(wider if each is feature else each for each in self.layout.keys)
                self.layout = replace(self.layout, keys=keys)
                raws |= {level: wider.code(level) for level in new}
        return [raws[cell] for cell in cells]


def _cells(record: Mapping[str, object], names: list[str], number: int) -> list[object]:
    try:
        return [record[name] for name in names]
    except KeyError:
        cells = list(record.values())
        return [cells[index] for index in positions(list(record), names, f"Row {number}")]
