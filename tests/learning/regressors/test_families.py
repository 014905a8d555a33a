"""What is particular to descent, the robust fits, trees and support vectors."""

import re
from datetime import datetime, timedelta

import numpy as np
import pytest
from tests.learning.jobs import estimates, matrix_of, numbers, predict, run, warnings_of

from fitline.errors import BadInput
from fitline.learning.regressors.kernels.svr import Svr

TWO_FOLDS = {"folds": 2}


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


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("outliers", [10, 40])
def test_ransac_ignores_a_far_cluster_and_names_its_rows(outliers, seed):
    random = np.random.default_rng(seed)
    x = random.uniform(0, 10, 100)
    y = 3 + 2 * x + random.normal(0, 0.3, 100)
    far = random.choice(np.arange(1, 100), outliers, replace=False)
    x[far], y[far] = random.normal(25, 1, outliers), random.normal(-400, 3, outliers)
    # The first row has no target, and must still be counted in the row numbers.
    model = run({"x": x, "y": [None, *y[1:].tolist()]}, regressor="ransac", cv=TWO_FOLDS, seed=seed)
    details = model.summary.details
    assert estimates(model)["x"] == pytest.approx(2, abs=0.05)
    assert set(far) <= set(details["outlier_rows"])
    assert details["outlier_count"] <= outliers + 4
    assert 0.4 < details["residual_threshold"] < 2.5


def test_ransac_follows_a_curve_and_stops_by_its_parameters():
    x = np.linspace(-3, 3, 80)
    y = 1 + x**2 + np.random.default_rng(0).normal(0, 0.05, 80) + np.tile([0, 0, 0, 20], 20)

    def fit(**params):
        params |= {"degree": 2, "residual_threshold": 0.5}
        return run({"x": x, "y": y}, regressor="ransac", params=params, cv=TWO_FOLDS)

    model = fit()
    assert estimates(model) == pytest.approx({"intercept": 1, "x": 0, "x^2": 1}, abs=0.03)
    assert model.summary.details["outlier_rows"] == list(range(3, 80, 4))
    assert model.summary.details["trials"] < 40
    assert fit(stop_probability=1, max_trials=77).summary.details["trials"] == 77


def test_ransac_has_a_positive_threshold_when_most_targets_are_equal():
    columns = numbers(20, 6) | {"y": [0] * 11 + list(range(33, 60, 3))}
    for seed in range(4):
        details = run(columns, regressor="ransac", cv=TWO_FOLDS, seed=seed).summary.details
        assert 0.01 < details["residual_threshold"] < 33
        assert details["outlier_rows"] == list(range(11, 20))


def test_ransac_keeps_a_rare_level_that_has_a_large_effect():
    columns = numbers(200, 1) | {"kind": ["rare"] * 6 + ["common"] * 194}
    columns["y"][:6] += 50
    columns["y"][-20:] -= 300
    model = run(columns, regressor="ransac", cv=TWO_FOLDS)
    assert estimates(model)["kind=rare"] == pytest.approx(50, abs=1)


def test_huber_is_not_moved_by_an_absurd_target():
    columns = numbers(100, 2)
    clean = estimates(run(columns, regressor="linear"))
    columns["y"][7] = 1e12
    assert estimates(run(columns, regressor="huber")) == pytest.approx(clean, rel=0.1)


def test_rules_are_in_the_user_s_units():
    columns = {
        "kind": [*"abc"] * 8,
        "size": [1000] * 12 + [3000] * 12,
        "y": [10, 100, 10] * 4 + [20, 100, 20] * 4,
    }
    assert run(columns, regressor="decision_tree", params={}).summary.details["rules"] == (
        "if kind in {'a', 'c'}:\n"
        "    if size <= 2000:\n"
        "        y = 10 (8 rows)\n"
        "    if size > 2000:\n"
        "        y = 20 (8 rows)\n"
        "if kind in {'b'}:\n"
        "    y = 100 (8 rows)"
    )


@pytest.mark.parametrize(
    ("cells", "question"),
    [
        (1_700_000_001.0 + np.arange(12), "t <= 1700000006.5"),
        ([datetime(2024, 1, 1) + timedelta(days=2 * day) for day in range(12)], "t <= 2024-01-12"),
        ([False] * 6 + [True] * 6, "t is false"),
        ([*range(11), 1e12], "t <= 5.5"),
    ],
)
def test_a_tree_splits_offsets_dates_booleans_and_long_tails(cells, question):
    columns = {"t": [float(c) if type(c) is int else c for c in cells], "y": [10] * 6 + [50] * 6}
    model = run(columns, regressor="decision_tree")
    assert model.summary.details["rules"].startswith(f"if {question}:\n    y = 10 (6 rows)")
    assert predict(model, columns) == pytest.approx(columns["y"])


def test_a_large_tree_s_rules_are_cut_short():
    rules = run(numbers(2000, 2), regressor="decision_tree", params={}).summary.details["rules"]
    assert "split further" in rules
    assert len(rules.splitlines()) < 400


def test_support_vectors_are_the_rows_on_or_outside_the_tube():
    columns = numbers(120, 2)
    model = run(columns, regressor="svr", params={"epsilon": 0.4}, cv=TWO_FOLDS)
    errors = np.abs(predict(model, columns) - columns["y"])
    assert model.summary.details["support_vector_rows"] == np.flatnonzero(errors > 0.3999).tolist()


def test_a_long_table_is_sampled_with_a_warning(monkeypatch):
    monkeypatch.setattr(Svr, "usual_rows", lambda self, width: 50)
    model = run(numbers(200, 2), regressor="svr", params={"epsilon": 0}, cv=TWO_FOLDS)
    assert "random 50 of the 200 rows" in warnings_of(model)["rows_sampled"]
    assert (
        model.summary.details["support_vector_count"]
        <= 50
        < max(model.summary.details["support_vector_rows"])
    )
