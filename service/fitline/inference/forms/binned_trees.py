"""Small trees applied to many rows at once, with one byte for each value and each node.

A vector instruction then takes 32 rows through a split, so testing every split of a tree on all
rows is several times quicker than walking each row down it.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numpy.typing import NDArray

from fitline.inference.compiled import BYTES, INDEXES, MATRIX, NUMBER, Floats, Ints, compiled

Bytes = NDArray[np.uint8]

_BYTE_VALUES = 256
# Their bins stay in the processor's cache.
_ROWS_AT_ONCE = 1024


class Bins(NamedTuple):
    thresholds: Floats
    """A row for each column: its splits' thresholds in order, and then infinities."""
    ranks: Bytes
    """Of each node's threshold, in its column's row."""


def bins_of(nodes: Floats, roots: Ints) -> Bins | None:
    """None where a tree has too many nodes for a byte, or a column too many thresholds."""
    features, lefts = nodes.view(np.uint32)[:, :2].T
    if np.diff(roots, append=len(nodes)).max() > _BYTE_VALUES:
        return None
    splits = np.flatnonzero(lefts != np.arange(len(nodes)))
    thresholds = np.full((features.max() + 1, _BYTE_VALUES), np.inf)
    ranks = np.zeros(len(nodes), np.uint8)
    splits = splits[np.argsort(features[splits], kind="stable")]
    columns, starts = np.unique(features[splits], return_index=True)
    for column, own in zip(columns, np.split(splits, starts[1:]), strict=False):
        distinct, indices = np.unique(nodes[own, 1], return_inverse=True)
        if len(distinct) >= _BYTE_VALUES:
            return None
        thresholds[column, : len(distinct)], ranks[own] = distinct, indices
    return Bins(thresholds, ranks)


@compiled(MATRIX, MATRIX)
def _binned(encoded: Floats, thresholds: Floats) -> Bytes:
    """By column, how many thresholds each value is above. The search has no branch."""
    bins = np.zeros((len(thresholds), len(encoded)), np.uint8)
    for column in range(len(thresholds)):
        for row in range(len(encoded) if thresholds[column, 0] < np.inf else 0):
            value, count = encoded[row, column], np.uint64(0)
            for bit in range(7, -1, -1):
                step = np.uint64(1 << bit)
                count += step * np.uint64(value > thresholds[column, count + step - np.uint64(1)])
            bins[column, row] = count
    return bins


@compiled(MATRIX, MATRIX, INDEXES, NUMBER, types.boolean, MATRIX, BYTES)
def sum_leaves(
    encoded: Floats,
    nodes: Floats,
    roots: Ints,
    base: float,
    is_single: bool,
    thresholds: Floats,
    ranks: Bytes,
) -> Floats:
    """A node comes before its children, so one pass over the splits takes each row to its leaf."""
    totals = np.full(len(encoded), base)
    links: Any = nodes.view(np.uint32)
    for start in range(0, len(encoded), _ROWS_AT_ONCE):
        sums = totals[start : start + _ROWS_AT_ONCE]
        bins = _binned(encoded[start : start + _ROWS_AT_ONCE], thresholds)
        reached = np.empty(len(sums), np.uint8)
        for tree, root in enumerate(roots):
            reached[:] = 0
            for node in range(root, roots[tree + 1] if tree + 1 < len(roots) else len(nodes)):
                column, left = links[node, 0], links[node, 1]
                if left == node:
                    continue
                own, first, rank = np.uint8(node - root), np.uint8(left - root), ranks[node]
                for row in range(len(reached)):
                    child = np.uint8(first + np.uint8(bins[column, row] > rank))
                    reached[row] = child if reached[row] == own else reached[row]
            leaves = nodes[root:]
            for row in range(len(sums)):
                total = sums[row] + leaves[reached[row], 1]
                sums[row] = np.float32(total) if is_single else total
    return totals
