"""The Open Inference Protocol's REST calls, with Triton's binary tensors."""

from functools import partial
from importlib.metadata import version
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Path, Request, Response
from pydantic import BaseModel, Field

from fitline.api import predicting, replies
from fitline.api.access import needs
from fitline.api.foreign import bad_request, route_with
from fitline.api.model_cache import cache_of
from fitline.api.predicting import Prediction
from fitline.api.problems import ProblemDetails
from fitline.api.routes.health import check_health
from fitline.api.schemas import FILE, HOUSE, Interval, checked, json_body
from fitline.api.service import Ref, ServiceDep, StoreDep
from fitline.api.tensors import Datatype, InputTensor, read_tensors
from fitline.errors import BadInput, quoted, suggest
from fitline.store.models import Model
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
    inputs: list[InputTensor] = Field(description="One for each column, or one for all of them.")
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


async def _by_name(service: ServiceDep, ref: Ref) -> Model:
    return await service.lookups.resolve(ref)


async def _by_version(
    service: ServiceDep, ref: Ref, version: Annotated[str, Path(examples=["1"])]
) -> Model:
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
    async def describe(ref: Ref, model: Annotated[Model, found]) -> ModelMetadata:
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
        service: ServiceDep, ref: Ref, model: Annotated[Model, found]
    ) -> ModelReadiness:
        await cache_of(service.store).get(model)
        return ModelReadiness(name=ref)

    @router.post(
        f"{path}/infer",
        name=f"infer_with_{kind}",
        response_model=InferReply,
        responses={200: {"content": {replies.BYTES: FILE}}, **bad_request(InferProblem)},
        openapi_extra={"requestBody": _BODY},
    )
    @needs("predict")
    async def infer(
        service: ServiceDep,
        request: Request,
        ref: Ref,
        model: Annotated[Model, found],
        json_length: Annotated[int | None, Header(alias=JSON_LENGTH, ge=0)] = None,
    ) -> Response:
        loaded = await cache_of(service.store).get(model)
        body = await predicting.receive_body(service, request)
        text = body[:json_length]
        asked = checked(InferRequest, await predicting.parse_object(service, text, allows_nan=True))
        binary = memoryview(body)[len(text) :]
        read = partial(read_tensors, loaded.predictor.schema, asked.inputs, binary)
        raw = await predicting.read_json(service, len(body), read)
        interval = asked.parameters.interval if asked.parameters else None
        write = partial(_write, ref, model, asked)
        return await predicting.respond(service, loaded, raw, write, interval)


_add_model_routes("/models/{ref}", "model", Depends(_by_name))
_add_model_routes("/models/{ref}/versions/{version}", "version", Depends(_by_version))


def _write(ref: str, model: Model, asked: InferRequest, prediction: Prediction) -> Response:
    columns, outputs, binary = prediction.answer.columns(), [], []
    is_all_binary = asked.parameters is not None and asked.parameters.binary_data_output
    for wanted in asked.outputs or [WantedOutput(name=name) for name in columns]:
        if (values := columns.get(wanted.name)) is None:
            detail = f"There is no output {quoted(wanted.name)}. {suggest(wanted.name, columns)}"
            raise BadInput("unknown_output", f"{detail} Bounds need the parameter 'interval'.")
        tensor: dict[str, Any] = {"name": wanted.name, "datatype": "FP64", "shape": [len(values)]}
        choice = wanted.parameters.binary_data if wanted.parameters else None
        if is_all_binary if choice is None else choice:
            binary.append(values.astype("<f8").tobytes())
            outputs.append(tensor | {"parameters": {"binary_data_size": values.nbytes}})
        else:
            outputs.append(tensor | {"data": replies.json_array(values)})
    warnings = " ".join(notice.detail for notice in prediction.answer.warnings)
    reply = {
        "model_name": ref,
        "model_version": model.version and str(model.version),
        "id": asked.id,
        "parameters": {"model": model.id} | ({"warnings": warnings} if warnings else {}),
        "outputs": outputs,
    }
    text = replies.dumps({name: value for name, value in reply.items() if value is not None})
    if not binary:
        return Response(text, media_type=replies.JSON)
    return Response(b"".join([text, *binary]), 200, {JSON_LENGTH: str(len(text))}, replies.BYTES)
