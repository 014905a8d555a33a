"""One row through `auto` over HTTP, against AutoGluon's `predict` with its models in memory.

Both train for 30 s on the same split. FITLINE_PEERS names a folder whose environment `automl` has
AutoGluon, and FITLINE_TEST_DATA the folder of real tables.
"""

import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.automl import split
from benchmarks.harness import Server, print_table, running_server
from benchmarks.serving_peers import ENVIRONMENTS

TABLES = ("concrete", "california_housing")
AUTOGLUON = """
import statistics, sys, timeit
import pandas
from autogluon.tabular import TabularPredictor
folder, target = sys.argv[1:]
train, test = (pandas.read_csv(f"{folder}/{name}.csv") for name in ("train", "test"))
model = TabularPredictor(target, problem_type="regression", path=f"{folder}/model", verbosity=0)
model.fit(train, time_limit=30, num_cpus=2).persist()
row = test.drop(columns=target).head(1)
seconds = statistics.median(timeit.repeat(lambda: model.predict(row), number=1, repeat=50))
print(seconds, ((model.predict(test) - test[target]) ** 2).mean() ** 0.5)
"""


def round_trip(server: Server, body: str) -> float:
    connection, times = http.client.HTTPConnection("127.0.0.1", server.port), []
    for _ in range(200):
        start = time.perf_counter()
        connection.request("POST", "/predict", body.encode())
        assert b"predictions" in connection.getresponse().read()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def compare(server: Server, python: Path, path: Path, target: str) -> list[str]:
    train, test = split(path, target)
    with tempfile.TemporaryDirectory() as folder:
        train.write_csv(f"{folder}/train.csv")
        test.write_csv(f"{folder}/test.csv")
        output = subprocess.check_output([python, "-c", AUTOGLUON, folder, target])
    theirs, their_error = map(float, output.split()[-2:])
    model = server.train(server.upload(train.write_csv()), target)
    features = [feature["name"] for feature in model["features"] if feature["type"] == "number"]
    row = test.row(0, named=True)
    row |= {name: float(row[name]) for name in features}
    ours = round_trip(server, json.dumps({"model": model["id"], "rows": [row]}))
    times = f"{ours * 1e3:.2f}", f"{theirs * 1e3:.1f}", f"{theirs / ours:.0f}×"
    return [path.stem, *times, f"{their_error:.5g}"]


if __name__ == "__main__":
    peer = ENVIRONMENTS / "automl" / "bin" / "python"
    if not peer.exists() or "FITLINE_TEST_DATA" not in os.environ:
        print(
            "Skipped: it needs FITLINE_PEERS with an environment `automl`, and FITLINE_TEST_DATA."
        )
        sys.exit()
    suite = Path(os.environ["FITLINE_TEST_DATA"], "suite")
    entries = [e for e in json.loads((suite / "index.json").read_text()) if e["name"] in TABLES]
    with running_server() as running:
        rows = (compare(running, peer, suite / e["file"], e["target"]) for e in entries)
        print_table(["Table", "fitline, ms", "AutoGluon, ms", "Ratio", "AutoGluon's RMSE"], rows)
