"""What is decided about a column at upload, and travels with every model trained on it."""

import re
from dataclasses import dataclass
from typing import Literal
from unicodedata import normalize

ColumnType = Literal["number", "category", "boolean", "datetime", "time", "duration", "text"]
QUANTITIES = ("number", "duration")
"""The types that can be a target."""
ORDERED = (*QUANTITIES, "datetime", "time")

_IDLE_ENDING = re.compile(r"^(\d+)\.0$|([^\W\d])\.$")
_WIDTH_FORMS = re.compile("[\uff00-\uffef]+")


@dataclass(frozen=True)
class Column:
    """Stored with datasets and models, so a new field's default must mean what was done before."""

    name: str
    type: ColumnType
    spelling: str = ""
    """The rule that read its text, if any: `1.234,5 €`, `%d/%m/%Y`, `yes/no`, or `00000`."""
    missing: tuple[str, ...] = ()
    """The values that stand for a missing one, such as `-999`."""
    notations: tuple[str, ...] = ()
    zones: tuple[str, ...] = ()
    """Its times are on the clock of the first. With none, they are in UTC."""
    first_year: int = 1970
    """The first of the hundred years that a two-digit year may be."""


def category_key(level: str) -> str:
    """Categories with the same key are one category.

    Case, width, stray spaces and how accents are stored do not count. `3.0` is `3`, `Co.` is `Co`.
    """
    level = _WIDTH_FORMS.sub(lambda wide: normalize("NFKC", wide[0]), level)
    key = normalize("NFC", " ".join(level.split()).casefold())
    return _IDLE_ENDING.sub(r"\1\2", key) if "." in key else key


def trim_name(name: str) -> str:
    """A column's name on one line, with no spaces around it."""
    return " ".join(filter(None, map(str.strip, name.replace("\0", "").splitlines())))
