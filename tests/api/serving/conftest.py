from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest


def _make_table(rows, seed):
    """Every type of column, with missing values in each."""
    random = np.random.default_rng(seed)
    size, days = random.uniform(20, 200, rows), random.integers(0, 700, rows)
    colour, garden = random.integers(0, 3, rows), random.random(rows) < 0.5
    price = 3 * size + 40 * colour + 25 * garden + days / 10 + random.normal(0, 8, rows)
    features = {
        "size, [m2]": size,
        "colour": np.array(["red", "grün", "dark blue"])[colour],
        "garden": garden,
        "^sold$": [datetime(2023, 1, 1) + timedelta(int(day)) for day in days],
    }
    with_missing = {
        name: pl.Series(cells).scatter(np.flatnonzero(random.random(rows) < 0.05), None)
        for name, cells in features.items()
    }
    return pl.DataFrame(with_missing | {"price": price})


@pytest.fixture(scope="session")
def make_table():
    return _make_table


@pytest.fixture(scope="session")
def mixed(server):
    """A dataset whose target is `price`."""
    return server.upload(_make_table(250, seed=0))


@pytest.fixture(scope="session")
def mixed_model(server, mixed):
    return server.train(mixed, "price", regressor="ridge", name="serving-mixed")["id"]


@pytest.fixture(scope="session")
def plane(server):
    """The id of a model of y = 1 + 2a + 10b."""
    rows = zip(range(1, 13), [5, 2, 8, 1, 9, 4, 7, 3, 6, 2, 9, 5], strict=True)
    text = "a,b,y\n" + "".join(f"{a},{b},{1 + 2 * a + 10 * b}\n" for a, b in rows)
    return server.train(server.upload(text), "y", regressor="linear", name="serving-plane")["id"]
