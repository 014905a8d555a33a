"""Columns of words: booleans, categories and free text."""

import polars as pl

from fitline.tables.cell_text import MISSING_MARKS, sample
from fitline.tables.columns import category_key

PAIRS = (
    "true/false",
    "yes/no",
    "y/n",
    "t/f",
    "ja/nein",
    "oui/non",
    "sí/no",
    "si/no",
    "wahr/falsch",
)
TRUTH = {word: word == pair.split("/")[0] for pair in PAIRS for word in pair.split("/")}
TRUTH |= {"1": True, "0": False, "1.0": True, "0.0": False}

LEADING_ZERO = r"^0[0-9]+$"
# So few rows may all differ and still be categories.
TINY_TABLE = 20
SENTENCE_WORDS = 6


def fits_boolean(text: pl.Series) -> list[str]:
    if not {cell.lower() for cell in sample(text)} <= TRUTH.keys():
        return []
    words = {word.lower() for word in text.drop_nulls().unique()} - MISSING_MARKS
    if len(words) > 2 and words <= {"yes", "no", "y", "n"}:
        return ["yes/no"]
    # A lone F or N is as likely to mean female or north.
    pairs = PAIRS if len(words) > 1 else PAIRS[:2]
    return [pair for pair in pairs if words <= set(pair.split("/"))][:1]


def convert_boolean(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().replace_strict(TRUTH, default=None, return_dtype=pl.Boolean)


def are_codes(text: pl.Series) -> bool:
    """Whether a column's digits are names, such as postcodes, rather than amounts."""
    has_zeros = text.filter(text.str.starts_with("0")).str.contains(LEADING_ZERO).any()
    return has_zeros and not text.str.contains(r"^-|[.,]").any()


def code_spelling(levels: pl.Series) -> str:
    """`00000` for codes padded to five digits, so that 710 can later be read as 00710."""
    digits = levels.filter(levels.str.contains(r"^[0-9]+$"))
    widths = digits.str.len_bytes().unique()
    return "0" * widths[0] if len(widths) == 1 and digits.str.contains(LEADING_ZERO).any() else ""


def convert_category(text: pl.Series, spelling: str) -> pl.Series:
    if not spelling:
        return text
    digits = text.str.contains(r"^[0-9]+$").fill_null(False)
    return text.str.zfill(len(spelling)).zip_with(digits, text)


def is_free_text(text: pl.Series, distinct: int) -> bool:
    """Whether nearly every cell differs, or most do and they are sentences."""
    share = distinct / max(text.count(), 1)
    if share <= 0.5:
        return False
    cells = sample(text)
    sentences = sum(len(cell.split()) for cell in cells) >= SENTENCE_WORDS * len(cells)
    return (share >= 0.9 or sentences) and distinct > (TINY_TABLE // 2 if sentences else TINY_TABLE)


def respellings(levels: pl.Series) -> dict[str, str]:
    """For each level that is an earlier one but for its `category_key`, that earlier one."""
    # Coarser than `category_key` but far quicker, so that few levels need the real key.
    rough = levels.str.normalize("NFKD").str.to_uppercase().str.replace_all(r"\s|\.0?$", "")
    first: dict[str, str] = {}
    alike = levels.filter(rough.is_duplicated())
    spelt = ((level, first.setdefault(category_key(level), level)) for level in alike)
    return {level: usual for level, usual in spelt if level != usual}
