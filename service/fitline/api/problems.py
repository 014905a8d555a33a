"""Every failure as an RFC 9457 reply, translated in one place."""

import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from http import HTTPStatus
from typing import Any, get_args

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from fitline.cancellation import Abandoned
from fitline.errors import BadInput, Conflict, NotFound, Problem, TooLarge, quoted, suggest
from fitline.logs import log
from fitline.store.errors import OutOfSpace, QueueFull, Unavailable

MEDIA_TYPE = "application/problem+json"
RETRY_AFTER_S = 5
MAX_FAULTS = 5
# Only the log and the metrics see this status, which is nginx's.
CLIENT_LEFT = 499


class Unauthorized(Problem):
    """The request has no key that is in force."""


class Forbidden(Problem):
    """The key's scope, or the place that the request comes from, does not allow it."""


class TimedOut(Problem):
    """The client stopped sending."""


class UnsupportedEncoding(Problem):
    """The body is compressed in a way that the service cannot undo."""


class HeadersTooLarge(Problem):
    """The request's line and headers are past their limit."""


STATUSES: dict[type, int] = {
    Unauthorized: 401,
    Forbidden: 403,
    NotFound: 404,
    TimedOut: 408,
    Conflict: 409,
    TooLarge: 413,
    UnsupportedEncoding: 415,
    BadInput: 422,
    QueueFull: 429,
    HeadersTooLarge: 431,
    Abandoned: CLIENT_LEFT,
    Unavailable: 503,
    OutOfSpace: 507,
}


class ProblemDetails(BaseModel):
    type: str = "about:blank"
    title: str = Field(examples=["Not Found"])
    status: int = Field(examples=[404])
    code: str = Field(description="Stable, for programs.", examples=["model_not_found"])
    detail: str = Field(examples=["There is no model named 'house'. Did you mean 'houses'?"])


def status_of(problem: Problem) -> int:
    return next((STATUSES[kind] for kind in type(problem).__mro__ if kind in STATUSES), 500)


def respond_to(error: Exception) -> Response:
    match error:
        case Abandoned() | ClientDisconnect():
            return Response(status_code=CLIENT_LEFT)
        case HTTPException() if isinstance(error.__cause__, Problem | ClientDisconnect):
            return respond_to(error.__cause__)
        case HTTPException() if isinstance(error.__cause__, UnicodeError | RecursionError):
            detail = "The body is not JSON in UTF-8, or is nested too deeply."
            return respond_to(BadInput("invalid_request", detail))
        case HTTPException():
            code = HTTPStatus(error.status_code).name.lower()
            detail = f"{error.detail}. See /docs for the routes and what they take."
            return _reply(error.status_code, code, detail, error.headers)
        case Problem():
            status = status_of(error)
            headers = {"Retry-After": str(RETRY_AFTER_S)} if status in (429, 503, 507) else {}
            if status == 401:
                headers["WWW-Authenticate"] = "Bearer"
            if status >= 500:
                log("request_hindered", logging.WARNING, code=error.code)
            return _reply(status, error.code, error.detail, headers)
    log("request_raised", logging.ERROR, error)
    detail = "The service has a fault. Its log has the trace, under this reply's X-Request-ID."
    return _reply(500, "internal_error", detail)


async def handle(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        body = getattr(request.scope.get("route"), "body_field", None)
        error = invalid_request(error.errors(), body and body.field_info.annotation)
    return respond_to(error)


def route_answering(respond: Callable[[Request, Problem], Response]) -> type[APIRoute]:
    """Routes that answer a problem in their own way."""

    class Route(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Any]:
            usual: Callable[[Request], Awaitable[Response]] = super().get_route_handler()

            async def answer(request: Request) -> Response:
                try:
                    return await usual(request)
                except Abandoned:
                    raise
                except RequestValidationError as error:
                    return respond(request, invalid_request(error.errors()))
                except Problem as problem:
                    return respond(request, problem)

            return answer

    return Route


def invalid_request(faults: Sequence[Mapping[str, Any]], body: Any = None) -> BadInput:
    """Pydantic's errors as sentences. With the `body`'s class, they suggest a field's name."""
    # A default that depends on other fields fails whenever one of them has.
    causes = (each for each in faults[:MAX_FAULTS] if each["type"] != "default_factory_not_called")
    sentences = dict.fromkeys(_describe(fault, body) for fault in causes)
    return BadInput("invalid_request", " ".join(sentences))


def _describe(fault: Mapping[str, Any], body: Any) -> str:
    if fault["type"] == "json_invalid":
        return f"The body is not JSON: {fault.get('ctx', {}).get('error', fault['msg'])}."
    # Pydantic names each choice of a union that it tried, as in `list[int]`. A user did not.
    steps = [str(step) for step in fault["loc"] if not str(step).endswith("]")]
    if steps[:1] in (["body"], ["query"], ["path"], ["header"]):
        steps = steps[1:]
    field = quoted(".".join(steps)) if steps else "The body"
    match fault["type"]:
        case "missing":
            return f"{field} is required."
        case "extra_forbidden":
            known = _fields(body, steps[:-1])
            hint = suggest(str(fault["loc"][-1]), known) if known else "See /docs for the fields."
            return f"{field} is not a known field. {hint}"
    return f"{field}: {fault['msg'].removeprefix('Value error, ').rstrip('.')}."


def _fields(kind: Any, steps: list[str]) -> list[str]:
    """The names of the fields that `kind` has at the end of `steps`."""
    if not (isinstance(kind, type) and issubclass(kind, BaseModel)):
        return [name for inner in get_args(kind) for name in _fields(inner, steps)]
    fields = kind.model_fields
    for index, step in enumerate(steps):
        if step in fields:
            return _fields(fields[step].annotation, steps[index + 1 :])
    return list(fields)


def _reply(
    status: int, code: str, detail: str, headers: Mapping[str, str] | None = None
) -> Response:
    text = detail.encode(errors="backslashreplace").decode()
    body = ProblemDetails(title=HTTPStatus(status).phrase, status=status, code=code, detail=text)
    return Response(body.model_dump_json(), status, headers, MEDIA_TYPE)
