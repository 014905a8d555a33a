"""A forecast as a reply. This blocks."""

from collections.abc import Callable, Iterator
from typing import Any

import polars as pl
from fastapi import Response

from fitline.api.serving.forecast_tables import Tables
from fitline.api.serving.model_cache import LoadedModel
from fitline.api.serving.predicting import Question
from fitline.api.serving.replies import (
    CELLS_AT_ONCE,
    JSON,
    JsonArray,
    JsonReply,
    Reply,
    json_pieces,
)
from fitline.api.spool import Spool
from fitline.cancellation import checkpoint
from fitline.errors import BadInput, quoted
from fitline.inference.series.layout import SeriesLayout
from fitline.inference.series.outlook import Outlook, outlook
from fitline.inference.series.predictor import ForecastPredictor
from fitline.store.store import Store


def as_forecaster(model: LoadedModel) -> ForecastPredictor:
    if not isinstance(model.predictor, ForecastPredictor):
        raise BadInput(
            "not_a_forecast",
            f"The model {model.id} is a regression, with no series. Send it rows at /predict, or "
            'train with "forecast": {"time": COLUMN, "series": [COLUMNS], "horizon": STEPS}.',
        )
    return model.predictor


def write_forecast(
    store: Store, question: Question, tables: Tables, new_reply: Callable[..., Reply]
) -> Response:
    model, interval, quantiles = question
    predictor = as_forecaster(model)
    ahead = outlook(predictor, tables.series, tables.history, tables.future, interval, quantiles)
    ahead.answer.warnings[:0] = tables.warnings
    _check_names(ahead)
    spool = Spool(store)
    if new_reply is not JsonReply:
        labels = _typed_labels(predictor.forecaster.layout, ahead)
        with new_reply(spool, kept=lambda: labels) as reply:
            return reply.at_once(model.id, ahead.answer)
    with JsonReply(spool):
        rows, warnings = JsonArray(spool), list(map(vars, ahead.answer.warnings))
        for records in _records(ahead):
            rows.add_items(records)
        body = {"model": model.id, "rows": rows, "warnings": warnings}
        return spool.response(json_pieces(body), JSON)


def _check_names(ahead: Outlook) -> None:
    outputs = {*ahead.answer.columns(), *(["quantiles"] if ahead.answer.quantiles else [])}
    for name in outputs.intersection(ahead.labels):
        raise BadInput(
            "duplicate_column",
            f"The reply has a {quoted(name)} of its own, and so has the model's table. "
            "Rename that column and train again, or send the rows to /predict.",
        )


def _records(ahead: Outlook) -> Iterator[list[dict[str, Any]]]:
    """The reply's rows, a few at a time."""
    answer = ahead.answer
    numbers = {"prediction": answer.predictions, **answer.bounds()}
    quantiles = {str(level): values for level, values in (answer.quantiles or {}).items()}
    step = CELLS_AT_ONCE // (len(ahead.labels) + len(numbers) + len(quantiles))
    for start in range(0, len(answer.predictions), step):
        checkpoint()
        rows = slice(start, start + step)
        columns: dict[str, list[Any]] = {name: cells[rows] for name, cells in ahead.labels.items()}
        columns |= {name: values[rows].tolist() for name, values in numbers.items()}
        if quantiles:
            columns["quantiles"] = _by_row(
                {k: each[rows].tolist() for k, each in quantiles.items()}
            )
        yield _by_row(columns)


def _by_row(columns: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _typed_labels(layout: SeriesLayout, ahead: Outlook) -> pl.DataFrame:
    columns = {name: pl.Series(cells, strict=False) for name, cells in ahead.labels.items()}
    if (times := columns[layout.time.name]).dtype == pl.String:
        typed = times.str.to_datetime() if "T" in times[0] else times.str.to_date()
        columns[layout.time.name] = typed
    return pl.DataFrame(columns)
