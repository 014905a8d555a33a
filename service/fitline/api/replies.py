"""A prediction as JSON, CSV or Arrow."""

import io
import json
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from typing import Any

import orjson
import polars as pl
from fastapi import Response

from fitline.api.predicting import Prediction
from fitline.inference.compiled import Floats

JSON, CSV, PARQUET = "application/json", "text/csv", "application/vnd.apache.parquet"
BYTES = "application/octet-stream"
ARROW_STREAM = "application/vnd.apache.arrow.stream"
ARROW_FILE = "application/vnd.apache.arrow.file"
MODEL_HEADER, WARNINGS_HEADER = "Fitline-Model", "Fitline-Warnings"

# Writing JSON holds the interpreter's lock, so a long array is written this much at a time.
CELLS_AT_ONCE = 8192
# Proxies refuse a reply whose headers are much longer.
MOST_WARNING_BYTES = 3000

_TABLE_WRITERS: dict[str, Callable[[pl.DataFrame, io.BytesIO], object]] = {
    CSV: pl.DataFrame.write_csv,
    ARROW_STREAM: pl.DataFrame.write_ipc_stream,
    ARROW_FILE: pl.DataFrame.write_ipc,
}


@lru_cache(maxsize=256)
def preferred(accept: str, offered: tuple[str, ...]) -> str:
    """The offered media type that an Accept header likes best, or else the first."""
    wishes: list[tuple[str, int, str]] = []
    for wish in accept.lower().replace(" ", "").split(","):
        media_type, _, quality = wish.partition(";q=")
        # Qualities are `0.x` or `1`, so they sort as text.
        quality = quality.rstrip("0").rstrip(".") if quality else "1"
        if (media_type := media_type.partition(";")[0]) in offered and quality.strip("0"):
            wishes.append((quality, -len(wishes), media_type))
    return max(wishes)[2] if wishes else offered[0]


@lru_cache(maxsize=256)
def writer_for(accept: str) -> Callable[[Prediction], Response]:
    media_type = preferred(accept, (JSON, *_TABLE_WRITERS))
    return as_json if media_type == JSON else partial(_as_table, media_type)


def as_json(prediction: Prediction) -> Response:
    answer = prediction.answer
    reply = {"model": prediction.model.id, "predictions": json_array(answer.predictions)}
    for name, values in (("lower", answer.lower), ("upper", answer.upper), ("std", answer.std)):
        if values is not None:
            reply[name] = json_array(values)
    if prediction.contributions is not None:
        names, base = prediction.model.predictor.schema.names, prediction.base

        def explained(row: list[float]) -> dict[str, Any]:
            return {"base": base, "contributions": dict(zip(names, row, strict=True))}

        reply["explanations"] = json_array(prediction.contributions, explained)
    reply["warnings"] = [vars(notice) for notice in answer.warnings]
    return json_response(reply)


def json_array(values: Floats, shape_row: Callable[[Any], Any] | None = None) -> Any:
    """What to put in a `json_response` for these values, or for `shape_row` of each of them."""
    if values.size <= CELLS_AT_ONCE:
        return list(map(shape_row, values.tolist())) if shape_row else values
    step = max(1, CELLS_AT_ONCE * len(values) // values.size)
    runs = (values[start : start + step] for start in range(0, len(values), step))
    shaped: Iterable[Any] = (
        (list(map(shape_row, run.tolist())) for run in runs) if shape_row else runs
    )
    return orjson.Fragment(b"[%b]" % b",".join(dumps(run)[1:-1] for run in shaped))


def dumps(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY)


def json_response(reply: Mapping[str, Any], headers: Mapping[str, str] | None = None) -> Response:
    return Response(dumps(reply), headers=headers, media_type=JSON)


def _headers_for(prediction: Prediction) -> dict[str, str]:
    """The model's id and the warnings, for a reply whose body has no place for them."""
    headers = {MODEL_HEADER: prediction.model.id}
    notices: list[dict[str, Any]] = []
    room = MOST_WARNING_BYTES
    for notice in prediction.answer.warnings:
        room -= len(json.dumps(vars(notice)))
        if room < 0:
            more = len(prediction.answer.warnings) - len(notices)
            notices.append({"code": "more_warnings", "detail": f"Ask for JSON to see {more} more."})
            break
        notices.append(vars(notice))
    if notices:
        headers[WARNINGS_HEADER] = json.dumps(notices)
    return headers


def _as_table(media_type: str, prediction: Prediction) -> Response:
    written = io.BytesIO()
    _TABLE_WRITERS[media_type](pl.DataFrame(prediction.answer.columns()), written)
    return Response(written.getbuffer(), headers=_headers_for(prediction), media_type=media_type)
