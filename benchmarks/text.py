"""Text over HTTP: `auto` against AutoGluon's recorded runs, a row's latency, and a long table.

FITLINE_TEST_DATA names the folder whose `text/` holds the tables. AutoGluon's test errors at 30 s
are read from `peers/text.jsonl` beside that folder.
"""

import json
import os
import statistics
import sys
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.automl import best_peer_errors, measure
from benchmarks.harness import Server, noisy_table, print_table, running_server
from benchmarks.measure import measured, round_trip

WORDS_A_ROW, VOCABULARY, BUDGET_S = 50, 50_000, 30


def with_text(rows: int, effect: float = 1.0) -> pl.DataFrame:
    """Numbers, and 50 words a row with Zipf's frequencies, a tenth of which move the target."""
    random = np.random.default_rng(0)
    letters = random.choice([*"abcdefghijklmnoprstuvw", *[""] * 8], (VOCABULARY, 8))
    words, shares = np.array(list(map("".join, letters))), 1 / np.arange(3, VOCABULARY + 3)
    effects = random.normal(size=VOCABULARY) * (random.random(VOCABULARY) < 0.1)
    drawn = random.choice(VOCABULARY, (rows, WORDS_A_ROW), p=shares / shares.sum())
    return noisy_table(rows).with_columns(
        text=pl.Series([" ".join(words[row]) for row in drawn]),
        y=pl.col("y") + effect * effects[drawn].sum(axis=1),
    )


def accuracy(server: Server) -> None:
    if not (folder := os.environ.get("FITLINE_TEST_DATA")):
        print("Skipped: FITLINE_TEST_DATA does not name the folder of real tables.")
        return
    tables = Path(folder) / "text"
    peers = best_peer_errors(Path(folder).parent / "peers" / "text.jsonl")
    ratios, rows = [], []
    for entry in json.loads((tables / "index.json").read_text()):
        path = tables / entry["file"]
        error, seconds, coverage = measure(server, path, entry["target"], time_budget_s=BUDGET_S)
        ratios.append(error / peers[entry["name"]])
        rows.append([entry["name"], f"{ratios[-1]:.3f}", f"{seconds:.1f}", coverage])
    print_table(["Table", "RMSE over AutoGluon's", "Seconds", "Coverage, worst fifth"], rows)
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.3f}.")


def latency(server: Server) -> None:
    table = with_text(3000)
    dataset, row = server.upload(table), table.drop("y").row(0, named=True)

    def milliseconds(**request: object) -> float:
        body = json.dumps({"model": server.train(dataset, "y", **request)["id"], "rows": [row]})
        return 1e3 * min(round_trip(server, body) for _ in range(5))

    def line(name: str) -> list[str]:
        without = milliseconds(regressor=name, exclude=["text"])
        read = milliseconds(regressor=name, features=list(row))
        return [name, f"{without:.3f}", f"{read:.3f}", f"{read - without:.3f}"]

    header = ["One row", "Without text, ms", f"With {WORDS_A_ROW} words, ms", "Added, ms"]
    print_table(header, map(line, ("ridge", "gradient_boosting", "auto")))


def scale(server: Server) -> None:
    def line(label: str, effect: float, **request: object) -> list[object]:
        dataset = server.upload(with_text(100_000, effect))
        with measured(server.process.pid) as cost:
            model = server.train(dataset, "y", **request)
        is_read = any(feature["name"] == "text" for feature in model["features"])
        error = f"{model['metrics']['cv']['rmse']:.3f}"
        return [label, f"{cost.seconds:.1f}", f"{cost.megabytes:,.0f}", is_read, error]

    lines = [
        line("auto", 1, time_budget_s=BUDGET_S),
        line("auto, text of no use", 0, time_budget_s=BUDGET_S),
        line("ridge", 1, regressor="ridge", features=["x0", "x1", "x2", "text"]),
    ]
    print_table(["100,000 rows", "Seconds", "Peak MB, server and job", "Text read", "RMSE"], lines)


if __name__ == "__main__":
    parts = {"accuracy": accuracy, "latency": latency, "scale": scale}
    for name in sys.argv[1:] or parts:
        with running_server() as running:
            parts[name](running)
        print()
