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


def cut_forests(forest: Any, shapes: Sequence[tuple[int, int]], X_test: Floats) -> Floats:
    """For each (trees, depth), the average of the first so many trees, cut at that depth.

    Every node holds its rows' mean, so a cut tree is a tree that was grown no deeper.
    """
    depths = np.unique([depth for _, depth in shapes])
    totals, predictions = np.zeros((len(X_test), len(depths))), np.empty((len(shapes), len(X_test)))
    for size, estimator in enumerate(forest, start=1):
        arrays: list[Any] = [np.ascontiguousarray(each) for each in plain_tree(estimator)[:-1]]
        totals += _values_at(X_test, depths, *arrays)
        for index, (trees, depth) in enumerate(shapes):
            if trees == size:
                predictions[index] = totals[:, np.searchsorted(depths, depth)] / size
    return predictions


@compiled(MATRIX, INDEXES, INDEXES, INDEXES, INDEXES, VECTOR, VECTOR)
def _values_at(
    X_test: Floats,
    depths: Ints,
    left: Ints,
    right: Ints,
    feature: Ints,
    threshold: Floats,
    value: Floats,
) -> Floats:
    values = np.empty((len(X_test), len(depths)))
    for row in range(len(X_test)):
        node = depth = 0
        for index in range(len(depths)):
            while depth < depths[index] and left[node] >= 0:
                node = right[node] if X_test[row, feature[node]] > threshold[node] else left[node]
                depth += 1
            values[row, index] = value[node]
    return values
