"""Decision trees of any library, as one array of 16-byte nodes."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from fitline.inference.compiled import FLAG, INDEXES, MATRIX, NUMBER, VECTOR, Floats, Ints, compiled
from fitline.inference.plain import plain

# Walks made in step, so that the processor waits for many nodes at once instead of one.
LANES = 32


class Tree(NamedTuple):
    """One tree, rooted at node 0. A row goes right where its value is above the threshold."""

    left: Ints  # negative at a leaf
    right: Ints
    feature: Ints
    threshold: Floats
    value: Floats


@plain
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
        blocks, roots = [], [0]
        for tree in trees:
            blocks.append(_nodes(tree, roots[-1]))
            roots.append(roots[-1] + len(tree.left))
        return cls(np.concatenate(blocks), np.array(roots[:-1]), base, votes, precision)

    def predict(self, encoded: Floats) -> Floats:
        if self.votes is None:
            is_single = self.precision == "single"
            return _walk(encoded, self.nodes, self.roots, self.base, is_single, False)[0]
        leaves = np.ascontiguousarray(self.leaves(encoded).T)
        return _weighted_medians(leaves, self.votes) + self.base

    def leaves(self, encoded: Floats) -> Floats:
        """Each tree's value for each row, shaped (trees, rows)."""
        return _walk(encoded, self.nodes, self.roots, 0.0, False, True)


def single_precision_threshold(threshold: Floats) -> Floats:
    """The threshold that splits doubles as `float32(x) > threshold` does."""
    below = threshold.astype(np.float32)
    below = np.where(below > threshold, np.nextafter(below, np.float32(-np.inf)), below)
    middle = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
    return np.where(middle.astype(np.float32) > below, np.nextafter(middle, -np.inf), middle)


def _nodes(tree: Tree, root: int) -> Floats:
    is_split = tree.left >= 0
    lefts = 1 + 2 * np.arange(np.count_nonzero(is_split))
    place = np.zeros(len(is_split), dtype=np.int64)
    place[tree.left[is_split]], place[tree.right[is_split]] = lefts, lefts + 1
    nodes = np.empty((len(place), 2))
    links = nodes.view(np.uint32)
    links[place, 0] = np.where(is_split, tree.feature, 0)
    links[place, 1] = root + np.where(is_split, place[tree.left], place)
    nodes[place, 1] = np.where(is_split, tree.threshold, tree.value)
    return nodes


@compiled(MATRIX, MATRIX, INDEXES, NUMBER, FLAG, FLAG)
def _walk(
    encoded: Floats, nodes: Floats, roots: Ints, base: float, is_single: bool, keep_apart: bool
) -> Floats:
    rows, width = encoded.shape
    totals = np.full((len(roots) if keep_apart else 1, rows), base)
    cells, links = encoded.reshape(-1), nodes.view(np.uint32)
    at, starts = np.empty(LANES, np.uint32), np.empty(LANES, np.uint64)
    tree = row = 0
    for first in range(0, rows * len(roots), LANES):
        lanes = min(LANES, rows * len(roots) - first)
        next_tree, next_row = tree, row
        for lane in range(lanes):
            at[lane], starts[lane] = roots[next_tree], next_row * width
            next_row += 1
            if next_row == rows:
                next_tree, next_row = next_tree + 1, 0
        moved = True
        while moved:
            moved = False
            for lane in range(lanes):
                node = at[lane]
                is_split = links[node, 1] != node
                goes_right = cells[starts[lane] + links[node, 0]] > nodes[node, 1]
                at[lane] = links[node, 1] + np.uint32(goes_right & is_split)
                moved |= is_split
        for lane in range(lanes):
            slot = tree if keep_apart else 0
            total = totals[slot, row] + nodes[at[lane], 1]
            totals[slot, row] = np.float32(total) if is_single else total
            row += 1
            if row == rows:
                tree, row = tree + 1, 0
    return totals


@compiled(MATRIX, VECTOR)
def _weighted_medians(leaves: Floats, votes: Floats) -> Floats:
    medians = np.empty(len(leaves))
    for row, values in enumerate(leaves):
        order = np.argsort(values)
        running = np.cumsum(votes[order])
        medians[row] = values[order[np.searchsorted(running, 0.5 * running[-1])]]
    return medians
