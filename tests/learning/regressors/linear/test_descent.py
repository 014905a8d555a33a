"""Batch and stochastic gradient descent."""

import re

import numpy as np
import pytest
from sklearn.linear_model import SGDRegressor
from tests.learning.jobs import matrix_of, numbers, predict, run, warnings_of

from fitline.errors import BadInput
from fitline.learning.regressors.linear.gradient_descent_solver import StochasticGradientDescent


def test_gradient_descent_takes_the_textbook_steps():
    columns = numbers(50, 3)
    model = run(columns, regressor="gradient_descent", params={"learning_rate": 0.1, "max_iter": 8})
    x, y = matrix_of(columns), columns["y"] - columns["y"].mean()
    x, slopes, losses = (x - x.mean(0)) / x.std(0), np.zeros(3), []
    for _ in range(9):
        losses.append(np.mean((x @ slopes - y) ** 2))
        slopes -= 0.1 * x.T @ (x @ slopes - y) / 50
    assert model.summary.details["loss_history"] == pytest.approx(losses)
    assert "not_converged" in warnings_of(model)


@pytest.mark.parametrize("scale", ["standard", "none"])
@pytest.mark.parametrize("name", ["gradient_descent", "sgd"])
def test_a_diverging_rate_fails_with_one_that_works(name, scale):
    columns = numbers(100, 3)
    with pytest.raises(BadInput, match="learning_rate of 5 diverges") as failure:
        run(columns, regressor=name, params={"learning_rate": 5}, scale=scale)
    rate = float(re.search(r"Use a learning_rate of (\S+),", failure.value.detail)[1])
    model = run(columns, regressor=name, params={"learning_rate": rate}, scale=scale)
    assert model.summary.metrics.cv.r2 > 0.5


@pytest.mark.parametrize("name", ["gradient_descent", "sgd"])
def test_a_descent_that_stalls_on_unscaled_columns_says_so(name):
    columns = numbers(60, 2)
    columns["x0"] = columns["x0"] * 1e12
    assert "not_converged" in warnings_of(run(columns, regressor=name, scale="none"))
    assert "not_converged" not in warnings_of(run(columns, regressor=name))


@pytest.mark.parametrize(("name", "tolerance"), [("gradient_descent", 1e-6), ("sgd", 0.02)])
def test_descent_ends_at_least_squares(name, tolerance):
    columns = numbers(200, 3)
    ours, exact = (predict(run(columns, regressor=each), columns) for each in (name, "linear"))
    np.testing.assert_allclose(ours, exact, atol=tolerance)


@pytest.mark.parametrize("schedule", ["constant", "invscaling"])
def test_sgd_takes_scikit_learns_steps(schedule):
    """The rows are equal, so that the order in which they are drawn cannot matter."""
    x, y = np.tile([0.5, -2.0], (6, 1)), np.full(6, 3.0)
    params = {"learning_rate": schedule, "eta0": 0.01, "power_t": 0.4, "alpha": 0.7, "max_iter": 3}
    ours = StochasticGradientDescent(**params).fit(x, y)
    theirs = SGDRegressor(**params, tol=None).fit(x, y)
    assert [*ours.coef_, ours.intercept_] == pytest.approx([*theirs.coef_, *theirs.intercept_])
