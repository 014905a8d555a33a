import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as k
from tests.learning.jobs import plan, predict, run, warnings_of

from fitline.errors import BadInput
from fitline.learning.preprocessing.terms import Term
from fitline.learning.regressors.kernels.hyperparameters import Hyperparameters
from fitline.learning.regressors.kernels.kernel_parser import parse_kernel
from fitline.learning.regressors.kernels.likelihood import exact_loss, local_loss

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(100, 140, 60)
Y = 50 + 10 * np.sin(X / 3) + RANDOM.normal(0, 1, 60)
NEW = np.linspace(95, 150, 12)


def process(columns, **params):
    return run(columns, regressor="gaussian_process", params=params, cv={"folds": 2})


@pytest.mark.parametrize(
    "kernel, oracle",
    [
        ("2 * rbf(4)", 2 * k.RBF(4)),
        ("matern(5, nu=0.5) + white(0.1)", k.Matern(5, nu=0.5) + k.WhiteKernel(0.1)),
        ("constant(3) * (matern(5) + matern(9, 2.5))", 3 * (k.Matern(5) + k.Matern(9, nu=2.5))),
        ("rational_quadratic(length_scale=6, alpha=2)", k.RationalQuadratic(6, 2)),
        ("rbf(50) * periodic(1.5, periodicity=19)", k.RBF(50) * k.ExpSineSquared(1.5, 19)),
    ],
)
def test_a_written_kernel_means_what_it_does_in_scikit_learn_in_the_users_units(kernel, oracle):
    expected = GaussianProcessRegressor(oracle, alpha=0.02, normalize_y=True, optimizer=None).fit(
        X[:, None], Y
    )
    mean, std = expected.predict(NEW[:, None], return_std=True)
    model = process({"x": X, "y": Y}, kernel=kernel, alpha=0.02, optimizer=None)
    answer = model.predictor.answer(NEW[:, None].copy(), 0.9)
    assert answer.predictions == pytest.approx(mean)
    assert answer.std == pytest.approx(std)
    assert model.summary.details["log_marginal_likelihood"] == pytest.approx(
        expected.log_marginal_likelihood_value_
    )


def test_the_fit_is_as_likely_as_scikit_learns_and_its_kernel_can_be_sent_back():
    oracle = GaussianProcessRegressor(1.0 * k.RBF(5) + k.WhiteKernel(0.1), normalize_y=True).fit(
        X[:, None], Y
    )
    model = process({"x": X, "y": Y}, kernel="constant * rbf + white")
    details = model.summary.details
    assert details["log_marginal_likelihood"] == pytest.approx(
        oracle.log_marginal_likelihood_value_, abs=0.05
    )
    again = process({"x": X, "y": Y}, kernel=details["kernel"], optimizer=None)
    assert predict(again, {"x": NEW}) == pytest.approx(predict(model, {"x": NEW}), rel=1e-4)


@pytest.mark.parametrize("is_local", [False, True])
def test_gradients_match_finite_differences(is_local):
    kernel = (
        "constant * (rbf + matern(nu=0.5) * periodic(periodicity=2, column=b)) + constant"
        " + linear * matern(2.0) + rational_quadratic * matern(nu=2.5) + constant * white"
    )
    x, y = np.random.default_rng(1).normal(size=(24, 2)), Y[:24] / 50
    noise_ratios = np.linspace(0.5, 2, 24)
    start = Hyperparameters.starting(
        parse_kernel(kernel), [Term(name, 0, "number") for name in "ab"], x, y
    )
    loss = (
        local_loss(x.reshape(4, 6, 2), y.reshape(4, 6), noise_ratios.reshape(4, 6), 0.01)
        if is_local
        else exact_loss(x, y, noise_ratios, 0.01)
    )
    gradient = loss(start)[1]
    slopes = [
        (loss(start.moved(step))[0] - loss(start.moved(-step))[0]) / 2e-6
        for step in 1e-6 * np.eye(len(gradient))
    ]
    assert gradient == pytest.approx(slopes, rel=1e-4, abs=1e-6)


@pytest.mark.parametrize("params", [{"inducing_points": 25}, {"n_neighbors": 30}])
def test_the_approximations_follow_the_exact_fit(params):
    fixed = {"kernel": "rbf(5) + white(0.02)", "optimizer": None}
    exact, rough = (process({"x": X, "y": Y}, **fixed, **more) for more in ({}, params))
    assert predict(rough, {"x": X}) == pytest.approx(predict(exact, {"x": X}), abs=0.4)
    assert ("inducing_points" in warnings_of(rough)) == ("inducing_points" in params)


def test_a_trend_and_a_periodic_kernel_follow_the_seasons_past_the_data(shared_data):
    table = pl.read_csv(shared_data / "suite" / "mauna_loa_co2.csv").tail(324)
    years, co2 = table["decimal_date"].to_numpy(), table["co2"].to_numpy()
    model = process({"year": years[:-24], "y": co2[:-24]}, kernel="constant * rbf + periodic")
    errors = predict(model, {"year": years[-24:]}) - co2[-24:]
    # The seasons swing by 6 ppm, so a trend alone would be out by over 2.
    assert errors.std() < 0.8 and abs(errors.mean()) < 2


@pytest.mark.parametrize(
    "kernel, words",
    [
        ("__import__('os').getcwd()", "only kernel names"),
        ("rbff", "Did you mean 'rbf'"),
        ("rbf(lenght_scale=1)", "Did you mean 'length_scale'"),
        ("rbf(-1)", "positive number"),
        ("rbf *", "sum of products"),
        ("*".join(["(rbf + linear)"] * 20), "at most"),
        ("periodic", "Name it"),
        ("periodic(column=c)", "'c' is not a feature"),
    ],
)
def test_a_bad_kernel_is_refused(kernel, words):
    with pytest.raises(BadInput, match=words):
        plan(
            {"a": X, "b": -(X**2), "y": Y}, regressor="gaussian_process", params={"kernel": kernel}
        )


WORDS = st.sampled_from(
    [*"+*()[]{},:=-'\0", "rbf", "white", "periodic", "column", "1", "1e999", "**"]
)


@given(st.lists(WORDS, max_size=12).map("".join) | st.text(max_size=20))
@settings(max_examples=300, derandomize=True, deadline=None, database=None)
def test_any_text_is_a_kernel_or_a_value_error(text):
    try:
        products = parse_kernel(text)
    except ValueError as error:
        assert str(error)
    else:
        assert all(products)


def test_the_default_kernel_follows_a_dates_seasons_and_so_does_its_text_sent_back():
    months = np.arange(72)
    dates = (np.datetime64("2020-01") + months).astype("datetime64[us]")
    y = months + 20 * np.sin(months * np.pi / 6) + np.random.default_rng(0).normal(size=72)
    past, future = {"month": dates[:60], "y": y[:60]}, {"month": dates[60:]}
    model = run(past, regressor="gaussian_process")
    assert predict(model, future) == pytest.approx(y[60:], abs=4)
    params = {"kernel": model.summary.details["kernel"], "optimizer": None}
    again = run(past, regressor="gaussian_process", params=params)
    assert predict(again, future) == pytest.approx(predict(model, future), rel=1e-3)
