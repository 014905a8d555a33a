"""What a forecast learns, and what its backtests may know."""

import time

import numpy as np
import polars as pl
import pytest
from statsmodels.tsa.holtwinters import Holt
from tests.forecasting.series import SIZES, answer, asked, dates, plan, run, split, stores

from fitline.forecasting.jobs import train_job
from fitline.inference.series.backtests import series_errors, series_keys, worst_first
from fitline.inference.series.history import History
from fitline.inference.series.smoothing import METHODS, Smoothing
from fitline.learning.events import Outcome


def test_series_of_any_size_are_forecast_alike_with_bounds_in_proportion():
    sizes = {f"store {index}": 3.0**index for index in range(16)}
    past, future = split(stores(66, sizes), 6)
    given = answer(run(past, **asked()), future, 0.8)
    truth = future["y"].to_numpy()
    assert np.abs(given.predictions / truth - 1).mean() < 0.035
    assert 0.7 < np.mean((given.lower <= truth) & (truth <= given.upper)) < 0.92
    widths = (given.upper - given.lower) / given.predictions
    assert widths.min() > 0.04 and widths.max() < 0.16


def test_a_known_price_is_learnt():
    past, future = split(stores(66, price=True), 6)
    model = run(past, **asked(known=["price"]))
    cheap, dear = (answer(model, future.with_columns(price=p)).predictions for p in (4.5, 5.5))
    assert np.mean(cheap / dear) == pytest.approx((5.5 / 4.5) ** 2, rel=0.12)


def test_changing_the_future_changes_no_backtest_before_it():
    frame = stores(price=True).filter(pl.int_range(pl.len()) % 11 != 7)
    options = asked(1, known=["price"])
    past, last = split(frame, 1)
    one = run(frame, **options)
    other = run(pl.concat([past, last.with_columns(y=-50 * pl.col("y"))]), **options)
    np.testing.assert_array_equal(
        one.predictor.backtest.forecasts, other.predictor.backtest.forecasts
    )
    assert one.summary.metrics.folds[:-1] == other.summary.metrics.folds[:-1]
    assert other.summary.metrics.folds[-1].mae > 10 * one.summary.metrics.folds[-1].mae


def test_no_feature_reads_past_its_origin():
    frame = stores(price=True).filter(pl.int_range(pl.len()) % 7 != 3)
    past, later = split(frame, 20)
    model = run(frame, **asked(known=["price"])).predictor.forecaster
    other = plan(pl.concat([past, later.with_columns(y=0.0)]), **asked(known=["price"])).history
    cutoff, members = int(other.lasts.max()) - 20, []
    for history in (model.history, other):
        origins = np.tile(cutoff - history.firsts[:, None], 1)
        fitted = model.with_history(model.keys, history, cutoff)
        forecasts = fitted.forecasts(history.observed_ahead(origins, 6)[0])
        members.append(np.hstack([forecasts.members, forecasts.sizes]))
    np.testing.assert_array_equal(*members)


def test_seasonal_naive_is_scored_as_by_hand_and_the_worst_series_comes_first():
    frame = stores()
    frame[119, "y"] *= 2
    model = run(frame, **asked(3), cv={"folds": 2})
    naive, y = model.summary.metrics.seasonal_naive, frame["y"].to_numpy().reshape(3, 60)
    origins = np.arange(57 - naive.origins, 57)
    for step in naive.by_step:
        errors = y[:, origins + step.step - 12] - y[:, origins + step.step]
        assert (step.mae, step.bias) == pytest.approx((np.abs(errors).mean(), errors.mean()))
        firsts = np.concatenate([[fold[0]] * len(fold) for fold in np.array_split(origins, 2)])
        scales = [np.abs(y[:, 12 : end + 1] - y[:, : end - 11]).mean(axis=1) for end in firsts]
        assert step.mase == pytest.approx(np.mean(np.abs(errors) / np.transpose(scales)))
    worst = worst_first(model.predictor)[0]
    assert series_keys(model.predictor, worst) == {"store": "middle"}
    assert series_errors(model.predictor, worst).rows == 3 * naive.origins


def test_smoothing_agrees_with_statsmodels():
    random = np.random.default_rng(1)
    y = 100 + np.cumsum(5 + np.cumsum(random.normal(0, 0.3, 85))) + random.normal(0, 1, 85)
    history = History.of(np.zeros(85, int), np.arange(85), y, np.empty((85, 0)), ())
    queries, _ = history.observed_ahead(np.array([[79]]), 5)
    own = Smoothing.of(history, 79).forecasts(history, queries)
    theirs = (
        Holt(y[:80], damped_trend=True, initialization_method="estimated")
        .fit(damping_trend=0.98)
        .forecast(5)
    )
    # Ours searches a coarse grid, whose least damping is 0.98.
    growth = own[:, METHODS.index("exponential_smoothing")] - y[79]
    np.testing.assert_allclose(growth, theirs - y[79], rtol=0.08)


@pytest.fixture(scope="module")
def rare_sales():
    random = np.random.default_rng(0)
    frames = [
        pl.DataFrame(
            {"store": f"s{index}", "date": dates(200, "1d"), "y": random.poisson(0.3, 200)}
        )
        for index in range(8)
    ]
    return split(pl.concat(frames), 7)


def test_mostly_zeros_give_the_median_and_a_warning_or_else_the_mean(rare_sales):
    past, future = rare_sales
    median = run(past, **asked(7), cv={"folds": 2})
    given = answer(median, future, 0.9)
    assert given.predictions.mean() < 0.05
    assert (given.lower == 0).all() and 0.8 < given.upper.mean() < 2.1
    assert "misses_total" in [each.code for each in median.summary.warnings]
    mean = run(past, **asked(7), cv={"folds": 2}, objective="squared_error")
    assert answer(mean, future).predictions.mean() == pytest.approx(0.3, abs=0.06)


def test_only_a_series_that_was_negative_goes_below_zero():
    falling = np.linspace(60, 1, 40)
    frames = [
        pl.DataFrame({"store": store, "date": dates(46), "y": np.append(y, np.zeros(6))})
        for store, y in (("stock", falling), ("balance", falling - 30))
    ]
    past, future = split(pl.concat(frames), 6)
    given = answer(run(past, **asked()), future, 0.95)
    assert (given.lower[:6] == 0).all()
    assert (given.predictions[6:] < -29).all()


def test_one_series_that_jumps_does_not_widen_the_bounds_of_the_others():
    past, future = split(stores(46), 6)
    jump = past.filter(store="small").with_columns(store=pl.lit("jump"), y=pl.col("y") * 1e-9)
    jump = jump.with_columns(pl.col("y") + 100 * (pl.int_range(pl.len()) > 37))
    given = answer(run(pl.concat([past, jump]), **asked()), future, 0.8)
    assert (given.upper / given.predictions).max() < 1.5


def test_the_job_lists_the_blend_and_each_member_as_candidates():
    *_, progress, outcome = train_job(plan(stores(), **asked(), metric="mae"), cores=2)
    losses, metrics = (
        {c.regressor: c.loss for c in progress.candidates},
        outcome.models[0].summary.metrics,
    )
    assert losses["auto"] == pytest.approx(metrics.backtest.mae)
    assert losses["seasonal_naive"] == pytest.approx(metrics.seasonal_naive.mae)
    assert len(losses) == 7


def test_a_short_budget_hands_over_a_model_first_and_says_so():
    events = train_job(plan(stores(), **asked()), deadline=time.monotonic(), cores=1)
    first, last = (each for each in events if isinstance(each, Outcome))
    assert (first.final, last.final) == (False, True)
    assert "time_limit" in [each.code for each in last.warnings]
    assert first.models[0].summary.metrics.backtest.mase < 0.6
    assert len(first.models[0].predictor.forecaster.keys) == len(SIZES)
