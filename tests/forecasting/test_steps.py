"""The step and seasons of real tables' dates, and what is refused."""

from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pydantic import ValidationError
from tests.forecasting.series import asked, dates, plan, stores

from fitline.errors import BadInput


def one_series(times):
    return pl.DataFrame({"store": "a", "date": times, "y": np.arange(len(times)) % 5 + 1.0})


def in_pandas(frequency, count):
    return pl.Series(
        pd.date_range("2015-01-01", periods=count, freq=frequency).to_pydatetime().tolist()
    )


@pytest.mark.parametrize(
    ("frequency", "count", "step", "seasons"),
    [
        ("15min", 2000, "15 minutes", [96, 672]),
        ("h", 400, "hour", [24, 168]),
        ("bh", 400, "hour", [8, 40]),
        ("D", 100, "day", [7]),
        ("D", 800, "day", [7, 364]),
        ("B", 100, "business_day", [5]),
        ("W-FRI", 120, "week", [52]),
        ("W-MON", 40, "week", []),
        ("4W", 40, "4 weeks", [13]),
        ("MS", 40, "month", [12]),
        ("ME", 40, "month", [12]),
        ("BME", 40, "month", [12]),
        ("BMS", 40, "month", [12]),
        ("QE", 20, "quarter", [4]),
        ("YE", 12, "year", []),
        ("5YS", 12, "5 years", []),
    ],
)
def test_the_next_dates_are_those_of_pandas(frequency, count, step, seasons):
    every = in_pandas(frequency, count + 6)
    frame = one_series(every[:count]).filter(pl.int_range(pl.len()) != 4)
    found = plan(frame.sample(fraction=1, shuffle=True, seed=0), **asked())
    assert (found.options.step, found.options.seasons) == (step, seasons)
    times = found.layout.grid.times(found.history.lasts + np.arange(1, 7))
    assert list(map(datetime.fromisoformat, found.layout.spelt_times(times))) == list(every[count:])
    assert [each.code for each in found.warnings] == ["missing_periods"]


def test_years_may_be_numbers():
    found = plan(one_series(np.arange(1950, 2020, 5)), **asked(2))
    assert found.layout.spelt_times(found.layout.grid.times(found.history.lasts + 1)) == [2020]


@pytest.mark.parametrize("every", ["1h", "6h"])
def test_daylight_saving_is_no_duplicate_and_no_missing_period(every):
    moments = dates(24 * 250 // int(every[0]), every, datetime(2024, 3, 20)).dt.replace_time_zone(
        "UTC"
    )
    clocks = moments.dt.convert_time_zone("America/New_York").dt.replace_time_zone(None)
    spring = moments.dt.convert_time_zone("Europe/Berlin").dt.replace_time_zone(None)
    for times in (clocks, spring):
        found = plan(one_series(times), **asked())
        assert found.options.seasons[0] == 24 // int(every[0])
        assert abs(len(found.history.values) - len(times)) <= 1
        assert not found.warnings


def test_a_given_step_puts_each_date_in_its_period():
    weeks = dates(40, "1w").dt.offset_by(pl.Series([f"{day % 3 == 1:d}d" for day in range(40)]))
    found = plan(one_series(weeks), **asked(step="week", seasons=[4]))
    assert (len(found.history.values), found.history.seasons) == (40, (4,))


def changed(row, **cells):
    frame = stores(price=True)
    for name, cell in cells.items():
        frame[row, name] = cell
    return frame


def hours_and_a_typo():
    return one_series(dates(50, "1h").append(dates(1, start=datetime(2108, 1, 1))))


def at_random():
    days = np.random.default_rng(0).integers(1, 40, 60).cumsum()
    return one_series(dates(2000, "1d").gather(days))


@pytest.mark.parametrize(
    ("frame", "options", "code", "words"),
    [
        (changed(61, date=datetime(2018, 1, 1)), {}, "duplicate_period", "'middle' at 2018-01-01"),
        (stores(), {"series": []}, "duplicate_period", "such as 'store'"),
        (changed(61, date=datetime(2018, 2, 13)), {}, "no_regular_step", "'middle' at 2018-02-13"),
        (at_random(), {}, "no_regular_step", "store 'a' at 20"),
        (changed(61, date=None), {}, "missing_time", "store 'middle'"),
        (changed(2, price=None), {"known": ["price"]}, "missing_known_value", "'small' at 2018-03"),
        (stores(), {"horizon": 41}, "horizon_too_long", "to 2022-12-01. Ask for 40 or fewer"),
        (stores(), {"seasons": [60]}, "bad_season", "60"),
        (stores(1), {}, "too_little_history", "2018-01-01"),
        (hours_and_a_typo(), {}, "too_many_missing_periods", "to 2108-01-01, which is"),
        (stores(), {"known": ["y"]}, "bad_forecast_column", "already the target"),
        (stores(), {"time": "store", "series": []}, "bad_forecast_column", "category column"),
        (stores(), {"series": ["stor"]}, "unknown_column", "Did you mean 'store'?"),
    ],
)
def test_a_refusal_names_the_series_and_date(frame, options, code, words):
    with pytest.raises(BadInput) as refusal:
        plan(frame, **asked(**options))
    assert refusal.value.code == code
    assert words in refusal.value.detail


@pytest.mark.parametrize(
    ("request_", "words"),
    [
        ({"regressor": "ridge"}, "leave out regressor"),
        ({"test": {"fraction": 0.2}}, "leave out test"),
        ({"weights": "price"}, "leave out weights"),
        ({"objective": "quantile", "quantile": 0.9}, "gives any quantile"),
        ({"cv": {"method": "loo"}}, "only its folds"),
        (asked(step="fortnight"), "business_day, week"),
    ],
)
def test_what_a_forecast_cannot_honour_is_refused(request_, words):
    with pytest.raises(ValidationError, match=words):
        plan(stores(price=True), **asked() | request_)
