"""/predict beside another checkout of fitline: `python -m benchmarks.serving_versus PATH`.

The two servers share one core and take turns, so that the machine's moods fall on both. Each cell
is the median of the turns, in requests a second over 8 connections.
"""

import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Server, print_table, running_server
from benchmarks.serving import TABLE, X, as_lists, as_records, train
from benchmarks.serving_load import SERVER_CORE, load

TURNS = 5
CASES = [
    ("ridge", 1, as_records),
    ("ridge", 1, as_lists),
    ("random_forest", 1, as_records),
    ("ridge", 1000, as_records),
    ("ridge", 1000, as_lists),
    ("ridge", 20_000, as_lists),
]


def measure(*servers: Server) -> Iterator[list[object]]:
    regressors = {regressor for regressor, _, _ in CASES}
    models = {
        (server, regressor): train(server, server.upload(TABLE), regressor)
        for server in servers
        for regressor in regressors
    }
    for regressor, count, form in CASES:
        rates: dict[Server, list[float]] = {server: [] for server in servers}
        for _ in range(TURNS):
            for server in servers:
                body = form(models[server, regressor], X[:count].tolist())
                server.http.post("/predict", json=body).raise_for_status()
                rates[server].append(load(f"{server.url}/predict", body).per_second)
        ours, theirs = map(statistics.median, rates.values())
        given = "rows" if form is as_records else "data"
        yield [regressor, count, given, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.2f}×"]


def main(checkout: str) -> None:
    pin, env = str(SERVER_CORE), {"PYTHONPATH": str(Path(checkout, "service").resolve())}
    with running_server(pin=pin) as ours, running_server(pin=pin, env=env) as theirs:
        print_table(["Model", "Rows", "As", "This", "The other", "Ratio"], measure(ours, theirs))


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else str(Path(__file__).parents[1]))
