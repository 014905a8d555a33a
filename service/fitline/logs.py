"""Logs as JSON lines on standard error. They hold no keys and none of a user's values."""

import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

import orjson

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_logger = logging.getLogger("fitline")


def log(
    event: str, level: int = logging.INFO, error: BaseException | None = None, **fields: object
) -> None:
    _logger.log(level, event, exc_info=error, extra={"fields": fields})


def set_up_logs(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    _logger.setLevel(level.upper())


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "event": record.getMessage(),
            "pid": record.process,
            "request_id": request_id.get(),
            "errors": _trace(record.exc_info[1]) if record.exc_info else None,
            **getattr(record, "fields", {}),
        }
        given = {name: value for name, value in line.items() if value is not None}
        return orjson.dumps(given, default=str).decode()


def _trace(error: BaseException | None) -> list[dict[str, object]]:
    """An error and its causes. Their messages are left out, since they may quote a row."""
    if error is None:
        return []
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
    return [{"type": type(error).__name__, "at": places}, *_trace(error.__cause__)]
