"""Many rows take another path through small trees than a few do, and must end in the same place."""

from dataclasses import replace

import numpy as np
import pytest
from tests.learning.jobs import matrix_of, numbers, run

from fitline.inference.forms.trees import MIN_ROWS_TO_BIN


def trees_and_rows(regressor, **params):
    """Among the rows are the thresholds themselves, and the numbers just above them."""
    columns = numbers(1500, 4)
    (component,) = run(columns, regressor=regressor, params=params).predictor.components
    trees, rows = component.form, component.encoder.apply(matrix_of(columns))
    edges = np.random.default_rng(0).choice(trees.nodes[:, 1], rows.shape)
    return trees, np.vstack([rows, edges, np.nextafter(edges, np.inf), 1e9 * rows[:50]])


def walked(trees, rows):
    few = np.array_split(rows, 2 * len(rows) // MIN_ROWS_TO_BIN)
    return np.concatenate([trees.predict(each) for each in few])


@pytest.mark.parametrize(
    ("regressor", "params", "is_binned"),
    [
        ("gradient_boosting", {"num_leaves": 128, "min_child_samples": 1, "n_estimators": 9}, True),
        (
            "gradient_boosting",
            {"num_leaves": 200, "min_child_samples": 1, "n_estimators": 9},
            False,
        ),
        ("gradient_boosting", {"min_child_samples": 10**6, "n_estimators": 3}, True),
        ("xgboost", {"n_estimators": 20}, True),
        ("random_forest", {"n_estimators": 3, "max_depth": 5}, True),
        ("extra_trees", {"n_estimators": 60, "max_depth": 6}, False),
    ],
)
def test_both_paths_give_the_same_bits(regressor, params, is_binned):
    trees, rows = trees_and_rows(regressor, **params)
    assert (trees.bins is not None) == is_binned
    assert np.array_equal(trees.predict(rows), walked(trees, rows))


def test_some_of_the_trees_can_be_taken_alone():
    trees, rows = trees_and_rows("gradient_boosting", num_leaves=4, n_estimators=20)
    middle = replace(trees, roots=trees.roots[5:12])
    assert middle.predict(rows) == pytest.approx(trees.base + trees.leaves(rows)[5:12].sum(axis=0))
