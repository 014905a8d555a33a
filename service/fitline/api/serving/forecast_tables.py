"""The rows that a request for a forecast brings, from JSON or from files."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from fitline.api.body_schemas import as_array
from fitline.api.serving.predicting import Question
from fitline.errors import BadInput, Notice, TooLarge, quoted
from fitline.inference.series.layout import SeriesLayout
from fitline.inference.series.predictor import ForecastPredictor
from fitline.inference.series.records import Records
from fitline.tables.limits import Limits
from fitline.tables.read import ReadOptions, read_for

TABLES = ("series", "future", "history")
# Each is a dict until it has been read.
MAX_SENT_ROWS = 500_000
# Roughly, to read a row, to write one, and to fit a period of history again.
_READ_ROW_S, _WRITE_ROW_S, _REFIT_PERIOD_S = 1e-5, 3e-6, 1e-6


@dataclass(frozen=True)
class Tables:
    series: Records | None = None
    future: Records = ()
    history: Records = ()
    warnings: list[Notice] = field(default_factory=list)

    def seconds_for(self, predictor: ForecastPredictor, question: Question) -> float:
        """At most, since any row of history may start a series."""
        past = predictor.forecaster.history
        count = len(self.series) if self.series else len(past) + len(self.history)
        rows, sent = count * predictor.horizon, len(self.future) + len(self.history)
        refitted = (count + len(self.history)) * past.lengths.max() if self.history else 0
        others = rows * _WRITE_ROW_S + sent * _READ_ROW_S + refitted * _REFIT_PERIOD_S
        return question.seconds_for(rows) + others


def from_json(given: Mapping[str, object]) -> Tables:
    tables = {}
    for name, value in given.items():
        if value is not None:
            tables[name] = records = list(islice(as_array(value, name), MAX_SENT_ROWS + 1))
            _check_count(name, len(records))
            for row in (row for row, record in enumerate(records) if type(record) is not dict):
                detail = f"{name}: row {row} is {quoted(records[row])}, and not an object."
                raise BadInput("invalid_row", f"{detail} Send objects keyed by column.")
    return Tables(**tables)


def from_files(
    layout: SeriesLayout, paths: Mapping[str, Path], options: ReadOptions, limits: Limits
) -> Tables:
    dated = layout.schema.features
    features = {"series": layout.keys, "future": dated, "history": (*dated, layout.target)}
    tables = Tables()
    for name, path in paths.items():
        try:
            table = read_for(path, [each.column for each in features[name]], options, limits)
        except BadInput as problem:
            raise BadInput(problem.code, f"{name}: {problem.detail}") from None
        _check_count(name, len(table.frame))
        records = [row for part in table.frame.iter_slices() for row in part.to_dicts()]
        tables = replace(tables, **{name: records}, warnings=tables.warnings + table.warnings)
    return tables


def _check_count(name: str, rows: int) -> None:
    if rows > MAX_SENT_ROWS:
        raise TooLarge(
            "too_many_rows",
            f"{name}: there are more than the limit of {MAX_SENT_ROWS:,} rows. Send fewer series "
            "at a time. The model has its own history, so it needs only new or changed rows.",
        )
