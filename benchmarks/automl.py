"""`auto` over HTTP against the best of four AutoML peers' recorded runs, with interval coverage.

FITLINE_TEST_DATA names the folder whose `suite/` holds the tables. The peers' test errors at 30 s
are read from `peers/automl.jsonl` beside that folder.
"""

import argparse
import io
import json
import os
import statistics
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from benchmarks.harness import Server, print_table, running_server

ROWS_FOR_COVERAGE = 4000


def split(table: pl.DataFrame, target: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The peers' split: a seeded shuffle, with its first quarter as the test rows."""
    table = table.drop_nulls(target)
    order = np.random.RandomState(0).permutation(len(table))
    return table[order[len(table) // 4 :]], table[order[: len(table) // 4]]


def best_peer_errors(path: Path) -> dict[str, float]:
    best: dict[str, float] = {}
    for run in map(json.loads, path.read_text().splitlines()):
        best[run["table"]] = min(best.get(run["table"], np.inf), run.get("rmse", np.inf))
    return best


class HeldOut(NamedTuple):
    rmse: float
    coverage: float
    """Of the 90% interval."""
    worst_coverage: float
    """In the worst fifth of the rows, by their predictions."""


def held_out_scores(server: Server, model: str, test: pl.DataFrame, target: str) -> HeldOut:
    reply = server.http.post(
        "/predict",
        params={"model": model, "interval": 0.9},
        content=test.write_csv(),
        headers={"Accept": "text/csv"},
    )
    predicted, lower, upper = (
        pl.read_csv(io.BytesIO(reply.raise_for_status().content), infer_schema_length=None)
        .to_numpy()
        .T[:3]
    )
    actual = test[target].cast(pl.Float64).to_numpy()
    is_inside = (lower <= actual) & (actual <= upper)
    worst = min(is_inside[rows].mean() for rows in np.array_split(np.argsort(predicted), 5))
    return HeldOut(float(np.sqrt(np.mean((predicted - actual) ** 2))), is_inside.mean(), worst)


def measure(server: Server, path: Path, target: str, **request: Any) -> tuple[float, float, str]:
    """The test RMSE, the job's seconds, and the 90% interval's coverage with its worst fifth's."""
    train, test = split(pl.read_csv(path, infer_schema=False), target)
    dataset = server.upload(train.write_csv())
    start = time.perf_counter()
    model = server.train(dataset, target, **request)["id"]
    seconds = time.perf_counter() - start
    scores = held_out_scores(server, model, test, target)
    server.http.delete(f"/models/{model}")
    return scores.rmse, seconds, f"{scores.coverage:.1%}, {scores.worst_coverage:.0%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--seconds", type=float, nargs="*", default=[30, 8])
    parser.add_argument("--coverage-of", nargs="*", default=["linear", "gradient_boosting"])
    options = parser.parse_args()
    if not (folder := os.environ.get("FITLINE_TEST_DATA")):
        print("Skipped: FITLINE_TEST_DATA does not name the folder of real tables.")
        return
    suite, peers = (
        Path(folder) / "suite",
        best_peer_errors(Path(folder).parent / "peers" / "automl.jsonl"),
    )
    entries = json.loads((suite / "index.json").read_text())
    entries = [each for each in entries if each["name"] in (options.tables or peers)]

    with running_server() as server:
        for budget in options.seconds:
            ratios: list[float] = []

            def row(entry: Any, budget: float = budget, ratios: list[float] = ratios) -> list[str]:
                error, seconds, coverage = measure(
                    server, suite / entry["file"], entry["target"], time_budget_s=budget
                )
                ratios.append(error / peers[entry["name"]])
                return [entry["name"], f"{ratios[-1]:.3f}", f"{seconds:.1f}", coverage]

            print_table(
                [f"auto, {budget:g} s", "RMSE ratio", "Seconds", "Coverage, worst fifth"],
                map(row, entries),
            )
            print(
                f"\nMedian {statistics.median(ratios):.3f}, geometric mean "
                f"{statistics.geometric_mean(ratios):.3f}, worst {max(ratios):.3f}, "
                f"won {sum(ratio < 1 for ratio in ratios)} of {len(ratios)}.\n"
            )
        rows = (
            [each["name"]]
            + [
                measure(server, suite / each["file"], each["target"], regressor=name)[2]
                for name in options.coverage_of
            ]
            for each in entries
            if each["rows"] > ROWS_FOR_COVERAGE and options.coverage_of
        )
        print_table(["Coverage, worst fifth", *options.coverage_of], rows)


if __name__ == "__main__":
    main()
