from importlib.util import find_spec
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.concurrency import run_in_threadpool

from fitline.api.file_reply import OpenFileResponse
from fitline.api.model_cache import cache_of
from fitline.api.replies import BYTES
from fitline.api.schemas import FILE
from fitline.api.service import ModelDep, ServiceDep
from fitline.errors import BadInput
from fitline.inference.predictor import Predictor

router = APIRouter(prefix="/models", tags=["Models"])


@router.get("/{ref}/download", response_class=Response, responses={200: {"content": {BYTES: FILE}}})
async def download_model(
    service: ServiceDep, model: ModelDep, format: Literal["joblib", "onnx"] = "joblib"
) -> Response:
    """The scikit-learn pipeline, or an ONNX graph. Both take the original columns."""
    name = f"{model.name}-{model.version}" if model.name else model.id
    headers = {"Content-Disposition": f'attachment; filename="{name}.{format}"'}
    if format == "joblib":
        file = await run_in_threadpool(service.store.files.open, model.files.pipeline)
        return OpenFileResponse(file, headers, BYTES)
    loaded = await cache_of(service.store).get(model)
    return Response(
        await service.pools.run("export", _export, loaded.predictor), 200, headers, BYTES
    )


def _export(predictor: Predictor) -> bytes:
    if find_spec("onnx") is None:
        detail = "This service lacks the onnx package. Install fitline[onnx], or use format=joblib."
        raise BadInput("cannot_export", detail)
    from fitline.inference.export import to_onnx

    return to_onnx(predictor)
