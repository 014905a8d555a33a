from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.tree import DecisionTreeRegressor

from fitline.charts.catalogue import model_chart, model_plots
from fitline.errors import NotFound
from fitline.learning.regressors import REGRESSORS

X = np.linspace(0, 10, 60)
NOISE = np.random.default_rng(0).normal(0, 0.3, 60)
WAVE = pl.DataFrame({"x": X, "y": 5 * np.sin(X) + NOISE})
QUICK = {"n_estimators": 5, "max_iter": 20}


def named(chart, name, panel=-1):
    return next(each for each in chart.panels[panel].series if each.name == name)


@pytest.mark.parametrize("regressor", sorted(set(REGRESSORS) - {"auto"}))
def test_every_regressor_has_each_picture_that_it_lists(trained, mixed, regressor):
    params = {name: QUICK[name] for name in QUICK.keys() & REGRESSORS[regressor].model_fields}
    view = trained(mixed.select("size", "town", "price"), regressor, params)
    kinds = model_plots(view)
    assert ("tree" in kinds) == (REGRESSORS[regressor].family == "trees")
    for kind in set(kinds) - {"learning_curve"}:
        chart = model_chart(view, kind)
        assert chart.tree or all(None not in s.y for p in chart.panels for s in p.series)


def test_a_missing_picture_names_the_others(trained):
    with pytest.raises(NotFound, match=r"no 'tree' plot\. It has 'predicted'"):
        model_chart(trained(WAVE, "linear"), "tree")


def test_predicted_and_residuals_show_the_cross_validated_errors(trained):
    view = trained(WAVE, "knn", test={"fraction": 0.25})
    metrics, chart = view.summary.metrics, model_chart(view, "predicted")
    for name, scores in (("Cross-validation", metrics.cv), ("Test", metrics.test)):
        points = named(chart, name)
        assert np.abs(np.subtract(points.x, points.y)).mean() == pytest.approx(scores.mae)
    against, bins, quantiles = (p.series[0] for p in model_chart(view, "residuals").panels)
    assert np.abs(against.y).mean() == pytest.approx(metrics.cv.mae)
    assert sum(bins.y) == 45
    np.testing.assert_allclose(stats.norm.cdf(quantiles.x), (np.arange(45) + 0.5) / 45)


def test_the_fit_takes_other_features_out_of_its_rows(trained):
    frame = pl.DataFrame({"x": X, "z": NOISE, "y": 1 + 2 * X + 9 * NOISE})
    chart = model_chart(trained(frame, "linear"), "fit")
    rows, line = named(chart, "Rows"), named(chart, "Prediction")
    assert chart.panels[0].x.label == "x"
    np.testing.assert_allclose(rows.y, np.interp(rows.x, line.x, line.y), atol=1e-9)


def test_ransac_shows_its_outliers_beyond_its_limits(trained):
    y = 2 * X + NOISE + 30 * (np.arange(60) % 10 == 3)
    view = trained(pl.DataFrame({"x": X, "y": y}), "ransac", {"residual_threshold": 2})
    chart = model_chart(view, "fit")
    assert named(chart, "Outliers").x == X[3::10].tolist()
    np.testing.assert_allclose(
        np.subtract(named(chart, "Prediction").y, 2), named(chart, "Inlier limit").y
    )


def test_svr_has_its_support_vectors_on_or_outside_its_tube(trained):
    chart = model_chart(trained(WAVE, "svr", {"epsilon": 0.4, "C": 100, "gamma": 2}), "fit")
    line = named(chart, "Prediction")
    inside, outside = (
        np.abs(each.y - np.interp(each.x, line.x, line.y))
        for each in (named(chart, "Rows"), named(chart, "Support vectors"))
    )
    assert inside.max() < 0.405 and outside.min() > 0.395
    np.testing.assert_allclose(np.subtract(line.y, 0.4), named(chart, "Tube").y)


def test_gaussian_process_bands_equal_scikit_learns(trained):
    params = {"kernel": "rbf(length_scale=1.5)", "alpha": 0.05, "optimizer": None}
    chart = model_chart(trained(WAVE, "gaussian_process", params), "fit", interval=0.95)
    oracle = GaussianProcessRegressor(RBF(1.5), alpha=0.05, optimizer=None, normalize_y=True)
    prior, posterior = (named(chart, "95% of curves", panel) for panel in (0, 1))
    mean, std = oracle.fit(X[:, None], WAVE["y"]).predict(np.c_[posterior.x], return_std=True)
    np.testing.assert_allclose(posterior.high, mean + 1.959964 * std, atol=1e-5)
    np.testing.assert_allclose(prior.low, WAVE["y"].mean() - 1.959964 * WAVE["y"].std(0), atol=1e-5)
    assert (np.abs(named(chart, "Sampled curves").y - mean) < 4.5 * std).all()


def test_a_boosters_loss_ends_at_its_training_error(trained):
    view = trained(WAVE, "gradient_boosting", {"n_estimators": 30})
    losses = named(model_chart(view, "loss"), "Training").y
    assert losses[0] > losses[-1] == pytest.approx(view.summary.metrics.train.rmse)


def test_the_tree_is_scikit_learns_in_the_users_units(trained):
    nodes = model_chart(trained(WAVE, "decision_tree", {"max_depth": 2}), "tree").tree
    oracle = DecisionTreeRegressor(max_depth=2).fit(X[:, None], WAVE["y"]).tree_
    np.testing.assert_allclose([node.value for node in nodes], oracle.value.ravel())
    np.testing.assert_allclose([node.share for node in nodes], oracle.n_node_samples / 60)
    limits = [float(node.question[2:]) for node in nodes if node.question]
    np.testing.assert_allclose(limits, oracle.threshold[oracle.feature >= 0], rtol=1e-3)


DAYS = [datetime(2024, 1, 1) + timedelta(days=n) for n in range(56)]


@pytest.mark.parametrize(
    ("cells", "is_yes", "transform", "question"),
    [
        (list("abcde") * 8, lambda cell: cell in "bd", None, "is b or d"),
        ([True, False] * 20, bool, None, "is true"),
        ([1.0, 2.0, 3.0, None] * 10, lambda cell: cell is None, None, "is empty"),
        ([1.0, 1.0, 3.0, None] * 10, lambda cell: cell != 3, None, "≤ 2, or empty"),
        ([1.0, 100.0] * 20, lambda cell: cell < 10, "log", "≤ 10"),
        ([1.0, 4.0] * 20, lambda cell: cell > 2, "reciprocal", "≥ 1.6"),
        (DAYS, lambda day: day.month == 1, None, "≤ 2024-01-31 12:00"),
        (DAYS, lambda day: day.weekday() < 5, None, "is by Friday in the week"),
    ],
)
def test_a_question_is_true_of_its_yes_side(trained, cells, is_yes, transform, question):
    frame = pl.DataFrame({"x": cells, "y": [float(is_yes(cell)) for cell in cells]})
    transforms = {"x": transform} if transform else {}
    view = trained(frame, "decision_tree", {"max_depth": 1}, transforms=transforms)
    root, yes, no = model_chart(view, "tree").tree
    assert (root.question, yes.answer) == (question, "yes")
    assert (yes.value, no.value) == pytest.approx((1, 0))
