"""What is decided about a column at upload, and travels with every model trained on it."""

from dataclasses import dataclass
from typing import Literal

ColumnType = Literal["number", "category", "boolean", "datetime", "text"]


@dataclass(frozen=True)
class Column:
    name: str
    type: ColumnType
    spelling: str = ""
    """The rule that read its text, such as a date format. Empty for plain values."""


def category_key(level: str) -> str:
    """Categories with the same key are one category: case and stray spaces do not count."""
    return " ".join(level.split()).casefold()
