"""/predict beside MLflow, MLServer and BentoML: the same model, and one core each.

Each cell is requests a second over 8 connections, and the 99th-percentile latency in ms.
"""

import secrets
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import httpx
import numpy as np
import polars as pl
from sklearn.datasets import make_friedman1
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import Server, print_table, running_server, wait_until
from benchmarks.serving_load import SERVER_CORE, load
from benchmarks.serving_peers import PEERS, Peer, Rows, serving

X, Y = make_friedman1(21_000, noise=1, random_state=0)
COLUMNS = [f"x{index}" for index in range(X.shape[1])]
TABLE = pl.DataFrame(X[1000:], COLUMNS).with_columns(y=Y[1000:])
MODELS = {
    "ridge": {"alpha": 1},
    "random_forest": {"n_estimators": 100, "min_samples_leaf": 1, "max_features": 0.5},
}
LONG_JOB = {"regressor": "random_forest", "params": {"n_estimators": 4000}}
HEADER = [
    *("Model", "Rows", *(peer.name for peer in PEERS), "fitline", "Ratio to the fastest"),
    *("As `rows`", "With a key", "While training"),
]


@dataclass
class Field:
    """The servers that hold one model."""

    regressor: str
    model: str
    dataset: str
    open: Server
    keyed: Server
    peers: dict[str, str]


def as_lists(model: str, rows: Rows) -> Any:
    return {"model": model, "columns": COLUMNS, "data": rows}


def as_records(model: str, rows: Rows) -> Any:
    return {"model": model, "rows": [dict(zip(COLUMNS, row, strict=True)) for row in rows]}


def train(server: Server, dataset: str, regressor: str) -> str:
    request = {"regressor": regressor, "params": MODELS[regressor], "cv": {"folds": 2}}
    return str(server.train(dataset, "y", **request)["id"])


def plain_pipeline(regressor: str) -> Any:
    """The same model in scikit-learn's own classes. A forest's random draws differ from ours."""
    kind = Ridge if regressor == "ridge" else RandomForestRegressor
    return make_pipeline(StandardScaler(), kind(**MODELS[regressor])).fit(X[1000:], Y[1000:])


@contextmanager
def field(regressor: str) -> Iterator[Field]:
    pin, key = str(SERVER_CORE), {"FITLINE_API_KEY": secrets.token_urlsafe()}
    with running_server(pin=pin) as server, ExitStack() as others:
        model = train(server, dataset := server.upload(TABLE), regressor)
        keyed = others.enter_context(Server(server.home, "--no-worker", env=key, pin=pin))
        pipeline, rows = plain_pipeline(regressor), X[:1000].tolist()
        urls = {p.name: others.enter_context(serving(p, pipeline, SERVER_CORE)) for p in PEERS}
        answers = [_ask(peer, urls[peer.name], rows) for peer in PEERS]
        for ours in (server, keyed):
            served = ours.http.post("/predict", json=as_lists(model, rows)).json()["predictions"]
            difference = np.std(np.subtract(answers, served)) / np.std(served)
            assert difference < (1e-9 if regressor == "ridge" else 0.2), difference
        yield Field(regressor, model, dataset, server, keyed, urls)


def measure(field: Field) -> Iterator[list[object]]:
    url = f"{field.open.url}/predict"
    for count in (1, 1000):
        rows = X[:count].tolist()
        body = as_lists(field.model, rows)
        peers = []
        for peer in PEERS:
            peers.append(load(field.peers[peer.name], peer.body(rows)))
            # This waits for the requests that wrk left behind, which share the core.
            _ask(peer, field.peers[peer.name], rows)
        ours = load(url, body)
        ratio = ours.per_second / max(peer.per_second for peer in peers)
        records = load(url, as_records(field.model, rows))
        keyed = load(f"{field.keyed.url}/predict", body, field.keyed.env["FITLINE_API_KEY"])
        with _training(field):
            busy = load(url, body)
        yield [field.regressor, count, *peers, ours, f"{ratio:.1f}×", records, keyed, busy]


def _ask(peer: Peer, url: str, rows: Rows) -> list[float]:
    return peer.predictions(
        httpx.post(url, json=peer.body(rows), timeout=60, trust_env=False).json()
    )


@contextmanager
def _training(field: Field) -> Iterator[None]:
    """The worker shares the server's one core."""
    server = field.open
    path = f"/jobs/{server.submit(field.dataset, 'y', **LONG_JOB)['id']}"
    wait_until(lambda: server.get(path)["status"] == "running")
    yield
    assert server.http.post(f"{path}/cancel").json()["status"] == "cancelled"
    time.sleep(1)


def main() -> None:
    results = []
    for regressor in MODELS:
        with field(regressor) as servers:
            results += measure(servers)
    print_table(HEADER, results)


if __name__ == "__main__":
    main()
