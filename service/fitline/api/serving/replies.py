"""Predictions as JSON, CSV or Arrow, written a chunk at a time."""

import io
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache, partial
from typing import Any, Self

import orjson
import polars as pl
from fastapi import Response
from starlette.types import Receive, Scope, Send

from fitline.api.spool import Piece, Spool
from fitline.errors import Notice, Problem
from fitline.inference.compiled import Floats
from fitline.inference.outputs import check_kept
from fitline.inference.predictor import Answer
from fitline.tables.write import write_csv

JSON, CSV, PARQUET = "application/json", "text/csv", "application/vnd.apache.parquet"
BYTES = "application/octet-stream"
ARROW_STREAM = "application/vnd.apache.arrow.stream"
ARROW_FILE = "application/vnd.apache.arrow.file"
MODEL_HEADER, WARNINGS_HEADER = "Fitline-Model", "Fitline-Warnings"
# For OpenAPI, in words. As media types, they would cost a typed caller the JSON reply's type.
BY_ACCEPT = f"JSON, or by `Accept`: `{CSV}`, `{ARROW_STREAM}`, `{ARROW_FILE}`."

# Writing JSON holds the interpreter's lock, so a long array is written this much at a time.
CELLS_AT_ONCE = 8192
PIECE_BYTES = 2**19
# Proxies refuse a reply whose headers are much longer.
MAX_WARNING_BYTES = 3000
# Where an array's items go. JSON never has this byte unescaped.
_HOLE = b"\0"

Kept = Callable[[], pl.DataFrame | None]


@lru_cache(maxsize=256)
def preferred(accept: str, offered: tuple[str, ...]) -> str:
    """The offered media type that an Accept header likes best, or else the first."""
    wishes: list[tuple[str, int, str]] = []
    for wish in accept.lower().replace(" ", "").split(","):
        media_type, _, quality = wish.partition(";q=")
        # Qualities are `0.x` or `1`, so they sort as text.
        quality = quality.rstrip("0").rstrip(".") if quality else "1"
        if (media_type := media_type.partition(";")[0]) in offered and quality.strip("0"):
            wishes.append((quality, -len(wishes), media_type))
    return max(wishes)[2] if wishes else offered[0]


class Reply(ABC):
    """Nothing is sent until it is finished, since a later row may yet be refused."""

    def __init__(self, spool: Spool) -> None:
        self.spool = spool

    @abstractmethod
    def add(self, answer: Answer) -> None:
        """The next rows' predictions. This is called at least once."""

    @abstractmethod
    def finish(self, model_id: str, warnings: list[Notice]) -> Response: ...

    def at_once(self, model_id: str, answer: Answer) -> Response:
        """In place of `add` and `finish`, for a few rows."""
        self.add(answer)
        return self.finish(model_id, answer.warnings)

    def spooled(self, data: bytes | memoryview) -> list[Piece]:
        starts = range(0, len(data), PIECE_BYTES)
        return [self.spool.put(bytes(data[start : start + PIECE_BYTES])) for start in starts]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error:
            self.spool.close()


class JsonArray:
    """An array that is spooled as it grows, to put in the value given to `json_pieces`."""

    def __init__(self, spool: Spool) -> None:
        self._spool = spool
        self.pieces: list[Piece] = []

    def extend(self, values: Floats, shape_row: Callable[[Any], Any] | None = None) -> None:
        step = max(1, CELLS_AT_ONCE * len(values) // (values.size or 1))
        for start in range(0, len(values), step):
            run = values[start : start + step]
            self.add_items(list(map(shape_row, run.tolist())) if shape_row else run)

    def add_items(self, items: list[Any] | Floats) -> None:
        """At least one, and few enough to write at once."""
        text = orjson.dumps(items, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]
        self.pieces.append(self._spool.put(b"," + text if self.pieces else text))


def json_pieces(value: Mapping[str, Any]) -> list[Piece]:
    arrays: list[JsonArray] = []

    def leave_hole(array: JsonArray) -> orjson.Fragment:
        arrays.append(array)
        return orjson.Fragment(b"[%b]" % _HOLE)

    first, *texts = orjson.dumps(value, leave_hole).split(_HOLE)
    pieces: list[Piece] = [first]
    for array, text in zip(arrays, texts, strict=True):
        pieces += *array.pieces, text
    return pieces


class JsonReply(Reply):
    def __init__(self, spool: Spool) -> None:
        super().__init__(spool)
        self._arrays: dict[str, JsonArray] = {}
        self._quantiles: dict[str, JsonArray] = {}

    def add(self, answer: Answer) -> None:
        for name, values in {"predictions": answer.predictions, **answer.bounds()}.items():
            self._array(name).extend(values)
        for level, values in (answer.quantiles or {}).items():
            self._quantiles.setdefault(str(level), JsonArray(self.spool)).extend(values)

    def explain(
        self, names: list[str], base: float, contributions: Floats, words: Iterator[Any] | None
    ) -> None:
        """`words` has an item for each row, where the model reads text."""

        def explained(row: list[float]) -> dict[str, Any]:
            parts = {"base": base, "contributions": dict(zip(names, row, strict=True))}
            return parts if words is None else parts | {"words": next(words)}

        self._array("explanations").extend(contributions, explained)

    def finish(self, model_id: str, warnings: list[Notice]) -> Response:
        reply: dict[str, Any] = {"model": model_id, **self._arrays}
        if self._quantiles:
            reply["quantiles"] = self._quantiles
        reply["warnings"] = list(map(vars, warnings))
        return self.spool.response(json_pieces(reply), JSON)

    def at_once(self, model_id: str, answer: Answer) -> Response:
        """Most requests end here, so it makes one call to the writer and spools nothing."""
        reply: dict[str, Any] = {"model": model_id, "predictions": answer.predictions}
        reply |= answer.bounds()
        if answer.quantiles:
            reply["quantiles"] = {str(level): each for level, each in answer.quantiles.items()}
        reply["warnings"] = answer.warnings
        return _ShortJson(orjson.dumps(reply, vars, orjson.OPT_SERIALIZE_NUMPY))

    def _array(self, name: str) -> JsonArray:
        return self._arrays.setdefault(name, JsonArray(self.spool))


class _ShortJson(Response):
    """A `Response` that is spared working out its headers."""

    status_code, background = 200, None

    def __init__(self, body: bytes) -> None:
        self.body = body
        self.raw_headers = [
            (b"content-length", b"%d" % len(body)),
            (b"content-type", b"application/json"),
        ]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        await send({"type": "http.response.body", "body": self.body})


class TableReply(Reply):
    """`kept` gives the columns to put before the predictions, for all the rows."""

    def __init__(self, spool: Spool, kept: Kept | None = None) -> None:
        super().__init__(spool)
        self._kept, self._rows = kept, 0
        self._pieces: list[Piece] = []

    def _next_rows(self, answer: Answer) -> pl.DataFrame:
        frame = pl.DataFrame(answer.columns())
        if self._kept and (kept := self._kept()) is not None:
            check_kept(kept.columns, frame.columns)
            frame = kept.slice(self._rows, len(frame)).hstack(frame)
        self._rows += len(frame)
        return frame


class CsvReply(TableReply):
    def add(self, answer: Answer) -> None:
        frame, text = self._next_rows(answer), io.BytesIO()
        if self._kept:
            write_csv(frame, text, header=not self._pieces)
        else:  # Our own numbers need no guard, which takes longer than a short prediction.
            frame.write_csv(text, include_header=not self._pieces)
        self._pieces += self.spooled(text.getbuffer())

    def finish(self, model_id: str, warnings: list[Notice]) -> Response:
        return self.spool.response(self._pieces, CSV, _headers(model_id, warnings))


class ArrowReply(TableReply):
    """Polars writes Arrow only whole, so the numbers are held until the end, at 8 bytes each."""

    def __init__(self, media_type: str, spool: Spool, kept: Kept | None = None) -> None:
        super().__init__(spool, kept)
        self._media_type = media_type
        self._frames: list[pl.DataFrame] = []
        self._problem: Problem | None = None

    def add(self, answer: Answer) -> None:
        self._frames.append(self._next_rows(answer))

    def finish(self, model_id: str, warnings: list[Notice]) -> Response:
        frame = pl.concat(self._frames, rechunk=False)
        write: Any = frame.write_ipc if self._media_type == ARROW_FILE else frame.write_ipc_stream
        write(self)
        if self._problem:
            raise self._problem
        return self.spool.response(self._pieces, self._media_type, _headers(model_id, warnings))

    def write(self, data: bytes) -> int:
        """As a file, for Polars, which would turn a problem into an error of its own."""
        try:
            self._pieces += self.spooled(data)
        except Problem as problem:
            self._problem = problem
        return len(data)

    def flush(self) -> None:
        pass


@lru_cache(maxsize=256)
def reply_for(accept: str) -> Callable[..., Reply]:
    media_type = preferred(accept, (JSON, CSV, ARROW_STREAM, ARROW_FILE))
    if media_type in (JSON, CSV):
        return JsonReply if media_type == JSON else CsvReply
    return partial(ArrowReply, media_type)


def _headers(model_id: str, warnings: list[Notice]) -> dict[str, str]:
    """The model's id and the warnings, for a reply whose body has no place for them."""
    headers = {MODEL_HEADER: model_id}
    notices: list[dict[str, Any]] = []
    room = MAX_WARNING_BYTES
    for notice in warnings:
        room -= len(json.dumps(vars(notice)))
        if room < 0:
            more = len(warnings) - len(notices)
            notices.append({"code": "more_warnings", "detail": f"Ask for JSON to see {more} more."})
            break
        notices.append(vars(notice))
    if notices:
        headers[WARNINGS_HEADER] = json.dumps(notices)
    return headers
