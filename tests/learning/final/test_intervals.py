import numpy as np
import pytest
import statsmodels.api as sm
from tests.learning.jobs import run, table_of

from fitline.errors import BadInput


def answer(model, columns, level=0.9):
    return model.predictor.answer(model.predictor.schema.matrix(table_of(columns).frame)[0], level)


def fanning(rows, seed):
    """Errors that are skewed, and that grow with a feature which does not move the mean."""
    random = np.random.default_rng(seed)
    x, z = random.uniform(0, 10, (2, rows))
    return {"x": x, "z": z, "y": 3 * x + (0.2 + z / 3) * (random.exponential(size=rows) - 1)}


@pytest.mark.parametrize("regressor", ["linear", "gradient_boosting"])
def test_intervals_cover_everywhere_widen_with_the_errors_and_lean_with_them(regressor):
    model, new = run(fanning(4000, 0), regressor=regressor, params={}), fanning(8000, 1)
    got = answer(model, new)
    is_inside = (got.lower <= new["y"]) & (new["y"] <= got.upper)
    assert 0.88 < is_inside.mean() < 0.92
    assert model.summary.metrics.coverage["0.9"] == pytest.approx(is_inside.mean(), abs=0.02)
    quiet, noisy = new["z"] < 2, new["z"] > 8
    assert min(is_inside[quiet].mean(), is_inside[noisy].mean()) > 0.84
    widths = got.upper - got.lower
    assert widths[noisy].mean() > 3 * widths[quiet].mean()
    assert np.mean(got.upper - got.predictions) > 1.5 * np.mean(got.predictions - got.lower)


def test_least_squares_on_few_rows_has_its_exact_interval():
    x, y, new = (
        np.array([0.0, 2, 4, 6, 8, 10]),
        np.array([0.1, 4.2, 7.7, 12.3, 15.8, 20.4]),
        np.array([5.0, 14]),
    )
    oracle = sm.OLS(y, sm.add_constant(x)).fit().get_prediction(sm.add_constant(new))
    got = answer(run({"x": x, "y": y}, regressor="linear"), {"x": new}, 0.99)
    assert np.column_stack([got.lower, got.upper]) == pytest.approx(
        oracle.conf_int(obs=True, alpha=0.01)
    )


def test_too_few_rows_for_the_level_is_said():
    model = run({"x": np.arange(12.0), "y": np.arange(12.0) ** 2}, regressor="knn")
    assert answer(model, {"x": [3.0]}, 0.9).upper[0] > 9
    with pytest.raises(BadInput, match=r"needs 99 held-out errors.*has 12.*0\.923 or less"):
        answer(model, {"x": [3.0]}, 0.99)


def test_group_folds_give_intervals_for_new_groups():
    def sites(seed):
        random = np.random.default_rng(seed)
        indices, effects = random.normal(size=(2, 150))
        y = np.repeat(effects, 8) + random.normal(0, 0.1, 1200)
        return {"site": np.repeat(np.arange(150), 8), "place": np.repeat(indices, 8), "y": y}

    model = run(
        sites(0),
        regressor="knn",
        params={"n_neighbors": 4},
        cv={"method": "group", "column": "site"},
    )
    got, y = answer(model, sites(1)), sites(1)["y"]
    assert np.mean((got.lower <= y) & (y <= got.upper)) > 0.8


def test_rows_dated_after_training_use_the_forward_errors():
    days = np.arange(540)
    dates = np.datetime64("2022-01-01", "us") + days * np.timedelta64(1, "D")
    y = days / 5 + np.random.default_rng(0).normal(size=540)
    model = run({"day": dates[:500], "y": y[:500]}, regressor="decision_tree")
    before, after = answer(model, {"day": dates[400:440]}), answer(model, {"day": dates[500:]})
    assert np.all((after.lower <= y[500:]) & (y[500:] <= after.upper))
    assert (after.upper - after.lower).min() > 3 * (before.upper - before.lower).max()
    assert [notice.code for notice in after.warnings] == ["after_training_dates"]
    matrix, _ = model.predictor.schema.matrix(table_of({"day": dates[500:]}).frame)
    quantiles = model.predictor.answer(matrix, None, [0.05, 0.95]).quantiles
    assert np.array_equal(list(quantiles.values()), [after.lower, after.upper])


def test_a_gaussian_process_widens_its_interval_beyond_the_data():
    x = np.linspace(0, 10, 80)
    y = np.sin(x) + np.random.default_rng(0).normal(0, 0.05, 80)
    model = run({"x": x, "y": y}, regressor="gaussian_process", params={"kernel": "constant * rbf"})
    got = answer(model, {"x": [5.0, 30.0]})
    assert (got.upper - got.lower) / 2 == pytest.approx([0.082, 1.645 * got.std[1]], rel=0.25)


def test_periods_that_each_err_one_way_give_an_even_interval():
    random, t = np.random.default_rng(0), np.arange(1200.0)
    y = np.repeat([0, 1, 9, 3, 12, 6], 200) + random.normal(size=1200)
    model = run({"t": t, "y": y}, regressor="mean", cv={"method": "time", "column": "t"})
    got = answer(model, {"t": [1200.0]})
    assert got.upper - got.predictions == pytest.approx(got.predictions - got.lower)


def test_a_target_that_is_never_negative_has_no_negative_bound_within_the_training_range():
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, 300)
    model = run({"x": x, "y": np.maximum(x + random.normal(0, 2, 300), 0)}, regressor="linear")
    got = answer(model, {"x": [0.1, 9.0, -0.1]})
    assert got.lower[0] == 0 and got.lower[1] > 0 and got.lower[2] < 0


def test_coverage_is_measured_on_the_intervals_that_are_served():
    x, noise = np.random.default_rng(0).uniform(size=(2, 4000))
    columns = {"x": x, "y": 100 * x + noise}
    model = run(columns, regressor="knn", params={"n_neighbors": 1})
    rows = model.reference.sample
    lower, upper = model.predictor.bounds(rows.matrix, rows.predicted, 0.9)
    served = np.mean((lower <= rows.target) & (rows.target <= upper))
    assert served < 0.895 and model.summary.metrics.coverage["0.9"] == pytest.approx(
        served, abs=0.006
    )


LEVELS = [0.001, 0.005, 0.01, 0.05, 0.2, 0.5, 0.6, 0.8, 0.95, 0.99, 0.995, 0.999]


def test_quantiles_of_a_skewed_target_cover_their_levels_in_order_and_within_the_bounds():
    def amounts(rows, seed):
        x, noise = np.random.default_rng(seed).normal(size=(2, rows))
        return {"x": x, "y": np.minimum(np.exp(x / 2 + noise), 60)}

    model, new = run(amounts(5000, 0), regressor="linear", bounds=[0, 60]), amounts(20_000, 1)
    got = model.predictor.answer(new["x"][:, None], 0.9, LEVELS)
    rows = np.array(list(got.quantiles.values()))
    assert (new["y"] <= rows).mean(axis=1) == pytest.approx(LEVELS, abs=0.02)
    assert (np.diff(rows, axis=0) >= 0).all() and rows.min() == 0 and rows.max() == 60
    assert np.array_equal(got.quantiles[0.95], got.upper)
    assert np.median(got.quantiles[0.6] - got.predictions) < 0


@pytest.mark.parametrize("transforms", [{}, {"y": "reciprocal"}])
def test_least_squares_on_few_rows_has_exact_quantiles(transforms):
    x, y = np.arange(6.0), np.array([10.1, 11.2, 11.7, 13.3, 13.8, 15.4])
    change = np.reciprocal if transforms else np.asarray
    oracle = sm.OLS(change(y), sm.add_constant(x)).fit().get_prediction([1, 2.5])
    expected = sorted(change([*oracle.conf_int(obs=True, alpha=0.4)[0], *oracle.predicted_mean]))
    model = run({"x": x, "y": y}, regressor="linear", transforms=transforms)
    got = model.predictor.answer(np.array([[2.5]]), None, [0.2, 0.5, 0.8])
    assert np.concatenate(list(got.quantiles.values())) == pytest.approx(expected)
