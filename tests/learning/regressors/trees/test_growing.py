"""Our tree growing, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import AdaBoostRegressor, ExtraTreesRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks
from tests.learning.jobs import predict, run

from fitline.inference.forms import Trees
from fitline.learning.regressors.trees.growing import PresortedTree, grow_forest, grow_tree


def rows(count, seed):
    """Smooth, whole-number, two-valued and constant columns."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, 6))
    x[:, 1], x[:, 2], x[:, 5] = np.round(2 * x[:, 1]), x[:, 2] > 1, 7
    return x, 2 * x[:, 0] + np.sin(x[:, 1]) + 3 * x[:, 2] * x[:, 3] + random.normal(0, 0.3, count)


def averaged(trees, x):
    return Trees.of(tree.served(1 / len(trees)) for tree in trees).predict(x)


def leaf_count(tree):
    return np.count_nonzero(tree.left < 0)


def depth_first(left, right, node=0):
    """The nodes in the order in which scikit-learn numbers them."""
    if left[node] < 0:
        return [node]
    return [node, *depth_first(left, right, left[node]), *depth_first(left, right, right[node])]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "params",
    [
        {"max_depth": 1},
        {"max_depth": 3},
        {"min_samples_leaf": 12},
        {"min_samples_leaf": 0.031},
        {"min_samples_split": 0.2, "min_samples_leaf": 5},
        {"min_samples_split": 60, "min_samples_leaf": 8, "max_depth": 5},
    ],
)
def test_a_tree_is_the_one_that_scikit_learn_grows(params, weighted):
    (x, y), (new, _) = rows(500, 0), rows(500, 1)
    weights = np.random.default_rng(2).choice([0, 0.3, 1, 5], len(y)) if weighted else None
    ours = grow_tree(DecisionTreeRegressor(**params, random_state=0), x, y, weights)
    theirs = DecisionTreeRegressor(**params, random_state=0).fit(x, y, weights)
    assert averaged([ours], new) == pytest.approx(theirs.predict(new), abs=1e-12)
    order, expected = depth_first(ours.left, ours.right), theirs.tree_
    is_split = expected.children_left >= 0
    assert np.array_equal(ours.feature[order][is_split], expected.feature[is_split])
    assert ours.threshold[order][is_split] == pytest.approx(expected.threshold[is_split])
    assert ours.value[order] == pytest.approx(expected.value.ravel(), abs=1e-12)
    assert np.array_equal(ours.n_samples[order], expected.n_node_samples)
    assert ours.depth == theirs.get_depth()


@pytest.mark.parametrize("params", [{"ccp_alpha": 0.05}, {"max_leaf_nodes": 9}])
def test_a_pruned_tree_is_the_librarys_own(params):
    (x, y), (new, _) = rows(500, 0), rows(500, 1)
    tree = DecisionTreeRegressor(**params, random_state=0)
    expected = clone(tree).fit(x, y).predict(new)
    assert np.array_equal(averaged([grow_tree(tree, x, y)], new), expected)


def test_a_forest_that_tries_few_of_many_columns_is_the_librarys_own():
    x, new = np.random.default_rng(0).normal(size=(2, 60, 30))
    forest = RandomForestRegressor(5, max_features=2, random_state=0)
    expected = clone(forest).fit(x, x[:, 0]).predict(new)
    assert averaged(grow_forest(forest, x, x[:, 0], None, 1), new) == pytest.approx(expected)


def test_a_full_tree_fits_every_row_and_splits_no_equal_targets():
    x, y = rows(300, 0)
    assert PresortedTree().fit(x, y).predict(x) == pytest.approx(y, abs=1e-12)
    steps = 0.1 + 0.7 * (x[:, 0] > 0)
    assert leaf_count(grow_tree(DecisionTreeRegressor(random_state=0), x, steps)) == 2


def test_adaboost_on_our_trees_is_adaboost_on_the_librarys():
    (x, y), (new, _) = rows(500, 0), rows(500, 1)
    ours, theirs = (
        AdaBoostRegressor(kind(max_depth=2), n_estimators=10, random_state=0).fit(x, y)
        for kind in (PresortedTree, DecisionTreeRegressor)
    )
    assert ours.predict(new) == pytest.approx(theirs.predict(new), abs=1e-12)


@parametrize_with_checks([PresortedTree()])
def test_the_tree_is_a_scikit_learn_estimator(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # One check skips without it.
    check(estimator)


@pytest.mark.parametrize("kind", [RandomForestRegressor, ExtraTreesRegressor])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"max_features": 3, "min_samples_leaf": 4},
        {"max_features": "sqrt", "max_depth": 4},
        {"bootstrap": True, "max_samples": 100},
    ],
)
def test_a_forest_differs_from_scikit_learns_no_more_than_another_seed_does(kind, params):
    (x, y), (new, _) = rows(300, 0), rows(300, 1)
    forest = kind(80, **params, random_state=0)
    ours = grow_forest(clone(forest), x, y, None, threads=2)
    theirs, again = (clone(forest).set_params(random_state=seed).fit(x, y) for seed in (1, 2))

    def distance(predictions):
        return np.linalg.norm(predictions - theirs.predict(new))

    assert distance(averaged(ours, new)) < 1.6 * distance(again.predict(new))
    leaves = sum(tree.get_n_leaves() for tree in theirs)
    assert sum(map(leaf_count, ours)) == pytest.approx(leaves, rel=0.1)
    alone = grow_forest(clone(forest), x, y, None, threads=1)
    assert np.array_equal(averaged(alone, new), averaged(ours, new))


@pytest.mark.parametrize("regressor", ["decision_tree", "random_forest", "extra_trees", "adaboost"])
def test_a_value_past_single_precision_is_split_off(regressor):
    x = np.append(np.arange(50.0), [1e60] * 10)
    model = run({"x": x, "y": 100.0 * (x > 99)}, regressor=regressor, params={})
    assert predict(model, {"x": [3.0, 1e60]}) == pytest.approx([0, 100], abs=1e-9)


def test_rows_that_all_weigh_nothing_are_refused():
    with pytest.raises(ValueError, match="weight of zero"):
        grow_tree(DecisionTreeRegressor(random_state=0), *rows(10, 0), np.zeros(10))
