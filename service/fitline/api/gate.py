"""The one layer around every request: guard, key, request id, metrics, log and errors.

It is on /predict's path, so it is plain ASGI and does as little as it can. It calls that route's
function itself, since FastAPI's routing and dependencies take longer than a prediction.
"""

import itertools
import re
import secrets
from collections.abc import Awaitable
from http import HTTPMethod
from time import monotonic
from urllib.parse import urlencode

from fastapi import FastAPI, Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fitline import logs
from fitline.api.access import HEALTH_PATHS, LOGIN_PATH, SESSION_COOKIE, admit, is_page, is_public
from fitline.api.bodies import bounded
from fitline.api.connections import CALLER_LEFT
from fitline.api.metrics import request_timer
from fitline.api.problems import Unauthorized, respond_to
from fitline.api.queries import checked_query
from fitline.api.service import Service
from fitline.api.serving.predict import NO_QUERY, FileQuery, predict
from fitline.cancellation import caller_left
from fitline.errors import BadInput

GIVEN_ID = re.compile(rb"[\w.:-]{1,128}")
METHODS = frozenset(HTTPMethod.__members__)
# As at /predict, only their failures are logged.
ROUTINE_PATHS = {*HEALTH_PATHS, "/metrics", "/forecast"}
# What curl and browsers send when they are not told that a body is JSON.
DEFAULT_TYPES = (b"", b"application/x-www-form-urlencoded", b"text/plain")


class Gate:
    def __init__(self, app: FastAPI, service: Service) -> None:
        self._app = app
        self._service = service
        self._ids = map(f"{secrets.token_hex(6)}-%x".encode().__mod__, itertools.count(1))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started = monotonic()
        path, method, headers = scope["path"], scope["method"], dict(scope["headers"])
        scope["header_values"] = headers
        request_id = headers.get(b"x-request-id")
        if request_id is None or not GIVEN_ID.fullmatch(request_id):
            request_id = next(self._ids)
        is_predict = path == "/predict" and method == "POST"
        status = 0

        def reply(message: Message) -> Awaitable[None]:
            nonlocal status
            if not status:
                status = message["status"]
                labelled = [*message.get("headers", ()), (b"x-request-id", request_id)]
                # What a browser keeps, its Back button shows after the key has ceased to hold.
                if not (is_predict or is_public(path)):
                    labelled.append((b"cache-control", b"no-store"))
                message["headers"] = labelled
            return send(message)

        caller_left.set(scope["state"].get(CALLER_LEFT))
        lookups = self._service.lookups
        try:
            if started > lookups.check_at and path != "/health/live":
                await lookups.refresh()
            scope["key_scope"] = admit(lookups.keyring, path, headers)
            if is_predict:  # Any key may predict, so there is no scope to check.
                request, query = Request(scope, receive), NO_QUERY
                if scope["query_string"]:
                    query = checked_query(FileQuery, request.query_params)
                response = await predict(self._service, request, query)
                await response(scope, receive, reply)
            else:
                logs.request_id.set(request_id.decode())
                await self._route(scope, headers, receive, reply)
        except Exception as error:
            logs.request_id.set(request_id.decode())
            refusal = _refusal(error, scope)
            if not status:
                await refusal(scope, receive, reply)
        seconds = monotonic() - started
        route = path if is_predict else getattr(scope.get("route"), "path", "other")
        request_timer(method if method in METHODS else "other", route, status).observe(seconds)
        is_routine = is_predict or path in ROUTINE_PATHS
        if status >= 400 or not is_routine:
            logs.log("request", method=method, path=path, status=status, ms=round(seconds * 1e3, 1))

    async def _route(
        self, scope: Scope, headers: dict[bytes, bytes], receive: Receive, send: Send
    ) -> None:
        if "\0" in scope["path"] or b"%00" in scope["query_string"]:
            raise BadInput("invalid_request", "The address holds a NUL character. Remove it.")
        content_type = headers.get(b"content-type", b"").partition(b";")[0].lower()
        if content_type in DEFAULT_TYPES and not is_page(scope["path"]):
            others = [pair for pair in scope["headers"] if pair[0] != b"content-type"]
            scope["headers"] = [*others, (b"content-type", b"application/json")]
        await self._app(scope, bounded(scope, receive, self._service.store), send)


def _refusal(error: Exception, scope: Scope) -> ASGIApp:
    if not (isinstance(error, Unauthorized) and is_page(scope["path"])):
        return respond_to(error)
    is_link = scope["method"] == "GET" and scope["path"] != "/"
    query = f"?{urlencode({'next': scope['path']})}" if is_link else ""
    response = RedirectResponse(LOGIN_PATH + query, status_code=303)
    if error.code == "invalid_key":
        # Chrome keeps even `no-store` pages alive for Back, until one of their cookies changes.
        response.delete_cookie(SESSION_COOKIE)
    return response
