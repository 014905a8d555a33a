"""Errors as the clients of other model servers expect them."""

from collections.abc import Callable
from typing import Any

import orjson
from fastapi import Request, Response
from fastapi.routing import APIRoute

from fitline.api.body_schemas import json_body
from fitline.api.problems import MEDIA_TYPE, ProblemDetails, respond_to, route_answering
from fitline.api.queries import UnknownParameter
from fitline.errors import Problem


def route_with(more_fields: Callable[[int, str], dict[str, str]]) -> type[APIRoute]:
    """Routes that give 400 for bad input, and add to a problem `more_fields(status, detail)`."""

    def respond(_: Request, problem: Problem) -> Response:
        usual = respond_to(problem)
        body = orjson.loads(usual.body)
        if body["status"] == 422 and not isinstance(problem, UnknownParameter):
            body |= {"status": 400, "title": "Bad Request"}
        del usual.headers["content-length"]
        body |= more_fields(body["status"], body["detail"])
        return Response(orjson.dumps(body), body["status"], usual.headers)

    return route_answering(respond)


def bad_request(kind: type[ProblemDetails]) -> dict[int | str, dict[str, Any]]:
    schema = json_body(kind)["schema"]
    return {400: {"description": "Bad input.", "content": {MEDIA_TYPE: {"schema": schema}}}}
