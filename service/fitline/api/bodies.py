"""Request bodies, within their limits and the budget. An upload goes to disk as it arrives."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from fastapi import Request
from python_multipart.multipart import parse_options_header
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope

from fitline.api.body_stream import BodyLimit, chunks
from fitline.api.multipart import FORM_OVERHEAD_BYTES, Form, bad_form
from fitline.api.spool import FREE_BYTES, SMALL_BYTES, Piece, Share, Spool
from fitline.store.store import Store
from fitline.tables.readers.formats import SIGNATURES

SMALL_PACKED_BYTES = 2**13
USUAL_LIMIT = BodyLimit(2**20, "Send less.")
MAX_NAME_LENGTH = 200
WRITE_BYTES = 4 * 2**20


@dataclass
class Upload:
    path: Path
    filename: str | None = None
    fields: dict[str, str] = field(default_factory=dict)
    """The form's other fields."""

    @property
    def name(self) -> str | None:
        return self.filename and Path(self.filename).stem[:MAX_NAME_LENGTH]

    @property
    def is_small(self) -> bool:
        """Whether it is sure to be read quickly. A short compressed file may hold a vast table."""
        with self.path.open("rb") as file:
            is_text = not file.read(8).startswith(tuple(SIGNATURES))
        return self.path.stat().st_size <= (SMALL_BYTES if is_text else SMALL_PACKED_BYTES)


def bounded(scope: Scope, receive: Receive, store: Store) -> Receive:
    """Give a route its body whole and within USUAL_LIMIT, unless it has a limit of its own."""

    async def receive_whole() -> Message:
        if "has_own_limit" in scope:
            return await receive()
        with Spool(store) as spool:
            pieces = await spool_body(Request(scope, receive), spool, USUAL_LIMIT)
            return {"type": "http.request", "body": spool.join(pieces)}

    return receive_whole


async def receive_short(request: Request, limit: int) -> bytes | None:
    """The body, if it is plain and too short to count. Most are, and are spared `spool_body`."""
    headers = request.scope["header_values"]
    size = int(headers.get(b"content-length", FREE_BYTES))
    if size >= FREE_BYTES or size > limit or b"content-encoding" in headers:
        return None
    request.scope["has_own_limit"] = True
    body: bytes = b""
    while (message := await request.receive())["type"] == "http.request":
        body += bytes(message["body"])
        if not message["more_body"]:
            return body
    raise ClientDisconnect


async def spool_body(request: Request, spool: Spool, limit: BodyLimit) -> list[Piece]:
    pieces: list[Piece] = []
    async for chunk in chunks(request, limit, spool):
        pieces.append(chunk if spool.keep(chunk) else await spool.move(spool.put, chunk))
        if spool.size > SMALL_BYTES:
            await spool.wait_for_room()
    return pieces


@asynccontextmanager
async def receive_upload(request: Request, store: Store) -> AsyncIterator[Upload]:
    """The multipart field `file`, or else the whole body, in a file that is removed afterwards."""
    async with receive_uploads(request, store, ["file"]) as uploads:
        if not uploads:
            raise bad_form("has no field named 'file'")
        yield uploads["file"]


@asynccontextmanager
async def receive_uploads(
    request: Request, store: Store, names: Sequence[str]
) -> AsyncIterator[dict[str, Upload]]:
    """Those of these multipart fields that were sent. A body that is no form is the first."""
    media_type, options = parse_options_header(request.headers.get("content-type"))
    is_form = media_type.lower() == b"multipart/form-data"
    advice = "Send fewer rows, or raise FITLINE_MAX_UPLOAD_BYTES."
    limit = BodyLimit(store.settings.max_upload_bytes, advice, FORM_OVERHEAD_BYTES * is_form)
    with Share(store) as share, ExitStack() as scratch:
        paths = {name: scratch.enter_context(store.files.scratch()) for name in names}
        with ExitStack() as opened:
            files = {name: opened.enter_context(path.open("wb")) for name, path in paths.items()}
            form = Form(options.get(b"boundary", b""), files) if is_form else None
            write = form.feed if form else files[names[0]].writelines
            await _pour(chunks(request, limit, share), share, write)
        sent, fields = (form.filenames, form.other_fields()) if form else ({names[0]: None}, {})
        yield {name: Upload(paths[name], filename, fields) for name, filename in sent.items()}


async def _pour(
    body: AsyncIterator[bytes], share: Share, write: Callable[[list[bytes]], None]
) -> None:
    """Write each stretch of the body in a thread while the next one arrives.

    With no memory to spare, a stretch is one chunk, so that stalled bodies hold none.
    """

    async def write_stretch(stretch: list[bytes]) -> None:
        await share.move(write, stretch)
        share.add(0, in_memory=-sum(map(len, stretch)))

    held: list[bytes] = []
    held_bytes, writing = 0, None
    try:
        async for chunk in body:
            held.append(chunk)
            held_bytes += len(chunk)
            share.add(len(chunk), in_memory=len(chunk))
            if held_bytes >= WRITE_BYTES or not share.fits_memory():
                if writing:
                    await writing
                writing = asyncio.create_task(write_stretch(held))
                held, held_bytes = [], 0
            if share.held > SMALL_BYTES:
                await share.wait_for_room()
    finally:
        if writing:
            await writing
    await write_stretch(held)
