"""Errors as the clients of other model servers expect them."""

from collections.abc import Callable, Coroutine
from typing import Any

import orjson
from fastapi import Request, Response
from fastapi.routing import APIRoute

from fitline.api.problems import MEDIA_TYPE, ProblemDetails, respond_to
from fitline.api.queries import UnknownParameter
from fitline.api.schemas import json_body
from fitline.cancellation import Abandoned
from fitline.errors import Problem

Handler = Callable[[Request], Coroutine[Any, Any, Response]]


def route_with(more_fields: Callable[[int, str], dict[str, str]]) -> type[APIRoute]:
    """Routes that give 400 for bad input, and add to a problem `more_fields(status, detail)`."""

    class Route(APIRoute):
        def get_route_handler(self) -> Handler:
            handle = super().get_route_handler()

            async def handle_for_client(request: Request) -> Response:
                try:
                    return await handle(request)
                except Abandoned:
                    raise
                except Problem as problem:
                    return _extended(problem, more_fields)

            return handle_for_client

    return Route


def bad_request(kind: type[ProblemDetails]) -> dict[int | str, dict[str, Any]]:
    schema = json_body(kind)["schema"]
    return {400: {"description": "Bad input.", "content": {MEDIA_TYPE: {"schema": schema}}}}


def _extended(problem: Problem, more_fields: Callable[[int, str], dict[str, str]]) -> Response:
    usual = respond_to(problem)
    body = orjson.loads(usual.body)
    if body["status"] == 422 and not isinstance(problem, UnknownParameter):
        body |= {"status": 400, "title": "Bad Request"}
    del usual.headers["content-length"]
    body |= more_fields(body["status"], body["detail"])
    return Response(orjson.dumps(body), body["status"], usual.headers)
