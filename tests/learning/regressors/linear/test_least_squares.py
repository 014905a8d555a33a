"""Least squares against statsmodels, and equations against the predictions that they describe."""

import math
import re
from datetime import datetime, timedelta

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.preprocessing import PolynomialFeatures
from statsmodels.stats.outliers_influence import variance_inflation_factor
from tests.learning.jobs import estimates, matrix_of, numbers, plan, predict, run, warnings_of

from fitline.errors import BadInput


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("degree", [1, 2])
def test_inference_agrees_with_statsmodels(degree, fit_intercept, weighted):
    columns = numbers(60, 3, noise=2)
    weights = np.random.default_rng(1).uniform(0.2, 5, 60) if weighted else np.ones(60)
    summary = run(
        columns | ({"w": weights} if weighted else {}),
        regressor="polynomial",
        params={"degree": degree, "fit_intercept": fit_intercept},
        weights="w" if weighted else None,
    ).summary
    powers = PolynomialFeatures(degree, include_bias=fit_intercept)
    theirs = sm.WLS(columns["y"], powers.fit_transform(matrix_of(columns)), weights).fit()

    names = [
        "intercept" if n == "1" else n.replace(" ", "*") for n in powers.get_feature_names_out()
    ]
    assert [each.term for each in summary.coefficients] == names
    ours = [
        (c.estimate, c.std_error, c.t, c.p_value, c.lower, c.upper) for c in summary.coefficients
    ]
    figures = theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues, theirs.conf_int()
    np.testing.assert_allclose(ours, np.column_stack(figures), rtol=1e-6)
    expected = {
        "r2": theirs.rsquared,
        "adjusted_r2": theirs.rsquared_adj,
        "f_statistic": theirs.fvalue,
        "f_p_value": theirs.f_pvalue,
        "aic": theirs.aic,
        "bic": theirs.bic,
        "residual_std_error": theirs.scale**0.5,
        "degrees_of_freedom": theirs.df_resid,
    }
    assert summary.details == pytest.approx(expected, rel=1e-7, abs=0)


@pytest.mark.parametrize("degree", [1, 2])
def test_variance_inflation_and_intervals_agree_with_statsmodels(degree):
    columns, new = numbers(25, 2), numbers(5, 2, seed=1)
    model = run(columns, regressor="polynomial", params={"degree": degree})
    powers = PolynomialFeatures(degree)
    terms = powers.fit_transform(matrix_of(columns))
    vifs = [variance_inflation_factor(terms, index) for index in range(1, terms.shape[1])]
    assert [each.vif for each in model.summary.coefficients[1:]] == pytest.approx(vifs)
    theirs = sm.OLS(columns["y"], terms).fit().get_prediction(powers.transform(matrix_of(new)))
    ours = model.predictor.answer(matrix_of(new), interval=0.9)
    np.testing.assert_allclose(np.c_[ours.lower, ours.upper], theirs.conf_int(obs=True, alpha=0.1))


X = np.arange(1.0, 13)


@pytest.mark.parametrize(
    ("name", "y", "equation"),
    [
        ("linear", 45 + 6 * X, "y = 45 + 6 × x"),
        ("linear", -0.7 * X, "y = -0.7 × x"),
        ("polynomial", 2 - 0.5 * X**2, "y = 2 - 0.5 × x^2"),
        ("logarithmic", 3 + 2 * np.log(X), "y = 3 + 2 × log(x)"),
        ("exponential", 2 * np.exp(0.3 * X), "y = 2 × exp(0.3 × x)"),
        ("power", 2 * X**1.5, "y = 2 × x^1.5"),
    ],
)
def test_an_exact_curve_is_written_plainly(name, y, equation):
    summary = run({"x": X, "y": y}, regressor=name, params={}).summary
    assert summary.equation == equation
    assert {(each.std_error, each.t, each.p_value) for each in summary.coefficients} == {
        (0, None, None)
    }


def test_growth_by_year_keeps_its_tiny_factor_in_the_exponent():
    model = run({"x": 2000 + X, "y": np.exp(0.5 * X)}, regressor="exponential")
    assert model.summary.equation == "y = exp(-1000 + 0.5 × x)"


@pytest.mark.parametrize("scale", ["standard", "minmax", "robust", "none"])
@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("polynomial", {"degree": 3}),
        ("polynomial", {"fit_intercept": False}),
        ("ridge", {"fit_intercept": False}),
        ("lasso", {}),
        ("sgd", {"max_iter": 5}),
        ("ransac", {"degree": 2, "max_trials": 10}),
        ("svr", {"kernel": "linear"}),
    ],
)
def test_coefficients_reproduce_the_predictions(name, params, scale):
    random = np.random.default_rng(0)
    a, b = random.uniform(1, 9, (2, 80))
    colour = random.choice(["red", "green", "blue"], 80)
    columns = {"a": a, "twin": 2 * a + random.normal(0, 0.01, 80), "b": b, "colour": colour}
    model = run(
        columns | {"y": a + b + (colour == "red") + random.random(80)},
        regressor=name,
        params=params,
        scale=scale,
        transforms={"b": "sqrt", "y": "log"},
        drop_collinear=0.99,
        cv={"folds": 2},
    )
    values = {"intercept": 1, "a": a, "sqrt(b)": np.sqrt(b)}
    values |= {f"colour={level}": colour == level for level in set(colour)}
    total = 0
    for term, estimate in estimates(model).items():
        factors = (each.partition("^") for each in term.split("*"))
        total += (estimate or 0) * math.prod(
            values[f] ** int(power or 1) for f, _, power in factors
        )
    np.testing.assert_allclose(np.exp(total), predict(model, columns), rtol=1e-9)
    assert ("intercept" in estimates(model)) == params.get("fit_intercept", True)
    assert model.summary.equation.startswith("log(y) = ")


def test_levels_and_dates_come_with_their_reference_and_unit():
    when = [datetime(1970, 1, 1) + timedelta(days=day) for day in X]
    columns = {"when": when, "kind": [*"abc"] * 4, "y": 1 + 2 * X + [0, 10, 30] * 4}
    summary = run(columns, regressor="linear", cv={"method": "loo"}).summary
    assert summary.equation == "y = 1 + 2 × when + 10 × kind=b + 30 × kind=c"
    assert summary.details["reference_levels"] == {"kind": "a"}
    assert summary.details["date_units"] == {"when": "days since 1970-01-01"}


def test_columns_of_zeros_and_ones_get_no_powers():
    columns = numbers(60, 1) | {"kind": [*"abc"] * 20, "new": [True, False] * 30}
    terms = list(estimates(run(columns, regressor="polynomial", params={"degree": 2})))
    assert terms[5:] == ["x0^2", "x0*kind=b", "x0*kind=c", "x0*new", "kind=b*new", "kind=c*new"]


@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_collinear_column_is_named_with_those_that_it_repeats(offset):
    columns = numbers(40, 3)
    columns |= {"x0": columns["x0"] + offset}
    extra = {"total": columns["x0"] + 0.3 * columns["x2"], "last": np.sin(np.arange(40.0))}
    model = run(columns | extra, regressor="linear")
    without = run(columns | {"last": extra["last"]}, regressor="linear")
    assert "'total' is collinear with 'x0', 'x2'," in warnings_of(model)["collinear_columns"]
    assert estimates(model) == pytest.approx(estimates(without) | {"total": None})
    assert model.summary.details == pytest.approx(without.summary.details)


def test_nearly_collinear_columns_are_named():
    columns = numbers(40, 2)
    columns["near"] = columns["x1"] + np.random.default_rng(1).normal(0, 0.01, 40)
    assert (
        "'x1', 'near' are nearly"
        in warnings_of(run(columns, regressor="linear"))["collinear_columns"]
    )


def test_more_columns_than_rows_gives_the_smallest_exact_fit():
    columns = numbers(12, 30)
    model = run(columns, regressor="linear")
    x = matrix_of(columns)
    smallest = np.linalg.pinv((x - x.mean(0)) / x.std(0), rcond=1e-10) @ columns["y"] / x.std(0)
    np.testing.assert_allclose(list(estimates(model).values())[1:], smallest)
    assert "more_terms_than_rows" in warnings_of(model)
    assert all(each.std_error is None for each in model.summary.coefficients)


def test_columns_of_very_different_sizes():
    small = np.array([5.0, 2, 8, 1, 9, 4, 7, 3, 6, 2, 9, 5])
    columns = {"big": X * 1e12, "small": small * 1e-6, "y": 1 + 2 * X + 10 * small}
    for name, params in (("linear", {}), ("ridge", {"alpha": 0})):
        model = run(columns, regressor=name, params=params, scale="none")
        assert predict(model, {"big": [3e12], "small": [7e-6]}) == pytest.approx(77)


def test_a_polynomial_with_millions_of_terms_is_refused_with_a_way_out():
    with pytest.raises(BadInput, match=re.escape("30,045,014 terms") + ".*degree of 3 or less"):
        plan(numbers(30, 20), regressor="polynomial", params={"degree": 10})


def test_a_polynomial_does_not_count_powers_of_a_categorys_columns():
    x, shops = np.linspace(0, 1, 1500), np.arange(1500) % 150
    columns = {"x": x, "shop": shops.astype(str), "y": x**2 + shops * x}
    model = run(columns, regressor="polynomial", params={"degree": 2}, cv={"folds": 2})
    assert len(model.summary.coefficients) == 1 + 2 + 2 * 149


def test_transforms_are_known_by_the_request_and_not_by_a_columns_name():
    columns = {"box_cox(a)": X, "b": 2 + np.sin(X), "c": 3 + np.cos(X), "yeo_johnson(y)": X**2}
    summary = run(
        columns,
        target="yeo_johnson(y)",
        regressor="polynomial",
        params={"degree": 2},
        transforms={"b": "box_cox", "c": "reciprocal"},
    ).summary
    assert list(summary.details["transform_powers"]) == ["box_cox(b)"]
    assert {"1/c", "(1/c)^2"} < {each.term for each in summary.coefficients}


def test_a_transformed_target_comes_with_its_power():
    summary = run({"x": X, "y": X**2}, regressor="linear", transforms={"y": "box_cox"}).summary
    power = stats.boxcox(X**2)[1]
    assert summary.details["transform_powers"] == {"box_cox(y)": pytest.approx(power, abs=1e-5)}
