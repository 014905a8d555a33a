"""`/forecast` over HTTP, from a model of 1,000 weekly series of 100 points."""

import http.client
import json
import statistics
import time
from typing import Any

import numpy as np
import polars as pl

from benchmarks.harness import Server, print_table, running_server

SERIES, WEEKS, HORIZON = 1000, 100, 8
START = np.datetime64("2024-01-01")
SECONDS_A_CASE = 2


def weekly_sales() -> pl.DataFrame:
    random = np.random.default_rng(0)
    store, week = np.divmod(np.arange(SERIES * WEEKS), WEEKS)
    sizes = random.lognormal(5, 1, SERIES)[store] * np.exp(0.3 * np.sin(week / 8.3))
    columns = {"store": [f"s{each}" for each in store], "week": START + 7 * week}
    return pl.DataFrame(columns | {"units": random.poisson(sizes)})


def milliseconds(server: Server, request: dict[str, Any]) -> list[str]:
    """The median round trip, and the 99th percentile."""
    connection, times = http.client.HTTPConnection("127.0.0.1", server.port), list[float]()
    body = json.dumps(request).encode()
    while sum(times) < SECONDS_A_CASE:
        start = time.perf_counter()
        connection.request("POST", "/forecast", body)
        assert b"prediction" in connection.getresponse().read()
        times.append(time.perf_counter() - start)
    return [f"{1e3 * each:.2f}" for each in (statistics.median(times), np.quantile(times, 0.99))]


if __name__ == "__main__":
    with running_server() as running:
        forecast = {"time": "week", "series": ["store"], "horizon": HORIZON}
        model = running.train(running.upload(weekly_sales()), "units", forecast=forecast)["id"]
        one = {"model": model, "series": [{"store": "s7"}]}
        new = {"store": "s7", "week": str(START + 7 * WEEKS), "units": 120}
        cases = {
            "One series": one,
            "With an interval": one | {"interval": 0.8},
            "With an interval and a new row of history": one | {"interval": 0.8, "history": [new]},
            "All series, with an interval": {"model": model, "interval": 0.8},
        }
        rows = ([name, *milliseconds(running, request)] for name, request in cases.items())
        print_table(["Request", "Median, ms", "99th percentile, ms"], rows)
