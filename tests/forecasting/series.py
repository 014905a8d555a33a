"""Tables of series that the tests make, and forecasts trained on them in this process."""

from datetime import datetime

import numpy as np
import polars as pl
from tests.learning.jobs import table_of

from fitline.forecasting.jobs import plan_job, train_job
from fitline.forecasting.request import ForecastingRequest
from fitline.inference.series.outlook import outlook

SIZES = {"small": 2.0, "middle": 300.0, "large": 1e6}


def dates(count, every="1mo", start=datetime(2018, 1, 1)):
    last = pl.Series([start]).dt.offset_by(f"{(count - 1) * int(every[0])}{every[1:]}")[0]
    return pl.datetime_range(start, last, every, eager=True)


def stores(months=60, sizes=SIZES, seed=0, price=False):
    """Growing monthly sales with a season and 3% of noise. A price 10% up costs 20% of them."""
    random, t, frames = np.random.default_rng(seed), np.arange(months), []
    for store, size in sizes.items():
        y = size * (1 + 0.01 * t) * (1 + 0.3 * np.sin(t * np.pi / 6 + random.random()))
        y *= random.normal(1, 0.03, months)
        prices = random.uniform(4, 6, months)
        columns = {"price": prices, "y": y * (prices / 5) ** -2} if price else {"y": y}
        frames.append(pl.DataFrame({"store": store, "date": dates(months)} | columns))
    return pl.concat(frames)


def split(frame, steps):
    is_past = pl.col("date").rank("dense", descending=True) > steps
    return frame.filter(is_past), frame.filter(~is_past)


def asked(horizon=6, **options):
    return {"forecast": {"time": "date", "series": ["store"], "horizon": horizon} | options}


def plan(frame, **request):
    return plan_job(ForecastingRequest(**{"target": "y"} | request), table_of(frame))


def run(frame, **request):
    *_, outcome = train_job(plan(frame, **request), cores=1)
    return outcome.models[0]


def answer(model, frame, *options):
    return model.predictor.answer(model.predictor.schema.matrix(frame)[0], *options)


def ahead(model, **options):
    """The forecast as a frame, and its warnings by code."""
    found = outlook(model.predictor, **options)
    notices = {each.code: each.detail for each in found.answer.warnings}
    return pl.DataFrame(found.labels | found.answer.columns()), notices


def records(frame):
    return frame.with_columns(pl.col("date").dt.to_string("%Y-%m-%dT%H:%M:%S")).to_dicts()
