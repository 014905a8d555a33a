"""Forecasts: accuracy against the peers' recorded runs, time beside AutoGluon, and scale.

FITLINE_TEST_DATA names the folder whose `series/` holds the tables. The peers' scores and their
script are in `peers/` beside that folder. AutoGluon runs where `$FITLINE_PEERS/autogluon` is an
environment that has `autogluon.timeseries`.
"""

import argparse
import io
import json
import os
import statistics
import subprocess
import time
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from benchmarks.harness import Server, print_table, running_server
from benchmarks.measure import measured
from benchmarks.serving_peers import ENVIRONMENTS

INTERVAL, POINTS = 0.8, 100


class HeldOutForecast(NamedTuple):
    mase: float
    interval_score: float
    coverage: float
    seconds: float


def measure(server: Server, path: Path, entry: Any, is_asked: bool = True) -> HeldOutForecast:
    """On the peers' split. The time is of the upload, the job and the forecast."""
    rows = pl.read_csv(path, schema_overrides={"series": pl.String, "y": pl.Float64})
    is_future = pl.int_range(pl.len(), 0, -1).over("series") <= entry["horizon"]
    past, future = rows.filter(~is_future), rows.filter(is_future)
    options = {"time": "date", "series": ["series"], **{k: entry[k] for k in ("horizon", "known")}}
    start = time.perf_counter()
    request = {"forecast": options} if is_asked else {"exclude": entry["known"]}
    model = server.train(server.upload(past.write_csv()), "y", **request)
    reply = server.http.post(
        "/predict",
        params={"model": model["id"], "interval": INTERVAL},
        content=future.write_csv(),
        headers={"Accept": "text/csv"},
    )
    answers = pl.read_csv(io.BytesIO(reply.raise_for_status().content), infer_schema_length=None)
    seconds = time.perf_counter() - start

    y, lower, upper = pl.col("y"), pl.col("lower"), pl.col("upper")
    scales = past.group_by("series").agg(scale=y.diff(entry["season"]).abs().mean())
    scale, missed = (
        pl.when(pl.col("scale") > 0).then("scale"),
        (lower - y).clip(0) + (y - upper).clip(0),
    )
    figures = (
        future.hstack(answers)
        .join(scales, on="series")
        .select(
            mase=((y - pl.col("prediction")).abs() / scale).mean(),
            interval_score=((upper - lower + 2 / (1 - INTERVAL) * missed) / scale).mean(),
            coverage=(missed == 0).mean(),
        )
    )
    return HeldOutForecast(*figures.row(0), seconds)


def autogluon_seconds(folder: Path, names: list[str]) -> dict[str, float]:
    """By the peers' own script, or empty. The first table's time includes loading AutoGluon."""
    if not (python := ENVIRONMENTS / "autogluon" / "bin" / "python").exists():
        return {}
    script = folder.parent.parent / "peers" / "forecast.py"
    command = [python, script, "autogluon", folder, *names]
    # A first run downloads Chronos and compiles its modules, which is no part of the time.
    subprocess.run(command[:5], check=True, capture_output=True)
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    runs = (json.loads(line) for line in lines if line.startswith("{"))
    return {run["table"]: run["seconds"] for run in runs}


def accuracy(server: Server, folder: Path, names: list[str], with_autogluon: bool) -> None:
    peers = pl.read_ndjson(folder.parent.parent / "peers" / "forecast.jsonl")
    entries = json.loads((folder / "index.json").read_text())
    entries = {each["name"]: each for each in entries if each["name"] in names or not names}
    theirs = autogluon_seconds(folder, list(entries)) if with_autogluon else {}
    rows = []
    for name, entry in entries.items():
        own, unasked = (
            measure(server, folder / f"{name}.csv", entry, each) for each in (True, False)
        )
        runs = peers.filter(table=name)
        naive = runs.filter(peer="seasonal_naive")["mase"].item()
        best_mase, best_score = runs.select("mase", "interval_score").min().row(0)
        ratios = own.mase / best_mase, own.interval_score / best_score
        rows.append([*ratios, own.coverage, unasked.mase / naive, own.seconds, theirs.get(name, 0)])
    header = "MASE over the best peer's", "Interval score over it", "Coverage of 80%"
    print_table(
        ["Table", *header, "With no options, over seasonal naive", "Seconds", "AutoGluon's"],
        ([name, *(f"{each:.3g}" for each in row)] for name, row in zip(entries, rows, strict=True)),
    )
    mase, score, coverage, _, seconds, peer_seconds = zip(*rows, strict=True)
    print(
        f"\nMASE: geometric mean {statistics.geometric_mean(mase):.3f}, worst {max(mase):.3f}. "
        f"Interval score {statistics.geometric_mean(score):.3f}, median coverage "
        f"{statistics.median(coverage):.1%}. {sum(seconds):.1f} s in all, and AutoGluon "
        f"{f'{sum(peer_seconds):.1f} s' if theirs else 'was not run'}.\n"
    )


def monthly_series(count: int) -> pl.DataFrame:
    """Of unlike sizes, each with a wandering level and a season."""
    random, months = np.random.default_rng(0), np.arange(POINTS)
    logs = random.normal(5, 2, (count, 1)) + random.normal(0, 0.03, (count, POINTS)).cumsum(axis=1)
    logs += 0.2 * np.sin(months * np.pi / 6 + random.uniform(0, 6, (count, 1)))
    dates = pl.date_range(date(2010, 1, 1), date(2030, 1, 1), "1mo", eager=True)[:POINTS]
    return pl.DataFrame(
        {
            "series": np.repeat([f"item {index}" for index in range(count)], POINTS),
            "date": np.tile(dates.to_numpy(), count),
            "y": np.exp(logs + random.normal(0, 0.05, logs.shape)).ravel(),
        }
    )


def scale_row(server: Server, count: int) -> list[str]:
    dataset = server.upload(monthly_series(count))
    with measured(server.process.pid) as cost:
        options = {"time": "date", "series": ["series"], "horizon": 12}
        model = server.train(dataset, "y", forecast=options)
    body, times = {"model": model["id"], "series": [{"series": "item 7"}], "interval": INTERVAL}, []
    for _ in range(200):
        start = time.perf_counter()
        server.http.post("/forecast", json=body).raise_for_status()
        times.append(time.perf_counter() - start)
    figures = (
        f"{cost.seconds:.1f}",
        f"{cost.megabytes:,.0f}",
        f"{1e3 * statistics.median(times):.2f}",
    )
    return [f"{count:,}", *figures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--series", type=int, nargs="*", default=[1000, 3000, 10_000])
    parser.add_argument("--no-autogluon", action="store_true")
    options = parser.parse_args()
    with running_server() as server:
        if folder := os.environ.get("FITLINE_TEST_DATA"):
            accuracy(server, Path(folder) / "series", options.tables, not options.no_autogluon)
        else:
            print(
                "Accuracy is skipped: FITLINE_TEST_DATA does not name the folder of real tables.\n"
            )
        print_table(
            [
                f"Series of {POINTS} points",
                "Seconds to train",
                "Peak MB",
                "One series' forecast, ms",
            ],
            (scale_row(server, count) for count in options.series),
        )


if __name__ == "__main__":
    main()
