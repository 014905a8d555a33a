"""Cells as text: trimming them, and telling missing ones, values and words apart at a glance."""

import re
from collections.abc import KeysView, Sequence
from functools import lru_cache

import polars as pl

SAMPLE = 200
MAX_VALUE_LENGTH = 60
EXACT_INTEGERS = 2**53
NO_ROWS = pl.Series("", [], dtype=pl.UInt32)

MISSING_MARKS = frozenset(
    {"?", "??", "???", "-", "--", "---", "–", "—", ".", "..", "...", "…", ":", "\\n"}
    | {"*" * count for count in range(1, 8)}
    | {"na", "n/a", "n.a.", "n.a", "<na>", "nan", "-nan", "nat", "null", "none", "nil", "missing"}
    | {"#n/a", "#na", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
    | {f": {flag}" for flag in "bcdenpuz"}
)
"""In lower case. They are missing among numbers, dates and booleans, and levels elsewhere."""

LIKE_A_VALUE = r"^(\W{0,3}\d|-?PT?\d|[<>≤≥]|(?i:n\.?d\.?|bdl)$)"
LIKE_THOUSANDS = r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$"
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_VALUE = re.compile(
    r"[-+−(]?(?:[a-z]{0,2}[$€£¥₹] ?|(?:chf|eur|usd|gbp) )?[-−]?[.,]?\d(?:[\d.,'’\s]*[\d.])?"
    r"(?:e[-+]?\d+)?\s?[%$€£¥₹]?[-)]?"
    r"|[<>≤≥]? ?-?\d+[.,]\d+(?: [a-z]{1,3}|[*#]+)?|[$€£]\d[\d.,]* ?(?:[kmb]|bn)"
    r"|\d{1,4}[-/.:]\d{1,2}[-/.:\d tz+,]*(?:[ap]m|utc)?"
    rf"|(?:\d{{1,2}}[- ])?{MONTH}[- ]\d[\d,: ]*(?:[ap]m)?",
    re.IGNORECASE,
)
_match_value = lru_cache(4096)(_VALUE.fullmatch)


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number or a date."""
    return len(cell) <= MAX_VALUE_LENGTH and _match_value(cell) is not None


def is_date(cell: str) -> bool:
    return is_value(cell) and re.search(r"\d[-/:]\d|\b[A-Za-z][a-z]{2}", cell) is not None


def is_word(cell: str) -> bool:
    return bool(cell) and cell.lower() not in MISSING_MARKS and not is_value(cell)


def is_label(cell: str) -> bool:
    """A word, and not a reading of sorts, as `<5`, `12 kg` and `n.d.` are."""
    return is_word(cell) and not re.match(LIKE_A_VALUE, cell)


def name_words(name: str) -> KeysView[str]:
    """In their order. `createdAt` and `Created_at` are both the words `created` and `at`."""
    words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return dict.fromkeys(words).keys()


def trim(text: pl.Expr) -> pl.Expr:
    """No spaces around the text, and null for an empty cell."""
    stripped = text.str.strip_chars()
    return pl.when(stripped != "").then(stripped)


def trimmed(columns: Sequence[pl.Series]) -> list[pl.Series]:
    """The columns without their names, and their text trimmed and free of NUL."""
    texts = {str(at): cells for at, cells in enumerate(columns) if cells.dtype == pl.String}
    if texts:
        frame = pl.LazyFrame(texts).select(pl.all().str.replace_all("\0", "", literal=True))
        texts = frame.select(trim(pl.all())).collect().to_dict()
    return [texts.get(str(at), cells).alias("") for at, cells in enumerate(columns)]


def without(text: pl.Series, marks: Sequence[str]) -> pl.Series:
    return text.set(text.is_in(marks).fill_null(False), None) if marks else text


def without_missing(text: pl.Series) -> pl.Series:
    return text.set(text.str.to_lowercase().is_in(list(MISSING_MARKS)).fill_null(False), None)


def sample(text: pl.Series) -> list[str]:
    """Cells from all over a column."""
    filled = text.drop_nulls() if text.has_nulls() else text
    return (filled if len(filled) <= SAMPLE else filled.sample(SAMPLE, seed=0)).to_list()


def as_text(cells: pl.Series) -> pl.Series:
    """Typed cells as a person would write them: `3`, not `3.0`."""
    if not cells.dtype.is_float():
        return (cells.cast(pl.Datetime) if cells.dtype == pl.Datetime else cells).cast(pl.String)
    numbers = cells.fill_nan(None)
    whole = ((numbers == numbers.floor()) & (numbers.abs() < EXACT_INTEGERS)).fill_null(False)
    return numbers.cast(pl.Int64, strict=False).cast(pl.String).zip_with(whole, numbers.cast(str))
