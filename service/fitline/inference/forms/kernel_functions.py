"""The exponential and Matérn kernel functions, in loops that the compiler can vectorise.

Most of a kernel's time is its exponential, which NumPy computes one number at a time on
processors without AVX-512.
"""

import math

import numpy as np

from fitline.inference.compiled import NUMBER, VECTOR, Floats, compiled, inlined

# Beyond this the result is under 1e-130. Stopping here keeps later products from being subnormal.
_MAX_EXPONENT = 300.0
_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_PER_HALVING = 1 / math.log(2)
_BITS_AT_ONE, _MANTISSA_BITS = 1023, 52


def decay(values: Floats) -> Floats:
    """exp(-values), for values that are not negative."""
    return _decay(values.ravel()).reshape(values.shape)


def matern(squares: Floats, order: float) -> Floats:
    return _matern(squares.ravel(), order).reshape(squares.shape)


@inlined
def _decayed(value: float) -> float:
    """A whole power of two, written straight into a float's bits, times a short series."""
    value = min(value, _MAX_EXPONENT)
    halvings = np.int32(value * _PER_HALVING + 0.5)
    rest, total = halvings * math.log(2) - value, 0.0
    for coefficient in _SERIES:
        total = total * rest + coefficient
    bits = np.int64((_BITS_AT_ONE - np.int64(halvings)) << _MANTISSA_BITS)
    return total * bits.view(np.float64)


@compiled(VECTOR, reorder_sums=True)
def _decay(values: Floats) -> Floats:
    results = np.empty(len(values))
    for index in range(len(values)):
        results[index] = _decayed(values[index])
    return results


@compiled(VECTOR, NUMBER, reorder_sums=True)
def _matern(squares: Floats, order: float) -> Floats:
    values, first, second = np.empty(len(squares)), 1.0 * (order > 1), (order > 2) / 3
    for index in range(len(values)):
        distance = math.sqrt(2 * order * squares[index])
        values[index] = _decayed(distance) * (1 + distance * (first + second * distance))
    return values
