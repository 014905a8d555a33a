"""Monotone constraints on least squares, against SciPy's and scikit-learn's bounded solvers."""

import numpy as np
import pytest
from scipy import optimize
from sklearn import linear_model
from tests.learning.jobs import encoded_for, matrix_of, numbers, predict, run

from fitline.learning.regressors import REGRESSORS

SIGNS = np.array([1, -1, 1, -1, 0, 0])
WAYS = {f"x{at}": "increasing" if sign > 0 else "decreasing" for at, sign in enumerate(SIGNS[:4])}
BOUNDS = np.where(SIGNS > 0, 0, -np.inf), np.where(SIGNS < 0, 0, np.inf)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("is_collinear", [False, True])
@pytest.mark.parametrize(
    ("name", "params", "tolerance"),
    [
        ("linear", {}, 1e-9),
        ("ridge", {"alpha": 0}, 1e-9),
        ("ridge", {"alpha": 40}, 1e-9),
        ("gradient_descent", {}, 1e-5),
        ("sgd", {}, 0.1),
    ],
)
def test_the_fit_is_the_bounded_optimum(name, params, tolerance, is_collinear, seed):
    columns, regressor = numbers(200, 6, seed), REGRESSORS[name](**params)
    if is_collinear:
        columns |= {"x1": columns["x0"] * 2, "x5": -columns["x2"]}
    encoded = encoded_for(regressor, columns, monotone=WAYS)
    form, mean = regressor.form(regressor.fit(encoded)), encoded.y.mean()
    rows = np.vstack([encoded.x, np.sqrt(params.get("alpha", 1e-12)) * np.eye(6)])
    theirs = optimize.lsq_linear(rows, np.append(encoded.y - mean, [0] * 6), BOUNDS, "bvls").x
    np.testing.assert_allclose(form.predict(encoded.x), encoded.x @ theirs + mean, atol=tolerance)
    assert np.all(form.weights * SIGNS >= 0)


@pytest.mark.parametrize(("name", "params"), [("lasso", {}), ("elastic_net", {"l1_ratio": 0.3})])
def test_increasing_is_scikit_learns_positive(name, params):
    candidates = [REGRESSORS[name](alpha=alpha, **params) for alpha in (0.01, 0.2)]
    ways = {f"x{index}": "increasing" for index in range(6)}
    encoded = encoded_for(candidates[0], numbers(200, 6), monotone=ways)
    swept = candidates[0].sweep(candidates, encoded, encoded.x)
    for each, ours in zip(candidates, swept, strict=True):
        theirs = linear_model.ElasticNet(
            each.alpha, l1_ratio=params.get("l1_ratio", 1), positive=True, tol=1e-12
        ).fit(encoded.x, encoded.y)
        assert not theirs.coef_.all()
        np.testing.assert_allclose(ours, theirs.predict(encoded.x), atol=1e-6)


def test_a_constraint_that_already_holds_changes_nothing_among_collinear_columns():
    a, b = np.random.default_rng(0).uniform(1, 2, (2, 50))
    columns = {"total": a + b, "a": a, "b": b, "y": a + 2 * b + np.sin(50 * a) / 10}
    plain = run(columns, regressor="linear")
    constrained = run(columns, regressor="linear", monotone={"total": "increasing"})
    assert constrained.summary.coefficients == plain.summary.coefficients


def test_the_shortcuts_of_plain_least_squares_are_not_taken():
    columns = numbers(20, 6)
    ways = {f"x{index}": "increasing" for index in range(6)}
    model = run(columns, regressor="linear", monotone=ways, cv={"method": "loo"})
    x, y, theirs = matrix_of(columns), columns["y"], linear_model.LinearRegression(positive=True)
    held = [theirs.fit(x[rest], y[rest]).predict(x[~rest])[0] for rest in ~np.eye(20, dtype=bool)]
    assert model.summary.metrics.cv.mae == pytest.approx(np.abs(y - held).mean())
    np.testing.assert_allclose(predict(model, columns), theirs.fit(x, y).predict(x))
