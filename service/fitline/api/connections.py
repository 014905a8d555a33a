"""What ASGI does not show of a connection: that its client has gone, or has stalled."""

import asyncio
import logging
import socket
from contextlib import suppress
from http import HTTPStatus
from threading import Event
from typing import ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from fitline.api.problems import HeadersTooLarge, TimedOut, respond_to
from fitline.api.spool import MEMORY_BYTES, budget_of
from fitline.errors import Problem
from fitline.logs import log
from fitline.store.store import Store

CALLER_LEFT = "caller_left"
TICK_S = 0.5
BUSY_TIMEOUT_S = 2
MAX_HEADER_BYTES = 2**18
# A client that moves less than this in a timeout has stalled, however often it sends a byte.
MIN_PROGRESS_BYTES = 2**13
# Linux would hold megabytes of each unread reply, and hide a slow reader's progress behind them.
MAX_UNSENT_BYTES = 2**17


class Connection(HttpToolsProtocol):
    every: ClassVar[set["Connection"]] = set()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        with suppress(OSError, AttributeError):  # Some builds of Python lack the name.
            link = transport.get_extra_info("socket")
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, MAX_UNSENT_BYTES)
        self.app_state = self.app_state | {CALLER_LEFT: Event()}
        self._header_bytes = self._moved_bytes = self._unsent_bytes = 0
        self._stalled_s = 0.0
        self.every.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self.every.discard(self)
        self.app_state[CALLER_LEFT].set()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        HttpToolsProtocol.data_received(self, data)
        if self._is_in_headers() or (self.cycle.more_body and self._lacks_body()):
            self._header_bytes += len(data)
            if self._header_bytes > MAX_HEADER_BYTES:
                detail = f"The headers are past the limit of {MAX_HEADER_BYTES:,} bytes. Send less."
                self._drop(HeadersTooLarge("headers_too_large", detail))
            return
        self._header_bytes = 0
        if self.cycle.more_body:
            self._moved_bytes += len(data)
            return
        self._moved_bytes = MIN_PROGRESS_BYTES
        if self.flow.read_paused and not self.pipeline:
            self.flow.resume_reading()  # Only a read finds that the client has gone.

    def resume_writing(self) -> None:
        self._moved_bytes = MIN_PROGRESS_BYTES
        super().resume_writing()

    def unsent_bytes(self) -> int:
        return self.transport.get_write_buffer_size()

    def drop_if_stalled(self, timeout_s: float) -> None:
        """Call this each TICK_S. Counting ticks spares clients the blame for a busy event loop."""
        unsent = self.unsent_bytes()
        self._moved_bytes += max(self._unsent_bytes - unsent, 0)
        self._unsent_bytes = unsent
        self._stalled_s += TICK_S
        if self._moved_bytes >= MIN_PROGRESS_BYTES or not (unsent or self._awaits_request()):
            self._moved_bytes, self._stalled_s = 0, 0.0
        elif self._stalled_s > timeout_s:
            detail = f"The request stalled for {timeout_s:g} s. Send it again, without a pause."
            self._drop(TimedOut("request_timeout", detail))

    def _is_in_headers(self) -> bool:
        return self.cycle is None or self.cycle.scope is not self.scope

    def _lacks_body(self) -> bool:
        """What arrives without adding to a body is its trailers, which are kept as headers are."""
        return not (self.cycle.body or self.cycle.response_complete)

    def _awaits_request(self) -> bool:
        if self.flow.read_paused:
            return False
        if self._is_in_headers():
            return self.cycle is None or self.cycle.response_complete
        return self.cycle.more_body and not self.cycle.waiting_for_100_continue

    def _drop(self, problem: Problem) -> None:
        if self.scope is None:
            self.transport.close()  # It has asked nothing, so it would misread a reply.
            return
        is_unread = self.unsent_bytes() > 0
        log("client_dropped", logging.WARNING, code="reply_unread" if is_unread else problem.code)
        is_answered = not self._is_in_headers() and self.cycle.response_started
        if not (is_unread or is_answered or self.transport.is_closing()):
            reply = respond_to(problem)
            status = f"HTTP/1.1 {reply.status_code} {HTTPStatus(reply.status_code).phrase}"
            headers = [*map(b": ".join, reply.raw_headers), b"connection: close"]
            self.transport.write(b"\r\n".join([status.encode(), *headers, b"", reply.body]))
            self.transport.close()
        else:
            self.transport.abort()  # Closing would wait for the client to read.


async def keep_dropping_stalled(store: Store) -> None:
    """While the budget is spent, others wait for what stalled clients hold, so those go sooner."""
    budget, usual_s = budget_of(store), store.settings.client_timeout_s
    while True:
        await asyncio.sleep(TICK_S)
        # A reply that is not spooled waits in memory. One alone may be of any size.
        unsent = [each.unsent_bytes() for each in Connection.every]
        is_spent = budget.held > budget.limit or sum(unsent) - max(unsent, default=0) > MEMORY_BYTES
        for connection in list(Connection.every):
            connection.drop_if_stalled(min(usual_s, BUSY_TIMEOUT_S) if is_spent else usual_s)
