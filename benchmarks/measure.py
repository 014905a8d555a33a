"""The time that a piece of work takes, and the most memory that some processes hold during it."""

import http.client
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

from benchmarks.harness import Server


@dataclass
class Cost:
    seconds: float = 0
    megabytes: float = 0


def held_megabytes(pid: int) -> float:
    """By a process and all that it started. Forked pages count once a process."""
    root = psutil.Process(pid)
    infos = [process.memory_info() for process in (root, *root.children(recursive=True))]
    return (sum(info.rss - info.shared for info in infos) + max(i.shared for i in infos)) / 1e6


@contextmanager
def measured(pid: int) -> Iterator[Cost]:
    cost, is_done = Cost(), threading.Event()

    def watch() -> None:
        while not is_done.wait(0.1):
            with suppress(psutil.Error):
                cost.megabytes = max(cost.megabytes, held_megabytes(pid))

    cost.megabytes = held_megabytes(pid)
    watcher = threading.Thread(target=watch)
    watcher.start()
    start = time.perf_counter()
    try:
        yield cost
    finally:
        cost.seconds = time.perf_counter() - start
        is_done.set()
        watcher.join()


def cpu_seconds(work: Callable[[], object], repeat_for_s: float = 0.1) -> float:
    """The least of as many runs as fit in a short while."""
    times: list[float] = []
    while sum(times) < repeat_for_s:
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def round_trip(server: Server, body: str) -> float:
    """The median seconds of this request to /predict."""
    connection, times = http.client.HTTPConnection("127.0.0.1", server.port), []
    for _ in range(200):
        start = time.perf_counter()
        connection.request("POST", "/predict", body.encode())
        assert b"predictions" in connection.getresponse().read()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
