"""A hash of each row of raw values, by which a row is known again. Stored models hold them."""

import math

import numpy as np
from numpy.typing import NDArray

from fitline.inference.compiled import MATRIX, Floats, compiled

Hashes = NDArray[np.uint64]

# 2⁶⁴ over the golden ratio, as in Fibonacci hashing.
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_MISSING, _ZERO = np.uint64(1), np.uint64(0)


@compiled(MATRIX)
def row_hashes(matrix: Floats) -> Hashes:
    cells, hashes = matrix.view(np.uint64), np.zeros(len(matrix), np.uint64)
    for row in range(len(cells)):
        mixed = _ZERO
        for column, value in enumerate(matrix[row]):
            bits = _MISSING if math.isnan(value) else cells[row, column] if value else _ZERO
            # A round number has only its top bits set, and the shift carries them down.
            mixed = (mixed ^ (mixed >> np.uint64(32))) * _MULTIPLIER + bits
        hashes[row] = mixed
    return hashes
