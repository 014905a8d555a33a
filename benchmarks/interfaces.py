"""The command line, the client and the pages, on small, wide and crowded stores."""

import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import FITLINE, Server, print_table, running_server
from fitline.client import Client
from fitline.settings import Settings
from fitline.store.rows import new_id
from fitline.store.schema import models
from fitline.store.store import Store

HOUSES = Path(__file__).parents[1] / "examples" / "houses.csv"
REPEATS = 3
STORED_MODELS = 10_000

Case = tuple[str, Callable[[], object]]


def commands(server: Server) -> Iterator[Case]:
    def run(*args: object) -> None:
        subprocess.run([*FITLINE, *map(str, args)], check=True, capture_output=True)

    url, job = ("--url", server.url), ("--target", "price", "--regressor", "linear")
    yield "`fitline --help`", partial(run, "--help")
    yield "`fitline train`, houses", partial(run, "train", HOUSES, *job, "--name", "h", *url)
    yield "`fitline predict`, houses", partial(run, "predict", "h", HOUSES, *url)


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
    for path in ("/", "/ui/models", "/ui/models?name=m5000"):
        yield f"`{path}`, {STORED_MODELS:,} models", partial(fetch, path)


def crowd(server: Server) -> None:
    with Store(Settings(home=server.home)).db.write() as connection:
        row = dict(connection.execute(models.select().filter_by(name="h")).mappings().all()[0])
        del row["seq"]
        copies = [row | {"id": new_id("mdl"), "name": f"m{n}"} for n in range(STORED_MODELS)]
        connection.execute(models.insert(), copies)


def timed(case: Case) -> tuple[str, str, str]:
    label, work = case
    times = []
    for _ in range(1 + REPEATS):
        started = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - started))
    return label, f"{times[0]:,.0f}", f"{statistics.median(times[1:]):,.0f}"


if __name__ == "__main__":
    with running_server() as server:
        groups = commands(server), client_calls(server), pages(server)
        rows = (timed(case) for group in groups for case in group)
        print_table(["Call", "First, ms", "Later, ms"], rows)
