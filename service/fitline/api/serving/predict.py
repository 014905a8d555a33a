"""`POST /predict`, for JSON rows or a file."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field, create_model

from fitline.api.access import needs
from fitline.api.body_schemas import (
    FEW,
    FILE,
    FORM,
    HOUSE,
    HOUSE_CSV,
    READING_FIELDS,
    Interval,
    Lists,
    Records,
    as_array,
    json_body,
)
from fitline.api.service import REF_FORMS, Service, ServiceDep
from fitline.api.serving import predicting, replies, rows
from fitline.api.serving.predicting import NewReply, Question
from fitline.api.serving.records import from_lists, from_records
from fitline.api.serving.replies import Reply
from fitline.api.serving.rows import RowSource, by_chunks
from fitline.errors import BadInput, Notice, listed
from fitline.inference.outputs import QUANTILES, Quantile
from fitline.inference.schema import Raw, Schema
from fitline.tables.options import ReadOptions


class _ToExplain(NamedTuple):
    """Rows that are explained once their body is let go, with its turn at predicting."""

    question: Question
    raw: Raw


class PredictRequest(BaseModel, extra="forbid", strict=True):
    """Give `rows`, or else `columns` and `data`. A missing value is null."""

    model: str = Field(description=REF_FORMS)
    rows: Records | None = Field(default=None, description="Each keyed by column.")
    columns: Annotated[list[str], FEW] | None = None
    data: Lists | None = Field(default=None, description="Each in the order of `columns`.")
    interval: Interval = None
    quantiles: Annotated[list[Quantile], QUANTILES] | None = None
    explain: bool = Field(default=False, description="Add each column's share of the prediction.")


class Explanation(BaseModel):
    base: float = Field(examples=[310_400.0])
    contributions: dict[str, float] = Field(
        description="By column. With `base`, they add up to the prediction.",
        examples=[{"area": 14_200.0}],
    )
    words: dict[str, dict[str, float]] | None = Field(
        default=None,
        description="For a model that reads text. By column, the words that matter most, each "
        "with how much lower the prediction would be without it.",
        examples=[{"listing": {"renovated": 9100.0, "noisy": -4300.0}}],
    )


class PredictReply(BaseModel):
    model: str = Field(description="The id of the model that answered.")
    predictions: list[float] = Field(examples=[[324_600.0]])
    lower: list[float] | None = Field(default=None, examples=[[291_000.0]])
    upper: list[float] | None = Field(default=None, examples=[[358_900.0]])
    std: list[float] | None = Field(default=None, description="A Gaussian process's, with bounds.")
    quantiles: dict[str, list[float]] | None = Field(
        default=None, description="By level.", examples=[{"0.8": [341_900.0]}]
    )
    explanations: list[Explanation] | None = None
    warnings: list[Notice]


FileQuery: Any = create_model(
    "FileQuery",
    __config__={"extra": "forbid"},
    model=(str | None, Field(None, description="Give this only where the body is a file.")),
    interval=(Interval, None),
    quantile=(Annotated[list[Quantile], QUANTILES], []),
    keep=(list[str], Field([], description="Columns to copy into a CSV or Arrow reply, or `*`.")),
    explain=(bool, False),
    **READING_FIELDS,
)
NO_QUERY = FileQuery()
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

router = APIRouter(tags=["Predictions"])


@router.post(
    "/predict",
    response_model=PredictReply,
    response_description=replies.BY_ACCEPT,
    openapi_extra={"requestBody": {"required": True, "content": _BODIES}},
)
@needs("predict")
async def predict(
    service: ServiceDep, request: Request, query: Annotated[FileQuery, Query()]
) -> Response:
    """Predict for JSON rows, or with `?model=` for any file that /datasets takes.

    `Accept` chooses JSON, CSV or Arrow. The last two have their warnings in `Fitline-Warnings`.
    """
    accept = request.scope["header_values"].get(b"accept", b"").decode("latin-1")
    new_reply = replies.reply_for(accept)
    if request.scope["query_string"]:
        outcome = await _answer_file(service, request, new_reply, query)
    else:
        outcome = await rows.with_body(service, request, partial(_answer_json, service, new_reply))
    if isinstance(outcome, _ToExplain):
        return await predicting.respond_explained(service, *outcome)
    return outcome


async def _answer_file(
    service: Service, request: Request, new_reply: Callable[..., Reply], asked: Any
) -> Response | _ToExplain:
    if asked.model is None:
        raise BadInput(
            "invalid_request",
            f"{listed(request.query_params)} in the query goes with a file and `?model=`. "
            "With JSON rows, put every field in the body.",
        )
    if asked.keep and new_reply is replies.JsonReply:
        raise BadInput(
            "invalid_request",
            f"keep goes with a reply that is a table. Send the header 'Accept: {replies.CSV}' or "
            f"'Accept: {replies.ARROW_STREAM}'. A JSON reply is in the order of the file's rows.",
        )
    model = await predicting.load(service, asked.model)
    question = Question(model, asked.interval, asked.quantile)
    options = ReadOptions(**asked.model_dump(include=set(READING_FIELDS)))
    async with rows.in_file(service, request, model.predictor.schema, options, asked.keep) as given:
        if asked.keep:
            new_reply = partial(new_reply, kept=lambda: given.kept)
        return await _answer_rows(service, question, given, new_reply, asked.explain)


async def _answer_json(service: Service, new_reply: NewReply, body: bytes) -> Response | _ToExplain:
    if body[:64].lstrip()[:1] not in b"{":
        raise BadInput(
            "invalid_json",
            'The body is not a JSON object such as {"model": …, "rows": […]}. '
            "To send a file, name the model in the query: /predict?model=REF.",
        )
    asked = await rows.parse_request(service, PredictRequest, body)
    model = await predicting.load(service, asked.model)
    schema = model.predictor.schema
    given = rows.in_json(body, schema, _reader(asked, schema), asked.data)
    question = Question(model, asked.interval, asked.quantiles or ())
    return await _answer_rows(service, question, given, new_reply, asked.explain)


async def _answer_rows(
    service: Service, question: Question, given: RowSource, new_reply: NewReply, explain: bool
) -> Response | _ToExplain:
    model, interval, quantiles = question
    if not explain:
        return await predicting.respond(service, model, given, new_reply, interval, quantiles)
    if new_reply is not replies.JsonReply:
        raise BadInput("invalid_request", "Explanations come only as JSON. Change `Accept`.")
    return _ToExplain(question, await predicting.read_to_explain(service, model, given))


def _reader(asked: PredictRequest, schema: Schema) -> Callable[[], Iterable[Raw]]:
    if asked.rows is not None and asked.columns is None and asked.data is None:
        return partial(
            by_chunks, schema, partial(from_records, schema), as_array(asked.rows, "rows")
        )
    if asked.rows is None and asked.columns is not None and asked.data is not None:
        convert = partial(from_lists, schema, asked.columns)
        return partial(by_chunks, schema, convert, as_array(asked.data, "data"))
    raise BadInput("invalid_request", "Give either 'rows', or both 'columns' and 'data'.")
