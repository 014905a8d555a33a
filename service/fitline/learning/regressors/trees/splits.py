"""The loops that grow a regression tree.

A node owns one stretch of each line of row numbers. With a line for each column, in that column's
order, a split only deals the stretch out to its two children, and nothing is ever sorted again.
Random splits need no order, and so only one line.

A row's pull is its weight times its distance from the node's mean. A split's gain is the square of
its left side's pull, over the product of the two sides' weights.
"""

import numpy as np
from numba import types
from numpy.typing import NDArray

from fitline.inference.compiled import (
    FLAG,
    NUMBER,
    VECTOR,
    WHOLE,
    Flags,
    Floats,
    Ints,
    Singles,
    compiled,
)

Lines = NDArray[np.uint32]

_CELLS, _LINES, _FLAGS = types.float32[:, ::1], types.uint32[:, ::1], types.boolean[::1]
_SPLITTING = (_CELLS, _LINES, WHOLE, WHOLE, WHOLE, VECTOR, VECTOR, NUMBER, WHOLE)
_NO_GAIN = -1.0
# The columns of the two tables that `grow` gives, which have a row for each node.
LEFT, FEATURE, START, STOP, DEPTH = range(5)
THRESHOLD, WEIGHT, MEAN, VARIANCE = range(4)


@compiled(_LINES, _FLAGS)
def lines_among(lines: Lines, is_kept: Flags) -> Lines:
    """The lines with only some of their rows, which are numbered afresh."""
    indices, count = (np.cumsum(is_kept) - 1).astype(np.uint32), np.count_nonzero(is_kept)
    kept, end = np.empty(len(lines) * count + 1, np.uint32), np.uint64(0)
    for row in lines.ravel():
        kept[end] = indices[row]
        end += np.uint64(is_kept[row])
    return kept[:-1].reshape(len(lines), count)


@compiled(*_SPLITTING)
def _best_split(
    cells: Singles,
    lines: Lines,
    column: int,
    start: int,
    stop: int,
    pulls: Floats,
    weights: Floats,
    total: float,
    leaf: int,
) -> tuple[float, float]:
    """The gain and threshold of a column's best split. A constant column's threshold is NaN."""
    if cells[column, lines[column, start]] == cells[column, lines[column, stop - 1]]:
        return _NO_GAIN, np.nan
    pull, left, best, cut = 0.0, 0.0, _NO_GAIN, start
    for at in range(start, stop - leaf):
        row = lines[column, np.uint64(at)]
        pull, left = pull + pulls[row], left + weights[row]
        balance = left * (total - left)
        is_better = pull * pull > best * balance and balance > 0 and at + 1 - start >= leaf
        if is_better and cells[column, row] < cells[column, lines[column, np.uint64(at + 1)]]:
            best, cut = pull * pull / balance, at
    below, above = cells[column, lines[column, cut]], cells[column, lines[column, cut + 1]]
    return best, (np.float64(below) + np.float64(above)) / 2


@compiled(*_SPLITTING, reorder_sums=True)
def _random_split(
    cells: Singles,
    lines: Lines,
    column: int,
    start: int,
    stop: int,
    pulls: Floats,
    weights: Floats,
    total: float,
    leaf: int,
) -> tuple[float, float]:
    low = high = cells[column, lines[0, start]]
    for at in range(np.uint64(start), np.uint64(stop)):
        cell = cells[column, lines[0, at]]
        low, high = cell if cell < low else low, cell if cell > high else high
    if low == high:
        return _NO_GAIN, np.nan
    threshold, pull, left, count = np.random.uniform(low, high), 0.0, 0.0, 0.0
    for at in range(np.uint64(start), np.uint64(stop)):
        row = lines[0, at]
        is_left = np.float64(cells[column, row] <= threshold)
        pull, left = pull + is_left * pulls[row], left + is_left * weights[row]
        count += is_left
    is_allowed = leaf <= count <= stop - start - leaf and 0 < left < total
    return pull * pull / (left * (total - left)) if is_allowed else _NO_GAIN, threshold


@compiled(_LINES, WHOLE, WHOLE, _FLAGS, types.uint32[::1])
def _deal(lines: Lines, start: int, stop: int, goes_left: Flags, spare: Lines) -> None:
    """In each line, put the rows that go left first. Each is written both ways, with no branch."""
    for line in range(len(lines)):
        left, right = np.uint64(start), np.uint64(0)
        for at in range(np.uint64(start), np.uint64(stop)):
            lines[line, left] = spare[right] = row = lines[line, at]
            left, right = left + np.uint64(goes_left[row]), right + np.uint64(not goes_left[row])
        for at in range(right):
            lines[line, left + at] = spare[at]


@compiled(_CELLS, _LINES, VECTOR, VECTOR, WHOLE, WHOLE, WHOLE, WHOLE, FLAG, WHOLE)
def grow(
    cells: Singles,
    lines: Lines,
    target: Floats,
    weights: Floats,
    max_depth: int,
    min_to_split: int,
    leaf: int,
    tried: int,
    is_random: bool,
    seed: int,
) -> tuple[Ints, Floats]:
    """A tree on `cells[column, row]`, which uses up `lines`. The right child follows the left."""
    np.random.seed(seed)
    rows, columns = len(target), np.arange(len(cells))
    links = np.empty((2 * (rows // leaf) + 1, 5), np.int64)
    numbers = np.zeros((len(links), 4))
    pulls, goes_left, spare = np.empty(rows), np.empty(rows, np.bool_), np.empty(rows, np.uint32)
    links[0], count, waiting = (-1, -1, 0, rows, 0), 1, [0]
    while waiting:
        node = waiting.pop()
        start, stop, depth = links[node, START], links[node, STOP], links[node, DEPTH]
        # Measured from the first row, equal targets have a variance of exactly zero.
        total, offset, squares, first = 0.0, 0.0, 0.0, target[lines[0, start]]
        for at in range(start, stop):
            row = lines[0, at]
            total, offset = total + weights[row], offset + weights[row] * (target[row] - first)
        mean = first + offset / total
        for at in range(start, stop):
            row = lines[0, at]
            pulls[row] = weights[row] * (target[row] - mean)
            squares += pulls[row] * (target[row] - mean)
        numbers[node, WEIGHT], numbers[node, MEAN] = total, mean
        numbers[node, VARIANCE] = squares / total
        if depth == max_depth or stop - start < max(min_to_split, 2 * leaf) or not squares:
            continue

        best, feature, threshold, has_varied = _NO_GAIN, -1, 0.0, False
        for turn in range(len(columns)):
            if turn >= tried and has_varied:
                break
            drawn = turn + int(np.random.random() * (len(columns) - turn))
            columns[turn], columns[drawn] = columns[drawn], columns[turn]
            at = columns[turn]
            if is_random:
                gain, cut = _random_split(
                    cells, lines, at, start, stop, pulls, weights, total, leaf
                )
            else:
                gain, cut = _best_split(cells, lines, at, start, stop, pulls, weights, total, leaf)
            has_varied |= not np.isnan(cut)
            if gain > best:
                best, feature, threshold = gain, columns[turn], cut
        if feature < 0:
            continue

        middle = start
        for at in range(start, stop):
            goes_left[lines[0, at]] = is_left = cells[feature, lines[0, at]] <= threshold
            middle += is_left
        are_leaves = depth + 1 == max_depth or max(middle - start, stop - middle) < 2 * leaf
        _deal(lines[:1] if are_leaves else lines, start, stop, goes_left, spare)
        links[node, LEFT], links[node, FEATURE], numbers[node, THRESHOLD] = (
            count,
            feature,
            threshold,
        )
        links[count] = -1, -1, start, middle, depth + 1
        links[count + 1] = -1, -1, middle, stop, depth + 1
        waiting.append(count + 1)
        waiting.append(count)
        count += 2
    return links[:count], numbers[:count]
