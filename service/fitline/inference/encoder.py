"""The one encoder: from raw values to the numbers that a model is fitted on and applied to."""

import math
from enum import IntEnum
from typing import Any

import numpy as np

from fitline.inference.compiled import MATRIX, NUMBER, OUTPUT, VECTOR, WHOLE, Floats, compiled
from fitline.inference.serialization import stored
from fitline.inference.text import TextEncoder
from fitline.inference.transforms import transform_value


class Op(IntEnum):
    """What makes an encoded column from a raw value `x` and the step's settings `a` and `b`."""

    COPY = 0
    TRANSFORM = 1  # the transform `a`, with power `b`
    LOOKUP = 2  # tables[a + 2 + x]; missing is at `a`, and an unseen level or x ≥ b at `a + 1`
    IS_MISSING = 3  # 1 for a missing value, else 0
    CLIP = 4  # x, held between `a` and `b`
    SOFTEN = 5  # asinh((x - a) / b), which shortens a long tail
    CYCLE = 6  # (x + b) modulo the period `a`
    WAVE = 7  # sin(2π x / a + b)
    TOTAL = 8  # x plus `a` more sources, each `b` on from the last
    LOG = 9  # log(max(x, a) + b), which takes any number


class Operator(IntEnum):
    """What makes a constructed feature from two raw values and a setting."""

    SUM = 0  # left + setting × right
    PRODUCT = 1
    RATIO = 2  # left / max(right, setting)


# The columns of `Encoder.steps`, and of `Encoder.pairs`.
SOURCE, OP, FILL, A, B, CENTRE, SCALE = range(7)
STEP, RIGHT, OPERATOR, SETTING = range(4)
_NO_PAIRS = np.zeros((0, 4))


class OutOfDomain(ArithmeticError):
    """A raw value has no finite encoding, as with the logarithm of zero."""

    def __init__(self, row: int, source: int) -> None:
        super().__init__(row, source)
        self.row = row
        self.source = source


@stored("Encoder")
class Encoder:
    """Each row of `steps` makes one column: impute, apply the op, centre, and scale."""

    steps: Floats
    tables: Floats
    text: TextEncoder | None = None
    pairs: Floats | None = None
    """A row for each step whose raw value is constructed, with its own source on the left."""

    def apply(self, matrix: Floats) -> Floats:
        return self.apply_steps(self.sources(matrix))

    def sources(self, matrix: Floats) -> Floats:
        """The columns that the steps read. Each comes from one feature."""
        return matrix if self.text is None else self.text.apply(matrix)

    def apply_steps(self, matrix: Floats) -> Floats:
        # NumPy asks for huge pages and Numba does not, which halves the time for a long table.
        encoded = np.empty((len(matrix), len(self.steps)))
        pairs = _NO_PAIRS if self.pairs is None else self.pairs
        if (row := _encode(matrix, self.steps, self.tables, pairs, encoded)) >= 0:
            raise OutOfDomain(row, int(self.steps[np.isfinite(encoded[row]).argmin(), SOURCE]))
        return encoded


@compiled(WHOLE, NUMBER, NUMBER, NUMBER)
def _combine(operator: int, left: float, right: float, setting: float) -> float:
    if operator == Operator.SUM:
        return left + setting * right
    if operator == Operator.PRODUCT:
        return left * right
    return left / (setting if right < setting else right)


@compiled(WHOLE, VECTOR, VECTOR, NUMBER)
def combine_columns(operator: int, left: Floats, right: Floats, setting: float) -> Floats:
    return np.array([_combine(operator, left[i], right[i], setting) for i in range(len(left))])


@compiled(MATRIX, MATRIX, VECTOR, MATRIX, OUTPUT)
def _encode(matrix: Floats, steps: Floats, tables: Floats, pairs: Floats, encoded: Floats) -> int:
    """The first row that is not finite, or -1. Most columns need only the two plain loops."""
    sources, ops = steps[:, SOURCE].astype(np.uint32), steps[:, OP].astype(np.int64)
    with_op: Any = np.flatnonzero(ops).astype(np.uint32)
    fills, centres, scales = steps[:, FILL].copy(), steps[:, CENTRE].copy(), steps[:, SCALE].copy()
    for row in range(len(matrix)):
        for index in range(len(steps)):
            x = matrix[row, sources[index]]
            encoded[row, index] = fills[index] if math.isnan(x) else x
        for pair in range(len(pairs)):
            index, right = int(pairs[pair, STEP]), matrix[row, np.uint32(pairs[pair, RIGHT])]
            operator, setting = int(pairs[pair, OPERATOR]), pairs[pair, SETTING]
            x = _combine(operator, matrix[row, sources[index]], right, setting)
            encoded[row, index] = fills[index] if math.isnan(x) else x
        for index in with_op:
            op, a, b, x = ops[index], steps[index, A], steps[index, B], encoded[row, index]
            is_missing = math.isnan(matrix[row, sources[index]])
            if op == Op.LOOKUP:
                x = tables[np.uint32(a + (0 if is_missing else 2 + x if x < b else 1))]
            elif op == Op.IS_MISSING:
                x = 1.0 if is_missing else 0.0
            elif op == Op.CLIP:
                x = min(max(x, a), b)
            elif op == Op.SOFTEN:
                x = math.asinh((x - a) / b)
            elif op == Op.LOG:
                x = math.log(max(x, a) + b)
            elif op == Op.CYCLE:
                x = (x + b) % a
            elif op == Op.WAVE:
                x = math.sin(2 * math.pi * x / a + b)
            elif op == Op.TOTAL:
                for more in range(1, int(a) + 1):
                    x += matrix[row, sources[index] + more * int(b)]
            else:
                x = transform_value(int(a), b, x)
            encoded[row, index] = x
        is_finite = True
        for index in range(len(steps)):
            encoded[row, index] = x = (encoded[row, index] - centres[index]) / scales[index]
            is_finite &= math.isfinite(x)
        if not is_finite:
            return row
    return -1
