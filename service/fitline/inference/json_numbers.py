"""JSON's numbers straight into an array, in a third of the time that making Python floats takes.

This only ever declines or agrees with the parser, which reads whatever is declined.
"""

from fractions import Fraction
from math import frexp, ldexp

import numpy as np
from numpy.typing import NDArray

from fitline.inference.compiled import BYTES, MATRIX, WHOLE, Floats, compiled, inlined

Text = NDArray[np.uint8]

_COMMA, _OPEN, _CLOSE, _MINUS, _PLUS, _POINT, _ZERO, _NINE, _SMALL_E, _LARGE_E = b",[]-+.09eE"
_SPACE, _SPACES = ord(" "), sum(1 << byte for byte in b" \t\n\r")
_DECLINED = -1
# Within these, the digits fit an integer, and no product below overflows or underflows.
_MAX_DIGITS, _MAX_EXPONENT = 18, 250
# The products' errors add up to less than this share of the number.
_MARGIN = 2.0**-72
_EACH_BYTE = 0x0101010101010101
_ABOVE_15 = ~(15 * _EACH_BYTE)


def _split_power(exponent: int) -> tuple[float, float]:
    """A power of ten as its first 26 bits, and the rest."""
    power = Fraction(10) ** exponent
    fraction, scale = frexp(power)
    head = ldexp(round(ldexp(fraction, 26)), scale - 26)
    return head, float(power - Fraction(head))


_POWERS = np.array([_split_power(each) for each in range(-_MAX_EXPONENT, _MAX_EXPONENT + 1)])


def read_numbers(body: bytes, start: int, end: int) -> Floats | None:
    """The elements between the delimiters at `start` and `end`, if all are numbers or even rows."""
    values, width = _elements(np.frombuffer(body, np.uint8), start + 1, end, _POWERS)
    if width == _DECLINED:
        return None
    return values.reshape(-1, width) if width else values


@inlined
def _byte(text: Text, at: int) -> int:
    # An unsigned index is not checked for counting from the end.
    return int(np.int64(text[np.uint64(at)]))


@inlined
def _skip_space(text: Text, at: int) -> int:
    while _byte(text, at) <= _SPACE and _SPACES >> _byte(text, at) & 1:
        at += 1
    return at


@inlined
def _digits(text: Text, at: int, value: int) -> tuple[int, int]:
    """Where a run of digits ends, and `value` with them appended."""
    while _ZERO <= _byte(text, at) <= _NINE:
        at, value = at + 1, value * 10 + (_byte(text, at) - _ZERO)
    return at, value


@inlined
def _many_digits(text: Text, at: int, value: int) -> tuple[int, int]:
    """`_digits`, taking eight at once as the bytes of one integer."""
    while at + 8 <= len(text):
        word = 0
        for index in range(8):
            word |= _byte(text, at + index) << 8 * index
        word ^= _ZERO * _EACH_BYTE
        if word & _ABOVE_15 or (word + 6 * _EACH_BYTE) & _ABOVE_15:
            break
        word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF
        word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF
        at, value = at + 8, value * 10**8 + ((word * 10_000 + (word >> 32)) & 0xFFFFFFFF)
    return _digits(text, at, value)


@inlined
def _scaled(digits: int, exponent: int, powers: Floats) -> float:
    """The nearest float to digits × 10^exponent, or NaN where that is too close to call.

    The product of the two heads is exact, and the rest is so small that its errors hardly count.
    """
    head = float(np.float64(np.float32(digits)))
    tail = float(digits - int(head))
    row = np.uint64(exponent + _MAX_EXPONENT)
    power_head, power_tail = powers[row, 0], powers[row, 1]
    exact, rest = head * power_head, head * power_tail + tail * (power_head + power_tail)
    low, high = exact + (rest - exact * _MARGIN), exact + (rest + exact * _MARGIN)
    return float(low) if low == high else np.nan


@inlined
def _number(text: Text, at: int, powers: Floats) -> tuple[int, float]:
    """Where a number ends, and its value, which is NaN if it is declined."""
    is_negative = _byte(text, at) == _MINUS
    start = at + is_negative
    at, digits = _digits(text, start, 0)
    count, exponent = at - start, 0
    is_valid = count == 1 or (count > 1 and _byte(text, start) != _ZERO)
    if _byte(text, at) == _POINT:
        start = at = at + 1
        if count == 1 and not digits:
            while _byte(text, at) == _ZERO:
                at += 1
            count = start - at
        at, digits = _many_digits(text, at, digits)
        count, exponent = count + at - start, start - at
        is_valid &= at > start
    if _byte(text, at) == _SMALL_E or _byte(text, at) == _LARGE_E:
        sign = _byte(text, at + 1)
        start = at + 1 + (sign == _MINUS) + (sign == _PLUS)
        at, written = _digits(text, start, 0)
        exponent += -written if sign == _MINUS else written
        is_valid &= 0 < at - start <= 3
    if not is_valid or count > _MAX_DIGITS or abs(exponent) > _MAX_EXPONENT:
        return at, np.nan
    value = _scaled(digits, exponent, powers)
    return at, -value if is_negative else value


@compiled(BYTES, WHOLE, WHOLE, MATRIX)
def _elements(text: Text, at: int, end: int, powers: Floats) -> tuple[Floats, int]:
    """The numbers, and the length of their rows, or 0 if there are no rows.

    The byte at `end` is a comma or a bracket, which stops every scan.
    """
    values, count, width = np.empty((end - at) // 2 + 1), 0, 0
    has_rows = _byte(text, _skip_space(text, at)) == _OPEN
    while at <= end:
        row_start = count
        if has_rows:
            at = _skip_space(text, at) + 1
            if _byte(text, at - 1) != _OPEN:
                return values, _DECLINED
        while True:
            at, value = _number(text, _skip_space(text, at), powers)
            at = _skip_space(text, at) + 1
            if np.isnan(value):
                return values, _DECLINED
            values[np.uint64(count)] = value
            count += 1
            if at > end or _byte(text, at - 1) != _COMMA:
                break
        if has_rows:
            width = width or count
            if at > end or _byte(text, at - 1) != _CLOSE or count - row_start != width:
                return values, _DECLINED
            at = _skip_space(text, at) + 1
        if at <= end and _byte(text, at - 1) != _COMMA:
            return values, _DECLINED
    return values[:count].copy(), width
