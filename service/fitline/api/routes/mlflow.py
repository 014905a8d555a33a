"""MLflow's scoring call. A client's server address is `/models/{ref}`."""

from functools import partial
from typing import Any

import numpy as np
from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field, SkipValidation

from fitline.api import predicting, replies
from fitline.api.access import needs
from fitline.api.foreign import bad_request, route_with
from fitline.api.predicting import Prediction
from fitline.api.problems import ProblemDetails
from fitline.api.schemas import (
    FILE,
    HOUSE,
    HOUSE_CSV,
    Cell,
    Interval,
    Lists,
    Records,
    as_array,
    checked,
    json_body,
)
from fitline.api.service import Ref, ServiceDep
from fitline.errors import BadInput, Notice, listed
from fitline.inference.json_body import LongArray
from fitline.inference.records import Raw, from_columns, from_lists, from_records
from fitline.inference.schema import Schema
from fitline.tables.options import ReadOptions

FORMS = ("dataframe_split", "dataframe_records", "instances", "inputs")
Tensor = SkipValidation[list[Cell | list[Cell] | dict[str, Cell]] | dict[str, Cell | list[Cell]]]


class Split(BaseModel, extra="forbid"):
    columns: list[str | int] | None = None
    index: SkipValidation[list[Cell]] | None = None
    data: Lists


class InvocationParams(BaseModel):
    interval: Interval = None


class Invocation(BaseModel):
    """Give one of the first four fields. Rows without names are in the order of the features."""

    dataframe_split: Split | None = None
    dataframe_records: Records | None = None
    instances: Tensor | None = None
    inputs: Tensor | None = None
    params: InvocationParams | None = None


class InvocationReply(BaseModel):
    predictions: list[float] | list[dict[str, float]] = Field(
        description="With an interval, objects of `prediction`, `lower` and `upper`.",
        examples=[[324_600.0]],
    )
    warnings: list[Notice] = Field(default=[], description="Absent where there are none.")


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
        raw = await predicting.read_file(service, request, schema, ReadOptions())
        return await predicting.respond(service, model, raw, _write)
    body = await predicting.receive_body(service, request)
    asked = checked(Invocation, await predicting.parse_object(service, body, allows_nan=True))
    raw = await predicting.read_json(service, len(body), partial(_read, schema, asked))
    interval = asked.params.interval if asked.params else None
    return await predicting.respond(service, model, raw, _write, interval)


@router.get("/{ref}/ping")
@needs("predict")
async def ping_model(service: ServiceDep, ref: Ref) -> dict[str, str]:
    """200 once the model is loaded."""
    return {"model": (await predicting.load(service, ref)).id}


def _read(schema: Schema, asked: Invocation) -> Raw:
    given = [form for form in FORMS if getattr(asked, form) is not None]
    if len(given) != 1:
        raise BadInput("invalid_request", f"Give exactly one of {listed(FORMS)}.")
    if split := asked.dataframe_split:
        is_named = split.columns and split.columns != list(range(len(split.columns)))
        names = list(map(str, split.columns or ())) if is_named else schema.names
        return from_lists(schema, names, as_array(split.data, "data"))
    if asked.dataframe_records is not None:
        return from_records(schema, as_array(asked.dataframe_records, "dataframe_records"))
    value = getattr(asked, given[0])
    if isinstance(value, dict):
        columns = [
            each if isinstance(each, list | LongArray) else [each] for each in value.values()
        ]
        return from_columns(schema, list(value), columns)
    rows = as_array(value, given[0])
    first: object = next(iter(rows), {})
    if isinstance(first, dict):
        return from_records(schema, rows)
    if isinstance(first, list):
        return from_lists(schema, schema.names, rows)
    if len(schema.names) == 1:
        return from_columns(schema, schema.names, [rows])
    return from_lists(schema, schema.names, [list(rows)])


def _write(prediction: Prediction) -> Response:
    answer = prediction.answer
    if len(columns := answer.columns()) == 1:
        values = replies.json_array(answer.predictions)
    else:
        table = np.column_stack(list(columns.values()))
        values = replies.json_array(table, lambda row: dict(zip(columns, row, strict=True)))
    reply: dict[str, Any] = {"predictions": values}
    if answer.warnings:
        reply["warnings"] = list(map(vars, answer.warnings))
    return replies.json_response(reply, {replies.MODEL_HEADER: prediction.model.id})
