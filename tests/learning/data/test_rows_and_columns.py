"""Rows and columns that must not count, and standard errors that must not be made up."""

from datetime import time

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from tests.learning.jobs import plan, predict, run, table_of, warnings_of

from fitline.errors import BadInput
from fitline.learning.data.rounding import is_rounding_noise


def nulls(values):
    return [None if np.isnan(value) else value for value in values]


def terms(model):
    return {each.term: each for each in model.summary.coefficients}


@pytest.mark.parametrize("regressor", ["linear", "knn", "decision_tree"])
def test_rows_of_weight_zero_are_as_if_absent(regressor):
    random = np.random.default_rng(0)
    x, w = random.uniform(0, 10, 300), random.choice([0.0, 1, 2], 300)
    y = np.where(w > 0, 3 * x + random.normal(size=300), 5000)
    columns = {"x": np.where(w > 0, x, 1e6), "w": w, "y": y}
    model = run(columns, regressor=regressor, weights="w")
    clean = run({k: v[w > 0] for k, v in columns.items()}, regressor=regressor, weights="w")
    ours, theirs = (each.predictor.answer(x[:, None], 0.9) for each in (model, clean))
    assert (
        np.array_equal(ours.upper, theirs.upper) and model.summary.metrics == clean.summary.metrics
    )
    assert f"{np.sum(w == 0)} rows" in warnings_of(model)["rows_without_weight"]
    assert (w[model.reference.worst.numbers] > 0).all()


def test_rows_of_next_to_no_weight_do_not_widen_intervals():
    random = np.random.default_rng(0)
    x, is_junk = random.uniform(0, 10, 300), np.arange(300) % 3 == 0
    y = np.where(is_junk, 5000, 3 * x + random.normal(size=300))
    model = run({"x": x, "w": np.where(is_junk, 1e-9, 1), "y": y}, regressor="linear", weights="w")
    assert model.predictor.answer(np.array([[5.0]]), 0.9).upper == pytest.approx([16.6], abs=0.5)


A = np.random.default_rng(0).uniform(1, 9, 100)
NOISE = {
    "ratio": A * 0.3 / A + (A + 0.1 - A - 0.1),
    "zero": A + 0.1 - A - 0.1,
    "zero to 15 digits": np.array([float(f"{each:.15g}") for each in A + 0.1 - A - 0.1]),
    "single": (A.astype("f4") * np.float32(0.3) / A.astype("f4")).astype(float),
}


@pytest.mark.parametrize("kind", NOISE)
@pytest.mark.parametrize("features", [None, ["x", "c"]])
def test_a_column_that_is_constant_but_for_rounding_has_no_effect(kind, features):
    assert np.ptp(NOISE[kind]) > 0
    x = np.linspace(0, 10, 100)
    columns = {"x": x, "c": NOISE[kind], "y": 2 * x + np.random.default_rng(1).normal(0, 0.3, 100)}
    model = run(columns, regressor="linear", features=features)
    assert predict(model, {"x": [5.0], "c": [0.31]}) == pytest.approx([10], abs=0.1)


def test_a_column_that_is_constant_in_one_fold_alone_does_not_spoil_the_score():
    x, c = np.linspace(0, 10, 100), np.append(NOISE["ratio"][1:], 0.5)
    y = 2 * x + np.random.default_rng(1).normal(0, 0.3, 100)
    assert run({"x": x, "c": c, "y": y}, regressor="linear").summary.metrics.cv.rmse < 0.4


@pytest.mark.parametrize(
    "values",
    [1.7e15 + np.arange(50), 1.7e9 + np.arange(50) / 1000, A * 1e-19, A * 1e-10, 9.19e9 + A],
)
def test_small_real_differences_are_not_rounding(values):
    assert not is_rounding_noise(values)


def incomplete(share):
    random = np.random.default_rng(3)
    a, b = random.normal(size=(2, 200))
    shop = random.choice(["p", "q", None], 200).tolist()
    y = 1 + 2 * a + 0.1 * (b := b + a) + random.normal(size=200)
    a[random.random(200) < share] = np.nan
    return {"a": nulls(a), "b": b, "shop": shop, "y": y}


def test_least_squares_drops_incomplete_rows_as_statsmodels_does():
    columns = incomplete(0.3)
    model, frame = run(columns, regressor="linear"), pd.DataFrame(columns).fillna({"shop": "z"})
    oracle = smf.ols("y ~ a + b + shop", frame).fit()
    for name in "ab":
        ours = terms(model)[name]
        assert (ours.estimate, ours.std_error, ours.p_value) == pytest.approx(
            (oracle.params[name], oracle.bse[name], oracle.pvalues[name])
        )
    assert f"{200 - oracle.nobs:.0f} of 200 rows" in warnings_of(model)["rows_with_missing_values"]
    row = {"b": [1.0] * 2, "shop": ["p"] * 2, "a": [None, frame["a"].median()]}
    assert np.ptp(predict(model, row)) < 1e-12


@pytest.mark.parametrize(
    ("share", "request_"),
    [
        (0.3, {"regressor": "linear", "params": {"missing": "fill"}}),
        (0.3, {"regressor": "polynomial", "params": {"missing": "indicator"}}),
        (0.3, {"compare": [{"regressor": "linear"}]}),
        (0.7, {"regressor": "linear"}),
    ],
)
def test_filled_values_give_no_standard_errors(share, request_):
    model = run(incomplete(share), **request_)
    assert model.summary.metrics.cv.rows == 200 and model.summary.details["f_p_value"] is None
    assert {(each.std_error, each.p_value, each.lower) for each in terms(model).values()} == {
        (None, None, None)
    }
    assert "'a'" in warnings_of(model)["no_standard_errors"]


def test_dropping_when_asked_applies_to_every_candidate():
    compared = [{"regressor": "linear", "params": {"missing": "drop"}}, {"regressor": "ridge"}]
    columns = incomplete(0.7)
    assert len(plan(columns, compare=compared).data.target) == table_of(columns).frame["a"].count()
    with pytest.raises(BadInput, match="same rows"):
        plan(columns, regressor="linear", search={"missing": ["drop", "fill"]})


def firms(count, rows_each):
    random = np.random.default_rng(0)
    firm, effects = np.repeat(np.arange(count), rows_each), random.normal(size=count)
    x = 2 * effects[firm] + random.normal(size=len(firm))
    y = 0.1 * x + effects[firm] + random.normal(0, 0.3, len(firm))
    return {"firm": [f"f{each}" for each in firm], "x": x, "y": y}


def test_hundreds_of_levels_are_held_fixed_as_statsmodels_holds_them():
    columns = firms(260, 5)
    ours = terms(run(columns, regressor="linear"))["x"]
    oracle = smf.ols("y ~ x + firm", pd.DataFrame(columns)).fit()
    assert (ours.estimate, ours.std_error) == pytest.approx((oracle.params["x"], oracle.bse["x"]))


@pytest.mark.parametrize(("count", "rows_each"), [(2500, 3), (400, 2)])
def test_levels_too_many_for_a_term_each_are_still_held_fixed(count, rows_each):
    frame = pd.DataFrame(firms(count, rows_each))
    frame["size"] = np.repeat(np.random.default_rng(1).normal(size=count), rows_each)
    frame["y"] += 3 * frame["size"]
    model = run(frame.to_dict("list"), regressor="linear")
    within = frame[["x", "y"]] - frame.groupby("firm")[["x", "y"]].transform("mean")
    slope = smf.ols("y ~ x", within).fit().params["x"]
    assert terms(model)["x"].estimate == pytest.approx(slope, rel=1e-4)
    assert terms(model)["size"].estimate == pytest.approx(3, abs=0.15)
    assert (
        terms(model)["x"].p_value is None and "'firm'" in warnings_of(model)["no_standard_errors"]
    )


def test_a_target_encoded_column_gives_no_standard_errors():
    model = run(firms(300, 4), regressor="polynomial", params={})
    assert terms(model)["x"].p_value is None
    assert "do not hold it fixed" in warnings_of(model)["no_standard_errors"]


def test_auto_learns_what_a_missing_value_means_from_a_few_rows():
    random = np.random.default_rng(0)
    x, pool, has_none = (
        random.uniform(0, 10, 18),
        random.uniform(10, 40, 18),
        np.arange(18) % 3 == 0,
    )
    y = 50 + 5 * x + np.where(has_none, -30, pool) + random.normal(0, 0.5, 18)
    model = run({"x": x, "pool": nulls(np.where(has_none, np.nan, pool)), "y": y})
    assert predict(model, {"x": [5.0, 5], "pool": [None, 20.0]}) == pytest.approx([45, 95], abs=1)


@pytest.mark.parametrize(
    ("params", "code"),
    [({"gamma": {"a": 1}}, "unknown_parameter"), ({"alpha": {}}, "bad_parameter")],
)
def test_a_parameter_is_checked_by_name_whatever_its_value(params, code):
    with pytest.raises(BadInput) as refusal:
        plan(firms(5, 5), regressor="ridge", params=params)
    assert refusal.value.code == code


@pytest.mark.parametrize("regressor", ["linear", "ridge"])
def test_a_time_of_day_goes_round_the_clock(regressor):
    minutes = np.random.default_rng(0).integers(1440, size=200)
    starts = [time(*divmod(each, 60)) for each in minutes.tolist()]
    model = run({"start": starts, "y": np.cos(minutes / 720 * np.pi)}, regressor=regressor)
    rows = {"start": [time(0, 1), time(12), time(23, 59)]}
    assert predict(model, rows) == pytest.approx([1, -1, 1], abs=0.01)
