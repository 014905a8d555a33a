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
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from benchmarks.harness import Server, noisy_table, print_table, running_server
from benchmarks.tables import half_empty, mixed_table, peak_memory

Case = tuple[str, pl.DataFrame, dict[str, Any]]
# The script is stopped once it has taken this many times the job's time, and at least 5 s.
PATIENCE = 3
SCRIPT_IMPORTS_S = 3


def positive(rows: int, columns: int = 8) -> pl.DataFrame:
    return noisy_table(rows, columns).with_columns(pl.all() + 40)


def regressors(server: Server) -> Iterator[Case]:
    table = positive(5000)
    for entry in server.get("/regressors")["items"]:
        if entry["name"] != "auto":
            yield f"`{entry['name']}`, 5,000 × 8", table, {"regressor": entry["name"]}
    yield '`compare: "all"`, 500 × 8', positive(500), {"compare": "all"}


def long(server: Server) -> Iterator[Case]:
    table = mixed_table(100_000)
    for name in ("linear", "ridge", "huber", "decision_tree", "gradient_boosting", "xgboost"):
        yield f"`{name}`, 100,000 × 30 mixed", table, {"regressor": name}


def folds(server: Server) -> Iterator[Case]:
    table = positive(20_000).with_columns(key=pl.int_range(pl.len()) // 2000)
    tree = {"regressor": "decision_tree", "params": {"min_samples_leaf": 20}}
    yield "Repeated folds, a tree, 20,000 × 8", table, tree | {"cv": {"method": "repeated"}}
    for method in ("group", "time", "column"):
        yield f"`{method}` folds", table, tree | {"cv": {"method": method, "column": "key"}}
    yield (
        "Leave-one-out, `ridge`, 100 × 5",
        positive(100, 5),
        {"regressor": "ridge", "cv": {"method": "loo"}},
    )
    search = {"regressor": "decision_tree", "search": {"min_samples_leaf": {"low": 2, "high": 200}}}
    for strategy in ("random", "bayes", "halving"):
        yield f"`{strategy}`, 12 trials", table, search | {"strategy": strategy, "trials": 12}


def shapes(server: Server) -> Iterator[Case]:
    for label, table in {
        "100 × 5": positive(100, 5),
        "1,000 × 2,000": positive(1000, 1999),
        "20,000 × 30, half empty": half_empty(mixed_table(20_000)),
    }.items():
        for name in ("linear", "ridge", "gradient_boosting"):
            yield f"`{name}`, {label}", table, {"regressor": name}


def script(table: pl.DataFrame, candidates: list[Any], cv: Any, most_s: float) -> list[str]:
    asked = {"candidates": [(c["regressor"], c["params"]) for c in candidates], "cv": cv}
    with tempfile.TemporaryDirectory() as folder:
        table.write_parquet(path := Path(folder, "table.parquet"))
        command = [sys.executable, "-m", "benchmarks.plain_script", str(path)]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as run:
            try:
                output, _ = run.communicate(json.dumps(asked).encode(), most_s + SCRIPT_IMPORTS_S)
            except subprocess.TimeoutExpired:
                os.killpg(run.pid, signal.SIGKILL)
                return [f"over {most_s:.0f}", ""]
    return [f"{float(figure):.3g}" for figure in output.split()] or ["failed", ""]


def compare(server: Server, label: str, table: pl.DataFrame, request: dict[str, Any]) -> list[str]:
    dataset = server.upload(table)
    with peak_memory(server) as peak:
        start = time.perf_counter()
        model = server.train(dataset, "y", **request)
        seconds = time.perf_counter() - start
    candidates = server.get(f"/jobs/{model['job']}/candidates", limit=500)["items"]
    theirs = ["", ""]
    if request.get("regressor") not in ("logarithmic", "power"):
        cv = request.get("cv", {"method": "kfold"})
        theirs = script(table, candidates, cv, max(PATIENCE * seconds, 5))
    return [
        label,
        f"{seconds:.3g}",
        f"{model['metrics']['cv']['rmse']:.3g}",
        f"{peak.megabytes:,.0f}",
        *theirs,
    ]


if __name__ == "__main__":
    parts = {part.__name__: part for part in (regressors, long, folds, shapes)}
    with running_server() as running:
        cases = (case for name in sys.argv[1:] or parts for case in parts[name](running))
        header = ["Job", "Seconds", "RMSE", "Peak MB", "Script's seconds", "Script's RMSE"]
        print_table(header, (compare(running, *case) for case in cases))
