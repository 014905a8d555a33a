"""MLflow's scoring call. A client's server address is `/models/{ref}`."""

from collections.abc import Iterable
from functools import partial
from importlib.metadata import version
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field, SkipValidation

from fitline.api.access import needs
from fitline.api.body_schemas import (
    FEW,
    FILE,
    HOUSE,
    HOUSE_CSV,
    Interval,
    Lists,
    Records,
    as_array,
    json_body,
)
from fitline.api.problems import ProblemDetails
from fitline.api.service import ModelDep, Ref, ServiceDep
from fitline.api.serving import predicting, replies, rows
from fitline.api.serving.json_body import LongArray
from fitline.api.serving.protocol_errors import bad_request, route_with
from fitline.api.serving.records import from_lists, from_records
from fitline.api.serving.replies import JsonArray, Reply
from fitline.api.serving.rows import by_chunks
from fitline.api.spool import Spool
from fitline.errors import BadInput, Notice, listed
from fitline.inference.predictor import Answer
from fitline.inference.schema import Cell, Raw, Schema
from fitline.tables.options import ReadOptions

FORMS = ("dataframe_split", "dataframe_records", "instances", "inputs")
Tensor = SkipValidation[list[Cell | list[Cell] | dict[str, Cell]] | dict[str, Cell | list[Cell]]]


class DataframeSplit(BaseModel, extra="forbid"):
    columns: Annotated[list[str | int], FEW] | None = None
    index: SkipValidation[list[Cell]] | None = None
    data: Lists


class InvocationParams(BaseModel):
    interval: Interval = None


class Invocation(BaseModel):
    """Give one of the first four fields. Rows without names are in the order of the features."""

    dataframe_split: DataframeSplit | None = None
    dataframe_records: Records | None = None
    instances: Tensor | None = None
    inputs: Tensor | None = None
    params: InvocationParams | None = None


class InvocationReply(BaseModel):
    predictions: list[float] | list[dict[str, float]] = Field(
        description="With an interval, objects of `prediction`, `lower` and `upper`.",
        examples=[[324_600.0]],
    )
    warnings: list[Notice] = Field(default_factory=list, description="Absent where there are none.")


class InvocationProblem(ProblemDetails):
    error_code: str = Field(examples=["BAD_REQUEST"])
    message: str


def _error_fields(status: int, detail: str) -> dict[str, str]:
    usual = "BAD_REQUEST" if status < 500 else "INTERNAL_ERROR"
    codes = {404: "RESOURCE_DOES_NOT_EXIST", 503: "TEMPORARILY_UNAVAILABLE"}
    return {"error_code": codes.get(status, usual), "message": detail}


router = APIRouter(prefix="/models", tags=["MLflow"], route_class=route_with(_error_fields))

_BODIES = {
    replies.JSON: json_body(Invocation, records={"dataframe_records": [HOUSE]}),
    replies.CSV: FILE | {"example": HOUSE_CSV},
}


@router.post(
    "/{ref}/invocations",
    response_model=InvocationReply,
    responses=bad_request(InvocationProblem),
    openapi_extra={"requestBody": {"required": True, "content": _BODIES}},
)
@needs("predict")
async def invoke_model(service: ServiceDep, request: Request, ref: Ref) -> Response:
    """Predict as MLflow's scoring server does, from JSON or CSV."""
    model = await predicting.load(service, ref)
    schema = model.predictor.schema
    if "csv" in request.headers.get("content-type", "").lower():
        async with rows.in_file(service, request, schema, ReadOptions()) as given:
            return await predicting.respond(service, model, given, _MlflowReply)

    async def answer(body: bytes) -> Response:
        asked = await rows.parse_request(service, Invocation, body, allows_nan=True)
        given = rows.in_json(body, schema, partial(_read, schema, asked))
        interval = asked.params.interval if asked.params else None
        return await predicting.respond(service, model, given, _MlflowReply, interval)

    return await rows.with_body(service, request, answer)


@router.get("/{ref}/version", response_class=PlainTextResponse)
@needs("predict")
async def get_server_version(_: ModelDep) -> str:
    """fitline's version, bare, as MLflow's scoring server gives its own."""
    return version("fitline")


@router.get("/{ref}/health", name="check_model_health")
@router.get("/{ref}/ping")
@needs("predict")
async def ping_model(service: ServiceDep, ref: Ref) -> dict[str, str]:
    """200 once the model is loaded."""
    return {"model": (await predicting.load(service, ref)).id}


def _read(schema: Schema, asked: Invocation) -> Iterable[Raw]:
    given = [form for form in FORMS if getattr(asked, form) is not None]
    if len(given) != 1:
        raise BadInput("invalid_request", f"Give exactly one of {listed(FORMS)}.")
    if split := asked.dataframe_split:
        is_named = split.columns and split.columns != list(range(len(split.columns)))
        names = list(map(str, split.columns or ())) if is_named else schema.names
        return by_chunks(schema, partial(from_lists, schema, names), as_array(split.data, "data"))
    value = getattr(asked, given[0])
    if isinstance(value, dict) and asked.dataframe_records is None:
        columns = [
            each if isinstance(each, list | LongArray) else [each] for each in value.values()
        ]
        return rows.by_columns(schema, list(value), columns)
    array = as_array(value, given[0])
    first: object = next(iter(array), {})
    if isinstance(first, dict) or asked.dataframe_records is not None:
        return by_chunks(schema, partial(from_records, schema), array)
    if isinstance(first, list):
        return by_chunks(schema, partial(from_lists, schema, schema.names), array)
    if len(schema.names) == 1:
        return rows.by_columns(schema, schema.names, [array])
    if (count := sum(1 for _ in array)) != len(schema.names):
        detail = f"Row 0 has {count} values, but the model needs {listed(schema.names)}."
        raise BadInput("ragged_row", f"{detail} Send a list of rows, each a list.")
    return [from_lists(schema, schema.names, [list(array)])]


class _MlflowReply(Reply):
    def __init__(self, spool: Spool) -> None:
        super().__init__(spool)
        self._predictions = JsonArray(spool)

    def add(self, answer: Answer) -> None:
        if len(columns := answer.columns()) == 1:
            self._predictions.extend(answer.predictions)
        else:
            table = np.column_stack(list(columns.values()))
            self._predictions.extend(table, lambda row: dict(zip(columns, row, strict=True)))

    def finish(self, model_id: str, warnings: list[Notice]) -> Response:
        reply: dict[str, Any] = {"predictions": self._predictions}
        if warnings:
            reply["warnings"] = list(map(vars, warnings))
        headers = {replies.MODEL_HEADER: model_id}
        return self.spool.response(replies.json_pieces(reply), replies.JSON, headers)
