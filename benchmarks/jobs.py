"""Every regressor's default job, and each kind of fold, search and shape, beside a plain script.

    python -m benchmarks.jobs [regressors|long|folds|shapes ...]

The script (plain_script.py) is `GridSearchCV(n_jobs=2)` over the candidates that the job tried.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.harness import Server, print_table, running_server
from benchmarks.measure import measured
from benchmarks.tables import half_empty, many_levels, mixed_table, positive_table
from fitline.learning.regressors import REGRESSORS

Case = tuple[str, pl.DataFrame, dict[str, Any]]
NAMED = [name for name in REGRESSORS if name != "auto"]
# The script is stopped once it has taken twice the job's time, and at least 10 s.
PATIENCE, LEAST_PATIENCE_S = 2, 10


def regressors() -> Iterator[Case]:
    table = positive_table(5000)
    for name in NAMED:
        yield f"`{name}`, 5,000 × 8", table, {"regressor": name}
    yield '`compare: "all"`, 500 × 8', positive_table(500), {"compare": "all"}


def long() -> Iterator[Case]:
    table = mixed_table(100_000)
    for name in ("linear", "lasso", "sgd", "huber", "ransac", "decision_tree", "gradient_boosting"):
        yield f"`{name}`, 100,000 × 30 mixed", table, {"regressor": name}
    yield "`ridge`, 1,000,000 × 30 mixed", mixed_table(1_000_000), {"regressor": "ridge"}


def folds() -> Iterator[Case]:
    table = positive_table(20_000).with_columns(key=pl.int_range(pl.len()) // 2000)
    tree = {"regressor": "decision_tree", "params": {"min_samples_leaf": 20}}
    yield "`repeated` folds, a tree, 20,000 × 8", table, tree | {"cv": {"method": "repeated"}}
    for method in ("group", "time", "column"):
        yield (
            f"`{method}` folds, the same",
            table,
            tree | {"cv": {"method": method, "column": "key"}},
        )
    search = {"regressor": "decision_tree", "search": {"min_samples_leaf": {"low": 2, "high": 200}}}
    for strategy in ("random", "bayes", "halving"):
        yield (
            f"`{strategy}`, 12 trials, the same",
            table,
            search | {"strategy": strategy, "trials": 12},
        )
    ridge = {"regressor": "ridge", "cv": {"method": "loo"}}
    yield "`loo`, `ridge`, 100 × 5", positive_table(100, 5), ridge


def shapes() -> Iterator[Case]:
    for label, table in {
        "100 × 5": positive_table(100, 5),
        "1,000 × 2,000": positive_table(1000, 1999),
        "20,000 × 30, half empty": half_empty(mixed_table(20_000)),
        "150,000 rows of 50,000 levels": many_levels(150_000, 50_000),
    }.items():
        for name in ("linear", "random_forest", "gradient_boosting"):
            yield f"`{name}`, {label}", table, {"regressor": name}


def script(table: pl.DataFrame, candidates: list[Any], cv: Any, ours_s: float) -> list[str]:
    """Its seconds, how many times ours that is, its RMSE and its peak memory."""
    asked = {"candidates": [(each["regressor"], each["params"]) for each in candidates], "cv": cv}
    max_s, pipe = max(PATIENCE * ours_s, LEAST_PATIENCE_S), subprocess.PIPE
    with tempfile.TemporaryDirectory() as folder:
        table.write_parquet(path := Path(folder, "table.parquet"))
        command = [sys.executable, "-m", "benchmarks.plain_script", str(path)]
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as run:
            assert run.stdout and run.stdout.readline() == b"imported\n"
            with measured(run.pid) as cost:
                try:
                    output = run.communicate(json.dumps(asked).encode(), max_s)[0]
                except subprocess.TimeoutExpired:
                    os.killpg(run.pid, signal.SIGKILL)
                    output = f"{max_s} nan".encode()
    seconds, rmse = map(float, output.split())
    over, error = ("over ", "") if seconds == max_s else ("", f"{rmse:.3g}")
    return [
        f"{over}{seconds:.3g}",
        f"{over}{seconds / ours_s:.1f}×",
        error,
        f"{cost.megabytes:,.0f}",
    ]


def compare(server: Server, label: str, table: pl.DataFrame, request: dict[str, Any]) -> list[str]:
    dataset = server.upload(table)
    with measured(server.process.pid) as cost:
        job = server.run_job(dataset, "y", **request)
    candidates = server.get(f"/jobs/{job['id']}/candidates", limit=500)["items"]
    rmse = server.get(f"/models/{job['model']}")["metrics"]["cv"]["rmse"]
    cv = request.get("cv", {"method": "kfold"})
    seconds, ratio, error, megabytes = script(table, candidates, cv, cost.seconds)
    ours = f"{cost.seconds:.3g}", f"{rmse:.3g}", f"{cost.megabytes:,.0f}"
    return [label, ours[0], seconds, ratio, ours[1], error, ours[2], megabytes]


if __name__ == "__main__":
    parts = {part.__name__: part for part in (regressors, long, folds, shapes)}
    header = ["Job", "Seconds", "Script", "Faster", "RMSE", "Script", "Peak MB", "Script"]
    for name in sys.argv[1:] or parts:
        with running_server() as running:
            print_table(header, (compare(running, *case) for case in parts[name]()))
        print()
