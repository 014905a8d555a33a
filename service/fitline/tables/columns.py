"""What is decided about a column at upload, and travels with every model trained on it."""

from dataclasses import dataclass
from typing import Literal
from unicodedata import normalize

ColumnType = Literal["number", "category", "boolean", "datetime", "text"]


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType
    spelling: str = ""
    """The rule that read its text: `1.234,5 €`, `%d/%m/%Y`, `yes/no`, or `00000` for padded codes.

    Empty for plain values.
    """


def category_key(level: str) -> str:
    """Categories with the same key are one category.

    Case, stray spaces and how accents are stored do not count, and `3.0` is `3`.
    """
    key = normalize("NFC", " ".join(level.split()).casefold())
    return key[:-2] if key.endswith(".0") and key[:-2].isdigit() else key


def trim_name(name: str) -> str:
    """A column's name on one line, with no spaces around it."""
    return " ".join(filter(None, map(str.strip, name.replace("\0", "").splitlines())))
