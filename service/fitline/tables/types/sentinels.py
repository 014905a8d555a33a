"""Codes such as -999 that stand for a missing value among numbers."""

import re
from collections.abc import Collection, Sequence
from itertools import takewhile

import numpy as np
import polars as pl

MIN_OTHER_VALUES = 5
_USUAL = re.compile(
    r"-9|-?(0\.)?9\.?9[9.]*0*|-?99+[678]|-?(7777+|8888+)|-777|-888"
    r"|-?(3276[78]|65535|214748364[78]|[\d.]+e\+(20|3\d))"  # The ends of binary types.
)
_ROUND = re.compile(r"-1|-[1-9]00+")


def find_codes(columns: Sequence[pl.Series]) -> list[list[float]]:
    """Each column's codes. One that is plain in some column needs less proof in the others."""
    candidates = list(map(_candidates, columns))
    known = {code for each in candidates for code in _codes(*each, ())}
    return [_codes(*each, known) for each in candidates]


def _spelt(number: float) -> str:
    return f"{number:.15g}"


def _looks_like_code(number: float) -> bool:
    return bool(_USUAL.fullmatch(spelt := _spelt(number)) or _ROUND.fullmatch(spelt))


def _candidates(numbers: pl.Series) -> tuple[dict[float, int], np.ndarray]:
    """The counts of the values at either end that look like codes, and the distinct others."""
    ends = (numbers.min(), numbers.max())
    if not any(isinstance(end, int | float) and _looks_like_code(end) for end in ends):
        return {}, np.empty(0)
    counted = numbers.alias("value").drop_nulls().cast(pl.Float64).value_counts().sort("value")
    values, counts = (column.to_numpy() for column in counted)
    low = len(list(takewhile(_looks_like_code, values)))
    high = len(values) - len(list(takewhile(_looks_like_code, values[::-1])))
    if counts[low:high].sum() < MIN_OTHER_VALUES:
        return {}, np.empty(0)
    ends_at = (*range(low), *range(high, len(values)))
    return {float(values[at]): int(counts[at]) for at in ends_at}, values[low:high]


def _codes(counts: dict[float, int], others: np.ndarray, known: Collection[float]) -> list[float]:
    return [code for code, count in counts.items() if _is_code(code, count, others, code in known)]


@np.errstate(over="ignore")
def _is_code(code: float, count: int, others: np.ndarray, is_known: bool) -> bool:
    """Whether a value stands apart from the others, and is not merely the end of their tail."""
    nearest_first = others if code < others[0] else others[::-1]
    distance, width = abs(code - nearest_first[0]), others[-1] - others[0]
    tail = abs(nearest_first[0] - nearest_first[min(len(others) // 10 + 1, len(others) - 1)])
    is_only_negative = code < 0 <= others[0]
    if is_known:
        return bool((is_only_negative and code < -9) or (distance > width / 2 and distance > tail))
    # Among prices such as 199 and 4.99, 999 is one more.
    if np.mean([_spelt(each).endswith("9") for each in nearest_first[:20]]) > 0.5:
        return False
    if _ROUND.fullmatch(_spelt(code)):
        is_apart = distance > 3 * width and (is_only_negative or code < -1) and others[-1] > 0
        return bool(is_apart and count >= 3 and len(others) >= 10)
    if is_only_negative and (code <= -999 or (count > 1 and code != -9)):
        return True
    widths = 0.5 if code <= -99 else 1 if code < 0 or (count > 1 and code >= 999) else 4
    return bool(distance > widths * width > 0 and distance * min(count, 5) > 10 * tail)
