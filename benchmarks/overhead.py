"""What the service itself costs: starting, a small job, long lists, and a fit on a cluster."""

import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from statistics import median

import joblib

from benchmarks.harness import FITLINE, Server, noisy_table, print_table, running_server
from benchmarks.services import S3, Dask, Postgres
from fitline.settings import Settings
from fitline.store.rows import new_id
from fitline.store.schema import models
from fitline.store.store import Store

Rows = Iterator[tuple[str, float]]

STORED_MODELS = 10_000
EMPTY_FITS = 500


def seconds(work: Callable[[], object], repeats: int = 21) -> float:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return median(times)


def starting() -> Rows:
    yield "`fitline --help`", seconds(lambda: subprocess.check_output([*FITLINE, "--help"]), 7)
    healthy, working = [], []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as home:
            server = Server(Path(home))
            started = time.perf_counter()
            with server:
                healthy.append(time.perf_counter() - started)
                server.wait_for_worker()
                working.append(time.perf_counter() - started)
    yield "`fitline serve` until /health", median(healthy)
    yield "`fitline serve` until its worker is warm", median(working)


def small_jobs(server: Server, where: str) -> Rows:
    dataset = server.upload(noisy_table(1000))
    for label, request in {
        "1,000-row `linear` job": {"regressor": "linear"},
        "The same, as a name's next version": {"regressor": "linear", "name": "small"},
        "`mean` job, which is all overhead": {"regressor": "mean"},
    }.items():
        yield f"{label}, {where}", seconds(lambda r=request: server.run_job(dataset, "y", **r))
    waits = [
        datetime.fromisoformat(job["started_at"]) - datetime.fromisoformat(job["created_at"])
        for job in server.get("/jobs")["items"]
    ]
    yield f"Longest of 50 waits for an idle worker, {where}", max(waits).total_seconds()


def lists(server: Server) -> Rows:
    store = Store(Settings(home=server.home))
    with store.db.write() as connection:
        first = dict(connection.execute(models.select()).mappings().all()[0])
        del first["seq"]
        copies = [
            first | {"id": new_id("mdl"), "name": f"copy-{number % 100}", "version": number}
            for number in range(STORED_MODELS)
        ]
        connection.execute(models.insert(), copies)
    for path in ("/models", "/models?name=copy-7", "/models?cursor=200", "/models/copy-7"):
        yield f"GET {path} among {STORED_MODELS:,}", seconds(lambda p=path: server.http.get(p))


def empty_fits(backend: str) -> float:
    with joblib.parallel_config(backend=backend):
        pool = joblib.Parallel(n_jobs=2, batch_size=1)
        calls = [joblib.delayed(abs)(number) for number in range(EMPTY_FITS)]
        return seconds(lambda: pool(calls), 3) / EMPTY_FITS


def one_machine() -> Rows:
    with running_server() as server:
        yield from small_jobs(server, "SQLite")
        yield from lists(server)
    yield "An empty fit, on threads", empty_fits("threading")


def many_machines() -> Rows:
    with ExitStack() as running:
        env = {"FITLINE_DATABASE_URL": running.enter_context(Postgres()).new_database()}
        with running_server(env=env) as server:
            yield from small_jobs(server, "Postgres")
        if S3.is_installed():
            with S3() as s3, running_server(env=env | s3.env) as server:
                yield from small_jobs(server, "Postgres and S3")


def cluster() -> Rows:
    with Dask() as dask:
        with dask.client.as_current():
            yield "An empty fit, on Dask", empty_fits("dask")
        with running_server(env={"FITLINE_SCHEDULER_URL": dask.url}) as server:
            dataset = server.upload(noisy_table(1000))
            job_s = seconds(lambda: server.train(dataset, "y", regressor="mean"), 7)
            yield "`mean` job, SQLite and Dask", job_s


if __name__ == "__main__":
    parts = (starting, one_machine, many_machines, cluster)
    rows = ((what, f"{s * 1000:,.2f}") for part in parts for what, s in part())
    print_table(["What", "Median, ms"], rows)
