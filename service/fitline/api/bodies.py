"""Request bodies, within their limits. An upload goes to disk as it arrives."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.types import Message, Receive, Scope

from fitline.errors import BadInput, TooLarge, quoted
from fitline.store.store import Store
from fitline.tables.formats import SIGNATURES

JSON_BYTES = 2**20
FORM_OVERHEAD_BYTES = 2**16
WRITE_BYTES = 4 * 2**20
SMALL_BYTES, SMALL_PACKED_BYTES = 2**20, 2**13


@dataclass
class Upload:
    path: Path
    filename: str | None = None
    fields: dict[str, str] = field(default_factory=dict)
    """The form's other fields."""

    @property
    def is_small(self) -> bool:
        """Whether it is sure to be read quickly. A short compressed file may hold a vast table."""
        with self.path.open("rb") as file:
            is_text = not file.read(8).startswith(tuple(SIGNATURES))
        return self.path.stat().st_size <= (SMALL_BYTES if is_text else SMALL_PACKED_BYTES)


def bounded(scope: Scope, receive: Receive) -> Receive:
    """Hold a body to JSON_BYTES, unless its route reads it through `chunks`."""
    size = 0

    async def receive_within() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > JSON_BYTES and "has_own_limit" not in scope:
            raise _too_large(JSON_BYTES, "Send less.")
        return message

    return receive_within


async def chunks(request: Request, limit: int, advice: str, slack: int = 0) -> AsyncIterator[bytes]:
    """The body as it arrives. One that says that it is past `limit` is refused unread."""
    request.scope["has_own_limit"] = True
    if int(request.headers.get("content-length", 0)) > limit + slack:
        raise _too_large(limit, advice)
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > limit + slack:
            raise _too_large(limit, advice)
        yield chunk


@asynccontextmanager
async def receive_upload(request: Request, store: Store) -> AsyncIterator[Upload]:
    """The multipart field `file`, or else the whole body, in a file that is removed afterwards."""
    media_type, options = parse_options_header(request.headers.get("content-type"))
    limit = store.settings.max_upload_bytes
    advice = "Send fewer rows, or raise FITLINE_MAX_UPLOAD_BYTES."
    with store.files.scratch() as path:
        upload = Upload(path)
        is_form = media_type.lower() == b"multipart/form-data"
        form = _Form(upload, options.get(b"boundary", b"")) if is_form else None
        body = chunks(request, limit, advice, FORM_OVERHEAD_BYTES * is_form)
        with path.open("wb") as file:
            await _pour(body, lambda held: file.writelines(form.feed(held) if form else held))
        if form:
            form.check_whole()
        yield upload


async def _pour(body: AsyncIterator[bytes], write: Callable[[list[bytes]], None]) -> None:
    """Write each stretch of the body in a thread while the next one arrives."""
    held: list[bytes] = []
    held_bytes = 0
    writing = None
    try:
        async for chunk in body:
            held.append(chunk)
            held_bytes += len(chunk)
            if held_bytes >= WRITE_BYTES:
                if writing:
                    await writing
                writing = asyncio.create_task(run_in_threadpool(write, held))
                held, held_bytes = [], 0
    finally:
        if writing:
            await writing
    await run_in_threadpool(write, held)


class _Form:
    """Picks the file out of a multipart body, without the second copy that Starlette would make."""

    def __init__(self, upload: Upload, boundary: bytes) -> None:
        self._upload = upload
        self._header = bytearray()
        self._field = ""
        self._parts: dict[str, bytearray] = {}
        self._content: list[memoryview] = []
        self._other_bytes = 0
        self._has_ended = False
        if not 0 < len(boundary) <= 200:
            raise _bad_form("has no usable boundary")
        self._parser = MultipartParser(
            boundary,
            {
                "on_header_field": self._on_header,
                "on_header_value": self._on_header,
                "on_header_end": self._on_header_end,
                "on_part_data": self._on_data,
                "on_part_begin": lambda: setattr(self, "_field", ""),
                "on_end": lambda: setattr(self, "_has_ended", True),
            },
        )

    def feed(self, pieces: list[bytes]) -> list[memoryview]:
        self._content = []
        try:
            for piece in pieces:
                self._parser.write(piece)
        except FormParserError as error:
            raise _bad_form("is malformed") from error
        return self._content

    def check_whole(self) -> None:
        if not self._has_ended:
            raise _bad_form("is cut short")
        if self._parts.pop("file", None) is None:
            raise _bad_form("has no field named 'file'")
        self._upload.fields = {name: _text(value) for name, value in self._parts.items()}

    def _on_header(self, data: bytes, start: int, end: int) -> None:
        self._count(end - start)
        self._header += data[start:end]

    def _on_header_end(self) -> None:
        header, self._header = bytes(self._header), bytearray()
        if header.lower().startswith(b"content-disposition"):
            options = parse_options_header(header)[1]
            self._field = _text(options.get(b"name", b""))
            if self._field in self._parts:
                raise _bad_form(f"has the field {quoted(self._field)} twice")
            self._parts[self._field] = bytearray()
            if self._field == "file":
                self._upload.filename = _text(options.get(b"filename", b"")) or None

    def _on_data(self, data: bytes, start: int, end: int) -> None:
        if self._field == "file":
            self._content.append(memoryview(data)[start:end])
        else:
            self._count(end - start)
            self._parts.setdefault(self._field, bytearray()).extend(data[start:end])

    def _count(self, size: int) -> None:
        self._other_bytes += size
        if self._other_bytes > FORM_OVERHEAD_BYTES:
            raise _bad_form("has long fields other than 'file'")


def _text(raw: bytes | bytearray) -> str:
    return raw.decode(errors="replace").replace("\0", "")


def _bad_form(fault: str) -> BadInput:
    detail = f"The multipart body {fault}. Send the table as `curl -F file=@table.csv` does."
    return BadInput("invalid_form", detail)


def _too_large(limit: int, advice: str) -> TooLarge:
    return TooLarge("body_too_large", f"The body is past the limit of {limit:,} bytes. {advice}")
