from dataclasses import replace

import lightgbm
import numpy as np
import pytest
from sklearn import linear_model
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tests.learning.jobs import matrix_of, numbers, plan, run

from fitline.learning.preprocessing.encoding import encode
from fitline.learning.regressors.base import Size
from fitline.learning.regressors.kernels.gaussian_process import SharedKernelProcess
from fitline.learning.regressors.linear.penalised import Ridge, RidgeCV
from fitline.learning.regressors.trees.gradient_boosting import EarlyStoppingBoosting
from fitline.learning.selection.candidates import Batch, TimeLimit
from fitline.learning.selection.cross_validation import cross_validate

NOISY = numbers(200, 30, noise=6)


def results_of(regressors, data, **options):
    size = Size(len(data.target), data.matrix.shape[1], 1)
    batch = Batch(regressors, regressors[0].encoding(), 0, size, **options)
    return [each for _, results in cross_validate([batch], data, 1) for each in results]


def test_a_broken_sweep_is_not_hidden(monkeypatch):
    monkeypatch.setattr(Ridge, "sweep", classmethod(lambda *_: 1 / 0))
    with pytest.raises(ZeroDivisionError):
        run(NOISY, regressor="ridge")


def test_one_bad_candidate_of_a_sweep_fails_alone(monkeypatch):
    monkeypatch.setattr(Ridge, "penalty", lambda self, _: 1 / self.alpha)
    bad, good = results_of([Ridge(alpha=0), Ridge(alpha=1)], plan(NOISY).data)
    assert bad.candidate.error.code == "fit_failed" and good.candidate.error is None


def test_ridge_scores_each_fold_by_the_penalty_that_the_others_choose():
    data, x, y = plan(NOISY).data, matrix_of(NOISY), NOISY["y"]
    alphas = [0.01, 0.1, 1, 3, 10, 30, 100, 300, 1000, 10_000]
    folds = KFold(5, shuffle=True, random_state=0)
    options = np.array(
        [
            cross_val_predict(
                make_pipeline(StandardScaler(), linear_model.Ridge(a)), x, y, cv=folds
            )
            for a in alphas
        ]
    )
    losses, expected = (options - y) ** 2, np.empty(len(y))
    for others, own in folds.split(x):
        expected[own] = options[losses[:, others].sum(axis=1).argmin(), own]
    (result,) = results_of([RidgeCV()], data)
    assert result.predictions == pytest.approx(expected)
    assert result.regressor == Ridge(alpha=alphas[losses.sum(axis=1).argmin()])


def test_boosting_stops_early_and_keeps_the_trees_that_lightgbm_would_grow():
    data, longest = plan(NOISY).data, EarlyStoppingBoosting(n_estimators=5000, learning_rate=0.3)
    (result,) = results_of([longest], data, is_for_ensemble=True)
    rounds = result.regressor.n_estimators
    assert rounds < 100 and len(result.fold_models) == 5

    rows, held = data.folds.split(0)
    encoded = encode(data, rows, longest.encoding())
    oracle = lightgbm.LGBMRegressor(n_estimators=rounds, **longest.settings(encoded))
    oracle.fit(encoded.x, encoded.y)
    expected = encoded.target.inverse(oracle.predict(encoded.encoder.apply(data.matrix[held])))
    assert result.fold_models[0][0].predict(data.matrix[held]) == pytest.approx(expected)


def test_a_shared_kernel_learns_nothing_from_the_rows_that_its_folds_hold_out():
    data = plan(numbers(1500, 2)).data
    process = SharedKernelProcess(tuning_rows=100, max_iter=5, inducing_points=20)
    is_last = data.folds.labels[0] == 4
    spoilt = replace(data, target=np.where(is_last, -data.target, data.target))
    (clean,), (other,) = (results_of([process], each) for each in (data, spoilt))
    assert clean.regressor.kernel == other.regressor.kernel != process.kernel
    assert np.array_equal(clean.predictions[is_last], other.predictions[is_last])


def test_a_candidate_whose_time_has_run_out_has_no_result():
    assert not results_of([Ridge()], plan(NOISY).data, time_limit=TimeLimit(0, 1))


def test_parameters_may_be_lists():
    layers = [[3], [8, 4]]
    search = {"hidden_layer_sizes": layers, "max_iter": [20]}
    for strategy in ("grid", "bayes"):
        model = run(numbers(60, 2), regressor="neural_network", search=search, strategy=strategy)
        assert model.summary.params["hidden_layer_sizes"] in layers
