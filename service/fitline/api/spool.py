"""Bodies and replies that wait, for their turn or for their client, within a budget."""

import asyncio
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from io import BufferedRandom
from typing import NamedTuple, Self, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import Response
from starlette.types import Receive, Scope, Send

from fitline.cancellation import Abandoned, checkpoint
from fitline.store.errors import Unavailable
from fitline.store.files import SCRATCH, using_storage
from fitline.store.store import Store

T = TypeVar("T")

# What the spools of one process keep in memory together. The rest is on disk.
MEMORY_BYTES = 2**27
# This much of each is always in memory, and not counted.
FREE_BYTES = 2**16
MAX_WAIT_S, POLL_S = 4, 0.05
# A body of up to this size never waits behind larger ones.
SMALL_BYTES = 2**20

_large_transfers = CapacityLimiter(2)


@dataclass
class Budget:
    """The bytes that a process holds for its clients."""

    limit: int
    held: int = 0
    in_memory: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


@cache
def budget_of(store: Store) -> Budget:
    settings = store.settings
    return Budget(settings.max_pending_bytes or 4 * max(settings.max_upload_bytes, 2**30))


class Share:
    """One body's or reply's part of the budget, until it is closed. Any thread may add to it."""

    held = in_memory = expected = 0
    _waited_s = 0.0

    def __init__(self, store: Store) -> None:
        self.store = store

    def add(self, size: int, in_memory: int = 0) -> None:
        with (budget := budget_of(self.store)).lock:
            budget.held += size
            budget.in_memory += in_memory
        self.held += size
        self.in_memory += in_memory

    def fits_memory(self, size: int = 0) -> bool:
        return budget_of(self.store).in_memory + size <= MEMORY_BYTES

    async def wait_for_room(self) -> None:
        """Only as long, in all, as dropping stalled clients takes. Its own bytes do not count."""
        budget = budget_of(self.store)
        while budget.held - self.held > budget.limit:
            checkpoint()
            if self._waited_s > MAX_WAIT_S:
                detail = "The service is holding too many large requests. Try again shortly."
                raise Unavailable("service_busy", detail)
            await asyncio.sleep(POLL_S)
            self._waited_s += POLL_S

    async def move(self, work: Callable[..., T], *args: object) -> T:
        """Read or write on a thread. A crowd of large bodies must leave the others some."""
        limiter = _large_transfers if max(self.held, self.expected) > SMALL_BYTES else None
        return await to_thread.run_sync(work, *args, limiter=limiter)

    def close(self) -> None:
        if self.held:
            self.add(-self.held, -self.in_memory)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Extent(NamedTuple):
    offset: int
    size: int


Piece = bytes | Extent


def size_of(pieces: Sequence[Piece]) -> int:
    return sum(len(piece) if isinstance(piece, bytes) else piece.size for piece in pieces)


class Spool(Share):
    """One body's or reply's pieces, in memory while there is room and else in a nameless file."""

    size = 0
    _file: BufferedRandom | None = None

    def keep(self, data: bytes) -> bool:
        """Count `data` as held in memory, if it fits there."""
        if self.size + len(data) > FREE_BYTES:
            if not self.fits_memory(len(data)):
                return False
            self.add(len(data), in_memory=len(data))
        self.size += len(data)
        return True

    def put(self, data: bytes) -> Piece:
        """This blocks, where `keep` would refuse."""
        if self.keep(data):
            return data
        if self._file is None:
            with self.store.files.scratch() as path:
                self._file = path.open("w+b")
        with using_storage(SCRATCH):
            offset = self._file.tell()
            self._file.write(data)
            self._file.flush()
        self.add(len(data))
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
        if self.held:
            return _SpooledResponse(self, pieces, media_type, headers)
        return Response(self.join(pieces), 200, headers, media_type)

    def close(self) -> None:
        super().close()
        if file := self._file:
            # Freeing a large file is slow.
            threading.Thread(target=_close, args=[file]).start()
            self._file = None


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
        with self._spool as spool, suppress(Abandoned):
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            for piece in self._pieces:
                checkpoint()
                if isinstance(piece, Extent):
                    piece = await spool.move(spool.read, piece)
                await send({"type": "http.response.body", "body": piece, "more_body": True})
            await send({"type": "http.response.body"})


def _close(file: BufferedRandom) -> None:
    with suppress(OSError):  # After a write has failed, closing tries it again.
        file.close()
