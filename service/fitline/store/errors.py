"""Failures that are the service's own, and that pass."""

from fitline.errors import Problem


class Unavailable(Problem):
    """The database or the stored files cannot be reached for now."""


class OutOfSpace(Unavailable):
    """A disk is full."""

    def __init__(self, code: str = "disk_full", detail: str = "") -> None:
        advice = "The service's disk is full. Free some space, then try again."
        super().__init__(code, detail or advice)


class QueueFull(Problem):
    """Too many jobs are waiting."""
