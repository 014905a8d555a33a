import time
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from examples.make_tables import absorbance, calibration, visitors
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from tests.learning.jobs import numbers, plan, predict, warnings_of

from fitline.explanations.learning_curve import learning_curve
from fitline.inference.predictor import Predictor
from fitline.inference.serialization import pack, unpack
from fitline.learning.auto import budget
from fitline.learning.auto.effort import RefitPlanner
from fitline.learning.auto.ensemble import Ensemble
from fitline.learning.auto.patterns import find_patterns
from fitline.learning.auto.sizing import Sizer
from fitline.learning.auto.weights import nested_bias_factor, nested_weights
from fitline.learning.events import Outcome
from fitline.learning.final.refit import refit
from fitline.learning.preprocessing.encoding import fit_trend
from fitline.learning.preprocessing.seasons import strongest_cycle
from fitline.learning.selection.cross_validation import cross_validate
from fitline.learning.selection.nested import nested_choice
from fitline.learning.training import train
from fitline.pipeline import make_pipeline


def outcomes(columns, seconds=3, **request):
    """The deadline is far off, so that a busy machine changes nothing but the time taken."""
    planned = plan(columns, time_budget_s=seconds, **request)
    events = train(planned, deadline=time.monotonic() + 4 * seconds, cores=2)
    return [event for event in events if isinstance(event, Outcome)]


def auto(columns, seconds=3, **request):
    return outcomes(columns, seconds, **request)[-1].models[0]


def rmse(errors):
    return np.sqrt(np.mean(np.square(errors)))


def test_a_blend_beats_boosting_scores_itself_honestly_and_is_served_from_arrays():
    x, y = make_friedman1(3400, 6, noise=1, random_state=0)
    columns = {f"x{index}": x[:, index] for index in range(6)} | {"y": y}
    first, *_, last = outcomes({name: cells[:400] for name, cells in columns.items()})
    assert not first.final and first.models[0].summary.equation and last.final

    model, new = last.models[0], {name: cells[400:] for name, cells in columns.items()}
    boosted = HistGradientBoostingRegressor().fit(x[:400], y[:400]).predict(x[400:])
    error = rmse(predict(model, new) - y[400:])
    assert error < 0.8 * rmse(boosted - y[400:])
    assert model.summary.metrics.cv.rmse == pytest.approx(error, rel=0.15)
    assert sum(member.weight for member in model.summary.members) == pytest.approx(1)
    served = unpack(pack(model.predictor), Predictor).predict(x[400:])
    assert served == pytest.approx(
        make_pipeline(model.predictor).predict(pl.DataFrame(new)), rel=1e-9
    )


def test_six_calibration_points_give_their_line():
    summary = auto({"x": [0, 1, 2, 3, 4, 5], "y": [0.52, 2.49, 4.55, 6.46, 8.53, 10.5]}).summary
    assert summary.regressor == "linear" and summary.equation.startswith("y = 0.51")
    assert [(member.regressor, member.weight) for member in summary.members] == [("linear", 1)]


def test_a_few_points_of_a_curve_give_that_curve():
    x = np.arange(1.0, 11)
    assert auto({"x": x, "y": 3 * np.exp(0.4 * x)}).summary.regressor == "exponential"


@pytest.mark.parametrize("seed", range(3))
def test_a_curve_with_spoilt_readings_is_fitted_to_the_others(seed):
    model = auto(calibration(seed).head(23).rename({"absorbance": "y"}).to_dict())
    standards = np.arange(0.0, 11)
    assert predict(model, {"concentration": standards}) == pytest.approx(
        absorbance(standards), abs=0.01
    )
    assert (
        model.summary.regressor == "ransac" and "Rows 7, 19 make" in warnings_of(model)["outliers"]
    )


def test_clean_calibrations_keep_least_squares():
    x = np.arange(14.0)
    for seed in range(8):
        model = auto({"x": x, "y": 2 * x - 5 + np.random.default_rng(seed).normal(size=14)})
        assert model.summary.regressor != "ransac" and not model.summary.warnings


def test_a_power_law_of_several_features_is_found():
    random = np.random.default_rng(0)
    a, b, c, d = random.uniform(1, 10, (4, 20))
    y = 3 * a * b**1.5 / c * random.normal(1, 0.01, 20)
    summary = auto({"a": a, "b": b, "c": c, "d": d, "y": y}).summary
    assert summary.regressor == "power" and not summary.warnings


def test_a_linear_table_gives_its_equation():
    assert auto(numbers(300, 4), 2).summary.regressor == "linear"


def test_a_few_telling_columns_are_found_among_more_than_there_are_rows():
    x = np.random.default_rng(0).normal(size=(80, 121))
    columns = {f"x{index}": x[:, index] for index in range(120)}
    model = auto(columns | {"y": x[:, :5].sum(axis=1) + 0.3 * x[:, 120]}, 1)
    assert model.summary.regressor == "lasso" and model.summary.metrics.cv.rmse < 0.5


def test_noise_scores_nothing():
    random = np.random.default_rng(0)
    noise = {name: random.normal(size=120) for name in [*"abcdefgh", "y"]}
    assert auto(noise, 2).summary.metrics.cv.r2 < 0.02


def test_choosing_among_many_useless_predictions_does_not_flatter_them():
    random = np.random.default_rng(0)
    data = plan({"x": random.normal(size=60), "y": random.normal(size=60)}).data
    flattered, honest = [], []
    for _ in range(30):
        options = random.normal(0, 0.5, (40, 60))
        best, chosen = nested_choice(options, np.arange(60), data)
        weights, _, blended = nested_weights(options, data)
        flattered.append([rmse(options[best] - data.target), rmse(weights @ options - data.target)])
        honest.append([rmse(chosen - data.target), rmse(blended - data.target)])
    assert np.all(np.mean(honest, axis=0) > rmse(data.target))
    assert np.all(np.mean(flattered, axis=0) < rmse(data.target))


def test_a_trend_and_its_seasons_carry_on_past_the_training_dates():
    days = np.arange(1200)
    dates = np.datetime64("2020-01-01", "us") + days * np.timedelta64(1, "D")
    truth = 50 + 0.05 * days + 8 * np.sin(2 * np.pi * days / 365.25) + 5 * (days % 7 == 3)
    y = truth + np.random.default_rng(0).normal(size=1200)
    model = auto({"day": dates[:1080], "y": y[:1080]})
    assert rmse(predict(model, {"day": dates[1080:]}) - truth[1080:]) < 0.7
    assert model.summary.metrics.forward.rmse < 2


@pytest.mark.parametrize(("grows", "transform"), [(np.exp, "log"), (lambda x: 1 + 3 * x, None)])
def test_a_trend_is_fitted_on_the_log_only_where_it_compounds(grows, transform):
    months = np.arange(120)
    dates = (np.datetime64("2010-01") + months).astype("datetime64[us]")
    y = grows(months / 80 + 0.1 * np.sin(months * np.pi / 6)) + 0.01 * (-1) ** months
    assert find_patterns(plan({"month": dates, "y": y}).data).trend.target_transform == transform


def test_the_metric_the_weights_and_the_groups_are_respected():
    random = np.random.default_rng(0)
    x, is_junk = random.uniform(-3, 3, 600), np.arange(600) % 3 == 0
    y = np.abs(x) * 3 + random.lognormal(0, 1.2, 600) + 100 * is_junk
    columns = {"x": x, "w": 1.0 - is_junk, "g": np.arange(600) // 20, "y": y}
    model = auto(
        columns,
        metric="mae",
        weights="w",
        cv={"method": "group", "column": "g", "folds": 3},
        test={"fraction": 0.2, "refit": True},
    )
    # The noise has a median of 1 and a mean of 2.
    assert np.median(predict(model, {"x": x}) - 3 * np.abs(x)) == pytest.approx(1, abs=0.5)
    assert (len(model.summary.metrics.folds), model.summary.metrics.test.rows) == (3, 80)


def test_a_cycle_is_found_in_uneven_values_and_none_in_noise():
    random = np.random.default_rng(0)
    x, noise = random.uniform(0, 100, 500), random.normal(size=500)
    cycle = strongest_cycle(x, x + 2 * np.sin(2 * np.pi * x / 3.7) + noise)
    assert cycle.period == pytest.approx(3.7, rel=2e-3) and cycle.prominence > 60
    assert strongest_cycle(x, x + noise).prominence < 25


@pytest.mark.parametrize("weight", [1e-9, 1.0, 1e6])
def test_the_trend_is_found_whatever_the_unit_of_the_weights(weight):
    days = np.arange(200)
    dates = np.datetime64("2020-01-01", "us") + days * np.timedelta64(1, "D")
    data = plan({"day": dates, "w": np.full(200, weight), "y": 2.0 * days}, weights="w").data
    (trend,) = fit_trend(data, data.training_rows, find_patterns(data).trend)
    assert trend.predict(data.matrix) == pytest.approx(data.target, abs=1.5)


def test_the_mean_as_the_answer_comes_with_its_warning():
    random = np.random.default_rng(45)
    model = auto({name: random.normal(size=20) for name in "aby"})
    assert model.summary.regressor == "mean" and "no_better_than_mean" in warnings_of(model)


def test_a_folds_own_rows_decide_neither_its_bias_factor_nor_its_members():
    random = np.random.default_rng(0)
    data = plan({"x": random.normal(size=100), "y": random.lognormal(size=100)}).data
    is_first = data.folds.labels[0] == 0
    spoilt = replace(data, target=np.where(is_first, 10 * data.target, data.target))
    members = data.target + random.normal(0, [[0.5], [0.6], [0.7]], (3, 100))
    (gain, scaled), (other, rescaled) = (
        nested_bias_factor(members[0], each) for each in (data, spoilt)
    )
    assert other > 2 * gain and np.array_equal(scaled[is_first], rescaled[is_first])

    allowed = np.ones((5, 3), dtype=bool)
    allowed[0, 2] = False
    predictions = nested_weights(members, data, allowed)[2]
    assert predictions[is_first] == pytest.approx(nested_weights(members[:2], data)[2][is_first])


def test_the_learning_curve_of_a_blend_ends_at_its_score():
    columns = {"month": visitors()["month"].str.to_datetime("%Y-%m"), "y": visitors()["visitors"]}
    summary, data = auto(columns).summary, plan(columns, time_budget_s=3).data
    *_, curve = learning_curve(summary, data, cores=2)
    assert np.mean(curve.points[-1].held_out) == pytest.approx(summary.metrics.cv.rmse, rel=0.25)


def test_a_small_table_is_not_charged_the_whole_budget():
    assert plan(numbers(200, 4)).estimated_s < 5 and plan(numbers(5000, 4)).estimated_s == 30


def test_opening_hours_keep_their_edges_after_the_training_dates():
    hours = np.arange(1150)
    dates = np.datetime64("2024-03-10", "us") + hours * np.timedelta64(1, "h")
    truth = 10 + 40 * ((hours % 24 >= 8) & (hours % 24 < 17))
    y = truth + np.random.default_rng(5).normal(size=1150)
    model = auto({"at": dates[:984], "y": y[:984]})
    assert rmse(predict(model, {"at": dates[984:]}) - truth[984:]) < 0.8


def test_a_resumed_job_scores_no_saved_candidate_again_and_weighs_them_alike():
    x, y = make_friedman1(1300, 6, noise=1, random_state=0)
    columns = {f"x{index}": x[:300, index] for index in range(6)} | {"y": np.exp(y[:300] / 5)}
    planned = plan(columns, time_budget_s=3)
    *events, whole = train(planned, deadline=time.monotonic() + 60, cores=2)
    saved = [each for event in events for each in getattr(event, "candidates", ())]
    *events, resumed = train(planned, saved=saved, deadline=time.monotonic() + 60, cores=2)
    again = [each.regressor for event in events for each in getattr(event, "candidates", ())]
    assert again == ["auto"]

    first, second = whole.models[0], resumed.models[0]
    assert any("bias_factor" in member.params for member in first.summary.members)
    for one, other in zip(first.summary.members, second.summary.members, strict=True):
        assert one.params == other.params and one.weight == pytest.approx(other.weight)
    errors = [
        rmse(each.predictor.predict(x[300:]) - np.exp(y[300:] / 5)) for each in (first, second)
    ]
    assert errors[1] == pytest.approx(errors[0], rel=0.1)
    held_out = second.reference.held_out
    fold_model = second.reference.fold_model(second.predictor)
    assert rmse(fold_model.predict(held_out.matrix) - held_out.predicted) < 0.3 * errors[1]


def test_a_job_that_resumes_on_other_rows_takes_no_checkpoint(monkeypatch):
    """A worker with more cores can afford more of a long table."""
    x, y = make_friedman1(400, 6, noise=1, random_state=0)
    planned = plan({f"x{index}": x[:, index] for index in range(6)} | {"y": y}, time_budget_s=2)
    with monkeypatch.context() as patched:
        patched.setattr(budget, "affordable_rows", lambda *_: 200)
        events = list(train(planned, deadline=time.monotonic() + 60, cores=2))
    saved = [each for event in events for each in getattr(event, "candidates", ())]
    *_, resumed = train(planned, saved=saved, deadline=time.monotonic() + 60, cores=2)
    assert any(each.checkpoint for each in saved)
    assert resumed.models[0].summary.metrics.cv.rows == 400


def test_a_refit_with_no_time_left_gives_way_to_the_folds_models():
    x, y = make_friedman1(1400, 6, noise=1, random_state=0)
    planned = plan({f"x{index}": x[:400, index] for index in range(6)} | {"y": y[:400]})
    batch = Sizer(planned.data, seconds=2).boosting(0.5, {"num_leaves": 6})
    *_, (_, results) = cross_validate([batch], planned.data, 1)
    ensemble = Ensemble(results, planned.data)
    fits = RefitPlanner(ensemble.weights, planned.data).within(60, 1)
    (late,) = refit([ensemble.selected(fits)], planned, 1, until=0)
    assert rmse(late.predictor.predict(x[400:]) - y[400:]) < 1.1 * late.summary.metrics.cv.rmse
