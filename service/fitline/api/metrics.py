"""Prometheus metrics. Requests are counted in files that all the API's processes share."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import get_args

from prometheus_client import CollectorRegistry, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from fitline.store import workers
from fitline.store.errors import Unavailable
from fitline.store.jobs import Status
from fitline.store.store import Store

_REQUESTS = Histogram(
    "fitline_http_request_duration_seconds",
    "Time to answer a request.",
    ["method", "route", "status"],
    buckets=(0.0005, 0.002, 0.01, 0.05, 0.25, 1, 5, 30),
    registry=None,
)


@cache
def request_timer(method: str, route: str, status: int) -> Histogram:
    return _REQUESTS.labels(method, route, status)


def exposition(store: Store) -> bytes:
    registry = CollectorRegistry()
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(_REQUESTS)
    registry.register(_QueueGauges(store))
    return generate_latest(registry)


@dataclass(eq=False)
class _QueueGauges:
    """Read from the database at each scrape, so every replica reports the same."""

    store: Store

    def collect(self) -> Iterator[Metric]:
        try:
            tallies, alive = workers.tally_jobs(self.store), workers.count_alive(self.store)
        except Unavailable:
            tallies = None
        yield GaugeMetricFamily("fitline_database_up", "1 if it answers.", int(tallies is not None))
        if tallies is None:
            return
        jobs = GaugeMetricFamily("fitline_jobs", "Jobs, by status.", labels=["status"])
        for status in get_args(Status):
            jobs.add_metric([status], tallies[status].count if status in tallies else 0)
        yield jobs
        oldest_s = tallies["queued"].oldest_s if "queued" in tallies else 0
        yield GaugeMetricFamily("fitline_oldest_queued_seconds", "Its age.", oldest_s)
        yield GaugeMetricFamily("fitline_workers", "Workers that are alive.", alive)
