"""RANSAC and Huber regression among outliers."""

import numpy as np
import pytest
from tests.learning.jobs import estimates, numbers, predict, run

TWO_FOLDS = {"folds": 2}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("outliers", [10, 40])
def test_ransac_ignores_a_cluster_of_outliers_and_names_its_rows(outliers, seed):
    random = np.random.default_rng(seed)
    x = random.uniform(0, 10, 100)
    y = 3 + 2 * x + random.normal(0, 0.3, 100)
    bad = random.choice(np.arange(1, 100), outliers, replace=False)
    x[bad], y[bad] = random.normal(25, 1, outliers), random.normal(-400, 3, outliers)
    # The first row has no target, and must still be counted in the row numbers.
    model = run({"x": x, "y": [None, *y[1:].tolist()]}, regressor="ransac", cv=TWO_FOLDS, seed=seed)
    details = model.summary.details
    assert estimates(model)["x"] == pytest.approx(2, abs=0.05)
    assert set(bad) <= set(details["outlier_rows"])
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


def test_huber_is_the_same_on_a_huge_unscaled_column():
    columns = numbers(100, 3)
    columns["x0"] = columns["x0"] * 1e6
    unscaled, scaled = (
        predict(run(columns, regressor="huber", params={"alpha": 0}, scale=scale), columns)
        for scale in ("none", "standard")
    )
    np.testing.assert_allclose(unscaled, scaled, atol=1e-6)
