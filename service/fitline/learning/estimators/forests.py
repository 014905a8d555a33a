"""scikit-learn's trees as plain trees, and the sweep of a forest's depth and size."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fitline.inference.compiled import INDEXES, MATRIX, VECTOR, Floats, Ints, compiled
from fitline.inference.forms.trees import Tree, single_precision_threshold


def plain_tree(estimator: Any, weight: float = 1.0) -> Tree:
    tree = estimator.tree_
    threshold = single_precision_threshold(tree.threshold)
    values = tree.value[:, 0, 0] * weight
    return Tree(tree.children_left, tree.children_right, tree.feature, threshold, values)


def cut_forests(forest: Any, shapes: Sequence[tuple[int, int]], probes: Floats) -> Floats:
    """For each (trees, depth), the average of the first so many trees, cut at that depth.

    Every node holds its rows' mean, so a cut tree is a tree that was grown no deeper.
    """
    depths = np.unique([depth for _, depth in shapes])
    totals, predictions = np.zeros((len(probes), len(depths))), np.empty((len(shapes), len(probes)))
    for size, estimator in enumerate(forest, start=1):
        arrays: list[Any] = [np.ascontiguousarray(each) for each in plain_tree(estimator)[:-1]]
        totals += _values_at(probes, depths, *arrays)
        for place, (trees, depth) in enumerate(shapes):
            if trees == size:
                predictions[place] = totals[:, np.searchsorted(depths, depth)] / size
    return predictions


@compiled(MATRIX, INDEXES, INDEXES, INDEXES, INDEXES, VECTOR, VECTOR)
def _values_at(
    probes: Floats,
    depths: Ints,
    left: Ints,
    right: Ints,
    feature: Ints,
    threshold: Floats,
    value: Floats,
) -> Floats:
    values = np.empty((len(probes), len(depths)))
    for row in range(len(probes)):
        node = depth = 0
        for place in range(len(depths)):
            while depth < depths[place] and left[node] >= 0:
                node = right[node] if probes[row, feature[node]] > threshold[node] else left[node]
                depth += 1
            values[row, place] = value[node]
    return values
