"""Training jobs run in this process, on tables that the tests make."""

import numpy as np
import polars as pl

from fitline.learning.plan import plan_training
from fitline.learning.preprocessing.encoding import encode
from fitline.learning.request import TrainingRequest
from fitline.learning.training import train
from fitline.tables.columns import Column
from fitline.tables.table import Table

TYPES = {
    pl.Float64: "number",
    pl.String: "category",
    pl.Boolean: "boolean",
    pl.Datetime: "datetime",
    pl.Time: "time",
}


def table_of(columns):
    """Strings are categories, unless their column's name ends in `text`."""
    frame = pl.DataFrame(columns).with_columns(pl.selectors.integer().cast(pl.Float64))
    types = ("text" if c.name.endswith("text") else TYPES[c.dtype.base_type()] for c in frame)
    return Table(frame, list(map(Column, frame.columns, types)), {})


def plan(columns, **request):
    return plan_training(TrainingRequest(**{"target": "y"} | request), table_of(columns))


def run(columns, **request):
    """The job's best model."""
    *_, outcome = train(plan(columns, **request), cores=1)
    return outcome.models[0]


def predict(model, columns):
    return model.predictor.predict(model.predictor.schema.matrix(table_of(columns).frame)[0])


def encoded_for(regressor, columns, **request):
    data = plan(columns, regressor="mean", **request).data
    return encode(data, data.training_rows, regressor.encoding())


def warnings_of(model):
    return {notice.code: notice.detail for notice in model.summary.warnings}


def estimates(model):
    return {each.term: each.estimate for each in model.summary.coefficients}


def numbers(rows, width, seed=0, noise=0.3):
    """Columns x0, x1, … on unlike scales, with a target `y` that is linear in them."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, width)) + 0.5 * random.normal(size=(rows, 1))
    y = 5 + x @ random.normal(size=width) + noise * random.normal(size=rows)
    x = x * random.uniform(0.5, 20, width) + random.uniform(-30, 30, width)
    return {f"x{index}": x[:, index] for index in range(width)} | {"y": y}


def listings(rows=400, seed=0):
    """`y` follows `area` and two words of `text`. The other words and `noise_text` say nothing."""
    random = np.random.default_rng(seed)
    filler = list(map("".join, np.random.default_rng(0).choice([*"abcdefghij", ""], (60, 5))))
    is_sunny, is_damp = random.random((2, rows)) < 0.4
    texts, noise = [], []
    for marks in zip(is_sunny, is_damp, strict=True):
        words = [
            *random.choice(filler, random.integers(3, 10)),
            *np.array(["sunny", "damp"])[list(marks)],
        ]
        texts.append(" ".join(random.permutation(words)).capitalize() + ".")
        noise.append(f"{random.integers(1, 200)} {' '.join(random.choice(filler, 2))} Street")
    area = random.uniform(20, 40, rows)
    y = 50 + area + 20 * is_sunny - 15 * is_damp + random.normal(size=rows)
    return pl.DataFrame({"area": area, "text": texts, "noise_text": noise, "y": y})


def matrix_of(columns):
    return np.column_stack([cells for name, cells in columns.items() if name.startswith("x")])
