"""The service's refusals and warnings, as Python's own."""

import traceback
import unicodedata
import warnings
from pathlib import Path
from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]


class FitlineError(Exception):
    """A refusal or a failed job, in the service's own words. `status` is HTTP's, if it had one."""

    def __init__(self, code: str, detail: str, status: int | None = None) -> None:
        super().__init__(code, detail, status)
        self.code, self.detail, self.status = code, detail, status

    def __str__(self) -> str:
        return printable(self.detail)


class FitlineWarning(UserWarning):
    """The work was done, but the service has something to say about it."""


def printable(text: str) -> str:
    """With control characters spelt out, so that a column's name cannot drive a terminal."""
    return "".join(
        ascii(each)[1:-1] if unicodedata.category(each)[0] == "C" else each for each in text
    )


def with_warnings(reply: Json, *more: Json, known: list[Json] | None = None) -> Json:
    """Pass on each warning once, as from the caller's line."""
    said = {notice["detail"]: None for each in (reply, *more) for notice in each["warnings"]}
    for notice in known or []:
        said.pop(notice["detail"], None)
    callers = (Path(each.filename).parent for each in (traceback.extract_stack() if said else ()))
    own_frames = list(callers).count(Path(__file__).parent)
    for detail in said:
        warnings.warn(printable(detail), FitlineWarning, stacklevel=own_frames + 1)
    return reply
