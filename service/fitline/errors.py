"""What fitline tells a user when something is wrong: problems stop the work, notices do not."""

from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import BaseModel, Field

LONGEST_QUOTE = 80
MAX_LISTED = 8


class Problem(Exception):
    """A failure with a stable `code`, and a `detail` that names the cause and says what to do."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class BadInput(Problem):
    """The request or its data cannot be used as it is."""


class TooLarge(Problem):
    """The input is past a stated limit of size."""


class NotFound(Problem):
    """What was asked for does not exist."""


class Conflict(Problem):
    """The request clashes with the present state of what it names."""


class Notice(BaseModel, frozen=True):
    """A warning: the work was done, but the user should know this."""

    code: str = Field(examples=["column_left_out"])
    detail: str = Field(examples=["'Address' is left out: it is free text."])
    column: str | None = Field(default=None, examples=["Address"])


def quoted(value: object) -> str:
    """A user's value as it appears in a message, cut short where it is long."""
    text = repr(value)
    return text if len(text) <= LONGEST_QUOTE else f"{text[:LONGEST_QUOTE]}…"


def listed(values: Iterable[object]) -> str:
    """The first few of a user's values, with a count of the rest."""
    every = list(values)
    shown = ", ".join(map(quoted, every[:MAX_LISTED]))
    return shown if len(every) <= MAX_LISTED else f"{shown} and {len(every) - MAX_LISTED} more"


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to `name`, or else lists the choices."""
    by_key = {choice.casefold(): choice for choice in known}
    if nearest := get_close_matches(name.casefold()[:200], by_key, n=1):
        return f"Did you mean {quoted(by_key[nearest[0]])}?"
    return f"Choose from {listed(by_key.values())}." if by_key else "There are none to choose from."
