"""A client for a running fitline service.

model = Client("http://127.0.0.1:8000").train("houses.csv", target="price")
model.predict(new_houses)
"""

from __future__ import annotations

import io
import os
import time
import traceback
import unicodedata
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, Self, TypeAlias, TypeVar
from urllib.parse import quote

import httpx

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import polars as pl
    from numpy.typing import NDArray

Json: TypeAlias = dict[str, Any]
Data: TypeAlias = "str | os.PathLike[str] | pl.DataFrame | pd.DataFrame"
Frame = TypeVar("Frame", "pl.DataFrame", "pd.DataFrame")

LOCAL_URL = "http://127.0.0.1:8000"
# A job outlives a restart of the service, so waiting for one does too.
LONGEST_OUTAGE_S = 30


class FitlineError(Exception):
    """A refusal or a failed job, in the service's own words. `status` is HTTP's, if it had one."""

    def __init__(self, code: str, detail: str, status: int | None = None) -> None:
        super().__init__(code, detail, status)
        self.code, self.detail, self.status = code, detail, status

    def __str__(self) -> str:
        return printable(self.detail)


class FitlineWarning(UserWarning):
    """The work was done, but the service has something to say about it."""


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
        return _heeded(self._send("/datasets", data, name | read))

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
        _heeded(ended, model.info, known=dataset["warnings"])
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
        return _heeded(self._send("/predict", data, options))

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
        with _opened(data) as file:
            headers = {"Content-Type": "application/octet-stream"}
            return self.call("POST", path, params=query, content=file, headers=headers)

    def _finish(self, job: Json, label: str | None) -> Json:
        """Wait for a job to succeed. Ctrl-C cancels it."""
        path, heard_at = f"/jobs/{job['id']}", time.monotonic()
        try:
            with _progress_bar(label) as show:
                while job["status"] in ("queued", "running"):
                    show(job)
                    try:
                        job, heard_at = (
                            self.call("GET", path, params={"wait": 0.5}),
                            time.monotonic(),
                        )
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


def printable(text: str) -> str:
    """With control characters spelt out, so that a column's name cannot drive a terminal."""
    return "".join(
        ascii(each)[1:-1] if unicodedata.category(each)[0] == "C" else each for each in text
    )


def _heeded(reply: Json, *more: Json, known: list[Json] | None = None) -> Json:
    """Pass on each warning once, as from the caller's line."""
    said = {notice["detail"]: None for each in (reply, *more) for notice in each["warnings"]}
    for notice in known or []:
        said.pop(notice["detail"], None)
    own_frames = sum(each.filename == __file__ for each in traceback.extract_stack()) if said else 0
    for detail in said:
        warnings.warn(printable(detail), FitlineWarning, stacklevel=own_frames + 1)
    return reply


def _opened(data: Data) -> BinaryIO:
    """A file as it is, or a frame as Arrow, which keeps its types and every digit."""
    if isinstance(data, str | os.PathLike):
        return Path(data).expanduser().open("rb")
    import polars as pl

    file = io.BytesIO()
    frame = data if isinstance(data, pl.DataFrame) else _from_pandas(data)
    frame.write_ipc(file, compression="lz4")
    file.seek(0)
    return file


def _from_pandas(frame: pd.DataFrame) -> pl.DataFrame:
    """Polars' own conversion needs pyarrow, and refuses a column of mixed values."""
    import polars as pl

    if not hasattr(frame, "iloc"):
        raise TypeError(f"Give a path, or a pandas or Polars frame, not {type(frame).__name__}.")
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    table = frame.reset_index(levels) if levels else frame
    return pl.DataFrame([_series(cells).alias(str(name)) for name, cells in table.items()])


def _series(cells: pd.Series) -> pl.Series:
    import numpy as np
    import polars as pl

    if getattr(cells.dtype, "tz", None):
        cells = cells.dt.tz_convert(None)
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biufMm":
        cells = cells.dt.as_unit("us") if cells.dtype.kind in "Mm" else cells
        return pl.Series(cells.to_numpy(), nan_to_null=True)
    values = cells.astype(object).where(cells.notna(), None).tolist()
    if cells.dtype != "category":
        with suppress(TypeError, ValueError, OverflowError):
            # A column of Python numbers may mix whole ones with floats.
            are_numbers = set(map(type, values)) <= {int, float, type(None)}
            if (typed := pl.Series(values, strict=not are_numbers)).dtype != pl.Object:
                return typed
    texts = pl.Series([None if each is None else str(each) for each in values], dtype=pl.String)
    return texts.cast(pl.Categorical) if cells.dtype == "category" else texts


@contextmanager
def _progress_bar(label: str | None) -> Iterator[Callable[[Json], None]]:
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    console = Console(stderr=True)
    is_seen = label is not None and (console.is_terminal or console.is_jupyter)
    columns = (*Progress.get_default_columns()[:3], TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not is_seen) as bar:
        task = bar.add_task("", total=None)
        yield lambda job: bar.update(
            task,
            description="Waiting for a worker" if job["status"] == "queued" else label,
            completed=job["progress"]["done"],
            total=job["progress"]["total"] or None,
        )
