"""A tiny job that a child runs while it waits, so that its first real one is as quick as the rest.

Thread pools, connections and a library's lazy parts cannot be made before the fork.
"""

import io
from contextlib import suppress

import joblib
import numpy as np
import polars as pl

from fitline.errors import Problem
from fitline.inference.serialization import pack
from fitline.learning.events import Outcome
from fitline.learning.plan import plan_training
from fitline.learning.request import TrainingRequest
from fitline.learning.training import train
from fitline.store import datasets
from fitline.store.store import Store
from fitline.tables.columns import Column
from fitline.tables.table import Table


def rehearse(store: Store) -> None:
    with suppress(Problem):
        datasets.get(store, "none")
    x = np.arange(200.0)
    pl.DataFrame({"x": x, "y": x % 7}).write_parquet(file := io.BytesIO())
    table = Table(pl.read_parquet(file.getvalue()), [Column(name, "number") for name in "xy"])
    plan = plan_training(TrainingRequest(target="y", regressor="linear"), table)
    for event in train(plan, cores=1):
        if isinstance(event, Outcome):
            joblib.dump(pack(event.models[0].predictor), io.BytesIO())
