"""Decision trees of any library, as one array of 16-byte nodes."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from fitline.inference.compiled import FLAG, INDEXES, MATRIX, NUMBER, VECTOR, Floats, Ints, compiled
from fitline.inference.forms.binned_trees import Bins, bins_of, sum_leaves
from fitline.inference.serialization import stored

# With fewer rows, sorting the thresholds takes longer than walking the trees.
MIN_ROWS_TO_BIN = 512


class Tree(NamedTuple):
    """One tree, or several end to end. A row goes right where its value is above the threshold."""

    left: Ints  # negative at a leaf
    right: Ints
    feature: Ints
    threshold: Floats
    value: Floats
    starts: Sequence[int] | Ints = (0,)
    """Each tree's first node, which is its root."""


@stored("Trees")
class Trees:
    """A node is two 32-bit integers, its feature and left child, and then its threshold.

    The right child follows the left. A leaf is its own child, and holds its value in place of a
    threshold. Leaves are added to `base`, or, with `votes`, their weighted median is taken.
    """

    nodes: Floats
    roots: Ints
    base: float = 0.0
    votes: Floats | None = None
    precision: Literal["double", "single"] = "double"

    @classmethod
    def of(
        cls,
        trees: Iterable[Tree],
        base: float = 0.0,
        votes: Floats | None = None,
        precision: Literal["double", "single"] = "double",
    ) -> "Trees":
        blocks, roots, first = [], [], 0
        for tree in trees:
            blocks.append(_nodes(tree, first))
            roots.append(first + np.asarray(tree.starts))
            first += len(tree.left)
        return cls(np.concatenate(blocks), np.concatenate(roots), base, votes, precision)

    def predict(self, encoded: Floats) -> Floats:
        if self.votes is None:
            is_single = self.precision == "single"
            if len(encoded) >= MIN_ROWS_TO_BIN and self.bins is not None:
                return sum_leaves(encoded, self.nodes, self.roots, self.base, is_single, *self.bins)
            return _walk(encoded, self.nodes, self.roots, self.base, is_single, False).ravel()
        leaves = np.ascontiguousarray(self.leaves(encoded).T)
        return _weighted_medians(leaves, self.votes) + self.base

    @cached_property
    def bins(self) -> Bins | None:
        return bins_of(self.nodes, self.roots)

    def leaves(self, encoded: Floats) -> Floats:
        """Each tree's value for each row, shaped (trees, rows)."""
        return _walk(encoded, self.nodes, self.roots, 0.0, False, True)


def single_precision_threshold(threshold: Floats) -> Floats:
    """The threshold that splits doubles as `float32(x) > threshold` does."""
    below = threshold.astype(np.float32)
    below = np.where(below > threshold, np.nextafter(below, np.float32(-np.inf)), below)
    middle = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
    return np.where(middle.astype(np.float32) > below, np.nextafter(middle, -np.inf), middle)


def _nodes(tree: Tree, first: int) -> Floats:
    is_split = tree.left >= 0
    splits = np.flatnonzero(is_split)
    # Before a split's children come the roots so far, and two children for each earlier split.
    lefts = np.searchsorted(tree.starts, splits, side="right") + 2 * np.arange(len(splits))
    index = np.arange(len(is_split))
    index[tree.left[is_split]], index[tree.right[is_split]] = lefts, lefts + 1
    nodes = np.empty((len(index), 2))
    links = nodes.view(np.uint32)
    links[index, 0] = np.where(is_split, tree.feature, 0)
    links[index, 1] = first + np.where(is_split, index[tree.left], index)
    nodes[index, 1] = np.where(is_split, tree.threshold, tree.value)
    return nodes


@compiled(MATRIX, MATRIX, INDEXES, NUMBER, FLAG, FLAG)
def _walk(
    encoded: Floats, nodes: Floats, roots: Ints, base: float, is_single: bool, keep_apart: bool
) -> Floats:
    """Eight walks go in step, in registers and with no branch, so their waits for memory overlap.

    They are eight rows in one tree, and for the rows left over, one row in eight trees.
    """
    rows, width = encoded.shape
    totals = np.full((len(roots) if keep_apart else 1, rows), base)
    cells, numbers = encoded.reshape(-1), nodes.reshape(-1)
    links = nodes.view(np.uint32).reshape(-1)
    # Unsigned indices spare the test for a negative one.
    one, two, four = np.uint64(1), np.uint64(2), np.uint64(4)

    def step(node: Any, row_start: Any) -> Any:
        left = np.uint64(links[four * node + one])
        is_above = cells[np.uint64(row_start) + links[four * node]] > numbers[two * node + one]
        return left + np.uint64(is_above & (left != node))

    def descend(
        a: Any, b: Any, c: Any, d: Any, e: Any, f: Any, g: Any, h: Any, at: int, by: int
    ) -> Any:
        while True:
            before = a + b + c + d + e + f + g + h
            a, b = step(a, at), step(b, at + by)
            c, d = step(c, at + 2 * by), step(d, at + 3 * by)
            e, f = step(e, at + 4 * by), step(f, at + 5 * by)
            g, h = step(g, at + 6 * by), step(h, at + 7 * by)
            if a + b + c + d + e + f + g + h == before:
                return a, b, c, d, e, f, g, h

    def add(tree: int, row: int, leaf: Any) -> None:
        index = np.uint64(tree if keep_apart else 0), np.uint64(row)
        total = totals[index] + numbers[two * leaf + one]
        totals[index] = np.float32(total) if is_single else total

    def root(tree: int) -> Any:
        return np.uint64(roots[min(tree, len(roots) - 1)])

    grouped = rows - rows % 8
    for tree in range(len(roots) if grouped else 0):
        top = root(tree)
        for row in range(0, grouped, 8):
            leaves = descend(top, top, top, top, top, top, top, top, row * width, width)
            for lane in range(8):
                add(tree, row + lane, leaves[lane])
    for row in range(grouped, rows):
        for t in range(0, len(roots), 8):
            a, b, c, d = root(t), root(t + 1), root(t + 2), root(t + 3)
            e, f, g, h = root(t + 4), root(t + 5), root(t + 6), root(t + 7)
            leaves = descend(a, b, c, d, e, f, g, h, row * width, 0)
            for lane in range(min(8, len(roots) - t)):
                add(t + lane, row, leaves[lane])
    return totals


@compiled(MATRIX, VECTOR)
def _weighted_medians(leaves: Floats, votes: Floats) -> Floats:
    medians = np.empty(len(leaves))
    for row, values in enumerate(leaves):
        order = np.argsort(values)
        running = np.cumsum(votes[order])
        medians[row] = values[order[np.searchsorted(running, 0.5 * running[-1])]]
    return medians
