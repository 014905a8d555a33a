"""The Open Inference Protocol's REST calls, with Triton's binary tensors."""

from collections.abc import Collection, Iterator
from functools import partial
from importlib.metadata import version
from itertools import chain
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Path, Request, Response
from pydantic import BaseModel, Field

from fitline.api.access import needs
from fitline.api.body_schemas import FEW, HOUSE, Interval, json_body
from fitline.api.problems import ProblemDetails
from fitline.api.routes.health import check_health
from fitline.api.service import Ref, ServiceDep, StoreDep, resolve_model
from fitline.api.serving import predicting, replies, rows
from fitline.api.serving.model_cache import cache_of
from fitline.api.serving.protocol_errors import bad_request, route_with
from fitline.api.serving.replies import JsonArray, Reply
from fitline.api.serving.tensors import Datatype, InputTensor, read_tensors
from fitline.api.spool import Piece, Spool, size_of
from fitline.errors import BadInput, Notice, quoted, suggest
from fitline.inference.predictor import Answer
from fitline.store.models import StoredModel
from fitline.tables.columns import ColumnType

JSON_LENGTH = "Inference-Header-Content-Length"
DATATYPES: dict[ColumnType, Datatype] = {"number": "FP64", "boolean": "BOOL"}


class OutputParameters(BaseModel):
    binary_data: bool | None = None


class WantedOutput(BaseModel):
    name: str = Field(description="`prediction`, or with an interval `lower`, `upper` or `std`.")
    parameters: OutputParameters | None = None


class InferParameters(BaseModel):
    interval: Interval = None
    binary_data_output: bool = False


class InferRequest(BaseModel):
    id: str | None = None
    parameters: InferParameters | None = None
    inputs: Annotated[list[InputTensor], FEW] = Field(
        description="One for each column, or one for all of them."
    )
    outputs: list[WantedOutput] | None = Field(default=None, max_length=4)


class TensorMetadata(BaseModel):
    name: str = Field(examples=["prediction"])
    datatype: Datatype = Field(examples=["FP64"])
    shape: list[int] = Field(examples=[[1]])


class OutputTensor(TensorMetadata):
    data: list[float] = Field(examples=[[324_600.0]])


class InferReply(BaseModel):
    model_name: str = Field(examples=["houses"])
    model_version: str | None = Field(default=None, examples=["1"])
    id: str | None = None
    parameters: dict[str, str] = Field(description="The model's id, and any `warnings`.")
    outputs: list[OutputTensor]


class ModelMetadata(BaseModel):
    name: str = Field(examples=["houses"])
    versions: list[str] = Field(description="The one that the name means now.", examples=[["1"]])
    platform: str = "fitline"
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ModelReadiness(BaseModel):
    name: str = Field(examples=["houses"])
    ready: bool = True


class ServerMetadata(BaseModel):
    name: str = "fitline"
    version: str = Field(examples=["0.1.0"])
    extensions: list[str] = ["binary_tensor_data"]


class InferProblem(ProblemDetails):
    error: str


router = APIRouter(
    prefix="/v2",
    tags=["Open Inference Protocol"],
    route_class=route_with(lambda _, detail: {"error": detail}),
)


@router.get("")
@needs("predict")
async def describe_server() -> ServerMetadata:
    return ServerMetadata(version=version("fitline"))


@router.get("/health/live")
async def check_server_live() -> dict[str, bool]:
    return {"live": True}


@router.get("/health/ready")
def check_server_ready(store: StoreDep) -> dict[str, bool]:
    check_health(store)
    return {"live": True, "ready": True}


async def _by_version(
    service: ServiceDep, ref: Ref, version: Annotated[str, Path(examples=["1"])]
) -> StoredModel:
    return await service.lookups.resolve(f"{ref}{':' if version.isdigit() else '@'}{version}")


_EXAMPLE = {
    "inputs": [
        {"name": name, "shape": [1], "datatype": kind, "data": [value]}
        for (name, value), kind in zip(HOUSE.items(), ["FP64"] * 3 + ["BYTES", "BOOL"], strict=True)
    ]
}
_BODY = {"required": True, "content": {replies.JSON: json_body(InferRequest, columns=_EXAMPLE)}}


def _add_model_routes(path: str, kind: str, found: Any) -> None:
    """The same three calls serve a model's name, and one of its versions."""

    @router.get(path, name=f"describe_{kind}")
    @needs("predict")
    async def describe(ref: Ref, model: Annotated[StoredModel, found]) -> ModelMetadata:
        inputs = [
            TensorMetadata(name=each.name, datatype=DATATYPES.get(each.type, "BYTES"), shape=[-1])
            for each in model.features
        ]
        output = TensorMetadata(name="prediction", datatype="FP64", shape=[-1])
        versions = [str(model.version)] if model.version else []
        return ModelMetadata(name=ref, versions=versions, inputs=inputs, outputs=[output])

    @router.get(f"{path}/ready", name=f"check_{kind}_ready")
    @needs("predict")
    async def ready(
        service: ServiceDep, ref: Ref, model: Annotated[StoredModel, found]
    ) -> ModelReadiness:
        await cache_of(service.store).get(model)
        return ModelReadiness(name=ref)

    @router.post(
        f"{path}/infer",
        name=f"infer_with_{kind}",
        response_model=InferReply,
        response_description=f"JSON, or `{replies.BYTES}` where binary outputs were asked for.",
        responses=bad_request(InferProblem),
        openapi_extra={"requestBody": _BODY},
    )
    @needs("predict")
    async def infer(
        service: ServiceDep,
        request: Request,
        ref: Ref,
        model: Annotated[StoredModel, found],
        json_length: Annotated[int | None, Header(alias=JSON_LENGTH, ge=0)] = None,
    ) -> Response:
        loaded = await cache_of(service.store).get(model)

        async def answer(body: bytes) -> Response:
            text = body[:json_length]
            asked = await rows.parse_request(service, InferRequest, text, allows_nan=True)
            binary = memoryview(body)[len(text) :]
            read = partial(read_tensors, loaded.predictor.schema, asked.inputs, binary)
            interval = asked.parameters.interval if asked.parameters else None
            new_reply = partial(_TensorReply, ref, model, asked)
            return await predicting.respond(
                service,
                loaded,
                rows.in_json(body, loaded.predictor.schema, read),
                new_reply,
                interval,
            )

        return await rows.with_body(service, request, answer)


_add_model_routes("/models/{ref}", "model", Depends(resolve_model))
_add_model_routes("/models/{ref}/versions/{version}", "version", Depends(_by_version))


class _TensorReply(Reply):
    def __init__(self, ref: str, model: StoredModel, asked: InferRequest, spool: Spool) -> None:
        super().__init__(spool)
        self._ref, self._model, self._asked = ref, model, asked
        self._rows = 0
        self._outputs: list[tuple[str, JsonArray | list[Piece]]] = []

    def add(self, answer: Answer) -> None:
        columns = answer.columns()
        self._outputs = self._outputs or list(self._wanted(columns))
        self._rows += len(answer.predictions)
        for name, data in self._outputs:
            if isinstance(data, JsonArray):
                data.extend(columns[name])
            else:
                data += self.spooled(columns[name].astype("<f8", copy=False).tobytes())

    def finish(self, model_id: str, warnings: list[Notice]) -> Response:
        outputs, binary = [], []
        for name, data in self._outputs:
            tensor: dict[str, Any] = {"name": name, "datatype": "FP64", "shape": [self._rows]}
            if isinstance(data, JsonArray):
                outputs.append(tensor | {"data": data})
            else:
                outputs.append(tensor | {"parameters": {"binary_data_size": 8 * self._rows}})
                binary.append(data)
        said = " ".join(notice.detail for notice in warnings)
        reply = {
            "model_name": self._ref,
            "model_version": self._model.version and str(self._model.version),
            "id": self._asked.id,
            "parameters": {"model": model_id} | ({"warnings": said} if said else {}),
            "outputs": outputs,
        }
        text = replies.json_pieces({name: each for name, each in reply.items() if each is not None})
        if not binary:
            return self.spool.response(text, replies.JSON)
        headers = {JSON_LENGTH: str(size_of(text))}
        return self.spool.response(list(chain(text, *binary)), replies.BYTES, headers)

    def _wanted(self, names: Collection[str]) -> Iterator[tuple[str, JsonArray | list[Piece]]]:
        """Each output's name, and what will hold it as JSON or as binary data."""
        asked = self._asked
        is_all_binary = asked.parameters is not None and asked.parameters.binary_data_output
        for wanted in asked.outputs or [WantedOutput(name=name) for name in names]:
            if wanted.name not in names:
                detail = f"There is no output {quoted(wanted.name)}. {suggest(wanted.name, names)}"
                raise BadInput("unknown_output", f"{detail} Bounds need the parameter 'interval'.")
            choice = wanted.parameters.binary_data if wanted.parameters else None
            is_binary = is_all_binary if choice is None else choice
            yield wanted.name, [] if is_binary else JsonArray(self.spool)
