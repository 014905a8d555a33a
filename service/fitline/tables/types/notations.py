"""What is written around a number besides its unit: `<0.5`, `52.1 p`, `$1.2M`."""

from collections.abc import Collection

import polars as pl

from fitline.tables.types.numbers import CURRENCY

MEANINGS = {
    "limits": "a cell such as <0.5 is read as half of its limit, and one such as >90 as its limit",
    "flags": "the footnote marks after numbers are dropped",
    "multipliers": "K is read as a thousand, M as a million and B as a billion",
}
_FACTORS = {"k": 1e3, "m": 1e6, "mm": 1e6, "mn": 1e6, "b": 1e9, "bn": 1e9, "t": 1e12}
_FACTORS |= {"thousand": 1e3, "million": 1e6, "mio": 1e6, "billion": 1e9}
# The first group of each is the part that belongs to the number.
_PATTERNS = {
    "limits": r"^(?:[<>＜＞]=?|[≤≥]) ?([^A-Za-z])",
    "flags": r"([0-9%])(?: ?(?:[*†‡#]+|\[\w{1,4}\]|\((?:[A-Za-z]\w?|\d)\))+| [a-fnprsuxzEPR]{1,3})$"
    r"|(\.[0-9]+)(?:[a-fpr¹²³⁴]| ?[AEJPRU])$",
    "multipliers": rf"([0-9]) ?((?i:{'|'.join(_FACTORS)}))\b",
}


def find(text: pl.Series) -> tuple[str, ...]:
    """The notations that a column of numbers uses."""
    found = ["multipliers"] if _has_multipliers(text) else []
    for name in ("limits", "flags"):
        # Where no cell is without them, they are bands or units, but for p(rovisional).
        count = strip(text, found).str.contains(_PATTERNS[name]).sum()
        if 0 < count < text.count() + text.str.ends_with(" p").any():
            found.append(name)
    return tuple(found)


def strip(text: pl.Series, notations: Collection[str]) -> pl.Series:
    for name in notations:
        text = text.str.replace(_PATTERNS[name], "${1}${2}" if name == "flags" else "${1}")
    return text


def scale(numbers: pl.Series, text: pl.Series, notations: Collection[str]) -> pl.Series:
    """What the cells mean, from the numbers that were left in them by `strip`."""
    if "limits" in notations:
        numbers = (numbers / 2).zip_with(text.str.contains("^[<＜≤]") & (numbers > 0), numbers)
    if "multipliers" in notations:
        suffixes = text.str.extract(_PATTERNS["multipliers"], 2).str.to_lowercase()
        numbers = (numbers * suffixes.replace_strict(_FACTORS, default=1.0)).round_sig_figs(15)
    return numbers


def _has_multipliers(text: pl.Series) -> bool:
    """Alone, `280K` may be kelvin and `800m` metres. It takes a currency or a mix to multiply."""
    suffixes = text.str.extract(_PATTERNS["multipliers"], 2)
    if text.filter(suffixes.is_not_null()).str.contains(CURRENCY).any():
        return True
    kinds = set(suffixes.drop_nulls().unique().replace("k", "K"))
    if kinds != {"K"}:
        return len(kinds) > 1 and kinds <= {"K", "M", "B", "bn"}
    # 950 beside 1.2K is a mix too, unlike 279 beside 280K.
    sizes = text.str.extract(r"([0-9]+)").cast(pl.Float64)
    bare, marked = sizes.filter(suffixes.is_null()), sizes.filter(suffixes.is_not_null())
    return (bare > 10 * (marked.sort()[0] or 1)).any()
