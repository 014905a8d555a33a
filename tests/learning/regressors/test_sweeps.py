"""Each shortcut against the plain loop, and the linear solvers against scikit-learn's."""

import itertools

import numpy as np
import pytest
from sklearn import linear_model
from tests.learning.jobs import encoded_for, numbers

from fitline.learning.regressors import REGRESSORS
from fitline.learning.regressors.base import Regressor

# A regressor's grid, and how near its sweep must come, as a share of the target's spread.
GRIDS = {
    "ridge": ({"alpha": [100, 0, 1]}, 1e-12),
    "lasso": ({"alpha": [0.01, 0, 0.5, 100]}, 1e-6),
    "elastic_net": ({"alpha": [0.01, 0.5], "l1_ratio": [1, 0, 0.4]}, 1e-6),
    "random_forest": ({"n_estimators": [8, 3], "max_depth": [3, 1, 2]}, 1e-12),
    "extra_trees": ({"n_estimators": [8, 1, 3], "max_depth": [None]}, 1e-12),
    "adaboost": ({"n_estimators": [8, 1, 3]}, 0),
    "gradient_boosting": ({"n_estimators": [20, 1, 7]}, 1e-12),
    "xgboost": ({"n_estimators": [20, 1, 7]}, 0),
    "svr": ({"C": [10, 0.3], "epsilon": [0.01, 0.4]}, 1e-4),
    "knn": ({"n_neighbors": [4, 1, 9], "weights": ["uniform", "distance"]}, 1e-12),
}


def encoded_and_test_rows(regressor, weighted=False, rows=300, width=4):
    columns = numbers(rows, width)
    columns["w"] = np.random.default_rng(1).uniform(0.2, 5, rows)
    request = {"weights": "w"} if weighted else {"exclude": ["w"]}
    X_test = np.random.default_rng(2).normal(size=(50, width))
    return encoded_for(regressor, columns, **request), X_test


def swept_and_looped(name, grid, weighted=False):
    kind = REGRESSORS[name]
    points = itertools.product(*grid.values())
    candidates = [kind(**dict(zip(grid, point, strict=True))) for point in points]
    encoded, X_test = encoded_and_test_rows(candidates[0], weighted)
    looped = Regressor.sweep(candidates, encoded, X_test)
    return kind.sweep(candidates, encoded, X_test), looped, encoded.y.std()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", [name for name, kind in REGRESSORS.items() if kind.swept])
def test_a_sweep_gives_what_the_plain_loop_does(name, weighted):
    grid, tolerance = GRIDS[name]
    assert grid.keys() == REGRESSORS[name].swept
    swept, looped, spread = swept_and_looped(name, grid, weighted)
    np.testing.assert_allclose(swept, looped, rtol=0, atol=tolerance * spread)


@pytest.mark.parametrize("name", ["random_forest", "extra_trees"])
def test_a_cut_forest_differs_from_a_shallow_one_only_by_its_random_draws(name):
    grid = {"n_estimators": [60], "max_depth": [2, 5, None], "max_features": [2]}
    swept, looped, _ = swept_and_looped(name, grid)
    differences = np.linalg.norm(swept[:, None] - looped, axis=2)
    assert differences.argmin(axis=1).tolist() == [0, 1, 2]
    assert np.diag(differences).max() < 0.15 * np.linalg.norm(looped[-1])


TIGHT = {"tol": 1e-12, "max_iter": 100_000}
ORACLES = [
    ("ridge", {"alpha": 30}, linear_model.Ridge(), 1e-9),
    ("ridge", {"alpha": 30, "fit_intercept": False}, linear_model.Ridge(), 1e-9),
    ("lasso", {"alpha": 0.2}, linear_model.Lasso(**TIGHT), 1e-6),
    ("elastic_net", {"alpha": 0.2, "l1_ratio": 0.3}, linear_model.ElasticNet(**TIGHT), 1e-6),
    ("huber", {"alpha": 3, "epsilon": 1.2}, linear_model.HuberRegressor(max_iter=1000), 1e-3),
]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("name", "params", "oracle", "tolerance"), ORACLES)
def test_parameters_mean_what_they_do_in_scikit_learn(name, params, oracle, tolerance, weighted):
    regressor = REGRESSORS[name](**params)
    encoded, X_test = encoded_and_test_rows(regressor, weighted, rows=400)
    oracle.set_params(**params).fit(encoded.x, encoded.y, sample_weight=encoded.weights)
    ours = regressor.form(regressor.fit(encoded)).predict(X_test)
    np.testing.assert_allclose(ours, oracle.predict(X_test), rtol=0, atol=tolerance)


def test_ridge_with_more_columns_than_rows():
    regressor = REGRESSORS["ridge"](alpha=2)
    encoded, X_test = encoded_and_test_rows(regressor, weighted=True, rows=20, width=50)
    oracle = linear_model.Ridge(alpha=2).fit(encoded.x, encoded.y, encoded.weights)
    np.testing.assert_allclose(
        regressor.form(regressor.fit(encoded)).predict(X_test), oracle.predict(X_test)
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_hat_matrix_gives_what_refitting_without_each_row_does(fit_intercept, weighted):
    regressor = REGRESSORS["polynomial"](degree=3, fit_intercept=fit_intercept)
    encoded, _ = encoded_and_test_rows(regressor, weighted, rows=40, width=2)
    weights = encoded.weights if weighted else np.ones(40)
    refitted = [
        regressor.build(encoded)
        .fit(encoded.x[rest], encoded.y[rest], weights[rest])
        .predict([row])[0]
        for row, rest in zip(encoded.x, ~np.eye(40, dtype=bool), strict=True)
    ]
    np.testing.assert_allclose(regressor.leave_one_out(encoded)[1], refitted, rtol=1e-8)


def test_the_hat_matrix_leaves_a_level_that_is_seen_once_to_a_refit():
    regressor = REGRESSORS["linear"]()
    encoded = encoded_for(regressor, numbers(21, 1) | {"kind": [*"ab" * 10, "c"]})
    assert np.flatnonzero(np.isnan(regressor.leave_one_out(encoded)[1])).tolist() == [20]
