"""Bodies and replies that wait, for their turn or for their client, within a budget."""

import asyncio
import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from io import BufferedRandom
from time import monotonic
from typing import NamedTuple, Self

from fastapi import Response
from fastapi.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from fitline.cancellation import checkpoint
from fitline.store.errors import Unavailable
from fitline.store.store import Store

# What the spools of one process keep in memory together. The rest is on disk.
MEMORY_BYTES = 2**27
# This much of each is always in memory, and not counted.
FREE_BYTES = 2**16
MAX_WAIT_S, POLL_S = 10, 0.05


class Budget:
    """The bytes that a process holds for its clients. Any thread may add to them."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.held = self.in_memory = 0
        self._lock = threading.Lock()

    def add(self, size: int, in_memory: int = 0) -> None:
        with self._lock:
            self.held += size
            self.in_memory += in_memory

    async def wait_for_room(self, own: int = 0) -> None:
        """Stalled clients are dropped meanwhile. A request's `own` bytes never make it wait."""
        deadline = monotonic() + MAX_WAIT_S
        while self.held - own > self.limit:
            checkpoint()
            if monotonic() > deadline:
                detail = "The service is holding too many large requests. Try again shortly."
                raise Unavailable("service_busy", detail)
            await asyncio.sleep(POLL_S)


@cache
def budget_of(store: Store) -> Budget:
    return Budget(store.settings.max_pending_bytes)


class Extent(NamedTuple):
    offset: int
    size: int


Piece = bytes | Extent


def size_of(pieces: Sequence[Piece]) -> int:
    return sum(len(piece) if isinstance(piece, bytes) else piece.size for piece in pieces)


class Spool:
    """One body's or reply's pieces, in memory while there is room and else in a nameless file."""

    size = _counted = _in_memory = 0
    _file: BufferedRandom | None = None

    def __init__(self, store: Store) -> None:
        self._store = store

    def keep(self, data: bytes) -> bool:
        """Count `data` as held in memory, if it fits there."""
        if self.size + len(data) > FREE_BYTES:
            if budget_of(self._store).in_memory + len(data) > MEMORY_BYTES:
                return False
            self._count(len(data), in_memory=len(data))
        self.size += len(data)
        return True

    def put(self, data: bytes) -> Piece:
        """This blocks, where `keep` would refuse."""
        if self.keep(data):
            return data
        with self._store.files.scratch() as path:  # It names a disk that is full or read-only.
            self._file = self._file or path.open("w+b")
            offset = self._file.tell()
            self._file.write(data)
            self._file.flush()
        self._count(len(data), in_memory=0)
        self.size += len(data)
        return Extent(offset, len(data))

    def read(self, piece: Piece) -> bytes:
        if isinstance(piece, bytes):
            return piece
        assert self._file
        return os.pread(self._file.fileno(), piece.size, piece.offset)

    def join(self, pieces: Sequence[Piece]) -> bytes:
        return b"".join(map(self.read, pieces))

    def response(
        self, pieces: Sequence[Piece], media_type: str, headers: Mapping[str, str] | None = None
    ) -> Response:
        """A reply of these pieces, which closes the spool once it is sent."""
        if self._counted:
            return _SpooledResponse(self, pieces, media_type, headers)
        return Response(self.join(pieces), 200, headers, media_type)

    def close(self) -> None:
        if self._counted:
            self._count(-self._counted, -self._in_memory)
        if file := self._file:
            # Freeing a large file is slow.
            threading.Thread(target=_close, args=[file]).start()
            self._file = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _count(self, size: int, in_memory: int) -> None:
        budget_of(self._store).add(size, in_memory)
        self._counted += size
        self._in_memory += in_memory


class _SpooledResponse(Response):
    """Sends a piece once the client has read the one before, so no copy piles up."""

    def __init__(
        self,
        spool: Spool,
        pieces: Sequence[Piece],
        media_type: str,
        headers: Mapping[str, str] | None,
    ) -> None:
        length = {"Content-Length": str(size_of(pieces))}
        super().__init__(None, 200, {**(headers or {}), **length}, media_type)
        self._spool, self._pieces = spool, pieces

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._spool as spool:
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            for piece in self._pieces:
                checkpoint()
                if isinstance(piece, Extent):
                    piece = await run_in_threadpool(spool.read, piece)
                await send({"type": "http.response.body", "body": piece, "more_body": True})
            await send({"type": "http.response.body"})


def _close(file: BufferedRandom) -> None:
    with suppress(OSError):  # After a write has failed, closing tries it again.
        file.close()
