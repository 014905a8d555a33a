"""The loops that grow a regression tree.

`orders` lists the row indices once for each column, sorted by that column, and a node owns the same
range of every list. A split only partitions that range between its two children, so nothing is
sorted again. Random splits need no order, and so only one list.

Residuals are weighted, and measured from the node's mean. A split's gain is the square of their sum
on its left side, over the product of the two sides' weights.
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

Orders = NDArray[np.uint32]

_CELLS, _ORDERS, _FLAGS = types.float32[:, ::1], types.uint32[:, ::1], types.boolean[::1]
_SPLITTING = (_CELLS, _ORDERS, WHOLE, WHOLE, WHOLE, VECTOR, VECTOR, NUMBER, WHOLE)
_NO_GAIN = -1.0
# The columns of the table of nodes that `grow` gives.
LEFT, FEATURE, START, STOP, DEPTH = range(5)


@compiled(_ORDERS, _FLAGS)
def orders_among(orders: Orders, is_kept: Flags) -> Orders:
    """The orders with only some of their rows, which are numbered afresh."""
    indices, count = (np.cumsum(is_kept) - 1).astype(np.uint32), np.count_nonzero(is_kept)
    kept, end = np.empty(len(orders) * count + 1, np.uint32), np.uint64(0)
    for row in orders.ravel():
        kept[end] = indices[row]
        end += np.uint64(is_kept[row])
    return kept[:-1].reshape(len(orders), count)


@compiled(*_SPLITTING)
def _best_split(
    cells: Singles,
    orders: Orders,
    column: int,
    start: int,
    stop: int,
    residuals: Floats,
    weights: Floats,
    total: float,
    min_leaf: int,
) -> tuple[float, float]:
    """The gain and threshold of a column's best split. A constant column's threshold is NaN."""
    if cells[column, orders[column, start]] == cells[column, orders[column, stop - 1]]:
        return _NO_GAIN, np.nan
    left_sum, left, best, cut = 0.0, 0.0, _NO_GAIN, start
    first_cut = start + min_leaf - 1
    for at in range(start, stop - min_leaf):
        row = orders[column, np.uint64(at)]
        left_sum, left = left_sum + residuals[row], left + weights[row]
        balance = left * (total - left)
        is_better = left_sum * left_sum > best * balance and balance > 0 and at >= first_cut
        if is_better and cells[column, row] < cells[column, orders[column, np.uint64(at + 1)]]:
            best, cut = left_sum * left_sum / balance, at
    below, above = cells[column, orders[column, cut]], cells[column, orders[column, cut + 1]]
    return best, (np.float64(below) + np.float64(above)) / 2


@compiled(*_SPLITTING, reorder_sums=True)
def _random_split(
    cells: Singles,
    orders: Orders,
    column: int,
    start: int,
    stop: int,
    residuals: Floats,
    weights: Floats,
    total: float,
    min_leaf: int,
) -> tuple[float, float]:
    low = high = cells[column, orders[0, start]]
    for at in range(np.uint64(start), np.uint64(stop)):
        cell = cells[column, orders[0, at]]
        low, high = cell if cell < low else low, cell if cell > high else high
    if low == high:
        return _NO_GAIN, np.nan
    threshold, left_sum, left, count = np.random.uniform(low, high), 0.0, 0.0, 0.0
    for at in range(np.uint64(start), np.uint64(stop)):
        row = orders[0, at]
        is_left = np.float64(cells[column, row] <= threshold)
        left_sum, left = left_sum + is_left * residuals[row], left + is_left * weights[row]
        count += is_left
    is_allowed = min_leaf <= count <= stop - start - min_leaf and 0 < left < total
    return left_sum * left_sum / (left * (total - left)) if is_allowed else _NO_GAIN, threshold


@compiled(_ORDERS, WHOLE, WHOLE, _FLAGS, types.uint32[::1])
def _partition(orders: Orders, start: int, stop: int, goes_left: Flags, spare: Orders) -> None:
    """In each order, put the rows that go left first. Each is written both ways, with no branch."""
    for order in range(len(orders)):
        left, right = np.uint64(start), np.uint64(0)
        for at in range(np.uint64(start), np.uint64(stop)):
            orders[order, left] = spare[right] = row = orders[order, at]
            left, right = left + np.uint64(goes_left[row]), right + np.uint64(not goes_left[row])
        for at in range(right):
            orders[order, left + at] = spare[at]


@compiled(_CELLS, _ORDERS, VECTOR, VECTOR, WHOLE, WHOLE, WHOLE, WHOLE, FLAG, WHOLE)
def grow(
    cells: Singles,
    orders: Orders,
    y: Floats,
    weights: Floats,
    max_depth: int,
    min_split: int,
    min_leaf: int,
    max_features: int,
    is_random: bool,
    seed: int,
) -> tuple[Ints, Floats, Floats]:
    """Each node's links, threshold and mean. The right child follows the left.

    `cells` is indexed by column and then by row. `orders` is overwritten.
    """
    np.random.seed(seed)
    rows, columns = len(y), np.arange(len(cells))
    links = np.empty((2 * (rows // min_leaf) + 1, 5), np.int64)
    thresholds, means = np.zeros(len(links)), np.empty(len(links))
    residuals = np.empty(rows)
    goes_left, spare = np.empty(rows, np.bool_), np.empty(rows, np.uint32)
    links[0], count, stack = (-1, -1, 0, rows, 0), 1, [0]
    while stack:
        node = stack.pop()
        start, stop, depth = links[node, START], links[node, STOP], links[node, DEPTH]
        # Measured from the first row, equal targets have a variance of exactly zero.
        total, offset, squares, first = 0.0, 0.0, 0.0, y[orders[0, start]]
        for at in range(start, stop):
            row = orders[0, at]
            total, offset = total + weights[row], offset + weights[row] * (y[row] - first)
        means[node] = mean = first + offset / total
        for at in range(start, stop):
            row = orders[0, at]
            residuals[row] = weights[row] * (y[row] - mean)
            squares += residuals[row] * (y[row] - mean)
        if depth == max_depth or stop - start < max(min_split, 2 * min_leaf) or not squares:
            continue

        best, feature, threshold, has_varied = _NO_GAIN, -1, 0.0, False
        for turn in range(len(columns)):
            if turn >= max_features and has_varied:
                break
            drawn = turn + int(np.random.random() * (len(columns) - turn))
            columns[turn], columns[drawn] = columns[drawn], columns[turn]
            at = columns[turn]
            if is_random:
                gain, cut = _random_split(
                    cells, orders, at, start, stop, residuals, weights, total, min_leaf
                )
            else:
                gain, cut = _best_split(
                    cells, orders, at, start, stop, residuals, weights, total, min_leaf
                )
            has_varied |= not np.isnan(cut)
            if gain > best:
                best, feature, threshold = gain, columns[turn], cut
        if feature < 0:
            continue

        middle = start
        for at in range(start, stop):
            goes_left[orders[0, at]] = is_left = cells[feature, orders[0, at]] <= threshold
            middle += is_left
        are_leaves = depth + 1 == max_depth or max(middle - start, stop - middle) < 2 * min_leaf
        _partition(orders[:1] if are_leaves else orders, start, stop, goes_left, spare)
        links[node, LEFT], links[node, FEATURE], thresholds[node] = count, feature, threshold
        links[count] = -1, -1, start, middle, depth + 1
        links[count + 1] = -1, -1, middle, stop, depth + 1
        stack.append(count + 1)
        stack.append(count)
        count += 2
    return links[:count], thresholds[:count].copy(), means[:count].copy()
