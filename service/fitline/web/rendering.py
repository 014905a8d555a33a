"""Templates, and what every page shares: its headers, its forms and how it shows a problem."""

import hashlib
import json
import math
from functools import cache
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.datastructures import FormData

from fitline.api.problems import route_answering, status_of
from fitline.api.service import ServiceDep
from fitline.charts.formatting import counted, figure, shortened
from fitline.errors import Problem
from fitline.store.models import StoredModel

STATIC = Path(__file__).with_name("static")
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
FIXED_FIELDS = 100
TIME_UNITS = (("hour", 3600), ("minute", 60))
INITIALS = {"ae", "aic", "bic", "cv", "mae", "mape", "mase", "mse", "r2", "rmse"}


def page_router() -> APIRouter:
    """It answers a problem with a page, where the API would answer with JSON."""
    route = route_answering(lambda request, problem: page(request, "problem", problem))
    return APIRouter(route_class=route, include_in_schema=False)


def page(request: Request, name: str, problem: Problem | None = None, **values: Any) -> Response:
    html = render(
        name,
        request=request,
        problem=problem,
        can_write=request.scope["key_scope"] == "write",
        is_signed_in=request.scope["key_scope"] and needs_key(request),
        **values,
    )
    return HTMLResponse(html, status_of(problem) if problem else 200, HEADERS)


def render(name: str, **values: Any) -> str:
    return _templates().get_template(f"{name}.html").render(values)


def go_to(path: str) -> Response:
    return RedirectResponse(path, status_code=303)


def needs_key(request: Request) -> bool:
    return not request.app.state.service.lookups.keyring.is_open


async def _form(request: Request, service: ServiceDep) -> FormData:
    return await request.form(max_files=0, max_fields=service.settings.max_columns + FIXED_FIELDS)


FormDep = Annotated[FormData, Depends(_form)]


def reference(model: StoredModel) -> str:
    """The most readable reference that will always mean this model."""
    return f"{model.name}:{model.version}" if model.name else model.id


def _number(value: float | None, digits: int = 4) -> str:
    return "–" if value is None else figure(value, digits)


def _within(value: float, error: float | None) -> str:
    """A figure to the third digit of its error, since further digits mean nothing."""
    return figure(
        round(float(value), max(0, 2 - math.floor(math.log10(error)))) if error else value, 12
    )


def _cell(value: object, digits: int = 10) -> str:
    """Any value from a table or a model, short enough to show."""
    if value is None or isinstance(value, float):
        return _number(value, digits)
    if isinstance(value, bool | list | dict):
        return shortened(json.dumps(value, ensure_ascii=False))
    return shortened(str(value).removesuffix(" 00:00:00"))


def _duration(seconds: float) -> str:
    unit, size = next((each for each in TIME_UNITS if seconds >= 2 * each[1]), ("second", 1))
    return counted(max(round(seconds / size), 1), unit)


def _label(name: str, prefix: str = "") -> str:
    """A field's name as a heading, such as `Adjusted R²` for `adjusted_r2`."""
    text = " ".join(word.upper() if word in INITIALS else word for word in name.split("_"))
    return prefix + (text[0].upper() + text[1:]).replace("R2", "R²")


def _link(request: Request, **changes: object) -> str:
    """This page's address with some of its query changed."""
    kept = [pair for pair in request.query_params.multi_items() if pair[0] not in changes]
    return "?" + urlencode(kept + [pair for pair in changes.items() if pair[1] is not None])


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("fitline.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "cell": _cell,
        "counted": counted,
        "duration": _duration,
        "label": _label,
        "link": _link,
        "number": _number,
        "reference": reference,
        "short": shortened,
        "within": _within,
    }
    static = b"".join(path.read_bytes() for path in sorted(STATIC.iterdir()))
    templates.globals["static_version"] = hashlib.sha256(static).hexdigest()[:12]
    return templates
