"""What the steps of reading one file share."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

import polars as pl
from pydantic import JsonValue

from fitline.errors import Notice, listed
from fitline.tables.columns import Column, category_key
from fitline.tables.limits import Limits
from fitline.tables.options import ReadOptions


@dataclass
class Cells:
    """A table before its types are decided.

    The series have no names, since Polars would take a name such as `^a$` for a pattern.
    """

    names: list[str]
    columns: list[pl.Series]
    lines: pl.Series | None = None
    """Each row's line in the file, from 1, where the format has lines."""


@dataclass
class ReadContext:
    """What was asked for, and what has been decided and skipped so far."""

    options: ReadOptions = field(default_factory=ReadOptions)
    limits: Limits = field(default_factory=Limits)
    expected: Mapping[str, Column] = field(default_factory=dict)
    """A model's columns by `category_key` of their names, when the file is sent to be predicted."""
    keep: Collection[str] = ()
    """The columns to give back as they were sent, by `category_key` of their names, or `*`."""
    read_as: dict[str, JsonValue] = field(default_factory=dict)
    warnings: list[Notice] = field(default_factory=list)

    @property
    def missing(self) -> tuple[str, ...]:
        return tuple(value.strip() for value in self.options.missing if value != "none")

    def warn(self, code: str, detail: str, column: str | None = None) -> None:
        self.warnings.append(Notice(code=code, detail=detail, column=column))

    def skipped(self, lines: Iterable[int], what: str) -> None:
        if named := name_lines(lines):
            self.warn("lines_skipped", f"Skipped {what}: {named}.")

    def keeps(self, name: str) -> bool:
        return "*" in self.keep or category_key(name) in self.keep

    def count_expected(self, names: Iterable[str]) -> int:
        """How many of the model's columns are among these names."""
        return len(self.expected.keys() & map(category_key, names)) if self.expected else 0


def name_lines(lines: Iterable[int]) -> str:
    """Ascending line numbers as a message gives them: `lines 1-4, 9`."""
    runs: list[list[int]] = []
    for line in lines:
        if runs and line == runs[-1][1] + 1:
            runs[-1][1] = line
        else:
            runs.append([line, line])
    spans = [str(first) if first == last else f"{first}-{last}" for first, last in runs]
    word = "line" if len(runs) == 1 and runs[0][0] == runs[0][1] else "lines"
    return f"{word} {listed(spans)}".replace("'", "") if runs else ""


def name_row(row: int, lines: pl.Series | None) -> str:
    return f"row {row}" if lines is None else f"row {row} (line {lines[row]})"
