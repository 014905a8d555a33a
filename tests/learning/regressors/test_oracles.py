"""Each regressor's served predictions against an answer that shares no code with it.

An oracle gets the table's raw values and the documented parameters, and does its own scaling.
"""

from functools import partial

import numpy as np
import pytest
import statsmodels.api as sm
from lightgbm import LGBMRegressor
from sklearn import ensemble, linear_model
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.neighbors import NearestNeighbors
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import PolynomialFeatures, RobustScaler, StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor
from tests.learning.jobs import predict, run
from xgboost import XGBRegressor

from fitline.learning.regressors import REGRESSORS

ROWS = 201
RANDOM = np.random.default_rng(0)
# The training rows come first. They are where a tree's thresholds and a distance of 0 bite.
ALL_X = RANDOM.uniform(1, 5, (ROWS + 60, 3)) * [1, 30, 0.1]
X = ALL_X[:ROWS]
A, B, C = (X / [1, 30, 0.1]).T
Y = 20 + 3 * A + 2 * np.sin(2 * B) + A * C / 2 + RANDOM.normal(0, 0.3, ROWS)
WITH_OUTLIERS = Y + 30 * (np.arange(ROWS) % 20 == 0)
# Their mean is not 1, and they grow with a feature, so that ignoring them moves every fit.
WEIGHTS = RANDOM.uniform(0.5, 1.5, ROWS) * B


def columns_of(x):
    return dict(zip("abc", x.T, strict=True))


def scaled(estimator, weights, y=Y, scaler=StandardScaler):
    x = scaler().fit(X).transform(ALL_X)
    return estimator.fit(x[:ROWS], y, sample_weight=weights).predict(x)


def library(kind, atol, y=Y, **extra):
    """The library's estimator with our parameters, and `extra` for what its defaults lack."""

    def check(ours, params, weights, model):
        theirs = scaled(kind(**params, **extra), weights, y)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=atol)

    return check


def randomised(kind):
    """No further from the library's average than its own fits with other seeds are."""

    def check(ours, params, weights, model):
        fits = np.array([scaled(kind(**params, random_state=seed), weights) for seed in range(8)])
        average = fits[:4].mean(axis=0)
        distances = np.linalg.norm(fits[4:] - average, axis=1)
        assert np.linalg.norm(ours - average) < 1.5 * distances.max()

    return check


def least_squares(log_x=False, log_y=False):
    def check(ours, params, weights, model):
        powers = PolynomialFeatures(params.get("degree", 1))
        x = powers.fit_transform(np.log(ALL_X) if log_x else ALL_X / [1, 30, 0.1])
        theirs = sm.WLS(np.log(Y) if log_y else Y, x[:ROWS], weights).fit().predict(x)
        np.testing.assert_allclose(ours, np.exp(theirs) if log_y else theirs, rtol=1e-9)

    return check


def mean(ours, params, weights, model):
    np.testing.assert_allclose(ours, weights @ Y / weights.sum(), rtol=1e-12)


def descent(atol):
    """It must end at the minimum of its loss, which is a ridge fit."""

    def check(ours, params, weights, model):
        ridge = linear_model.Ridge(params.get("alpha", 0) * weights.sum())
        np.testing.assert_allclose(ours, scaled(ridge, weights), rtol=0, atol=atol)

    return check


def adaboost(max_depth, **params):
    return ensemble.AdaBoostRegressor(DecisionTreeRegressor(max_depth=max_depth), **params)


def lightgbm(ours, params, weights, model):
    """Penalties count rows of average weight. LightGBM ends a bin at 0, which is the median."""
    booster = LGBMRegressor(**params, min_data_in_bin=1, n_jobs=1, verbose=-1)
    theirs = scaled(booster, weights / weights.mean(), scaler=RobustScaler)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5)


def knn(ours, params, weights, model):
    """scikit-learn's regressor takes no row weights, so only its neighbours are used."""
    x = StandardScaler().fit(X).transform(ALL_X)
    search = NearestNeighbors(n_neighbors=params["n_neighbors"], p=params["p"]).fit(x[:ROWS])
    distances, rows = search.kneighbors(x)
    theirs = np.average(Y[rows], axis=1, weights=weights[rows] / np.maximum(distances, 1e-100))
    np.testing.assert_allclose(ours, theirs, rtol=1e-9)


def gaussian_process(ours, params, weights, model):
    """A row's weight divides its noise."""
    kernel = 2 * kernels.Matern([3, 40, 0.5], nu=2.5)
    noise = params["alpha"] * weights.mean() / weights
    process = GaussianProcessRegressor(kernel, alpha=noise, normalize_y=True, optimizer=None)
    np.testing.assert_allclose(ours, process.fit(X, Y).predict(ALL_X), rtol=1e-7)


def network(ours, params, weights, model):
    """scikit-learn's network predicts the same from our weights, and the loss is flat at them."""
    x, y = StandardScaler().fit(X).transform(ALL_X), (Y - Y.mean()) / Y.std()
    twin = MLPRegressor(hidden_layer_sizes=params["hidden_layer_sizes"], activation="tanh")
    twin.partial_fit(x[:ROWS], y)
    form = model.predictor.components[0].form
    twin.coefs_, twin.intercepts_ = [*map(np.copy, form.weights)], [*map(np.copy, form.biases)]
    np.testing.assert_allclose(ours, twin.predict(x) * Y.std() + Y.mean(), rtol=1e-9)

    arrays = twin.coefs_ + twin.intercepts_

    def loss():
        error = np.average(np.square(twin.predict(x[:ROWS]) - y), weights=weights)
        return (error + params["alpha"] / ROWS * sum(np.square(a).sum() for a in arrays)) / 2

    start, step = loss(), 1e-7
    for array in arrays:
        for index in np.ndindex(array.shape):
            array[index] += step
            assert abs(loss() - start) / step < 1e-4
            array[index] -= step


tight = partial(library, atol=1e-6, tol=1e-12, max_iter=100_000)
ORACLES = {
    "mean": ({}, mean),
    "linear": ({}, least_squares()),
    "polynomial": ({"degree": 3}, least_squares()),
    "logarithmic": ({}, least_squares(log_x=True)),
    "exponential": ({}, least_squares(log_y=True)),
    "power": ({}, least_squares(log_x=True, log_y=True)),
    "ridge": ({"alpha": 30}, library(linear_model.Ridge, 1e-9)),
    "lasso": ({"alpha": 0.7}, tight(linear_model.Lasso)),
    "elastic_net": ({"alpha": 0.7, "l1_ratio": 0.3}, tight(linear_model.ElasticNet)),
    "gradient_descent": ({}, descent(atol=1e-6)),
    "sgd": ({"alpha": 0.2, "n_iter_no_change": 30}, descent(atol=0.03)),
    "huber": (
        {"alpha": 3, "epsilon": 1.2},
        library(linear_model.HuberRegressor, 2e-3, WITH_OUTLIERS),
    ),
    "ransac": (
        {"residual_threshold": 7},
        library(linear_model.RANSACRegressor, 1e-9, WITH_OUTLIERS, random_state=0),
    ),
    "decision_tree": (
        {"max_depth": 5, "min_samples_leaf": 8},
        library(DecisionTreeRegressor, 1e-9, random_state=0),
    ),
    "random_forest": (
        {"n_estimators": 60, "max_depth": 4, "max_features": 2, "min_samples_leaf": 6},
        randomised(ensemble.RandomForestRegressor),
    ),
    "extra_trees": (
        {"n_estimators": 60, "max_depth": 4, "max_features": 2, "min_samples_leaf": 6},
        randomised(ensemble.ExtraTreesRegressor),
    ),
    "adaboost": (
        {"n_estimators": 40, "max_depth": 4, "learning_rate": 0.1, "loss": "square"},
        randomised(adaboost),
    ),
    "gradient_boosting": (
        {
            "n_estimators": 20,
            "num_leaves": 5,
            "min_child_samples": 9,
            "reg_alpha": 4,
            "reg_lambda": 3,
        },
        lightgbm,
    ),
    "xgboost": (
        {"n_estimators": 8, "max_depth": 3, "min_child_weight": 20, "reg_lambda": 9, "gamma": 30},
        library(XGBRegressor, 1e-4, n_jobs=1),
    ),
    "svr": ({"C": 5, "epsilon": 0.2, "gamma": 0.4}, library(SVR, 5e-3, tol=1e-6)),
    "knn": ({"n_neighbors": 7, "weights": "distance", "p": 1}, knn),
    "gaussian_process": (
        {"kernel": "2 * matern([3, 40, 0.5], nu=2.5)", "alpha": 0.3, "optimizer": None},
        gaussian_process,
    ),
    "neural_network": (
        {
            "hidden_layer_sizes": [4, 3],
            "activation": "tanh",
            "alpha": 1,
            "learning_rate_init": 0.03,
            "batch_size": ROWS,
            "max_iter": 2000,
        },
        network,
    ),
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", [name for name in REGRESSORS if name != "auto"])
def test_served_predictions_match_an_independent_answer(name, weighted):
    assert name in ORACLES, f"Give {name} an oracle."
    params, check = ORACLES[name]
    y = WITH_OUTLIERS if REGRESSORS[name].family == "robust" else Y
    columns = columns_of(X) | {"y": y} | ({"w": WEIGHTS} if weighted else {})
    request = {"params": params, "weights": "w" if weighted else None, "cv": {"folds": 2}}
    model = run(columns, regressor=name, **request)
    weights = WEIGHTS if weighted else np.ones(ROWS)
    check(predict(model, columns_of(ALL_X)), params, weights, model)


@pytest.mark.parametrize("name", ["random_forest", "extra_trees"])
def test_a_forest_of_full_trees_on_all_rows_returns_their_targets(name):
    """This holds for any random draws, so it is exact where the forests' oracles cannot be."""
    params = {"n_estimators": 5, "bootstrap": False, "max_features": 1}
    model = run(columns_of(X) | {"y": Y}, regressor=name, params=params, cv={"folds": 2})
    np.testing.assert_allclose(predict(model, columns_of(X)), Y, rtol=1e-9)
