"""Mixed uploads, jobs and predictions over 64 connections, watching for errors and for growth."""

import argparse
import random
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from statistics import median
from typing import Any

import httpx
import psutil

from benchmarks.harness import Server, noisy_table, print_table, running_server

CONNECTIONS = 64
TRAINERS = 8
KEPT_MODELS = 3
PERIODS = 5
REGRESSORS = ("linear", "ridge", "decision_tree")
TABLE = noisy_table(1000)
ROWS = TABLE.head(50).to_dicts()


class Visitor:
    """One connection, which counts the statuses that it is answered with."""

    def __init__(self, url: str, number: int, until: float) -> None:
        self.statuses: Counter[tuple[str, Any]] = Counter()
        self._http = httpx.Client(base_url=url, timeout=120, trust_env=False, verify=False)
        self._number = number
        self._chance = random.Random(number)
        self._until = until
        self._models: deque[str] = deque()

    def run(self, pace: float) -> None:
        step, pause_s = (self._train, 8) if self._number < TRAINERS else (self._predict, 0.5)
        while (left_s := self._until - time.monotonic()) > 0:
            time.sleep(min(left_s, self._chance.expovariate(pace / pause_s)))
            with suppress(httpx.HTTPError):
                step()

    def _predict(self) -> None:
        body = {"model": "soak@production", "rows": ROWS[: self._chance.choice([1, 1, 1, 50])]}
        self._call("predict", "POST", "/predict", json=body)
        if self._chance.random() < 0.02:
            self._call("list", "GET", self._chance.choice(["/models", "/jobs", "/datasets"]))

    def _train(self) -> None:
        csv = noisy_table(1000, seed=self._chance.randrange(10**6)).write_csv()
        dataset = self._call("upload", "POST", "/datasets", content=csv).json()["id"]
        regressor = self._chance.choice(REGRESSORS)
        request = {"dataset": dataset, "target": "y", "regressor": regressor, "name": "soak"}
        job = self._call("submit", "POST", "/jobs?wait=60", json=request).json()
        self.statuses["job", job["status"]] += 1
        if job["status"] != "succeeded":
            return
        self._call("delete", "DELETE", f"/datasets/{dataset}")
        self._call("predict", "POST", "/predict", json={"model": job["model"], "rows": ROWS})
        if self._number == 0:
            self._call("alias", "PUT", f"/models/{job['model']}/aliases/production")
        self._models.append(job["model"])
        if len(self._models) > KEPT_MODELS:
            self._call("delete", "DELETE", f"/models/{self._models.popleft()}")

    def _call(self, what: str, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            response = self._http.request(method, path, **options)
        except httpx.TransportError as error:
            self.statuses[what, type(error).__name__] += 1
            raise
        self.statuses[what, response.status_code] += 1
        return response.raise_for_status()


def _memory_mib(server: Server) -> tuple[float, float]:
    """Of the API, and of the worker with its children. Shared pages are counted once."""
    sizes = []
    for process in server.family():
        with suppress(psutil.Error):
            sizes.append(process.memory_full_info().pss / 2**20)
    return sizes[0], sum(sizes[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--pace", type=float, default=1, help="1 is about 110 requests a second.")
    options = parser.parse_args()
    with running_server() as server, ThreadPoolExecutor(CONNECTIONS) as threads:
        server.train(server.upload(TABLE), "y", regressor="linear", name="soak")
        server.http.put("/models/soak/aliases/production").raise_for_status()
        until = time.monotonic() + options.seconds
        visitors = [Visitor(server.url, number, until) for number in range(CONNECTIONS)]
        runs = [threads.submit(visitor.run, options.pace) for visitor in visitors]
        memory = []
        for period in range(1, PERIODS + 1):
            samples = []
            for _ in range(10):
                time.sleep(options.seconds / PERIODS / 10)
                samples.append(_memory_mib(server))
            medians = (round(median(each)) for each in zip(*samples, strict=True))
            memory.append((round(period * options.seconds / PERIODS), *medians))
        for run in runs:
            run.result()
        # A locked database would be logged as one of these.
        troubles = ("request_hindered", "request_raised", "worker_hindered", "job_unrecorded")
        logged = sum(len(server.logged(event)) for event in troubles)
    statuses = sum((visitor.statuses for visitor in visitors), Counter())
    print_table(
        ["Call", "Status", "Count"], sorted(((*k, n) for k, n in statuses.items()), key=str)
    )
    print()
    print_table(["Until second", "API, MiB", "Worker, MiB"], memory)
    print(f"\nTroubles in the log: {logged}")
    if logged or {status for _, status in statuses} - {200, 201, 202, 204, "succeeded"}:
        raise SystemExit("Some calls failed.")


if __name__ == "__main__":
    main()
