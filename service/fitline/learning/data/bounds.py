"""The limits that a target cannot pass: the user's, or those that `auto` reads off its values."""

import math

import numpy as np

from fitline.errors import Notice, quoted
from fitline.inference.compiled import Floats
from fitline.inference.predictor import UNBOUNDED, Bounds
from fitline.learning.request import LOG_LINK_OBJECTIVES, TrainingRequest
from fitline.tables.cell_text import name_words

# Whole degrees look like counts, and only a name tells them apart.
_COUNT_WORDS = {
    *("count", "counts", "cnt", "n", "num", "number", "qty", "quantity", "units", "sold", "sales"),
    *("orders", "demand", "visits", "visitors", "customers", "calls", "clicks", "claims", "cases"),
}
_SIGNED_WORDS = {
    *("temp", "temperature", "tmin", "tmax", "tavg", "celsius", "fahrenheit", "degrees"),
    *("change", "delta", "diff", "difference", "growth", "profit", "margin", "balance", "net"),
}
_MIN_ROWS_FOR_A_SHAPE = 20
_MIN_PILE_ROWS, _PILE_RATIO, _NEIGHBOURS = 4, 2.5, 5
# A few rows may share a round top price with no cap behind it.
_MIN_CAPPED_SHARE = 0.01
_MIN_SKEW = 0.6
# In standard deviations: how near zero the least value must be, for zero to be what stops it.
_NEAR_FOR_COUNTS, _NEAR_FOR_AMOUNTS = 0.75, 2.0


def choose_bounds(request: TrainingRequest, target: Floats) -> tuple[Bounds, list[Notice]]:
    if request.bounds is None:
        if request.objective in LOG_LINK_OBJECTIVES:
            return (0.0, math.inf), []
        return _inferred(target, request.target) if request.is_auto else UNBOUNDED, []
    low, high = request.bounds
    bounds = -math.inf if low is None else low, math.inf if high is None else high
    if not (outside := np.count_nonzero((target < bounds[0]) | (target > bounds[1]))):
        return bounds, []
    detail = f"{quoted(request.target)} is outside the bounds in {outside} of {len(target)} rows."
    return bounds, [Notice(code="target_outside_bounds", detail=detail, column=request.target)]


def skewness(values: Floats) -> float:
    return float(np.mean(((values - values.mean()) / (values.std() or 1)) ** 3))


def _inferred(target: Floats, name: str) -> Bounds:
    values, counts = np.unique(target, return_counts=True)
    if values.tolist() == [0, 1]:
        return 0.0, 1.0
    piles_at_zero = values[0] == 0 and _piles_up(counts)
    has_floor = piles_at_zero or (values[0] >= 0 and _is_count_or_amount(target, name))
    is_common = counts[-1] >= _MIN_CAPPED_SHARE * len(target)
    has_cap = is_common and _piles_up(counts[::-1])
    return 0.0 if has_floor else -math.inf, float(values[-1]) if has_cap else math.inf


def _piles_up(counts: np.ndarray) -> bool:
    """Whether the first value has far more rows than those next to it, and beyond chance."""
    if len(counts) < 4 or counts[0] < _MIN_PILE_ROWS:
        return False
    usual = counts[1 : 1 + _NEIGHBOURS].mean()
    return bool(counts[0] >= max(_PILE_RATIO * usual, usual + 3 * math.sqrt(usual)))


def _is_count_or_amount(target: Floats, name: str) -> bool:
    words, is_whole = name_words(name), bool((target % 1 == 0).all())
    if words & _SIGNED_WORDS:
        return False
    if is_whole and words & _COUNT_WORDS:
        return True
    if len(target) < _MIN_ROWS_FOR_A_SHAPE:
        return False
    nearness = target.min() / (target.std() or 1)
    is_skewed = skewness(target) > max(_MIN_SKEW, 2 * math.sqrt(6 / len(target)))
    return bool(
        (is_whole and nearness <= _NEAR_FOR_COUNTS) or (is_skewed and nearness <= _NEAR_FOR_AMOUNTS)
    )
