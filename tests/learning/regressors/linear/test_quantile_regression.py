"""Linear quantile fits, against the linear programme's optimum."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize
from sklearn.svm import LinearSVR
from tests.learning.jobs import encoded_for, estimates, matrix_of, numbers, predict, run

from fitline.learning.regressors.linear.penalised import Ridge

TWO_FOLDS = {"folds": 2}


def pinball(errors, quantile):
    return np.maximum(quantile * errors, (quantile - 1) * errors)


def least_loss(x, y, weights, quantile, bounds):
    rows = len(y)
    costs = np.concatenate([np.zeros(x.shape[1] + 1), quantile * weights, (1 - quantile) * weights])
    equations = np.column_stack([x, np.ones(rows), np.eye(rows), -np.eye(rows)])
    bounds = [*bounds, (None, None), *[(0, None)] * (2 * rows)]
    return optimize.linprog(costs, A_eq=equations, b_eq=y, bounds=bounds).fun


@pytest.mark.parametrize("is_monotone", [False, True])
@pytest.mark.parametrize("shape", ["plain", "tied", "collinear", "outliers"])
@pytest.mark.parametrize("quantile", [0.02, 0.5, 0.9])
def test_it_reaches_the_optimum(quantile, shape, is_monotone):
    columns, weights = numbers(150, 4, noise=1), np.random.default_rng(0).uniform(0.1, 5, 150)
    if shape == "tied":
        columns = {key: np.round(cells / cells.std()) for key, cells in columns.items()}
    elif shape == "collinear":
        columns["x3"] = columns["x2"] * 3 + 1
    elif shape == "outliers":
        columns["y"][::70] += 1e5
    ways = {"x0": "increasing", "x1": "decreasing"} if is_monotone else {}
    request = {"objective": "quantile", "quantile": quantile, "weights": "w", "monotone": ways}
    model = run(columns | {"w": weights}, regressor="linear", cv=TWO_FOLDS, **request)
    ours = weights @ pinball(columns["y"] - predict(model, columns), quantile)
    bounds = [(0, None), (None, 0)] if is_monotone else [(None, None)] * 2
    least = least_loss(
        matrix_of(columns), columns["y"], weights, quantile, bounds + [(None, None)] * 2
    )
    assert ours == pytest.approx(least, rel=0, abs=1e-6)


def test_the_median_line_is_statsmodels():
    columns = numbers(301, 3)
    model = run(columns, regressor="linear", objective="absolute_error", cv=TWO_FOLDS)
    theirs = sm.QuantReg(columns["y"], sm.add_constant(matrix_of(columns))).fit(0.5, p_tol=1e-9)
    np.testing.assert_allclose(list(estimates(model).values()), theirs.params, rtol=1e-4)
    assert model.summary.details["pseudo_r2"] == pytest.approx(theirs.prsquared, rel=1e-6)
    assert all(each.std_error is None for each in model.summary.coefficients)


@pytest.mark.parametrize(
    ("job", "factor"),
    [({"objective": "absolute_error"}, 2), ({"objective": "quantile", "quantile": 0.5}, 4)],
)
def test_ridges_alpha_is_beside_the_sum_of_the_losses(job, factor):
    columns, ridge = numbers(200, 4), Ridge(alpha=15, fit_intercept=False)
    encoded = encoded_for(ridge, columns, **job)
    theirs = LinearSVR(C=1 / (factor * 15), fit_intercept=False, tol=1e-10, max_iter=10**6)
    theirs.fit(encoded.x, encoded.y)
    np.testing.assert_allclose(ridge.fit(encoded).coef_, theirs.coef_, atol=1e-6)
