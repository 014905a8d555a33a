"""One-to-one transforms of a number, such as its logarithm, for features and the target."""

import math
from enum import IntEnum

import numpy as np

from fitline.inference.compiled import NUMBER, VECTOR, WHOLE, Floats, compiled
from fitline.inference.serialization import stored


class Transform(IntEnum):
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
def transform_value(code: int, power: float, value: float) -> float:
    if code == Transform.LOG:
        return math.log(value)
    if code == Transform.LOG1P:
        return math.log1p(value)
    if code == Transform.SQRT:
        return math.sqrt(value)
    if code == Transform.RECIPROCAL:
        return 1 / value
    if code == Transform.BOX_COX:
        return _box_cox_of_log(math.log(value), power) if value > 0 else math.nan
    if code == Transform.YEO_JOHNSON:
        size = _box_cox_of_log(math.log1p(abs(value)), power if value >= 0 else 2 - power)
        return math.copysign(size, value)
    return value


@compiled(WHOLE, NUMBER, NUMBER)
def _inverse_value(code: int, power: float, value: float) -> float:
    if code == Transform.LOG:
        return math.exp(value)
    if code == Transform.LOG1P:
        return math.expm1(value)
    if code == Transform.SQRT:
        return max(value, 0.0) ** 2
    if code == Transform.RECIPROCAL:
        return 1 / value
    if code == Transform.BOX_COX:
        return math.exp(_log_from_box_cox(value, power))
    if code == Transform.YEO_JOHNSON:
        size = math.expm1(_log_from_box_cox(abs(value), power if value >= 0 else 2 - power))
        return math.copysign(size, value)
    return value


@compiled(WHOLE, NUMBER, VECTOR)
def transform_values(code: int, power: float, values: Floats) -> Floats:
    return np.array([transform_value(code, power, value) for value in values])


@compiled(WHOLE, NUMBER, VECTOR)
def _inverse_values(code: int, power: float, values: Floats) -> Floats:
    return np.array([_inverse_value(code, power, value) for value in values])


@stored("TargetScale", code="warp")
class TargetTransform:
    """How the target was changed for fitting: `(transform(target) - centre) / scale`."""

    code: int = 0
    power: float = 0.0
    centre: float = 0.0
    scale: float = 1.0

    def apply(self, target: Floats) -> Floats:
        if self.code:
            target = transform_values(self.code, self.power, np.ascontiguousarray(target))
        return (target - self.centre) / self.scale

    def inverse(self, fitted: Floats) -> Floats:
        if self.centre or self.scale != 1:
            fitted = fitted * self.scale + self.centre
        if self.code:
            return _inverse_values(self.code, self.power, fitted.ravel()).reshape(fitted.shape)
        return fitted
