"""scikit-learn's trees and forests, grown on columns that are sorted once and not at every node.

What comes out is the library's own kind of tree, so a downloaded model can be drawn and inspected.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np
from sklearn.tree import DecisionTreeRegressor
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF, TREE_UNDEFINED, Tree

from fitline.inference.compiled import Floats, Ints, Singles
from fitline.learning.regressors.parameters import LARGEST_SINGLE, columns_tried
from fitline.learning.regressors.trees import splits

# Past this, keeping every column in order costs more than sorting the few that a split tries.
_MAX_COLUMNS_FOR_EACH_TRIED = 12


class PresortedTree(DecisionTreeRegressor):
    def fit(self, X: Floats, y: Floats, sample_weight: Floats | None = None) -> Self:
        if self.ccp_alpha or self.max_leaf_nodes or not _gains_by_order(self, X.shape[1]):
            super().fit(X, y, sample_weight)
        else:
            weights = np.ones(len(y)) if sample_weight is None else sample_weight
            _Rows(X, y, is_random=False).grow(self, weights)
        return self


def grow_forest(forest: Any, x: Floats, y: Floats, weights: Floats | None, threads: int) -> Any:
    """Fit a random forest or extra trees. A smaller forest is the first trees of a larger."""
    template = forest.estimator
    if template.splitter == "best" and not _gains_by_order(forest, x.shape[1]):
        return forest.set_params(n_jobs=threads).fit(x, y, weights).set_params(n_jobs=None)
    settings = {name: getattr(forest, name) for name in forest.estimator_params}
    rows = _Rows(x, y, is_random=template.splitter == "random")
    chances = None if weights is None else weights / weights.sum()

    def grown(number: int) -> Any:
        random = np.random.default_rng([forest.random_state, number])
        tree = type(template)(**settings | {"random_state": int(random.integers(2**31))})
        if not forest.bootstrap:
            return rows.grow(tree, np.ones(len(y)) if weights is None else weights)
        drawn = random.choice(len(y), forest.max_samples or len(y), p=chances)
        return rows.grow(tree, np.bincount(drawn, minlength=len(y)).astype(np.float64))

    with ThreadPoolExecutor(threads) as pool:
        forest.estimators_ = list(pool.map(grown, range(forest.n_estimators)))
    forest.estimator_, forest.n_features_in_, forest.n_outputs_ = template, x.shape[1], 1
    return forest


def _gains_by_order(tree: Any, width: int) -> bool:
    return width <= _MAX_COLUMNS_FOR_EACH_TRIED * columns_tried(tree.max_features, width)


class _Rows:
    def __init__(self, x: Floats, y: Floats, is_random: bool) -> None:
        # No threshold lies between a number and infinity, so one past single precision is held in.
        self._cells: Singles = np.empty(x.T.shape, np.float32)
        np.clip(x.T, -LARGEST_SINGLE, LARGEST_SINGLE, out=self._cells)
        self._target, self._is_random = np.ascontiguousarray(y, dtype=np.float64), is_random
        lines = [np.arange(len(y))] if is_random else map(np.argsort, self._cells)
        self._lines = np.array([line.astype(np.uint32) for line in lines])

    def grow(self, tree: Any, weights: Floats) -> Any:
        """Fit `tree` by its own parameters, on the rows that have a weight."""
        (width, rows), is_kept = self._cells.shape, weights > 0
        if not is_kept.any():
            raise ValueError("every training row of a fold has a weight of zero")
        split, leaf = (
            each if isinstance(each, int) else math.ceil(each * rows)
            for each in (tree.min_samples_split, tree.min_samples_leaf)
        )
        tree.max_features_ = columns_tried(tree.max_features, width)
        links, numbers = splits.grow(
            self._cells if is_kept.all() else self._cells.compress(is_kept, axis=1),
            splits.lines_among(self._lines, is_kept),
            self._target[is_kept],
            weights[is_kept] / weights.max(),
            tree.max_depth or rows,
            split,
            leaf,
            tree.max_features_,
            self._is_random,
            tree.random_state,
        )
        numbers[:, splits.WEIGHT] *= weights.max()
        tree.tree_, tree.n_features_in_, tree.n_outputs_ = _as_tree(links, numbers, width), width, 1
        return tree


def _as_tree(links: Ints, numbers: Floats, width: int) -> Any:
    left, feature, start, stop, depth = links.T
    threshold, weight, mean, variance = numbers.T
    nodes, is_split = np.zeros(len(links), NODE_DTYPE), left >= 0
    nodes["left_child"] = np.where(is_split, left, TREE_LEAF)
    nodes["right_child"] = np.where(is_split, left + 1, TREE_LEAF)
    nodes["feature"] = np.where(is_split, feature, TREE_UNDEFINED)
    nodes["threshold"] = np.where(is_split, threshold, TREE_UNDEFINED)
    nodes["impurity"], nodes["weighted_n_node_samples"] = variance, weight
    nodes["n_node_samples"] = stop - start
    state = {"nodes": nodes, "node_count": len(nodes), "max_depth": depth.max()}
    tree = Tree(width, np.ones(1, np.intp), 1)
    tree.__setstate__(state | {"values": mean.reshape(-1, 1, 1).copy()})
    return tree
