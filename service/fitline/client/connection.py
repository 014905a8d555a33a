"""Requests to a service, with its refusals as exceptions."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

import httpx

from fitline.client.frames import Data, opened
from fitline.client.notices import FitlineError, Json

LOCAL_URL = "http://127.0.0.1:8000"
JSON = "application/json"


class Connection:
    def __init__(self, url: str | None = None, api_key: str | None = None) -> None:
        """Left out, these come from FITLINE_URL and FITLINE_API_KEY."""
        key = (api_key or os.environ.get("FITLINE_API_KEY", "")).strip()
        self.url = url or os.environ.get("FITLINE_URL") or LOCAL_URL
        self._http = httpx.Client(
            base_url=self.url,
            headers={b"Authorization": f"Bearer {key}".encode()} if key else {},
            timeout=httpx.Timeout(600, connect=10),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def call(
        self, method: str, path: str, *, idempotency_key: str | None = None, **request: Any
    ) -> Json:
        """Any route's JSON reply. `request` goes to httpx: `json=`, `params=` and so on."""
        reply = self._request(method, path, JSON, idempotency_key, **request)
        body: Json = {} if reply.status_code == 204 else reply.json()
        return body

    def _request(
        self, method: str, path: str, accept: str, key: str | None = None, **request: Any
    ) -> httpx.Response:
        """A successful reply of the media type to `accept`."""
        keyed = {} if key is None else {"Idempotency-Key": key.encode()}
        request["headers"] = {"Accept": accept, **request.get("headers", {}), **keyed}
        try:
            reply = self._http.request(method, path, **request)
        except httpx.TransportError as error:
            detail = f"No answer from {self.url}: {error}. Is `fitline serve` running there?"
            raise FitlineError("unreachable", detail) from error
        is_as_asked = reply.headers.get("Content-Type", "").startswith(accept)
        if reply.status_code == 204 or (reply.is_success and is_as_asked):
            return reply
        with suppress(ValueError, KeyError, TypeError):
            problem = reply.json()
            raise FitlineError(problem["code"], problem["detail"], reply.status_code)
        detail = f"{self.url} answered {reply.status_code}, and not as a fitline service does."
        raise FitlineError("unexpected_reply", detail, reply.status_code)

    def _send(
        self, path: str, data: Data, options: Json, accept: str = JSON, key: str | None = None
    ) -> httpx.Response:
        with opened(data) as file:
            sent = {"content": file, "headers": {"Content-Type": "application/octet-stream"}}
            return self._request("POST", path, accept, key, params=as_query(options), **sent)


def as_query(options: Json) -> Json:
    query = {name: value for name, value in options.items() if value is not None}
    types: Mapping[str, str] = query.pop("types", {})
    return query | {"type": [f"{column}:{kind}" for column, kind in types.items()]}
