"""The boosters' objectives against their libraries', and constraints under every setting."""

import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn.metrics import mean_pinball_loss
from tests.learning.jobs import encoded_for, plan, predict, run

from fitline.errors import BadInput
from fitline.inference.component import weighted_sum
from fitline.learning.preprocessing.folds import EncodedFolds, RowLimits
from fitline.learning.regressors import REGRESSORS
from fitline.learning.regressors.trees.gradient_boosting import (
    EarlyStoppingBoosting,
    GradientBoosting,
)


def draw(rows, seed):
    random = np.random.default_rng(seed)
    x, years = random.integers(1, 40, (rows, 3)) / 10, random.uniform(0.5, 2, rows)
    rate = np.exp(np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] / 8)
    return x, years, years * rate * random.gamma(4, 5, rows)


X, YEARS, Y = draw(1200, seed=0)
COLUMNS = dict(zip("abc", X.T, strict=True)) | {"y": Y}
TWO_FOLDS = {"folds": 2}
REQUESTS = [
    {"objective": "quantile", "quantile": 0.2},
    {"objective": "tweedie", "power": 1.2},
]


@pytest.mark.parametrize(("objective", "power"), [("poisson", 1), ("gamma", 2), ("tweedie", 1.5)])
def test_an_exposure_is_the_libraries_offset(objective, power):
    weights = YEARS ** (2 - power)
    offset = np.log(YEARS * np.average(Y / YEARS, weights=weights))
    request = {"objective": objective, "exposure": "years", "cv": TWO_FOLDS}
    columns, params = COLUMNS | {"years": YEARS}, {"n_estimators": 15, "learning_rate": 0.2}

    own = params | {"num_leaves": 4}
    ours = predict(run(columns, regressor="gradient_boosting", params=own, **request), columns)
    peer = lightgbm.LGBMRegressor(objective=objective, verbose=-1, n_jobs=1, **own)
    scores = peer.fit(X, Y, init_score=offset).predict(X, raw_score=True)
    np.testing.assert_allclose(ours, np.exp(scores + offset), rtol=1e-4)

    own = params | {"max_depth": 2, "reg_lambda": 0, "min_child_weight": 0}
    ours = predict(run(columns, regressor="xgboost", params=own, **request), columns)
    name = "count:poisson" if objective == "poisson" else f"reg:{objective}"
    peer = xgboost.XGBRegressor(objective=name, n_jobs=1, **own).fit(X, Y, base_margin=offset)
    np.testing.assert_allclose(ours, peer.predict(X, base_margin=offset), rtol=1e-4)


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_the_smoothed_pinball_loss_learns_as_well_as_lightgbms_own(quantile):
    """They learn at different speeds, so each is judged at its best round."""
    rounds, train = (25, 50, 100, 200), {name: cells[:700] for name, cells in COLUMNS.items()}
    boosters = [GradientBoosting(n_estimators=each, num_leaves=6) for each in rounds]
    encoded = encoded_for(boosters[0], train, objective="quantile", quantile=quantile)
    x, _, y = draw(5000, seed=1)
    swept = encoded.target.inverse(
        GradientBoosting.sweep(boosters, encoded, encoded.encoder.apply(x))
    )
    peer = lightgbm.LGBMRegressor(
        objective="quantile", alpha=quantile, n_estimators=200, num_leaves=6, verbose=-1, n_jobs=1
    ).fit(X[:700], Y[:700])
    ours, theirs = (
        min(mean_pinball_loss(y, predicted, alpha=quantile) for predicted in stages)
        for stages in (swept, [peer.predict(x, num_iteration=each) for each in rounds])
    )
    assert ours < 1.03 * theirs


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("gradient_boosting", {"objective": "l1"}),
        ("gradient_boosting", {"objective": "huber", "subsample": 0.6, "max_depth": 4}),
        ("gradient_boosting", {"extra_trees": True, "num_leaves": 90, "min_child_samples": 2}),
        ("gradient_boosting", {"colsample_bynode": 0.6, "reg_alpha": 3, "reg_lambda": 3}),
        ("xgboost", {"max_depth": 9, "subsample": 0.6, "reg_alpha": 3, "gamma": 1}),
    ],
)
def test_every_tree_keeps_to_the_constraints(name, params):
    regressor = REGRESSORS[name](n_estimators=25, **params)
    encoded = encoded_for(regressor, COLUMNS, monotone={"a": "decreasing", "b": "increasing"})
    trees = regressor.form(regressor.fit(encoded))
    axis = np.linspace(-4, 4, 30)
    grid = np.stack(np.meshgrid(axis, axis, axis, indexing="ij"), axis=-1).reshape(-1, 3)
    leaves = trees.leaves(grid).reshape(-1, 30, 30, 30)
    assert np.diff(leaves, axis=1).max() <= 0 > np.diff(leaves, axis=1).min()
    assert np.diff(leaves, axis=2).min() >= 0 < np.diff(leaves, axis=2).max()


@pytest.mark.parametrize("job", REQUESTS)
def test_early_stopping_scores_the_models_that_it_keeps(job):
    data = plan(COLUMNS, regressor="mean", cv=TWO_FOLDS, monotone={"b": "increasing"}, **job).data
    booster = EarlyStoppingBoosting(n_estimators=30)
    folds = EncodedFolds(data, [0, 1], booster.encoding(), RowLimits(), 1, keeps_models=True)
    fits = booster.fit_folds([booster], folds)
    for fold, model in zip(fits.folds, fits.models(1), strict=True):
        served = weighted_sum(model, data.matrix[fold.held_rows])
        np.testing.assert_allclose(fold.values[1], served, rtol=1e-9)


@pytest.mark.parametrize("job", REQUESTS)
@pytest.mark.parametrize("name", ["gradient_boosting", "xgboost"])
def test_a_sweep_gives_what_separate_fits_do(name, job):
    candidates = [REGRESSORS[name](n_estimators=rounds) for rounds in (9, 1, 4)]
    encoded = encoded_for(candidates[0], COLUMNS, monotone={"b": "increasing"}, **job)
    alone = [each.form(each.fit(encoded)).predict(encoded.x) for each in candidates]
    np.testing.assert_allclose(
        candidates[0].sweep(candidates, encoded, encoded.x), alone, atol=1e-9
    )


def test_a_fold_with_no_column_to_split_on_predicts_the_quantile():
    columns = {"a": [1.0] + [0.0] * 40, "y": np.arange(41.0)}
    request = {"objective": "absolute_error", "params": {"min_child_samples": 5}, "cv": TWO_FOLDS}
    model = run(columns, regressor="gradient_boosting", **request)
    np.testing.assert_allclose(predict(model, columns), 20)


def test_a_gamma_fit_is_not_thrown_by_targets_over_many_orders_of_magnitude():
    y = 10 ** (3 * X[:, 0])
    booster = GradientBoosting(n_estimators=200)
    encoded = encoded_for(booster, COLUMNS | {"y": y}, objective="gamma")
    predicted = encoded.target.inverse(booster.form(booster.fit(encoded)).predict(encoded.x))
    assert np.median(np.abs(predicted / y - 1)) < 0.05


@pytest.mark.parametrize(
    ("own", "objective"), [("l1", "poisson"), ("l2", "absolute_error"), ("huber", "squared_error")]
)
def test_an_objective_in_params_may_not_contradict_the_jobs(own, objective):
    request = {"regressor": "gradient_boosting", "params": {"objective": own}}
    plan(COLUMNS, **request)
    with pytest.raises(BadInput, match=f"'{own}'.*'{objective}'"):
        plan(COLUMNS, objective=objective, **request)
