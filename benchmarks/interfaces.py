"""The command line, the client and the pages, on small, wide and crowded stores."""

import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import FITLINE, Server, print_table, running_server
from benchmarks.measure import measured
from fitline.client import Client
from fitline.settings import Settings
from fitline.store.rows import new_id
from fitline.store.schema import models
from fitline.store.store import Store

HOUSES = Path(__file__).parents[1] / "examples" / "houses.csv"
REPEATS = 3
STORED_MODELS = 10_000
TRAIN = """
import sys, joblib, pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
x = pd.get_dummies(pd.read_csv(sys.argv[1]))
y = x.pop("price")
print(cross_val_score(LinearRegression(), x, y))
joblib.dump(LinearRegression().fit(x, y), "plain.joblib")
"""
PREDICT = """
import sys, joblib, pandas as pd
x = pd.get_dummies(pd.read_csv(sys.argv[1])).drop(columns="price")
print(*joblib.load("plain.joblib").predict(x))
"""

Case = tuple[str, Callable[[], object]]


def commands(server: Server) -> Iterator[Case]:
    def run(*args: object) -> None:
        subprocess.run([*FITLINE, *map(str, args)], check=True, capture_output=True)

    def script(code: str) -> None:
        command = [sys.executable, "-c", code, HOUSES]
        subprocess.run(command, cwd=server.home, check=True, capture_output=True)

    url, job = ("--url", server.url), ("--target", "price", "--regressor", "linear")
    yield "`fitline --help`", partial(run, "--help")
    yield "`fitline train`, houses", partial(run, "train", HOUSES, *job, "--name", "h", *url)
    yield "The same by a script", partial(script, TRAIN)
    yield "`fitline predict`, houses", partial(run, "predict", "h", HOUSES, *url)
    yield "The same by a script", partial(script, PREDICT)


def client_calls(server: Server) -> Iterator[Case]:
    client, houses = Client(server.url), pl.read_csv(HOUSES)
    yield "Client: train, houses", partial(client.train, houses, "price", regressor="linear")
    model = client.model("h")
    for rows in (1, 1_000_000):
        frame = houses.sample(rows, with_replacement=True, seed=0)
        yield f"Client: predict, pandas, {rows:,} rows", partial(model.predict, frame.to_pandas())


def pages(server: Server) -> Iterator[Case]:
    def fetch(path: str, method: str = "GET") -> None:
        server.http.request(method, path).raise_for_status()

    random = np.random.default_rng(0)
    wide = pl.DataFrame(random.normal(size=(300, 2000))).with_columns(price=pl.nth(0) + pl.nth(1))
    shops = np.arange(150_000) % 50_000
    levels = pl.DataFrame({"shop": [f"shop-{n}" for n in shops], "price": shops % 7})
    for label, table in (
        ("houses", HOUSES),
        ("2,000 columns", wide),
        ("50,000 levels", levels.write_csv()),
    ):
        dataset = server.upload(table)
        model = server.train(dataset, "price", regressor="ridge", params={"alpha": 1})["id"]
        yield f"Dataset page, {label}", partial(fetch, f"/ui/datasets/{dataset}")
        yield f"Model page, {label}", partial(fetch, f"/ui/models/{model}")
        yield f"Prediction form, {label}", partial(fetch, f"/ui/models/{model}", "POST")
        yield f"Report, {label}", partial(fetch, f"/models/{model}/report")
    crowd(server)
    for path in ("/models", "/", "/ui/models", "/ui/models?name=m5000"):
        yield f"`{path}`, {STORED_MODELS:,} models", partial(fetch, path)


def crowd(server: Server) -> None:
    with Store(Settings(home=server.home)).db.write() as connection:
        row = dict(connection.execute(models.select().filter_by(name="h")).mappings().all()[0])
        del row["seq"]
        copies = [row | {"id": new_id("mdl"), "name": f"m{n}"} for n in range(STORED_MODELS)]
        connection.execute(models.insert(), copies)


def timed(server: Server, label: str, work: Callable[[], object]) -> list[str]:
    costs = []
    for _ in range(1 + REPEATS):
        with measured(server.process.pid) as cost:
            work()
        costs.append(cost)
    first, *later = (1000 * cost.seconds for cost in costs)
    figures = first, statistics.median(later), max(cost.megabytes for cost in costs)
    return [label, *(f"{figure:,.0f}" for figure in figures)]


if __name__ == "__main__":
    with running_server() as server:
        groups = commands(server), client_calls(server), pages(server)
        rows = (timed(server, *case) for group in groups for case in group)
        print_table(["Call", "First, ms", "Later, ms", "Service's peak MB"], rows)
