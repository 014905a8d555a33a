"""/predict against what bounds it: an empty route, scikit-learn in process, and the cores."""

import http.client
import io
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Event

import httpx
import numpy as np
import orjson
import polars as pl
from fastapi import FastAPI

from benchmarks.harness import Server, free_port, print_table, running_server, wait_until
from benchmarks.serving import COLUMNS, TABLE, X, as_lists, as_records, plain_pipeline, train
from benchmarks.serving_load import SERVER_CORE, load

ARROW = {"file": "write_ipc", "stream": "write_ipc_stream"}
Result = tuple[str, object, object, str]

empty_app = FastAPI()


@empty_app.post("/")
async def do_nothing() -> None:
    pass


@contextmanager
def empty_route() -> Iterator[str]:
    port = free_port()
    options = f"benchmarks.serving_limits:empty_app --port {port} --log-level error --no-access-log"
    command = ["taskset", "-c", str(SERVER_CORE), sys.executable, "-m", "uvicorn", *options.split()]
    url = f"http://127.0.0.1:{port}/"

    def answers() -> bool:
        with suppress(httpx.TransportError):
            return httpx.post(url, trust_env=False).is_success
        return False

    with subprocess.Popen(command) as process:
        try:
            wait_until(answers)
            yield url
        finally:
            process.terminate()


def against_an_empty_route(server: Server, empty_url: str, ridge: str) -> Iterator[Result]:
    body = as_records(ridge, X[:1].tolist())
    server.http.post("/predict", json=body).raise_for_status()
    ours, empty = load(f"{server.url}/predict", body), load(empty_url, body)
    share = f"{ours.per_second / empty.per_second:.0%}"
    yield "One row of ridge, against an empty FastAPI route", ours, empty, share


def a_million_rows(server: Server, ridge: str) -> Iterator[Result]:
    rows, pipeline = (
        np.random.default_rng(0).random((10**6, len(COLUMNS))),
        plain_pipeline("ridge"),
    )
    in_process = _fastest(lambda: pipeline.predict(rows))
    for kind, write in ARROW.items():
        getattr(pl.DataFrame(rows, COLUMNS), write)(file := io.BytesIO())
        ask = _asker(
            server,
            f"/predict?model={ridge}",
            file.getvalue(),
            f"application/vnd.apache.arrow.{kind}",
        )
        read = pl.read_ipc if kind == "file" else pl.read_ipc_stream
        np.testing.assert_allclose(read(ask())["prediction"], pipeline.predict(rows), atol=1e-9)
        served = _fastest(ask)
        what = f"A million rows as an Arrow {kind}, against the pipeline in process"
        yield (
            what,
            f"{served * 1e3:.0f} ms",
            f"{in_process * 1e3:.0f} ms",
            f"{served / in_process:.2f}×",
        )


def beside_large_requests(server: Server, ridge: str) -> Iterator[Result]:
    url, body = f"{server.url}/predict", as_records(ridge, X[:1].tolist())
    large = orjson.dumps(as_records(ridge, X.tolist() * 10))
    ask, stop = _asker(server, "/predict", large, "application/json"), Event()

    def keep_asking() -> None:
        while not stop.is_set():
            ask()

    alone = load(url, body, connections=1)
    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(keep_asking)
        try:
            beside = load(url, body, connections=1)
        finally:
            stop.set()
    asking.result()
    what = f"One connection beside {len(large) // 10**6} MB JSON requests, against alone"
    yield what, beside, alone, f"{beside.per_second / alone.per_second:.0%}"


def with_two_processes(one: Server, two: Server, forest: str) -> Iterator[Result]:
    for count in (1, 100):
        body = as_lists(forest, X[:count].tolist())
        for server in (one, *[two] * 12):
            httpx.post(f"{server.url}/predict", json=body, trust_env=False).raise_for_status()
        single, double = (load(f"{each.url}/predict", body, connections=32) for each in (one, two))
        what = f"A forest, {count} at a time, with `--processes 2` against 1"
        yield what, double, single, f"{double.per_second / single.per_second:.2f}×"


def _asker(server: Server, path: str, body: bytes, accept: str) -> Callable[[], bytes]:
    """The standard library's client sends a large body without copying it."""

    def ask() -> bytes:
        connection = http.client.HTTPConnection("127.0.0.1", server.port)
        connection.request("POST", path, body, {"Accept": accept})
        with connection.getresponse() as response:
            assert response.status == 200, response.read()
            return response.read()

    return ask


def _fastest(work: Callable[[], object]) -> float:
    def timed() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return min(timed() for _ in range(7))


def main() -> None:
    with (
        running_server() as server,
        Server(server.home, "--no-worker", pin=str(SERVER_CORE)) as pinned,
        Server(server.home, "--no-worker", "--processes", "2") as two,
        empty_route() as empty_url,
    ):
        dataset = server.upload(TABLE)
        ridge, forest = (train(server, dataset, name) for name in ("ridge", "random_forest"))
        results = [
            *against_an_empty_route(pinned, empty_url, ridge),
            *a_million_rows(server, ridge),
            *beside_large_requests(server, ridge),
            *with_two_processes(server, two, forest),
        ]
    print_table(
        ["Requests a second (p99 in ms), or time", "fitline", "Beside it", "Ratio"], results
    )


if __name__ == "__main__":
    main()
