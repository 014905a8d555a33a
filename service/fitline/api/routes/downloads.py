import hashlib
from importlib.util import find_spec
from typing import Literal

from fastapi import APIRouter, Response

from fitline.api.body_schemas import FILE
from fitline.api.file_response import OpenFileResponse
from fitline.api.service import ModelDep, ServiceDep
from fitline.api.serving.model_cache import cache_of
from fitline.api.serving.replies import BYTES
from fitline.api.spool import Share
from fitline.errors import BadInput
from fitline.inference.predictor import Predictor
from fitline.store.store import Store

router = APIRouter(prefix="/models", tags=["Models"])


@router.get("/{ref}/download", response_class=Response, responses={200: {"content": {BYTES: FILE}}})
async def download_model(
    service: ServiceDep, model: ModelDep, format: Literal["joblib", "onnx"] = "joblib"
) -> Response:
    """The scikit-learn pipeline, or an ONNX graph. Both take the original columns."""
    headers = {"Content-Disposition": f'attachment; filename="{model.file_stem}.{format}"'}
    predictor = (await cache_of(service.store).get(model)).predictor
    if format == "onnx":
        return Response(await service.pools.run("export", _to_onnx, predictor), 200, headers, BYTES)
    await Share(service.store).wait_for_room()
    return await service.pools.run("export", _to_joblib, service.store, predictor, headers)


def _to_joblib(store: Store, predictor: Predictor, headers: dict[str, str]) -> Response:
    """From a nameless file, which takes no memory and answers `Range`."""
    from fitline.pipeline import dump_pipeline

    with store.files.scratch() as path:
        with path.open("wb") as file:
            dump_pipeline(predictor, file)
        written = path.open("rb")
    # The usual tag is of the file's time, so `If-Range` would never resume a download.
    tag = hashlib.file_digest(written, "sha256").hexdigest()
    return OpenFileResponse(written, headers | {"ETag": f'"{tag}"'}, BYTES, Share(store))


def _to_onnx(predictor: Predictor) -> bytes:
    if find_spec("onnx") is None:
        detail = "This service lacks the onnx package. Install fitline[onnx], or use format=joblib."
        raise BadInput("cannot_export", detail)
    from fitline.inference.onnx import to_onnx

    return to_onnx(predictor)
