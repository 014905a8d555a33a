"""Faults that users of other tools have met, each through a real server."""

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict

A = np.arange(1.0, 15)
B = A * 5 % 11


def codes(model):
    return {warning["code"]: warning["detail"] for warning in model["warnings"]}


def predictions(server, model, *rows):
    return server.predict(model["id"], rows)["predictions"]


def post(server, dataset, **request):
    return server.http.post("/jobs", json={"dataset": dataset, "target": "y", **request})


def test_leave_one_out_pools_its_predictions_and_mape_needs_no_zeros(server, refused):
    y = 2 * (A - 1) + np.sin(A - 1)
    dataset = server.upload(pl.DataFrame({"x": A, "y": y}))
    model = server.train(dataset, "y", regressor="linear", cv={"method": "loo"})
    errors = y - cross_val_predict(LinearRegression(), A[:, None], y, cv=LeaveOneOut())
    assert model["metrics"]["cv"]["r2"] == pytest.approx(1 - np.mean(errors**2) / y.var())
    assert model["metrics"]["cv"]["mape"] is None and "zero" in codes(model)["mape_undefined"]
    refused(post(server, dataset, regressor="linear", metric="mape"), 422, "zero", "mae")


def test_rows_without_a_target_are_counted_and_left_out(server):
    y = [None if x in (3, 9) else 3 * x + 2 for x in A]
    model = server.train(server.upload(pl.DataFrame({"x": A, "y": y})), "y", regressor="linear")
    assert codes(model)["rows_without_target"].startswith("2 rows")
    assert predictions(server, model, {"x": 20}) == pytest.approx([62])


def test_a_constant_target_is_refused(server, refused):
    dataset = server.upload(pl.DataFrame({"x": A, "y": 0 * A + 4}))
    refused(post(server, dataset, regressor="gaussian_process"), 422, "'y' is constant")


def test_a_log_of_the_target_counts_the_rows_that_it_cannot_take(server, refused):
    dataset = server.upload(pl.DataFrame({"x": A, "y": [-3.0, 0.0, *A[2:]]}))
    for transform, count in (("log", "2 rows"), ("box_cox", "2 rows"), ("log1p", "1 row")):
        refused(
            post(server, dataset, transforms={"y": transform}), 422, "'y'", count, "yeo_johnson"
        )


@pytest.mark.parametrize("regressor", ["decision_tree", "gradient_boosting", "xgboost"])
def test_large_offsets_survive_single_precision(server, regressor):
    seconds = 1_800_000_000 + np.arange(40)
    dataset = server.upload(pl.DataFrame({"t": seconds, "y": np.repeat([5, 45], 20)}))
    model = server.train(dataset, "y", regressor=regressor)
    rows = {"t": int(seconds[4])}, {"t": int(seconds[-4])}
    assert predictions(server, model, *rows) == pytest.approx([5, 45], abs=3)


@pytest.mark.parametrize("regressor", ["linear", "gradient_boosting", "gaussian_process"])
def test_any_column_name_works(server, regressor):
    names = ["size, [m2]", "size: {m2}", "^a.*$", "*"]
    frame = pl.DataFrame(
        dict(zip([*names, "^y$"], [A, B, ["p", "q"] * 7, A % 3, 2 * A + 9 * B], strict=True))
    )
    model = server.train(
        server.upload(frame.write_csv()), "^y$", regressor=regressor, test={"fraction": 0.1}
    )
    assert [feature["name"] for feature in model["features"]] == names
    row = dict(zip(names, [6, 8, "q", 0], strict=True))
    assert predictions(server, model, row) == pytest.approx([84], rel=0.2)


@pytest.mark.parametrize(
    "name, is_id",
    [
        ("id", True),
        ("Row", True),
        ("houseId", True),
        ("Sr. No", True),
        ("year", False),
        ("week number", False),
        ("x", False),
        ("humid", False),
    ],
)
def test_a_row_id_is_left_out_but_a_count_is_not(server, name, is_id):
    dataset = server.upload(pl.DataFrame({name: A, "b": B, "y": 4 * A + B}))
    model = server.train(dataset, "y", regressor="linear")
    assert [feature["name"] for feature in model["features"]] == (["b"] if is_id else [name, "b"])
    assert ("column_left_out" in codes(model)) == is_id
    if is_id:
        kept = server.train(dataset, "y", regressor="linear", features=[name, "b"])
        assert kept["metrics"]["cv"]["r2"] == pytest.approx(1)


def test_repeated_rows_are_counted(server):
    dataset = server.upload(pl.DataFrame({"x": np.repeat(A**2, 2), "y": np.repeat(B, 2)}))
    model = server.train(
        dataset, "y", regressor="knn", params={"n_neighbors": 1}, cv={"method": "loo"}
    )
    assert model["metrics"]["cv"]["r2"] == 1
    assert codes(model)["duplicate_rows"].startswith("14 rows")


def test_a_feature_that_gives_the_target_away_is_named(server):
    random = np.random.default_rng(0)
    honest = random.normal(size=200)
    y = np.exp(honest + random.normal(0, 0.5, 200))
    frame = pl.DataFrame({"honest": honest, "tax": (0.2 * y).round(3), "logged": np.log(y), "y": y})
    warnings = server.submit(server.upload(frame), "y", regressor="mean", wait=30)["warnings"]
    assert [each["column"] for each in warnings if each["code"] == "target_leak"] == [
        "tax",
        "logged",
    ]


def test_a_time_limit_stops_a_slow_fit_and_keeps_the_best_finished_candidate(server):
    dataset = server.upload(pl.DataFrame({"a": A, "b": B, "y": A + B}))
    job = server.run_job(
        dataset,
        "y",
        regressor="random_forest",
        search={"n_estimators": [10**6, 5]},
        time_budget_s=2,
    )
    assert server.get(f"/models/{job['model']}")["params"]["n_estimators"] == 5
    assert "time_limit" in codes(job)


def test_rows_that_pull_a_line_are_named_and_one_repeat_is_not(server):
    x = np.append(np.arange(30.0), 5)
    y = 1 + 2 * x + np.sin(x) + 90 * (x == 12)
    model = server.train(server.upload(pl.DataFrame({"x": x, "y": y})), "y", regressor="linear")
    assert list(codes(model)) == ["outliers"] and codes(model)["outliers"].startswith(
        "Row 12 makes 9"
    )
