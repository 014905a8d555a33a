"""How numbers are spelt. A spelling is an example with its unit, if any: `1.234,5 €`."""

import math
import re
from collections import Counter

import polars as pl

from fitline.tables.cell_text import MAX_VALUE_LENGTH, SAMPLE, sample

PLAIN = ""
POINT = "1,234.5"
COMMA = "1.234,5"
ASSUMED_POINT = "1.234"
"""Taken for decimals only because nothing in the file said otherwise."""
BY_MARK = {".": POINT, ",": COMMA}

_LONE_COMMA = r"^[-+]?[1-9][0-9]{0,2},[0-9]{3}$"
_SPACED = r"(?: [0-9]{3})+|(?:'[0-9]{3})+"
# The second way with commas is India's: 6,52,230.
_GROUPS = {".": r"(?:,[0-9]{3})+|(?:,[0-9]{2})+,[0-9]{3}", ",": r"(?:\.[0-9]{3})+"}
_GRAMMAR = {
    mark: rf"^[-+]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{groups}|{_SPACED}))(?:[{mark}][0-9]*)?"
    rf"|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?$"
    for mark, groups in _GROUPS.items()
}
_LOOK_ALIKES = dict(
    zip("−–’\u00a0\u202f\u2009０１２３４５６７８９．，－", "--'   0123456789.,-", strict=True)
)
CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽₺₪]|CHF|EUR|USD|GBP"
_MEASURE = r"[%‰°]|°[CF]|K|[kmcµ]?m[²³23]?|[km]?g|km/h|m/s|mph|kWh?|lbs?|ft|ml|ms|min"
_START = re.compile(rf"\W{{0,3}}({CURRENCY})?\W{{0,3}}\d")
_UNIT = re.compile(
    rf"[-+−(]?({CURRENCY})\s?[-−(.,]?\d.*"
    rf"|[-+−(.,]?\d[\d.,'’\s]*?(?:\s?({CURRENCY}|{_MEASURE})|\s([^\W\d][\w/]{{0,7}}\.?))[-)]?"
)


def fits(text: pl.Series) -> list[str]:
    """The spelling of a column of numbers, or both where its marks can be read either way."""
    cells = sample(text)
    if sum(bool(_START.match(cell)) for cell in cells) < len(cells) / 4:
        return []
    unit = _unit(cells)
    return [spell(example, unit) for example in examples(text, unit)]


def examples(text: pl.Series, unit: str) -> list[str]:
    """What a column's own cells say of its decimal mark. PLAIN is a column with no marks."""
    # A long column that shows its mark mostly does so within a sample.
    if len(text) > 10 * SAMPLE:
        shown = examples(pl.Series("", sample(text), pl.String), unit)
        if shown in ([POINT], [COMMA]):
            return shown
    marked = text.filter(text.str.contains_any([".", ",", "．", "，"]))
    if marked.is_empty():
        return [PLAIN]
    marked = _bare(marked, unit)
    point, comma = (marked.str.contains(_GRAMMAR[mark]) for mark in ".,")
    points, commas = (point & ~comma).sum(), (comma & ~point).sum()
    if points or commas:
        return [COMMA if commas > points else POINT]
    return [POINT, COMMA] if point.any() else [PLAIN]


def convert(text: pl.Series, spelling: str) -> pl.Series:
    """The numbers, with null where a cell is not one."""
    example, unit = parts(spelling)
    plain = text
    if example == COMMA:
        has_point = text.str.contains(".", literal=True).fill_null(False)
        plain = text.str.replace(",", ".", literal=True).set(has_point, None)
    numbers = plain.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count():
        rows = (numbers.is_null() & text.is_not_null()).arg_true()
        numbers.scatter(rows, _spelt_numbers(_bare(text.gather(rows), unit), example))
    return finite(numbers)


def finite(numbers: pl.Series) -> pl.Series:
    if math.isfinite(numbers.sum()):
        return numbers
    return numbers.set(~numbers.is_finite().fill_null(True), None)


def spell(example: str, unit: str) -> str:
    return f"{example} {unit}" if unit else example


def parts(spelling: str) -> tuple[str, str]:
    example, _, unit = spelling.partition(" ")
    return example, unit


def _spelt_numbers(bare: pl.Series, example: str) -> pl.Series:
    """Reads by the column's mark, or by the other where a cell such as `3,5` is unambiguous."""
    mark, other = ",." if example == COMMA else ".,"
    numbers = _with_mark(bare, mark)
    if len(rest := numbers.is_null().arg_true()):
        numbers.scatter(rest, _with_mark(bare.gather(rest), other))
    if example in (POINT, COMMA):
        return numbers
    return numbers.set(bare.str.contains(_LONE_COMMA), None)


def _with_mark(bare: pl.Series, mark: str) -> pl.Series:
    groups = ["," if mark == "." else ".", " ", "'"]
    digits = bare.str.replace_many([*groups, mark], ["", "", "", "."])
    return digits.cast(pl.Float64, strict=False).set(~bare.str.contains(_GRAMMAR[mark]), None)


def _bare(text: pl.Series, unit: str) -> pl.Series:
    """The cells without their unit, in plain characters, and with any minus sign in front."""
    if text.str.contains(r"[^\x00-\x7f]").any():
        text = text.str.replace_many(_LOOK_ALIKES)
    if unit:
        spaced = rf"\s*{pl.escape_regex(unit)}\s*"
        inside = text.str.contains(rf"[0-9]{spaced}[0-9]")
        text = text.zip_with(inside, text.str.replace(spaced, ""))
    if text.str.contains(r"[-)]$").any():
        text = text.str.replace(r"^\((.*)\)$|^(.*)-$", "-${1}${2}")
    return text


def _unit(cells: list[str]) -> str:
    """The unit that half of the cells have, or a currency that any has."""
    matches = (_UNIT.fullmatch(cell) for cell in cells if len(cell) <= MAX_VALUE_LENGTH)
    found = Counter(match[match.lastindex or 0] for match in matches if match)
    for unit, count in found.most_common(1):
        if 2 * count >= len(cells) or re.fullmatch(CURRENCY, unit):
            return unit
    return ""
