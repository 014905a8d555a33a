from importlib.resources import files
from typing import Literal

from fastapi import APIRouter, Request
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse

from fitline.api.description import describe

router = APIRouter(include_in_schema=False)


@router.get("/openapi.json")
def get_description(request: Request) -> JSONResponse:
    return JSONResponse(describe(request.app, str(request.base_url).rstrip("/")))


@router.get("/docs")
def get_docs() -> HTMLResponse:
    return get_swagger_ui_html(
        openapi_url="/openapi.json",
        title="fitline API",
        swagger_js_url="/docs/swagger-ui-bundle.js",
        swagger_css_url="/docs/swagger-ui.css",
        swagger_favicon_url="data:,",
        swagger_ui_parameters={"validatorUrl": None},
    )


@router.get("/docs/{name}")
def get_docs_asset(name: Literal["swagger-ui-bundle.js", "swagger-ui.css"]) -> FileResponse:
    """From an installed package, so that the page needs no internet."""
    return FileResponse(str(files("fastapi_offline") / "static" / name))
