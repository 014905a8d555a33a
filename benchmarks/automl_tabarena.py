"""`auto` over HTTP on TabArena's first split of six tables, against its published errors.

FITLINE_TEST_DATA names the folder of real tables. `peers/tabarena.py` beside it has the splits.
"""

import argparse
import os
import runpy
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks.automl import held_out_scores
from benchmarks.harness import Server, print_table, running_server

PEERS = (
    "AutoGluon 1.5 extreme, 4 h with a GPU",
    "TabPFN-3, on a GPU",
    "AutoGluon 1.4 best, 4 h on 8 cores",
    "CatBoost, tuned and ensembled",
)


def compare(server: Server, folder: Path, budget: float) -> Iterator[list[str]]:
    arena = runpy.run_path(str(folder.parent / "peers" / "tabarena.py"))
    ratios: list[list[float]] = []
    for name, target, (train, test) in arena["tables"]():
        dataset, start = server.upload(train.to_csv(index=False)), time.perf_counter()
        model = server.train(dataset, target, time_budget_s=budget)["id"]
        seconds = time.perf_counter() - start
        held_out = pl.read_csv(test.to_csv(index=False).encode(), infer_schema=False)
        error = held_out_scores(server, model, held_out, target).rmse
        ratios.append([error / arena["PUBLISHED"][name][peer] for peer in PEERS])
        yield [name, f"{seconds:.0f}", *(f"{ratio:.3f}" for ratio in ratios[-1])]
    means = (f"{statistics.geometric_mean(each):.3f}" for each in zip(*ratios, strict=True))
    yield ["Geometric mean", "", *means]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, nargs="+", default=[30, 300])
    if not (data := os.environ.get("FITLINE_TEST_DATA")):
        parser.exit(message="Skipped: FITLINE_TEST_DATA does not name the folder of real tables.\n")
    with running_server() as running:
        for each in parser.parse_args().seconds:
            print_table(
                [f"auto, {each:g} s", "Seconds", *PEERS], compare(running, Path(data), each)
            )
