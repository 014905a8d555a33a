"""A fitted tree with a value at every node, so that it can be cut short at any depth."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fitline.inference.compiled import INDEXES, MATRIX, VECTOR, Floats, Ints, compiled
from fitline.inference.forms.trees import Tree, single_precision_threshold


@dataclass(frozen=True, eq=False)
class FittedTree:
    """As in scikit-learn, a row goes left where its single-precision value is <= the threshold."""

    left: Ints  # negative at a leaf
    right: Ints
    feature: Ints
    threshold: Floats
    value: Floats
    n_samples: Ints
    depth: int

    @classmethod
    def from_sklearn(cls, estimator: Any) -> Self:
        tree = estimator.tree_
        splits = tree.children_left, tree.children_right, tree.feature, tree.threshold
        return cls(*splits, tree.value[:, 0, 0], tree.n_node_samples, estimator.get_depth())

    def served(self, weight: float = 1.0) -> Tree:
        threshold = single_precision_threshold(self.threshold)
        return Tree(self.left, self.right, self.feature, threshold, self.value * weight)


def truncated_predictions(
    forest: Sequence[FittedTree], shapes: Sequence[tuple[int, int]], X_test: Floats
) -> Floats:
    """For each (trees, depth), the average of the first so many trees, cut at that depth.

    Every node holds its rows' mean, so a cut tree is a tree that was grown no deeper.
    """
    depths = np.unique([depth for _, depth in shapes])
    totals, predictions = np.zeros((len(X_test), len(depths))), np.empty((len(shapes), len(X_test)))
    for size, tree in enumerate(forest, start=1):
        arrays: list[Any] = [np.ascontiguousarray(each) for each in tree.served()[:-1]]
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
