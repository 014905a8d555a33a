"""Our tree growing, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor, export_text
from tests.learning.jobs import predict, run

from fitline.learning.regressors.trees.growing import PresortedTree, grow_forest


def rows(count, seed):
    """Smooth, whole-number, two-valued and constant columns."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(count, 6))
    x[:, 1], x[:, 2], x[:, 5] = np.round(2 * x[:, 1]), x[:, 2] > 1, 7
    return x, 2 * x[:, 0] + np.sin(x[:, 1]) + 3 * x[:, 2] * x[:, 3] + random.normal(0, 0.3, count)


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
    ours = PresortedTree(**params, random_state=0).fit(x, y, weights)
    theirs = DecisionTreeRegressor(**params, random_state=0).fit(x, y, weights)
    assert ours.predict(new) == pytest.approx(theirs.predict(new), abs=1e-12)
    assert ours.feature_importances_ == pytest.approx(theirs.feature_importances_, abs=1e-12)
    assert export_text(ours) == export_text(theirs)


def test_a_full_tree_fits_every_row_and_splits_no_equal_targets():
    x, y = rows(300, 0)
    assert PresortedTree(random_state=0).fit(x, y).predict(x) == pytest.approx(y, abs=1e-12)
    steps = 0.1 + 0.7 * (x[:, 0] > 0)
    assert PresortedTree(random_state=0).fit(x, steps).get_n_leaves() == 2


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

    def distance(other):
        return np.linalg.norm(other.predict(new) - theirs.predict(new))

    def leaves(fitted):
        return np.mean([tree.get_n_leaves() for tree in fitted])

    assert distance(ours) < 1.6 * distance(again)
    assert leaves(ours) == pytest.approx(leaves(theirs), rel=0.1)
    alone = grow_forest(clone(forest), x, y, None, threads=1)
    assert np.array_equal(alone.predict(new), ours.predict(new))


@pytest.mark.parametrize("regressor", ["decision_tree", "random_forest", "extra_trees"])
def test_a_value_past_single_precision_is_split_off(regressor):
    x = np.append(np.arange(50.0), [1e60] * 10)
    model = run({"x": x, "y": 100.0 * (x > 99)}, regressor=regressor, params={})
    assert predict(model, {"x": [3.0, 1e60]}) == pytest.approx([0, 100], abs=1e-9)


def test_rows_that_all_weigh_nothing_are_refused():
    with pytest.raises(ValueError, match="weight of zero"):
        PresortedTree(random_state=0).fit(*rows(10, 0), np.zeros(10))
