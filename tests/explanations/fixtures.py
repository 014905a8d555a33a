"""Models trained in this process, for the tests of explanations and of charts."""

import numpy as np
import polars as pl
import pytest

from fitline.charts.model_view import ModelView
from fitline.learning.plan import plan_training
from fitline.learning.request import TrainingRequest
from fitline.learning.training import train
from fitline.tables.columns import Column
from fitline.tables.table import DTYPES, Table


@pytest.fixture(scope="session")
def table_of():
    def build(frame):
        types = {dtype: name for name, dtype in reversed(DTYPES.items())}
        return Table(frame, [Column(name, types[dtype]) for name, dtype in frame.schema.items()])

    return build


@pytest.fixture(scope="session")
def trained(table_of):
    """Trains in this process on a frame whose last column is the target."""

    def run(frame, regressor, params=None, **request):
        request = {"target": frame.columns[-1], "cv": {"folds": 2}, **request}
        request = TrainingRequest(regressor=regressor, params=params or {}, **request)
        *_, outcome = train(plan_training(request, table_of(frame)), cores=1)
        model = outcome.models[0]
        return ModelView(model.summary, model.predictor, model.reference)

    return run


@pytest.fixture(scope="session")
def mixed():
    """`size` and `town` interact, `age` has missing values, and `noise` means nothing."""
    random, rows = np.random.default_rng(0), 120
    size, age = random.uniform(1, 9, rows), random.uniform(0, 5, rows)
    town, pool = random.integers(0, 4, rows), random.random(rows) < 0.4
    price = 20 + size * (2 + town) - age + 3 * pool + random.normal(0, 0.5, rows)
    return pl.DataFrame(
        {
            "size": size,
            "age": pl.Series(np.where(random.random(rows) < 0.1, np.nan, age), nan_to_null=True),
            "town": np.array(["a", "b", "c", "d"])[town],
            "pool": pool,
            "noise": random.normal(size=rows),
            "price": price,
        }
    )
