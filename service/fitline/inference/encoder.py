"""The one encoder: from raw values to the numbers that a model is fitted on and applied to."""

import math
from enum import IntEnum
from typing import Any

import numpy as np

from fitline.inference.compiled import MATRIX, OUTPUT, VECTOR, Floats, compiled
from fitline.inference.plain import plain
from fitline.inference.warps import warp_one


class Op(IntEnum):
    """What makes an encoded column from a raw value `x` and the step's settings `a` and `b`."""

    COPY = 0
    WARP = 1  # the warp `a`, with power `b`
    LOOKUP = 2  # tables[a + 2 + x]; a gap is at `a`, an unseen or later level than `b` at `a + 1`
    GAP = 3  # 1 for a gap, else 0
    CLIP = 4  # x, held between `a` and `b`
    SOFTEN = 5  # asinh((x - a) / b), which pulls in a long tail
    CYCLE = 6  # (x + b) modulo the period `a`
    WAVE = 7  # sin(2π x / a + b)


# The columns of `Encoder.steps`.
SOURCE, OP, FILL, A, B, CENTRE, SCALE = range(7)


class OutOfDomain(ArithmeticError):
    """A raw value has no finite encoding, as with the logarithm of zero."""

    def __init__(self, row: int, source: int) -> None:
        super().__init__(row, source)
        self.row = row
        self.source = source


@plain
class Encoder:
    """Each row of `steps` makes one column: fill a gap, apply the op, centre, and scale."""

    steps: Floats
    tables: Floats

    def apply(self, matrix: Floats) -> Floats:
        # NumPy asks for huge pages and Numba does not, which halves the time for a long table.
        encoded = np.empty((len(matrix), len(self.steps)))
        if (row := _encode(matrix, self.steps, self.tables, encoded)) >= 0:
            raise OutOfDomain(row, int(self.steps[np.isfinite(encoded[row]).argmin(), SOURCE]))
        return encoded


@compiled(MATRIX, MATRIX, VECTOR, OUTPUT)
def _encode(matrix: Floats, steps: Floats, tables: Floats, encoded: Floats) -> int:
    """The first row that is not finite, or -1. Most columns need only the two plain loops."""
    sources, ops = steps[:, SOURCE].astype(np.uint32), steps[:, OP].astype(np.int64)
    worked: Any = np.flatnonzero(ops).astype(np.uint32)
    fills, centres, scales = steps[:, FILL].copy(), steps[:, CENTRE].copy(), steps[:, SCALE].copy()
    for row in range(len(matrix)):
        for place in range(len(steps)):
            x = matrix[row, sources[place]]
            encoded[row, place] = fills[place] if math.isnan(x) else x
        for place in worked:
            op, a, b, x = ops[place], steps[place, A], steps[place, B], encoded[row, place]
            is_gap = math.isnan(matrix[row, sources[place]])
            if op == Op.LOOKUP:
                x = tables[np.uint32(a + (0 if is_gap else 2 + x if x < b else 1))]
            elif op == Op.GAP:
                x = 1.0 if is_gap else 0.0
            elif op == Op.CLIP:
                x = min(max(x, a), b)
            elif op == Op.SOFTEN:
                x = math.asinh((x - a) / b)
            elif op == Op.CYCLE:
                x = (x + b) % a
            elif op == Op.WAVE:
                x = math.sin(2 * math.pi * x / a + b)
            else:
                x = warp_one(int(a), b, x)
            encoded[row, place] = x
        is_finite = True
        for place in range(len(steps)):
            encoded[row, place] = x = (encoded[row, place] - centres[place]) / scales[place]
            is_finite &= math.isfinite(x)
        if not is_finite:
            return row
    return -1
