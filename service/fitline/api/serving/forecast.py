"""`POST /forecast`, for rows in JSON or in files."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field, create_model

from fitline.api.access import needs
from fitline.api.bodies import Upload, receive_uploads
from fitline.api.body_schemas import FILE, READING_FIELDS, Interval, Records, json_body
from fitline.api.service import REF_FORMS, Service, ServiceDep
from fitline.api.serving import predicting, replies, rows
from fitline.api.serving.forecast_tables import TABLES, Tables, from_files, from_json
from fitline.api.serving.forecasting import as_forecaster, write_forecast
from fitline.api.serving.predicting import Question
from fitline.api.serving.replies import Reply
from fitline.api.spool import SMALL_BYTES, Share
from fitline.errors import BadInput, Notice, listed
from fitline.inference.outputs import QUANTILES, Quantile
from fitline.store.datasets import limits
from fitline.tables.options import ReadOptions

# The longest body whose rows the event loop reads itself.
QUICK_BYTES = 2**13


class ForecastRequest(BaseModel, extra="forbid", strict=True):
    model: str = Field(description=REF_FORMS)
    series: Records | None = Field(
        default=None, description="The series to forecast, each by its keys. By default all."
    )
    future: Records | None = Field(
        default=None, description="The known columns, for each series and period to forecast."
    )
    history: Records | None = Field(
        default=None, description="Past rows with the target, to add or replace for this call."
    )
    interval: Interval = None
    quantiles: Annotated[list[Quantile], QUANTILES] | None = None


class ForecastRow(BaseModel, extra="allow"):
    """It starts with the series' keys and the time, under their own names."""

    prediction: float = Field(examples=[412.0])
    lower: float | None = Field(default=None, examples=[371.2])
    upper: float | None = Field(default=None, examples=[460.9])
    quantiles: dict[str, float] | None = Field(default=None, description="By level.")


class ForecastReply(BaseModel):
    model: str = Field(description="The id of the model that answered.")
    rows: list[ForecastRow] = Field(description="`horizon` rows a series, in order of time.")
    warnings: list[Notice]


FormQuery: Any = create_model(
    "FormQuery",
    __config__={"extra": "forbid"},
    model=(str | None, Field(None, description="Give this only where the body is files, or none.")),
    interval=(Interval, None),
    quantile=(Annotated[list[Quantile], QUANTILES], []),
    **READING_FIELDS,
)
_BODIES = {
    replies.JSON: json_body(
        ForecastRequest, next={"model": "visitors", "interval": 0.8, "quantiles": [0.95]}
    ),
    "multipart/form-data": {
        "schema": {"type": "object", "properties": dict.fromkeys(TABLES, FILE["schema"])}
    },
}

router = APIRouter(tags=["Forecasts"])


@router.post(
    "/forecast",
    response_model=ForecastReply,
    response_description=replies.BY_ACCEPT,
    openapi_extra={"requestBody": {"required": True, "content": _BODIES}},
)
@needs("predict")
async def forecast(
    service: ServiceDep, request: Request, query: Annotated[FormQuery, Query()]
) -> Response:
    """The next `horizon` periods of each series.

    With `?model=`, the form's fields `series`, `future` and `history` are files in any format.
    """
    new_reply = replies.reply_for(request.headers.get("accept", ""))
    if not request.scope["query_string"]:
        return await rows.with_body(service, request, partial(_answer_json, service, new_reply))
    return await _answer_files(service, request, new_reply, query)


async def _answer_files(
    service: Service, request: Request, new_reply: Callable[..., Reply], query: Any
) -> Response:
    if query.model is None:
        raise BadInput(
            "invalid_request",
            f"{listed(request.query_params)} in the query goes with files and `?model=`. "
            "With JSON, put every field in the body.",
        )
    question = Question(await predicting.load(service, query.model), query.interval, query.quantile)
    layout = as_forecaster(question.model).forecaster.layout
    options = ReadOptions(**query.model_dump(include=set(READING_FIELDS)))
    async with receive_uploads(request, service.store, ["file", *TABLES]) as uploads:
        _check_form(uploads)
        paths = {name: uploads[name].path for name in TABLES if name in uploads}
        read = partial(from_files, layout, paths, options, limits(service.settings))
        is_small = all(upload.is_small for upload in uploads.values())
        return await _respond(service, question, read, new_reply, is_small, is_quick=False)


async def _answer_json(service: Service, new_reply: Callable[..., Reply], body: bytes) -> Response:
    if not body or body[:64].lstrip()[:1] not in b"{":
        raise BadInput(
            "invalid_json",
            'The body is not a JSON object such as {"model": …}. To send files, name the model in '
            "the query: curl '/forecast?model=REF' -F future=@plan.csv.",
        )
    asked = await rows.parse_request(service, ForecastRequest, body)
    model = await predicting.load(service, asked.model)
    question = Question(model, asked.interval, asked.quantiles or ())
    read = partial(from_json, {name: getattr(asked, name) for name in TABLES})
    # New history is fitted, which takes as long as its series are.
    is_quick = len(body) <= QUICK_BYTES and not asked.history
    return await _respond(service, question, read, new_reply, len(body) <= SMALL_BYTES, is_quick)


async def _respond(
    service: Service,
    question: Question,
    read: Callable[[], Tables],
    new_reply: Callable[..., Reply],
    is_small: bool,
    is_quick: bool,
) -> Response:
    """On the event loop, on a thread for small work, or in turn with the large."""
    predictor, pools = as_forecaster(question.model), service.pools
    tables = read() if is_quick else await pools.run("predict", read, is_small=is_small)
    seconds = tables.seconds_for(predictor, question)
    write = partial(write_forecast, service.store, question, tables, new_reply)
    if is_quick and seconds < predicting.QUICK_S:
        return write()
    if not (is_small := seconds < predicting.SMALL_S):
        await Share(service.store).wait_for_room()
    return await pools.run("predict", write, is_small=is_small)


def _check_form(uploads: Mapping[str, Upload]) -> None:
    has_bare_file = "file" in uploads and uploads["file"].path.stat().st_size
    if has_bare_file or not uploads or any(upload.fields for upload in uploads.values()):
        raise BadInput(
            "invalid_form",
            f"With `?model=`, the body is a form with any of the files {listed(TABLES)}, as "
            "`curl -F future=@plan.csv` sends. Put options in the query, or send only JSON.",
        )
