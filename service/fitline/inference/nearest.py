"""Exact search for nearest rows: a k-d tree in few dimensions, and a scan in many.

A query gives each row's neighbours, nearest first, with their distances to the power `p`.
Distances that differ only by rounding are a tie, which goes to the earlier point. So the answer
depends neither on the method nor on the other rows that were asked about.
"""

import math

import numpy as np
from numba import types

from fitline.inference.compiled import (
    INDEXES,
    MATRIX,
    NUMBER,
    OUTPUT,
    VECTOR,
    WHOLE,
    Floats,
    Ints,
    Singles,
    compiled,
    inlined,
)

# Past this a tree rules out too few points to beat a scan.
MAX_TREE_DIMENSIONS = 12.0
# A leaf is measured with vector instructions, so a large one costs less than more levels.
_LEAF_POINTS = 64
# A block of the scan's bounds, a megabyte, stays in the processor's cache.
_SCAN_ROWS, _SCAN_POINTS, _SIFTED_AT_ONCE = 256, 1024, 32
# Multiplying by this and taking away the excess rounds a double to 36 bits.
SPLITTER = 2.0**17 + 1
# Wider than that rounding, so that a point which may tie is looked at.
_NEARLY = 1 + 1e-10
_NO_INDEX = np.iinfo(np.int64).max


def index_for(points: Floats, p: float) -> "KDTree | Scan":
    """A column that varies little beside the others counts as only a part of a dimension."""
    spreads = points[:: 1 + len(points) // 1000].std(axis=0)
    has_many_dimensions = spreads.sum() ** 2 > MAX_TREE_DIMENSIONS * (spreads @ spreads)
    return Scan(points) if p == 2 and has_many_dimensions else KDTree(points, p)


class KDTree:
    """A balanced k-d tree. Node `i` has children `2i + 1` and `2i + 2`, and a bounding box."""

    def __init__(self, points: Floats, p: float) -> None:
        leaves = 1 << max(math.ceil(math.log2(len(points) / _LEAF_POINTS)), 0)
        self._arrays, self._p = _grow(points, leaves), p

    def query(self, rows: Floats, count: int) -> tuple[Floats, Ints]:
        return _search(rows, *self._arrays, count, self._p)


class Scan:
    """A single-precision matrix product rules out most points. The rest are measured exactly."""

    def __init__(self, points: Floats) -> None:
        self._points, self._centre = points, points.mean(axis=0)
        self._unit = float(np.ptp(points, axis=0).max()) or 1.0
        # Shrinking the squared lengths by the product's worst rounding makes it a lower bound.
        self._shrink = 1 - (2 * points.shape[1] + 16) * float(np.finfo(np.float32).eps)
        self._lifted = self._lift(points)
        self._lifted[:, :-1] *= -2

    def query(self, rows: Floats, count: int) -> tuple[Floats, Ints]:
        powers = np.full((len(rows), count), np.inf)
        indices = np.full((len(rows), count), _NO_INDEX)
        with np.errstate(over="ignore", invalid="ignore"):
            lifted = self._lift(rows)
            lengths = lifted[:, -1].astype(np.float64)
            lifted[:, -1] = 1
            step = _SCAN_POINTS * max(_SCAN_ROWS // len(rows), 1)
            for start in range(0, len(rows), _SCAN_ROWS):
                some = slice(start, start + _SCAN_ROWS)
                asked = rows[some], lengths[some], powers[some], indices[some]
                for first in range(0, len(self._points), step):
                    bounds = lifted[some] @ self._lifted[first : first + step].T
                    _sift(bounds, self._unit**-2, self._points, first, *asked)
        return powers, indices

    def _lift(self, rows: Floats) -> Singles:
        """The rows near the origin, with their squared length as one more column."""
        lifted = np.empty((len(rows), rows.shape[1] + 1), dtype=np.float32)
        lifted[:, :-1] = moved = (rows - self._centre) / self._unit
        lifted[:, -1] = self._shrink * np.einsum("ij,ij->i", moved, moved)
        return lifted


@inlined
def _rounded(power: float) -> float:
    spread = min(power, 1e300) * SPLITTER
    return spread - (spread - min(power, 1e300))


@inlined
def _reach(worst: float, length: float) -> np.float32:
    """The highest bound worth a look. For a row too far off for single precision, any is."""
    return np.float32(worst * (1 + 1e-6) - length + 1e-30 if length < 1e30 else np.inf)


@inlined
def _raised(difference: float, p: float) -> float:
    size = abs(difference)
    return difference * difference if p == 2 else size if p == 1 else math.pow(size, p)


@inlined
def _precedes(value: float, index: int, other_value: float, other_index: int) -> bool:
    return value < other_value or (value == other_value and index < other_index)


@inlined
def _offer(powers: Floats, indices: Ints, power: float, index: int) -> None:
    """Put a point among a row's neighbours so far, if it is nearer than the last of them."""
    slot, power = len(powers) - 1, _rounded(power)
    if _precedes(power, index, powers[slot], indices[slot]):
        while slot and _precedes(power, index, powers[slot - 1], indices[slot - 1]):
            powers[slot], indices[slot] = powers[slot - 1], indices[slot - 1]
            slot -= 1
        powers[slot], indices[slot] = power, index


@inlined
def _halve(values: Floats, order: Ints) -> None:
    """Quickselect: move the indices with the lower half of the `values` to the front of `order`."""
    low, high, middle = 0, len(order) - 1, len(order) // 2
    while low < high:
        pivot, left, right = order[middle], low, high
        while left <= right:
            while _precedes(values[order[left]], order[left], values[pivot], pivot):
                left += 1
            while _precedes(values[pivot], pivot, values[order[right]], order[right]):
                right -= 1
            if left <= right:
                order[left], order[right] = order[right], order[left]
                left, right = left + 1, right - 1
        low, high = left if right < middle else low, right if middle < left else high


@compiled(MATRIX, WHOLE)
def _grow(points: Floats, leaves: int) -> tuple[Floats, Ints, Floats, Floats, Ints, Ints, Ints]:
    """Each leaf's points by column, with their indices; each node's bounds, range, least index."""
    nodes, width = 2 * leaves - 1, points.shape[1]
    order, cells = np.arange(len(points)), np.empty(points.size)
    lows, highs = np.full((nodes, width), np.inf), np.full((nodes, width), -np.inf)
    starts, stops = np.zeros(nodes, np.int64), np.full(nodes, len(points))
    earliest = np.empty(nodes, np.int64)
    for node in range(nodes):
        start, stop, low, high = starts[node], stops[node], lows[node], highs[node]
        inside = order[start:stop]
        earliest[node] = inside.min()
        for index in inside:
            for column in range(width):
                low[column] = min(low[column], points[index, column])
                high[column] = max(high[column], points[index, column])
        if node < leaves - 1:
            _halve(points[:, np.argmax(high - low)], inside)
            starts[2 * node + 1], stops[2 * node + 2] = start, stop
            stops[2 * node + 1] = starts[2 * node + 2] = start + len(inside) // 2
            continue
        for column in range(width):
            for slot, index in enumerate(inside):
                cells[start * width + column * len(inside) + slot] = points[index, column]
    return cells, order, lows, highs, starts, stops, earliest


@compiled(MATRIX, VECTOR, INDEXES, MATRIX, MATRIX, INDEXES, INDEXES, INDEXES, WHOLE, NUMBER)
def _search(
    rows: Floats,
    cells: Floats,
    order: Ints,
    lows: Floats,
    highs: Floats,
    starts: Ints,
    stops: Ints,
    earliest: Ints,
    count: int,
    p: float,
) -> tuple[Floats, Ints]:
    powers, indices = np.full((len(rows), count), np.inf), np.full((len(rows), count), _NO_INDEX)
    stack, floors, sums = np.empty(64, np.int64), np.empty(64), np.empty(_LEAF_POINTS)
    width = rows.shape[1]
    for row in range(len(rows)):
        values, best, found = rows[row], powers[row], indices[row]
        stack[0], floors[0], top = 0, 0.0, 1
        while top:
            top -= 1
            node = stack[top]
            if not _precedes(floors[top], earliest[node], best[-1], found[-1]):
                continue
            if node < len(lows) // 2:
                near, far, to_near, to_far = 2 * node + 1, 2 * node + 2, 0.0, 0.0
                for column in range(width):
                    value = values[column]
                    to_near += _raised(
                        value - min(max(value, lows[near, column]), highs[near, column]), p
                    )
                    to_far += _raised(
                        value - min(max(value, lows[far, column]), highs[far, column]), p
                    )
                if to_far < to_near:
                    near, far, to_near, to_far = far, near, to_far, to_near
                stack[top], floors[top] = far, _rounded(to_far)
                stack[top + 1], floors[top + 1] = near, _rounded(to_near)
                top += 2
                continue
            start, size = starts[node], stops[node] - starts[node]
            sums[:] = 0
            for column in range(width):
                value, first = values[column], np.uint64(start * width + column * size)
                for slot in range(np.uint64(size)):
                    sums[slot] += _raised(value - cells[first + slot], p)
            reach = best[-1] * _NEARLY
            for slot in range(size):
                if sums[slot] <= reach:
                    _offer(best, found, sums[slot], order[start + slot])
                    reach = best[-1] * _NEARLY
    return powers, indices


@compiled(MATRIX, WHOLE, MATRIX, WHOLE, reorder_sums=True)
def _squared_distance(rows: Floats, row: int, points: Floats, index: int) -> float:
    total = 0.0
    for column in range(rows.shape[1]):
        total += (rows[row, column] - points[index, column]) ** 2
    return total


@compiled(
    types.float32[:, ::1],
    NUMBER,
    MATRIX,
    WHOLE,
    MATRIX,
    VECTOR,
    OUTPUT,
    types.int64[:, ::1],
)
def _sift(
    bounds: Singles,
    per_unit: float,
    points: Floats,
    first: int,
    rows: Floats,
    lengths: Floats,
    powers: Floats,
    indices: Ints,
) -> None:
    """Offer each row the points that its bound, plus its squared length, does not rule out."""
    for row in range(len(rows)):
        best, found, lowers = powers[row], indices[row], bounds[row]
        reach = _reach(best[-1] * per_unit, lengths[row])
        for start in range(0, len(lowers), _SIFTED_AT_ONCE):
            stop, hopeless = min(start + _SIFTED_AT_ONCE, len(lowers)), 0
            some = range(np.uint64(start), np.uint64(stop))
            # Counting has no branch, so the processor does it for several points at a time.
            for slot in some:
                hopeless += lowers[slot] > reach
            if hopeless == len(some):
                continue
            for slot in some:
                if not lowers[slot] > reach:
                    index = int(np.int64(slot)) + first
                    _offer(best, found, _squared_distance(rows, row, points, index), index)
                    reach = _reach(best[-1] * per_unit, lengths[row])
