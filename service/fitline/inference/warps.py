"""One-to-one transforms of a number, such as its logarithm, for features and the target."""

import math
from enum import IntEnum

import numpy as np

from fitline.inference.compiled import NUMBER, VECTOR, WHOLE, Floats, compiled
from fitline.inference.plain import plain


class Warp(IntEnum):
    NONE = 0
    LOG = 1
    LOG1P = 2
    SQRT = 3
    RECIPROCAL = 4
    BOX_COX = 5
    YEO_JOHNSON = 6


@compiled(NUMBER, NUMBER)
def _box_cox_of_log(log: float, power: float) -> float:
    return log if power == 0 else math.expm1(power * log) / power


@compiled(NUMBER, NUMBER)
def _log_from_box_cox(value: float, power: float) -> float:
    return value if power == 0 else math.log1p(max(power * value, -1.0)) / power


@compiled(WHOLE, NUMBER, NUMBER)
def warp_one(warp: int, power: float, value: float) -> float:
    if warp == Warp.LOG:
        return math.log(value)
    if warp == Warp.LOG1P:
        return math.log1p(value)
    if warp == Warp.SQRT:
        return math.sqrt(value)
    if warp == Warp.RECIPROCAL:
        return 1 / value
    if warp == Warp.BOX_COX:
        return _box_cox_of_log(math.log(value), power) if value > 0 else math.nan
    if warp == Warp.YEO_JOHNSON:
        size = _box_cox_of_log(math.log1p(abs(value)), power if value >= 0 else 2 - power)
        return math.copysign(size, value)
    return value


@compiled(WHOLE, NUMBER, NUMBER)
def _unwarp_one(warp: int, power: float, value: float) -> float:
    if warp == Warp.LOG:
        return math.exp(value)
    if warp == Warp.LOG1P:
        return math.expm1(value)
    if warp == Warp.SQRT:
        return max(value, 0.0) ** 2
    if warp == Warp.RECIPROCAL:
        return 1 / value
    if warp == Warp.BOX_COX:
        return math.exp(_log_from_box_cox(value, power))
    if warp == Warp.YEO_JOHNSON:
        size = math.expm1(_log_from_box_cox(abs(value), power if value >= 0 else 2 - power))
        return math.copysign(size, value)
    return value


@compiled(WHOLE, NUMBER, VECTOR)
def warp_all(warp: int, power: float, values: Floats) -> Floats:
    return np.array([warp_one(warp, power, value) for value in values])


@compiled(WHOLE, NUMBER, VECTOR)
def _unwarp_all(warp: int, power: float, values: Floats) -> Floats:
    return np.array([_unwarp_one(warp, power, value) for value in values])


@plain
class TargetScale:
    """How the target was changed for fitting: `(warp(target) - centre) / scale`."""

    warp: int = 0
    power: float = 0.0
    centre: float = 0.0
    scale: float = 1.0

    def apply(self, target: Floats) -> Floats:
        if self.warp:
            target = warp_all(self.warp, self.power, np.ascontiguousarray(target))
        return (target - self.centre) / self.scale

    def undo(self, fitted: Floats) -> Floats:
        if self.centre or self.scale != 1:
            fitted = fitted * self.scale + self.centre
        if self.warp:
            return _unwarp_all(self.warp, self.power, fitted.ravel()).reshape(fitted.shape)
        return fitted
