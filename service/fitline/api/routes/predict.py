from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Query, Request, Response
from pydantic import BaseModel, Field, create_model
from starlette.types import Receive, Scope, Send

from fitline.api import predicting, replies
from fitline.api.access import needs
from fitline.api.model_cache import Loaded
from fitline.api.schemas import (
    FILE,
    FORM,
    HOUSE,
    HOUSE_CSV,
    READING_FIELDS,
    Interval,
    Lists,
    Records,
    as_array,
    checked,
    json_body,
)
from fitline.api.service import Service, ServiceDep
from fitline.errors import BadInput, Notice, listed
from fitline.inference.records import Raw, from_lists, from_records
from fitline.inference.schema import Schema
from fitline.tables.options import ReadOptions

_Question = tuple[Loaded, Raw, float | None, bool]
"""The model, the rows, the interval, and whether to explain."""


class PredictRequest(BaseModel, extra="forbid", strict=True):
    """Give `rows`, or else `columns` and `data`. A missing value is null."""

    model: str = Field(description="An id, `name`, `name:3`, `name@alias` or `name@latest`.")
    rows: Records | None = Field(default=None, description="Each keyed by column.")
    columns: Annotated[list[str], Field(strict=False)] | None = None
    data: Lists | None = Field(default=None, description="Each in the order of `columns`.")
    interval: Interval = None
    explain: bool = Field(default=False, description="Add each column's share of the prediction.")


class Explanation(BaseModel):
    base: float = Field(examples=[310_400.0])
    contributions: dict[str, float] = Field(
        description="By column. With `base`, they add up to the prediction.",
        examples=[{"area": 14_200.0}],
    )


class PredictReply(BaseModel):
    model: str = Field(description="The id of the model that answered.")
    predictions: list[float] = Field(examples=[[324_600.0]])
    lower: list[float] | None = Field(default=None, examples=[[291_000.0]])
    upper: list[float] | None = Field(default=None, examples=[[358_900.0]])
    std: list[float] | None = Field(default=None, description="A Gaussian process's, with bounds.")
    explanations: list[Explanation] | None = None
    warnings: list[Notice]


FileQuery: Any = create_model(
    "FileQuery",
    __config__={"extra": "forbid"},
    model=(str | None, Field(None, description="Give this only where the body is a file.")),
    interval=(Interval, None),
    explain=(bool, False),
    **READING_FIELDS,
)
_BODIES = {
    replies.JSON: json_body(
        PredictRequest,
        rows={"model": "houses", "rows": [HOUSE], "interval": 0.9},
        columns={"model": "houses", "columns": list(HOUSE), "data": [list(HOUSE.values())]},
    ),
    **FORM,
    replies.CSV: FILE | {"example": HOUSE_CSV},
    replies.ARROW_STREAM: FILE,
}
_TABLES = dict.fromkeys((replies.CSV, replies.ARROW_STREAM, replies.ARROW_FILE), FILE)


@asynccontextmanager
async def _add_shortcut(app: FastAPI) -> AsyncIterator[None]:
    service: Service = app.state.service

    async def shortcut(scope: Scope, receive: Receive, send: Send) -> None:
        response = await _answer(service, Request(scope, receive))
        await response(scope, receive, send)

    service.shortcuts["/predict"] = shortcut
    yield


router = APIRouter(tags=["Predictions"], lifespan=_add_shortcut)


@router.post(
    "/predict",
    response_model=PredictReply,
    responses={200: {"content": _TABLES}},
    openapi_extra={"requestBody": {"required": True, "content": _BODIES}},
)
@needs("predict")
async def predict(
    service: ServiceDep, request: Request, _: Annotated[FileQuery, Query()]
) -> Response:
    """Predict for JSON rows, or with `?model=` for any file that /datasets takes.

    `Accept` chooses JSON, CSV or Arrow. The last two have their warnings in `Fitline-Warnings`.
    """
    return await _answer(service, request)


async def _answer(service: Service, request: Request) -> Response:
    write = replies.writer_for(request.headers.get("accept", ""))
    receive = _receive_file if request.scope["query_string"] else _receive_json
    model, raw, interval, explain = await receive(service, request)
    if explain and write is not replies.as_json:
        raise BadInput("invalid_request", "Explanations come only as JSON. Change `Accept`.")
    return await predicting.respond(service, model, raw, write, interval, explain)


async def _receive_file(service: Service, request: Request) -> _Question:
    asked: Any = checked(FileQuery, dict(request.query_params))
    if asked.model is None:
        raise BadInput(
            "invalid_request",
            f"{listed(request.query_params)} in the query goes with a file and `?model=`. "
            "With JSON rows, put every field in the body.",
        )
    model = await predicting.load(service, asked.model)
    options = ReadOptions(**asked.model_dump(include=set(READING_FIELDS)))
    raw = await predicting.read_file(service, request, model.predictor.schema, options)
    return model, raw, asked.interval, asked.explain


async def _receive_json(service: Service, request: Request) -> _Question:
    body = await predicting.receive_body(service, request)
    if body[:64].lstrip()[:1] not in b"{":
        raise BadInput(
            "invalid_json",
            'The body is not a JSON object such as {"model": …, "rows": […]}. '
            "To send a file, name the model in the query: /predict?model=REF.",
        )
    asked = checked(PredictRequest, await predicting.parse_object(service, body))
    model = await predicting.load(service, asked.model)
    read = _reader(asked, model.predictor.schema)
    raw = await predicting.read_json(service, len(body), read, asked.data)
    return model, raw, asked.interval, asked.explain


def _reader(asked: PredictRequest, schema: Schema) -> Callable[[], Raw]:
    if asked.rows is not None and asked.columns is None and asked.data is None:
        return partial(from_records, schema, as_array(asked.rows, "rows"))
    if asked.rows is None and asked.columns is not None and asked.data is not None:
        return partial(from_lists, schema, asked.columns, as_array(asked.data, "data"))
    raise BadInput("invalid_request", "Give either 'rows', or both 'columns' and 'data'.")
