"""The calls to a service, and a model that it has stored."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

import httpx

from fitline.client.frames import Data, opened
from fitline.client.notices import FitlineError, Json, heeded
from fitline.client.progress import progress_bar

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

LOCAL_URL = "http://127.0.0.1:8000"
# A job outlives a restart of the service, so waiting for one does too.
LONGEST_OUTAGE_S = 30


class Client:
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

    def upload(self, data: Data, **read: Any) -> Json:
        """Store a table. `read` has the options of `POST /datasets`, with `types` as a dict."""
        name = {"name": Path(data).stem} if isinstance(data, str | os.PathLike) else {}
        return heeded(self._send("/datasets", data, name | read))

    def train(
        self,
        data: Data | Json,
        target: str,
        *,
        read: Json | None = None,
        progress: bool = True,
        **job: Any,
    ) -> Model:
        """Train on a file, a frame or what `upload` gave. `job` has the fields of POST /jobs."""
        dataset = data if isinstance(data, dict) else self.upload(data, **(read or {}))
        try:
            started = self.call(
                "POST", "/jobs", json=job | {"dataset": dataset["id"], "target": target}
            )
        except FitlineError:
            if dataset is not data:
                self._discard(f"/datasets/{dataset['id']}")
            raise
        ended = self._finish(started, "Training" if progress else None)
        model = self.model(ended["model"])
        heeded(ended, model.info, known=dataset["warnings"])
        return model

    def model(self, ref: str) -> Model:
        """The model that an id, `name`, `name:3` or `name@alias` means now."""
        return Model(self, self.call("GET", f"/models/{quote(ref, safe='')}"))

    def predict(
        self,
        ref: str,
        data: Data,
        *,
        interval: float | None = None,
        explain: bool = False,
        read: Json | None = None,
    ) -> Json:
        """The service's whole reply. This needs no more than a key with the scope `predict`."""
        options = {"model": ref, "interval": interval, "explain": explain} | (read or {})
        return heeded(self._send("/predict", data, options))

    def call(self, method: str, path: str, **request: Any) -> Json:
        """Any route's JSON reply. `request` goes to httpx: `json=`, `params=` and so on."""
        try:
            reply = self._http.request(method, path, **request)
        except httpx.TransportError as error:
            detail = f"No answer from {self.url}: {error}. Is `fitline serve` running there?"
            raise FitlineError("unreachable", detail) from error
        with suppress(ValueError, KeyError, TypeError):
            body: Json = {} if reply.status_code == 204 else reply.json()
            if reply.is_success:
                return body
            raise FitlineError(body["code"], body["detail"], reply.status_code)
        detail = f"{self.url} answered {reply.status_code}, and not as a fitline service does."
        raise FitlineError("unexpected_reply", detail, reply.status_code)

    def _send(self, path: str, data: Data, options: Json) -> Json:
        query = {name: value for name, value in options.items() if value is not None}
        types: Mapping[str, str] = query.pop("types", {})
        query["type"] = [f"{column}:{kind}" for column, kind in types.items()]
        with opened(data) as file:
            headers = {"Content-Type": "application/octet-stream"}
            return self.call("POST", path, params=query, content=file, headers=headers)

    def _finish(self, job: Json, label: str | None) -> Json:
        """Wait for a job to succeed. Ctrl-C cancels it."""
        path, heard_at = f"/jobs/{job['id']}", time.monotonic()
        try:
            with progress_bar(label) as show:
                while job["status"] in ("queued", "running"):
                    show(job)
                    try:
                        job = self.call("GET", path, params={"wait": 0.5})
                        heard_at = time.monotonic()
                    except FitlineError as error:
                        is_outage = error.status is None or error.status >= 500
                        if not is_outage or time.monotonic() - heard_at > LONGEST_OUTAGE_S:
                            raise
                        time.sleep(0.5)
        except KeyboardInterrupt:
            with suppress(FitlineError):
                self.call("POST", f"{path}/cancel")
            raise
        if job["status"] != "succeeded":
            cancelled = {"code": "cancelled", "detail": f"The job {job['id']} was cancelled."}
            failure = job["error"] or cancelled
            raise FitlineError(failure["code"], failure["detail"])
        return job

    def _discard(self, path: str) -> None:
        with suppress(FitlineError):
            self.call("DELETE", path)


@dataclass(frozen=True)
class Model:
    """One stored model. `info` is all that `GET /models/{ref}` says of it."""

    client: Client
    info: Json = field(repr=False)

    def __repr__(self) -> str:
        return f"<Model {self.id}: {self.info['regressor']} for {self.info['target']!r}>"

    @property
    def id(self) -> str:
        return str(self.info["id"])

    @property
    def metrics(self) -> Json:
        return dict(self.info["metrics"])

    def predict(self, data: Data) -> NDArray[np.float64]:
        """A prediction for each row."""
        import numpy as np

        return np.array(self.client.predict(self.id, data)["predictions"], float)

    def predict_interval(self, data: Data, level: float = 0.9) -> Any:
        """A frame of `prediction`, `lower` and `upper`: pandas for a pandas frame, else Polars."""
        import polars as pl

        reply = self.client.predict(self.id, data, interval=level)
        columns = prediction_columns(reply)
        if isinstance(data, str | os.PathLike | pl.DataFrame):
            return pl.DataFrame(columns)
        return type(data)(columns, index=data.index)

    def leaderboard(self) -> list[Json]:
        """What its job tried, best first."""
        path = f"/jobs/{self.info['job']}/candidates"
        pages = [self.client.call("GET", path, params={"limit": 1000})]
        while cursor := pages[-1]["next"]:
            pages.append(self.client.call("GET", path, params={"limit": 1000, "cursor": cursor}))
        return [candidate for page in pages for candidate in page["items"]]

    def set_alias(self, alias: str) -> Json:
        return self.client.call("PUT", f"/models/{self.id}/aliases/{quote(alias, safe='')}")


def prediction_columns(reply: Json) -> dict[str, list[float]]:
    """A prediction's figures, by their names in a table."""
    bounds = {name: reply[name] for name in ("lower", "upper", "std") if reply.get(name)}
    return {"prediction": reply["predictions"]} | bounds
