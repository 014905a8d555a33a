"""Stopping work that nobody waits for. A thread cannot be interrupted, so long loops ask."""

from contextvars import ContextVar
from threading import Event

from fitline.errors import Problem

caller_left: ContextVar[Event | None] = ContextVar("caller_left", default=None)


class Abandoned(Problem):
    """Whoever asked for the work has gone."""


def checkpoint() -> None:
    """Raise `Abandoned` if this is a request's work, and its caller has gone."""
    if (left := caller_left.get()) is not None and left.is_set():
        raise Abandoned("caller_left", "The connection closed before the reply.")
