"""Trees and forests by scikit-learn's rules, grown on columns that are sorted only once.

Each function takes the library's unfitted estimator for its parameters, and lets the library grow
what our loops cannot, or would grow no faster.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.validation import check_is_fitted, validate_data

from fitline.inference.compiled import Floats, Singles
from fitline.inference.forms import Trees
from fitline.learning.regressors.parameters import MAX_FLOAT32, resolve_max_features
from fitline.learning.regressors.trees import splits
from fitline.learning.regressors.trees.fitted_tree import FittedTree

# Past this, keeping every column in order costs more than sorting the few that a split tries.
_MAX_COLUMNS_FOR_EACH_TRIED = 12


def grow_tree(tree: Any, x: Floats, y: Floats, weights: Floats | None = None) -> FittedTree:
    if tree.ccp_alpha or tree.max_leaf_nodes or not _gains_by_presorting(tree, x.shape[1]):
        return FittedTree.from_sklearn(tree.fit(x, y, weights))
    return _Grower(tree, x, y).grow(weights, tree.random_state)


def grow_forest(
    forest: Any, x: Floats, y: Floats, weights: Floats | None, threads: int
) -> list[FittedTree]:
    """A random forest or extra trees. A smaller forest is the first trees of a larger."""
    is_random = isinstance(forest, ExtraTreesRegressor)
    if not is_random and not _gains_by_presorting(forest, x.shape[1]):
        forest.set_params(n_jobs=threads).fit(x, y, weights)
        return [FittedTree.from_sklearn(tree) for tree in forest]
    grower = _Grower(forest, x, y, is_random)
    chances = None if weights is None else weights / weights.sum()

    def grow(number: int) -> FittedTree:
        random = np.random.default_rng([forest.random_state, number])
        seed = int(random.integers(2**31))
        if not forest.bootstrap:
            return grower.grow(weights, seed)
        drawn = random.choice(len(y), forest.max_samples or len(y), p=chances)
        return grower.grow(np.bincount(drawn, minlength=len(y)).astype(np.float64), seed)

    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(grow, range(forest.n_estimators)))


@dataclass(eq=False, repr=False)
class PresortedTree(RegressorMixin, BaseEstimator):
    """`grow_tree` as an estimator, for scikit-learn's AdaBoost to call."""

    max_depth: int | None = None
    max_features: int | None = None
    random_state: int = 0

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        self.tree_ = grow_tree(DecisionTreeRegressor(**self.get_params()), X, y).served()
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, order="C", reset=False)
        return Trees.of([self.tree_]).predict(X)


def _gains_by_presorting(params: Any, width: int) -> bool:
    return width <= _MAX_COLUMNS_FOR_EACH_TRIED * resolve_max_features(params.max_features, width)


class _Grower:
    """The rows, laid out once for all the trees that are grown on them."""

    def __init__(self, params: Any, x: Floats, y: Floats, is_random: bool = False) -> None:
        self._params, self._is_random = params, is_random
        # No threshold lies between a number and infinity, so one past single precision is clipped.
        self._columns: Singles = np.empty(x.T.shape, np.float32)
        np.clip(x.T, -MAX_FLOAT32, MAX_FLOAT32, out=self._columns)
        self._y = np.ascontiguousarray(y, dtype=np.float64)
        orders = [np.arange(len(y))] if is_random else map(np.argsort, self._columns)
        self._orders = np.array([order.astype(np.uint32) for order in orders])

    def grow(self, weights: Floats | None, seed: int) -> FittedTree:
        """A tree on the rows that have a weight."""
        params, (width, rows) = self._params, self._columns.shape
        weights = np.ones(rows) if weights is None else weights
        is_kept = weights > 0
        if not is_kept.any():
            raise ValueError("every training row of a fold has a weight of zero")
        min_samples_split, min_samples_leaf = (
            each if isinstance(each, int) else math.ceil(each * rows)
            for each in (params.min_samples_split, params.min_samples_leaf)
        )
        nodes, thresholds, means = splits.grow(
            self._columns if is_kept.all() else self._columns.compress(is_kept, axis=1),
            splits.orders_among(self._orders, is_kept),
            self._y[is_kept],
            weights[is_kept] / weights.max(),
            params.max_depth or rows,
            min_samples_split,
            min_samples_leaf,
            resolve_max_features(params.max_features, width),
            self._is_random,
            seed,
        )
        left, feature, start, stop, depth = nodes.T
        return FittedTree(
            left.copy(), left + 1, feature.copy(), thresholds, means, stop - start, int(depth.max())
        )
