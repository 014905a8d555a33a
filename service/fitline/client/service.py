"""The calls to a service, and a model that it has stored."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterable, Sized
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote

import httpx

from fitline.client.connection import JSON, Connection, as_query
from fitline.client.frames import Data, Records, frame_for, frame_like, opened
from fitline.client.notices import FitlineError, Json, with_warnings
from fitline.client.progress import progress_bar

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

FORMATS = {"json": JSON, "csv": "text/csv", "frame": "application/vnd.apache.arrow.stream"}
# A job outlives a restart of the service, so waiting for one does too.
MAX_OUTAGE_S = 30
# After this long, a job's warnings may say why it takes so long, so they do not wait for its end.
QUIET_WAIT_S = 10


class Client(Connection):
    def upload(self, data: Data, *, idempotency_key: str | None = None, **read: Any) -> Json:
        """Store a table. `read` has the options of `POST /datasets`, with `types` as a dict."""
        name = {"name": Path(data).stem} if isinstance(data, str | os.PathLike) else {}
        return with_warnings(self._send("/datasets", data, name | read, key=idempotency_key).json())

    def train(
        self,
        data: Data | Json,
        target: str,
        *,
        read: Json | None = None,
        progress: bool = True,
        idempotency_key: str | None = None,
        **job: Any,
    ) -> Model:
        """Train on a file, a frame or what `upload` gave. `job` has the fields of POST /jobs."""
        if isinstance(data, dict):
            dataset = data
        else:
            upload_key = idempotency_key and f"{idempotency_key}:upload"
            dataset = self.upload(data, idempotency_key=upload_key, **(read or {}))
        job |= {"dataset": dataset["id"], "target": target}
        try:
            started = self.call("POST", "/jobs", json=job, idempotency_key=idempotency_key)
        except FitlineError:
            # Under a key, the dataset may be an earlier call's, and a retry needs it.
            if dataset is not data and idempotency_key is None:
                with suppress(FitlineError):
                    self.call("DELETE", f"/datasets/{dataset['id']}")
            raise
        said = list(dataset["warnings"])
        ended = self._finish(started, "Training" if progress else None, said)
        model = self.model(ended["model"])
        with_warnings(ended, model.info, known=said)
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
        quantiles: Iterable[float] = (),
        explain: bool = False,
        read: Json | None = None,
    ) -> Json:
        """The service's whole reply. This needs no more than a key with the scope `predict`."""
        options = {"model": ref, "interval": interval, "quantile": list(quantiles)}
        sent = self._send("/predict", data, options | {"explain": explain} | (read or {}))
        return with_warnings(sent.json())

    def predict_table(
        self,
        ref: str,
        data: Data,
        *,
        interval: float | None = None,
        quantiles: Iterable[float] = (),
        keep: str | Iterable[str] = (),
        read: Json | None = None,
        format: Literal["frame", "csv"] = "frame",
    ) -> Any:
        """A frame of the columns to `keep`, `prediction`, and any bounds and quantiles.

        It is pandas for a pandas frame and otherwise Polars, and `csv` gives a file's bytes.
        """
        options: Json = {"model": ref, "interval": interval, "quantile": list(quantiles)}
        options["keep"] = [keep] if isinstance(keep, str) else list(keep)
        reply = self._send("/predict", data, options | (read or {}), FORMATS[format])
        return _table_of(reply) if format == "csv" else frame_like(data, _table_of(reply))

    def forecast(
        self,
        ref: str,
        *,
        series: Data | Records | None = None,
        future: Data | Records | None = None,
        history: Data | Records | None = None,
        interval: float | None = None,
        quantiles: Iterable[float] = (),
        read: Json | None = None,
        format: Literal["frame", "csv", "json"] = "frame",
    ) -> Any:
        """The next periods of each series, or of those named. Each table may be a list of dicts.

        The frame is pandas where a table is, and otherwise Polars.
        """
        given = {
            "series": series,
            "future": _unless_empty(future),
            "history": _unless_empty(history),
        }
        tables = {name: table for name, table in given.items() if table is not None}
        query = as_query(
            {"model": ref, "interval": interval, "quantile": list(quantiles)} | (read or {})
        )
        with ExitStack() as stack:
            files = {name: stack.enter_context(opened(table)) for name, table in tables.items()}
            reply = self._request("POST", "/forecast", FORMATS[format], params=query, files=files)
        if format == "json":
            return with_warnings(reply.json())
        content = _table_of(reply)
        return content if format == "csv" else frame_for(tables.values(), content)

    def _finish(self, job: Json, label: str | None, said: list[Json]) -> Json:
        """Wait for a job to succeed. Ctrl-C cancels it. Warnings that it passes on join `said`."""
        path, heard_at = f"/jobs/{job['id']}", time.monotonic()
        warn_at = heard_at + QUIET_WAIT_S
        try:
            with progress_bar(label) as show:
                while job["status"] in ("queued", "running"):
                    show(job)
                    if time.monotonic() > warn_at:
                        with_warnings(job, known=said)
                        said += [notice for notice in job["warnings"] if notice not in said]
                    try:
                        job = self.call("GET", path, params={"wait": 0.5})
                        heard_at = time.monotonic()
                    except FitlineError as error:
                        is_outage = error.status is None or error.status >= 500
                        if not is_outage or time.monotonic() - heard_at > MAX_OUTAGE_S:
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
        return self.predict_table(data, interval=level)

    def predict_table(self, data: Data, **options: Any) -> Any:
        """A frame of `prediction`, with what `interval`, `quantiles` and `keep` add to it."""
        return self.client.predict_table(self.id, data, **options)

    def forecast(self, **options: Any) -> Any:
        """A frame of the next periods. It takes what `Client.forecast` does."""
        return self.client.forecast(self.id, **options)

    def series(self) -> list[Json]:
        """Each series' errors in a forecast's backtests, worst first."""
        return self._every(f"/models/{self.id}/series")

    def leaderboard(self) -> list[Json]:
        """What its job tried, best first."""
        return self._every(f"/jobs/{self.info['job']}/candidates")

    def set_alias(self, alias: str, *, force: bool = False) -> Json:
        """`force` moves it even where this version needs columns that the present one does not."""
        path = f"/models/{self.id}/aliases/{quote(alias, safe='')}"
        return self.client.call("PUT", path, params={"force": True} if force else None)

    def _every(self, path: str) -> list[Json]:
        pages = [self.client.call("GET", path, params={"limit": 1000})]
        while cursor := pages[-1]["next"]:
            pages.append(self.client.call("GET", path, params={"limit": 1000, "cursor": cursor}))
        return [item for page in pages for item in page["items"]]


def _unless_empty(table: Data | Records | None) -> Data | Records | None:
    """A file with no rows is refused, but having no new rows is no fault."""
    return None if isinstance(table, Sized) and not len(table) else table


def _table_of(reply: httpx.Response) -> bytes:
    with_warnings({"warnings": json.loads(reply.headers.get("Fitline-Warnings", "[]"))})
    return reply.content
