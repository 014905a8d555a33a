"""Linear fits with a log link, against statsmodels and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from sklearn.linear_model import TweedieRegressor
from tests.learning.jobs import encoded_for, estimates, plan, predict, run, warnings_of

from fitline.learning.preprocessing.folds import EncodedFolds, RowLimits
from fitline.learning.regressors.linear import log_link_solver
from fitline.learning.regressors.linear.penalised import Ridge, RidgeCV

ROWS = 400
FAMILIES = {
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
    "tweedie": sm.families.Tweedie(var_power=1.5),
}
RANDOM = np.random.default_rng(0)
A, B = RANDOM.normal(size=(2, ROWS))
KIND = RANDOM.choice(["bus", "car", "van"], ROWS, p=[0.6, 0.3, 0.1])
YEARS, WEIGHTS = RANDOM.uniform(0.2, 3, (2, ROWS))
MEAN = YEARS * np.exp(0.3 + 0.6 * A - 0.3 * B + 0.5 * (KIND == "van"))
COUNTS, NOISE = RANDOM.poisson(MEAN), RANDOM.gamma(2, 400, ROWS)
TARGETS = {"poisson": COUNTS, "gamma": MEAN * NOISE, "tweedie": COUNTS * NOISE}
DESIGN = np.column_stack([np.ones(ROWS), A, B, KIND == "car", KIND == "van"])
COLUMNS = {"a": A, "b": B, "kind": KIND, "years": YEARS}
FIGURES = ("estimate", "std_error", "t", "p_value", "lower", "upper")


def fit(objective, columns, **request):
    request = {"regressor": "linear", "exposure": "years", "cv": {"folds": 2}} | request
    return run({"y": TARGETS[objective]} | columns, objective=objective, **request)


def oracle(objective, design=DESIGN, weights=None):
    model = sm.GLM(
        TARGETS[objective], design, FAMILIES[objective], exposure=YEARS, var_weights=weights
    )
    return model.fit(tol=1e-12, tol_criterion="params")


def table_of(model):
    rows = [[getattr(each, key) for key in FIGURES] for each in model.summary.coefficients]
    return np.array(rows, dtype=float)


def table_from(theirs):
    figures = theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues, theirs.conf_int()
    return np.column_stack(figures)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("objective", FAMILIES)
def test_every_figure_is_statsmodels(objective, weighted):
    extra, request = ({"w": WEIGHTS}, {"weights": "w"}) if weighted else ({}, {})
    model = fit(objective, COLUMNS | extra, **request)
    theirs = oracle(objective, weights=WEIGHTS if weighted else None)
    np.testing.assert_allclose(table_of(model), table_from(theirs), rtol=1e-7)
    np.testing.assert_allclose(predict(model, COLUMNS), theirs.mu, rtol=1e-8)
    expected = {
        "deviance": theirs.deviance,
        "null_deviance": theirs.null_deviance,
        "dispersion": theirs.scale,
        "pearson_chi2": theirs.pearson_chi2,
        "degrees_of_freedom": theirs.df_resid,
    }
    if objective != "tweedie":
        expected |= {"log_likelihood": theirs.llf, "aic": theirs.aic, "bic": theirs.bic_llf}
    assert {key: model.summary.details[key] for key in expected} == pytest.approx(expected, 1e-7)
    assert {"separation", "not_converged"}.isdisjoint(warnings_of(model))


@pytest.mark.parametrize("objective", FAMILIES)
def test_badly_scaled_and_collinear_columns(objective):
    columns = COLUMNS | {"a": A * 1e-9, "b": B * 1e6 + 1e11, "sum": A + B}
    model, theirs = fit(objective, columns, scale="none"), table_from(oracle(objective))
    ours = table_of(model)
    np.testing.assert_allclose(ours[1:5, :2] * [[1e-9], [1e6], [1], [1]], theirs[1:, :2], rtol=1e-6)
    assert np.isnan(ours[5]).all()
    assert "'sum' is collinear with 'a', 'b'" in warnings_of(model)["collinear_columns"]


@pytest.mark.parametrize("objective", FAMILIES)
def test_without_an_intercept(objective):
    model = fit(objective, COLUMNS | {"a": A + 3}, params={"fit_intercept": False})
    theirs = oracle(objective, np.column_stack([A + 3, B, KIND == "bus", DESIGN[:, 3:]]))
    np.testing.assert_allclose(table_of(model)[:, :2], table_from(theirs)[:, :2], rtol=1e-6)


@pytest.mark.parametrize("objective", FAMILIES)
def test_a_coefficient_on_its_bound_is_the_fit_without_it_and_has_no_standard_error(objective):
    model = fit(objective, COLUMNS, monotone={"a": "increasing", "b": "increasing"})
    theirs, ours = oracle(objective, np.delete(DESIGN, 2, axis=1)), table_of(model)
    np.testing.assert_allclose(np.delete(ours, 2, axis=0), table_from(theirs), rtol=1e-6)
    np.testing.assert_array_equal(ours[2], [0, *[np.nan] * 5])
    assert "'b'" in warnings_of(model)["coefficient_at_bound"]
    assert "collinear_columns" not in warnings_of(model)


def test_the_equation_has_the_link_and_the_exposure():
    columns = {"a": A, "years": YEARS, "y": YEARS * np.exp(1.5 - 0.25 * A)}
    assert fit("gamma", columns).summary.equation == "y = years × exp(1.5 - 0.25 × a)"


@pytest.mark.parametrize("objective", ["poisson", "tweedie"])
@pytest.mark.parametrize(("level", "named"), [("van", "'kind=van'"), ("bus", "'kind=car'")])
def test_a_level_that_is_always_zero_is_named(objective, level, named):
    y = TARGETS[objective] * (level != KIND)
    model = fit(objective, COLUMNS | {"y": y})
    detail = warnings_of(model)["separation"]
    assert f"{np.count_nonzero(level == KIND)} rows" in detail
    assert named in detail
    assert "'a'" not in detail
    assert model.summary.details["iterations"] < 20
    rest = {key: cells[level != KIND] for key, cells in (COLUMNS | {"y": y}).items()}
    assert estimates(model)["a"] == pytest.approx(estimates(fit(objective, rest))["a"], rel=1e-6)


def test_a_fit_that_runs_out_of_steps_says_so(monkeypatch):
    monkeypatch.setattr(log_link_solver, "MAX_ITER", 2)
    assert "after 2 steps" in warnings_of(fit("poisson", COLUMNS))["not_converged"]


def test_counts_that_vary_too_much_are_told():
    assert "overdispersed" not in warnings_of(fit("poisson", COLUMNS))
    assert "overdispersed" in warnings_of(fit("poisson", COLUMNS | {"y": 5 * COUNTS}))


@pytest.mark.parametrize("objective", FAMILIES)
def test_targets_over_many_orders_of_magnitude(objective):
    model = fit(objective, {"a": A, "years": YEARS, "y": YEARS * np.exp(3 + 5 * A)})
    assert estimates(model) == pytest.approx({"intercept": 3, "a": 5}, rel=1e-6)


@pytest.mark.parametrize("objective", ["poisson", "gamma", "absolute_error"])
def test_a_ridge_that_is_tuned_on_the_folds_scores_nearly_exact_fits(objective):
    columns = {"a": A, "b": B, "y": TARGETS["gamma"]}
    data = plan(columns, regressor="ridge", objective=objective, monotone={"b": "increasing"}).data
    folds = EncodedFolds(data, [0], Ridge().encoding(), RowLimits(), 1)
    fits, (fold,) = RidgeCV.fit_folds([RidgeCV()], folds), folds
    exact = replace(fold.train, is_served=True)
    for ridge, swept in zip(fits.candidates, fits.folds[0].values, strict=True):
        alone = fold.in_target_units(ridge.fit(exact).predict(fold.X_test))
        np.testing.assert_allclose(swept, alone, atol=5e-3 * columns["y"].mean())
    assert np.ptp(fits.folds[0].values[-1]) < 0.7 * np.ptp(fits.folds[0].values[0])


def test_leave_one_out_refits_for_each_row():
    a, y = A[:25], COUNTS[:25]
    model = run({"a": a, "y": y}, regressor="linear", objective="poisson", cv={"method": "loo"})
    design = sm.add_constant(a)
    held = [
        sm.GLM(y[rest], design[rest], FAMILIES["poisson"]).fit().predict(design[~rest])[0]
        for rest in ~np.eye(25, dtype=bool)
    ]
    assert model.summary.metrics.cv.mae == pytest.approx(np.abs(y - held).mean(), rel=1e-6)


@pytest.mark.parametrize("objective", FAMILIES)
def test_ridges_alpha_is_scikit_learns_times_the_total_weight(objective):
    ridges = [Ridge(alpha=alpha) for alpha in (30, 3000, 0)]
    columns = {"a": A, "b": B, "w": WEIGHTS, "y": TARGETS[objective]}
    encoded = encoded_for(ridges[0], columns, objective=objective, weights="w")
    for ridge, swept in zip(ridges, Ridge.sweep(ridges, encoded, encoded.x), strict=True):
        theirs = TweedieRegressor(
            power=encoded.objective.power,
            alpha=ridge.alpha / WEIGHTS.sum(),
            solver="newton-cholesky",
            tol=1e-12,
        )
        logs = np.log(theirs.fit(encoded.x, columns["y"], WEIGHTS).predict(encoded.x))
        np.testing.assert_allclose(swept, logs, atol=1e-7)
        np.testing.assert_allclose(ridge.fit(encoded).predict(encoded.x), logs, atol=1e-7)
