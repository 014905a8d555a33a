"""Which jobs forecast without being asked to, and what they then answer."""

import json
import re
from datetime import datetime

import numpy as np
import polars as pl
import pytest
from tests.forecasting.series import answer, dates, plan, run, split, stores

from fitline.forecasting.plan import ForecastPlan

TIME_FOLDS = {"cv": {"method": "time", "column": "date"}}


def pasted(notice):
    return json.loads(re.search(r'"forecast": (\{.*?\})', notice.detail)[1])


@pytest.fixture(scope="module")
def model():
    return run(split(stores(84), 24)[0])


def test_it_says_what_it_assumed_and_keeps_a_regression_s_metrics(model):
    (notice,), metrics = model.summary.warnings, model.summary.metrics
    assert notice.code == "forecast_assumed"
    assert pasted(notice) == {"time": "date", "series": ["store"], "horizon": 12}
    assert len(metrics.folds) == 5 and metrics.forward == metrics.folds[-1]
    assert metrics.cv.mae == pytest.approx(metrics.backtest.mae)
    assert metrics.backtest.mase < 0.5 * metrics.seasonal_naive.mase


def test_it_answers_any_date_with_wider_bounds_and_a_warning_past_the_horizon(model):
    frame = stores(84).filter(store="middle")
    near, every = answer(model, frame[:72], 0.8), answer(model, frame, 0.8)
    assert np.abs(every.predictions / frame["y"].to_numpy() - 1).mean() < 0.05
    assert near.warnings == []
    assert [each.code for each in every.warnings] == ["after_training_dates"]
    widths = (every.upper - every.lower) / every.predictions
    assert widths[-6:].mean() > 1.2 * widths[66:72].mean()


def test_it_answers_an_unknown_series_and_a_date_that_is_missing_or_early(model):
    rows = {
        "store": ["other", "middle", "middle"],
        "date": [datetime(2023, 1, 1), None, datetime(2010, 1, 1)],
    }
    given = answer(model, pl.DataFrame(rows), 0.8)
    assert (given.predictions < 1000).all() and given.upper[0] > 1e5
    assert [each.code for each in given.warnings] == ["unknown_series"]


def numbered():
    codes = {"small": 7, "middle": 12, "large": 40}
    return stores().with_columns(
        pl.col("store").replace_strict(codes), area=pl.col("store") == "large"
    )


@pytest.mark.parametrize(
    ("frame", "request_", "series", "known"),
    [
        (stores().filter(store="small"), {}, [], []),
        (numbered(), {}, ["store", "area"], []),
        (stores(price=True), {"exclude": ["price"]}, ["store"], []),
        (stores(price=True), TIME_FOLDS, ["store"], ["price"]),
    ],
)
def test_a_table_of_series_is_forecast(frame, request_, series, known):
    options = plan(frame, **request_).options
    assert (options.series, options.known) == (series, known)


@pytest.mark.parametrize(
    "request_",
    [{}, {"exclude": ["price"], "test": {"fraction": 0.2}}, {**TIME_FOLDS, "objective": "gamma"}],
)
def test_another_job_on_series_gets_a_forecast_to_paste(request_):
    found = plan(frame := stores(price=True), **request_)
    (notice,) = (each for each in found.warnings if each.code == "looks_like_series")
    assert isinstance(plan(frame, forecast=pasted(notice)), ForecastPlan)


@pytest.mark.parametrize(
    ("frame", "request_"),
    [
        (stores(), {"regressor": "ridge"}),
        (stores(), {"exclude": ["store"]}),
        (stores(5), {}),
        (pl.concat([stores(), stores()[:1]]), {}),
        (stores(400).sample(fraction=0.2, seed=0), {}),
    ],
    ids=["named", "unkeyed", "short", "repeated", "sparse"],
)
def test_what_cannot_be_forecast_trains_as_a_regression(frame, request_):
    found = plan(frame, **request_)
    assert not isinstance(found, ForecastPlan)
    assert "looks_like_series" not in [each.code for each in found.warnings]


def daily(truth):
    noise = np.random.default_rng(0).normal(size=len(truth))
    return pl.DataFrame({"date": dates(len(truth), "1d"), "y": truth + noise})


@pytest.mark.parametrize("growth", [0, 0.05])
def test_far_past_the_horizon_it_keeps_the_trend_the_year_and_the_week(growth):
    days = np.arange(1400)
    truth = 50 + growth * days + 8 * np.sin(2 * np.pi * days / 365.25) + 5 * (days % 7 == 3)
    past, future = split(daily(truth), 400)
    model = run(past)
    assert model.summary.forecast.horizon == 28
    assert np.abs(answer(model, future).predictions - truth[-400:])[60:].max() < 1.5


def test_far_past_the_horizon_noise_stays_at_its_level():
    past, future = split(daily(np.full(900, 50.0)), 300)
    assert np.abs(answer(run(past), future).predictions - 50).max() < 1


@pytest.mark.parametrize(("days", "forecasts"), [(29.53, False), (10, False), (182.6, True)])
def test_a_cycle_that_the_calendar_lacks_is_left_to_a_regression(days, forecasts):
    planned = plan(daily(50 + 10 * np.sin(2 * np.pi * np.arange(2500) / days)))
    assert isinstance(planned, ForecastPlan) == forecasts
