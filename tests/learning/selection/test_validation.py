"""Scores against scikit-learn's own pipelines on the same folds."""

import numpy as np
import pytest
from sklearn import metrics, preprocessing
from sklearn.compose import TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict, train_test_split
from sklearn.pipeline import make_pipeline
from tests.learning.jobs import matrix_of, numbers, plan, predict, run, table_of, warnings_of

from fitline.learning.data.level_means import shrunk_means
from fitline.learning.plan import plan_training
from fitline.learning.preprocessing.categories import slots_of
from fitline.learning.request import TrainingRequest
from fitline.learning.selection.metrics import Scorer
from fitline.learning.training import train

FOLDS = KFold(5, shuffle=True, random_state=0)
ORACLES = {
    "mse": metrics.mean_squared_error,
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
    "median_ae": metrics.median_absolute_error,
    "mape": metrics.mean_absolute_percentage_error,
    "explained_variance": metrics.explained_variance_score,
}


def rmse(y, predicted):
    return pytest.approx(metrics.root_mean_squared_error(y, predicted), rel=1e-7)


def with_gaps(columns):
    gappy = np.where(np.arange(len(columns["y"])) % 7 == 0, np.nan, columns["x0"])
    return columns | {"x0": [None if np.isnan(x) else x for x in gappy]}, matrix_of(
        columns | {"x0": gappy}
    )


@pytest.mark.parametrize("rows", [20, 21])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_every_metric(rows, is_weighted):
    random = np.random.default_rng(rows)
    y, predicted = random.normal(3, 1, (2, rows))
    weights = random.integers(1, 5, rows).astype(float) if is_weighted else None
    scores = Scorer(y, weights)(predicted)
    for name, oracle in ORACLES.items():
        assert getattr(scores, name) == pytest.approx(oracle(y, predicted, sample_weight=weights))
    assert scores.max_error == metrics.max_error(y, predicted)


@pytest.mark.parametrize(
    "scale, scaler",
    [
        ("standard", preprocessing.StandardScaler()),
        ("minmax", preprocessing.MinMaxScaler()),
        ("robust", preprocessing.RobustScaler()),
        ("none", "passthrough"),
    ],
)
def test_gaps_and_scales_are_learnt_inside_each_fold(scale, scaler):
    columns, x = with_gaps(numbers(80, 3))
    oracle = make_pipeline(SimpleImputer(strategy="median"), scaler, Ridge(20))
    held_out, y = cross_val_predict(oracle, x, columns["y"], cv=FOLDS), columns["y"]
    scores = run(columns, regressor="ridge", params={"alpha": 20}, scale=scale).summary.metrics
    assert scores.cv.rmse == rmse(y, held_out)
    assert [fold.rmse for fold in scores.folds] == [
        rmse(y[b], held_out[b]) for _, b in FOLDS.split(x)
    ]
    assert scores.train.rmse == rmse(y, oracle.fit(x, y).predict(x))


def test_leave_one_out_fills_gaps_without_the_held_out_row():
    columns, x = with_gaps(numbers(30, 2))
    oracle = make_pipeline(SimpleImputer(strategy="median"), LinearRegression())
    held_out = cross_val_predict(oracle, x, columns["y"], cv=LeaveOneOut())
    model = run(columns, regressor="linear", params={"missing": "fill"}, cv={"method": "loo"})
    assert model.summary.metrics.cv.rmse == rmse(columns["y"], held_out)


@pytest.mark.parametrize(
    "transform, oracle",
    [
        ("log", preprocessing.FunctionTransformer(np.log, np.exp)),
        ("log1p", preprocessing.FunctionTransformer(np.log1p, np.expm1)),
        ("sqrt", preprocessing.FunctionTransformer(np.sqrt, np.square)),
        ("reciprocal", preprocessing.FunctionTransformer(np.reciprocal, np.reciprocal)),
        ("box_cox", preprocessing.PowerTransformer("box-cox")),
        ("yeo_johnson", preprocessing.PowerTransformer("yeo-johnson")),
    ],
)
def test_transforms_are_learnt_in_each_fold_and_undone(transform, oracle):
    random = np.random.default_rng(0)
    x = random.lognormal(1, 0.4, 90)
    y = x**1.5 * random.lognormal(0, 0.1, 90)
    pipeline = TransformedTargetRegressor(
        make_pipeline(oracle, LinearRegression()), transformer=oracle
    )
    held_out = cross_val_predict(pipeline, x[:, None], y, cv=FOLDS)
    model = run({"x": x, "y": y}, regressor="linear", transforms={"x": transform, "y": transform})
    assert model.summary.metrics.cv.mae == pytest.approx(np.abs(y - held_out).mean(), rel=1e-5)


@pytest.mark.parametrize("refit", [False, True])
def test_test_rows_join_the_fit_only_after_scoring_and_when_asked(refit):
    columns = numbers(60, 2)
    x, y = matrix_of(columns), columns["y"]
    x_train, x_test, y_train, y_test = train_test_split(x, y, test_size=0.25, random_state=3)
    model = run(columns, regressor="linear", test={"fraction": 0.25, "refit": refit}, seed=3)
    tested = LinearRegression().fit(x_train, y_train)
    assert model.summary.metrics.test.rmse == rmse(y_test, tested.predict(x_test))
    kept = LinearRegression().fit(x, y) if refit else tested
    assert predict(model, columns) == pytest.approx(kept.predict(x))


def test_a_level_of_the_test_dataset_alone_stays_unseen():
    training = {"kind": ["a", "b"] * 6, "y": [1.0, 3.0] * 6}
    request = TrainingRequest(target="y", regressor="linear", test={"dataset": "any"})
    planned = plan_training(
        request, table_of(training), table_of({"kind": ["A", "z"], "y": [1.0, 5.0]})
    )
    *_, outcome = train(planned, cores=1)
    assert outcome.models[0].summary.metrics.test.max_error == pytest.approx(3)
    assert outcome.models[0].predictor.schema.features[0].levels == ("a", "b")


def test_outliers_and_collinear_columns_leave_the_fit_but_not_the_score():
    columns = numbers(60, 2)
    x, y = matrix_of(columns), np.where(np.arange(60) == 5, 500, columns["y"])
    twin = {"twin": 2 * columns["x0"] + np.random.default_rng(1).normal(0, 0.01, 60), "y": y}
    model = run(columns | twin, regressor="linear", drop_outliers=3, drop_collinear=0.99)
    oracle = LinearRegression().fit(np.delete(x, 5, axis=0), np.delete(y, 5))
    assert predict(model, columns | twin) == pytest.approx(oracle.predict(x))
    assert model.summary.metrics.cv.max_error > 450
    assert "'twin'" in warnings_of(model)["collinear_dropped"]


def test_the_forward_error_is_from_a_fit_on_the_earlier_rows():
    days = np.random.default_rng(0).permutation(100)
    y = (days / 10.0) ** 2
    model = run(
        {"day": np.datetime64("2020-01-01", "us") + days * np.timedelta64(1, "D"), "y": y},
        regressor="linear",
    )
    early = LinearRegression().fit(days[days < 80, None], y[days < 80])
    assert model.summary.metrics.forward.rmse == rmse(
        y[days >= 80], early.predict(days[days >= 80, None])
    )
    assert "worse_forward" in warnings_of(model)


def test_a_category_of_many_levels_does_not_leak_the_target():
    random = np.random.default_rng(0)
    columns = {"shop": random.integers(400, size=800).astype(str), "y": random.normal(size=800)}
    scores = run(columns, regressor="linear").summary.metrics
    assert -0.03 < scores.cv.r2 < 0.02


def test_a_whole_number_target_gives_one_mean_a_level():
    target = np.array([10.0, 11, 12, 13, 20, 21, 22, 23, 60, 61, 62, 63])
    means = shrunk_means(slots_of(np.repeat([0.0, 1, 2], 4)), target, np.ones(12), 5)
    # The variances of a random-effects model, by hand, and the share of each offset that it keeps.
    within, between = 15 / 9, (5600 - 2 * 15 / 9) / 8
    kept = 4 / (4 + within / between)
    assert means[2:] == pytest.approx(31.5 + kept * np.array([-20, -10, 30]))


def test_fold_and_weight_columns_are_not_features_but_time_is():
    columns = numbers(30, 1) | {"w": np.arange(1.0, 31), "t": np.arange(30.0)}
    for method, features in (("group", ["x0"]), ("time", ["x0", "t"])):
        data = plan(
            columns, regressor="mean", weights="w", cv={"method": method, "column": "t"}
        ).data
        assert [feature.name for feature in data.schema.features] == features


@pytest.mark.parametrize("regressor", ["gradient_boosting", "xgboost", "decision_tree", "knn"])
def test_an_unseen_level_is_never_taken_for_an_extreme_one(regressor):
    model = run({"size": ["s", "m", "l"] * 5, "y": [1.0, 4.0, 13.0] * 5}, regressor=regressor)
    assert predict(model, {"size": ["xl"]}) == pytest.approx([4], abs=0.1)
