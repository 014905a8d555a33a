"""Published and certified results, over HTTP."""

import json

import numpy as np
import polars as pl
import pytest

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NIST += [f"Wampler{number}" for number in range(1, 6)]


@pytest.mark.parametrize("name", NIST)
def test_nist_s_certified_coefficients(server, shared_data, name):
    folder = shared_data / "reference" / "nist"
    problem = json.loads((folder / "certified.json").read_text())[name]
    model = server.train(
        server.upload(folder / problem["file"]),
        problem["target"],
        regressor="polynomial",
        params={"degree": problem["degree"], "fit_intercept": problem["intercept"]},
        cv={"method": "loo"},
    )
    estimates, errors = (
        [c[key] for c in model["coefficients"]] for key in ("estimate", "std_error")
    )
    np.testing.assert_allclose(estimates, problem["coefficients"], rtol=1e-7)
    np.testing.assert_allclose(errors, problem["standard_errors"], rtol=1e-7)


@pytest.fixture(scope="module")
def housing_scores(server, shared_data):
    dataset = server.upload(shared_data / "reference" / "USA_Housing.csv")
    # The folds do not touch the test score, so there are as few as can be.
    split = {"test": {"fraction": 0.3}, "seed": 42, "cv": {"folds": 2}}
    return lambda **request: server.train(dataset, "Price", **split, **request)["metrics"]["test"]


@pytest.mark.parametrize(
    ("name", "params", "r2", "mae"),
    [
        ("linear", None, 0.9146818499, 81135.566),
        ("ridge", {"alpha": 100}, 0.9139628674, 81428.648),
        ("lasso", {"alpha": 0.1}, 0.9146815886, 81135.699),
        ("elastic_net", {"alpha": 0.1, "l1_ratio": 0.9}, 0.9146002670, 81184.431),
        ("polynomial", {"degree": 2}, 0.9145669324, 81174.518),
        ("svr", {"C": 1e6, "epsilon": 0.001}, 0.900679, 87205.731),
    ],
)
def test_matches_the_published_housing_scores(housing_scores, name, params, r2, mae):
    scores = housing_scores(regressor=name, params=params)
    assert scores["r2"] == pytest.approx(r2, abs=5e-7)
    assert scores["mae"] == pytest.approx(mae, rel=2e-6)


@pytest.mark.parametrize(
    ("name", "r2"),
    [
        ("svr", 0.91),
        ("sgd", 0.914),
        ("ransac", 0.906815),
        ("random_forest", 0.876),
        ("neural_network", 0.91),
    ],
)
def test_defaults_reach_the_published_housing_scores(housing_scores, name, r2):
    assert housing_scores(regressor=name)["r2"] > r2


def test_a_search_over_degree_is_a_validation_curve(server):
    random = np.random.RandomState(0)
    x = np.sort(random.rand(30))
    dataset = server.upload(
        pl.DataFrame({"x": x, "y": np.cos(1.5 * np.pi * x) + random.randn(30) / 10})
    )
    search = {"degree": list(range(1, 16))}
    job = server.run_job(dataset, "y", regressor="polynomial", search=search, cv={"method": "loo"})
    candidates = server.get(f"/jobs/{job['id']}/candidates")["items"]
    best = candidates[0]
    highest = next(each["metrics"] for each in candidates if each["params"]["degree"] == 15)
    assert 3 <= best["params"]["degree"] <= 6
    assert highest["train"]["rmse"] < best["metrics"]["train"]["rmse"]
    assert highest["cv"]["rmse"] > 10 * best["metrics"]["cv"]["rmse"]
