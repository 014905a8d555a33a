"""Each shortcut against the plain loop, and our own solvers against scikit-learn's."""

import itertools

import numpy as np
import pytest
from sklearn import linear_model, svm
from tests.learning.jobs import encoded_for, numbers
from xgboost import XGBRegressor

from fitline.learning.regressors import REGRESSORS
from fitline.learning.regressors.base import Regressor
from fitline.learning.regressors.kernels import svr_solver as support_vectors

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


def sample_and_probes(regressor, weighted=False, rows=300, width=4):
    columns = numbers(rows, width)
    columns["w"] = np.random.default_rng(1).uniform(0.2, 5, rows)
    request = {"weights": "w"} if weighted else {"exclude": ["w"]}
    X_test = np.random.default_rng(2).normal(size=(50, width))
    return encoded_for(regressor, columns, **request), X_test


def swept_and_looped(name, grid, weighted=False):
    kind = REGRESSORS[name]
    points = itertools.product(*grid.values())
    candidates = [kind(**dict(zip(grid, point, strict=True))) for point in points]
    sample, X_test = sample_and_probes(candidates[0], weighted)
    looped = Regressor.sweep(candidates, sample, X_test)
    return kind.sweep(candidates, sample, X_test), looped, sample.y.std()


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
    ("svr", {"C": 5, "epsilon": 0.1}, svm.SVR(tol=1e-6), 1e-4),
    ("svr", {"C": 1, "epsilon": 0, "kernel": "linear"}, svm.SVR(tol=1e-6), 1e-3),
    ("svr", {"C": 1, "epsilon": 0.2, "kernel": "poly", "coef0": 0}, svm.SVR(tol=1e-6), 1e-3),
    ("svr", {"C": 1, "epsilon": 100}, svm.SVR(), 1e-9),
]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("name", "params", "oracle", "tolerance"), ORACLES)
def test_parameters_mean_what_they_do_in_scikit_learn(name, params, oracle, tolerance, weighted):
    regressor = REGRESSORS[name](**params)
    sample, X_test = sample_and_probes(regressor, weighted, rows=400)
    oracle.set_params(**params).fit(sample.x, sample.y, sample_weight=sample.weights)
    ours = regressor.fit(sample).predict(X_test)
    np.testing.assert_allclose(ours, oracle.predict(X_test), rtol=0, atol=tolerance)


def test_ridge_with_more_columns_than_rows():
    regressor = REGRESSORS["ridge"](alpha=2)
    sample, X_test = sample_and_probes(regressor, weighted=True, rows=20, width=50)
    oracle = linear_model.Ridge(alpha=2).fit(sample.x, sample.y, sample.weights)
    np.testing.assert_allclose(regressor.fit(sample).predict(X_test), oracle.predict(X_test))


def test_svr_is_the_same_when_its_kernel_outgrows_the_cache(monkeypatch):
    regressor = REGRESSORS["svr"]()
    sample, X_test = sample_and_probes(regressor, rows=700)
    cached = regressor.fit(sample).predict(X_test)
    monkeypatch.setattr(support_vectors, "_CACHED_CELLS", 0)
    np.testing.assert_allclose(regressor.fit(sample).predict(X_test), cached, atol=1e-4)


def test_xgboost_takes_its_penalties_in_the_target_s_units():
    params = {"n_estimators": 3, "max_depth": 3, "gamma": 20, "reg_alpha": 15, "reg_lambda": 40}
    regressor = REGRESSORS["xgboost"](**params, min_child_weight=30)
    sample, X_test = sample_and_probes(regressor, weighted=True, rows=200)
    oracle = XGBRegressor(**regressor.given, n_jobs=1)
    oracle.fit(sample.x, sample.target.inverse(sample.y), sample_weight=sample.weights)
    ours = sample.target.inverse(regressor.fit(sample).predict(X_test))
    np.testing.assert_allclose(ours, oracle.predict(X_test), atol=1e-4)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_hat_matrix_gives_what_refitting_without_each_row_does(fit_intercept, weighted):
    regressor = REGRESSORS["polynomial"](degree=3, fit_intercept=fit_intercept)
    sample, _ = sample_and_probes(regressor, weighted, rows=40, width=2)
    weights = sample.weights if weighted else np.ones(40)
    refitted = [
        regressor.build(sample).fit(sample.x[rest], sample.y[rest], weights[rest]).predict([row])[0]
        for row, rest in zip(sample.x, ~np.eye(40, dtype=bool), strict=True)
    ]
    np.testing.assert_allclose(regressor.leave_one_out(sample)[1], refitted, rtol=1e-8)


def test_the_hat_matrix_leaves_a_level_that_is_seen_once_to_a_refit():
    regressor = REGRESSORS["linear"]()
    encoded = encoded_for(regressor, numbers(21, 1) | {"kind": [*"ab" * 10, "c"]})
    assert np.flatnonzero(np.isnan(regressor.leave_one_out(encoded)[1])).tolist() == [20]
