import io
from importlib.util import find_spec
from typing import Literal

from fastapi import APIRouter, Response

from fitline.api.schemas import FILE
from fitline.api.service import ModelDep, ServiceDep
from fitline.api.serving.model_cache import cache_of
from fitline.api.serving.replies import BYTES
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
    loaded = await cache_of(service.store).get(model)
    export = _to_joblib if format == "joblib" else _to_onnx
    return Response(
        await service.pools.run("export", export, loaded.predictor), 200, headers, BYTES
    )


def _to_joblib(predictor: Predictor) -> bytes:
    import joblib

    from fitline.pipeline import make_pipeline

    joblib.dump(make_pipeline(predictor), file := io.BytesIO())
    return file.getvalue()


def _to_onnx(predictor: Predictor) -> bytes:
    if find_spec("onnx") is None:
        detail = "This service lacks the onnx package. Install fitline[onnx], or use format=joblib."
        raise BadInput("cannot_export", detail)
    from fitline.inference.onnx import to_onnx

    return to_onnx(predictor)
