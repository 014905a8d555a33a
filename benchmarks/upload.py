"""Uploading a 100 MB CSV over HTTP, beside the pandas script that reads, describes and saves it."""

import http.client
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import Server, print_table, running_server

FILE_BYTES = 100_000_000
RUNS = 3
PANDAS = """
import resource, sys, time
import pandas, pyarrow.parquet
before, start = resource.getrusage(0).ru_maxrss, time.perf_counter()
frame = pandas.read_csv(sys.argv[1])
frame.describe()
frame.to_parquet(sys.argv[1] + ".parquet")
print(time.perf_counter() - start, (resource.getrusage(0).ru_maxrss - before) * 1024)
"""

random = np.random.default_rng(0)


def measurements(rows: int) -> pl.DataFrame:
    return pl.DataFrame({f"x{at}": random.normal(50, 20, rows).round(4) for at in range(20)})


def mixed(rows: int) -> pl.DataFrame:
    def pick(levels: list[str]) -> pl.Series:
        return pl.Series(levels).gather(random.integers(0, len(levels), rows))

    counts = {f"n{at}": random.integers(0, 1000, rows) for at in range(3)}
    return measurements(rows)[:, :10].with_columns(
        **counts,
        shop=pick([f"shop {at}" for at in range(50_000)]),
        kind=pick(["flat", "house", "barn"]),
        garden=pick(["yes", "no"]),
        day=np.datetime64("2015-01-01") + random.integers(0, 3000, rows),
    )


TABLES: dict[str, Callable[[int], pl.DataFrame]] = {
    "20 numbers of 4 decimals": measurements,
    "20 numbers of 17 digits": lambda rows: pl.DataFrame(random.normal(size=(rows, 20))),
    "13 numbers, 2 categories, a boolean, a date": mixed,
}


def upload(server: Server, path: Path, rows: int) -> float:
    """Seconds from the first byte sent to the reply, which holds the profile."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port, blocksize=2**20)
    start = time.perf_counter()
    with path.open("rb") as file:
        connection.request("POST", "/datasets", file, {"Content-Length": str(path.stat().st_size)})
    reply = json.load(connection.getresponse())
    if reply.get("rows") != rows:
        raise RuntimeError(f"the upload failed: {reply}")
    return time.perf_counter() - start


def memory_of_upload(server: Server, path: Path, rows: int) -> int:
    """The most resident bytes that an upload adds to the server's processes."""

    def resident() -> int:
        return sum(process.memory_info().rss for process in server.family())

    before = peak = resident()
    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(upload, server, path, rows)
        while not sending.done():
            peak = max(peak, resident())
            time.sleep(0.005)
        sending.result()
    return peak - before


def with_pandas(path: Path) -> tuple[float, int]:
    seconds, memory = subprocess.check_output([sys.executable, "-c", PANDAS, path]).split()
    return float(seconds), int(memory)


def compare(name: str, path: Path) -> list[str]:
    rows = FILE_BYTES * 1000 // len(TABLES[name](1000).write_csv())
    TABLES[name](rows).write_csv(path)
    with running_server("--no-worker") as server:
        server.upload("x,y\n1,2\n")
        memory = memory_of_upload(server, path, rows)
        ours = statistics.median(upload(server, path, rows) for _ in range(RUNS))
    runs = [with_pandas(path) for _ in range(RUNS)]
    theirs = statistics.median(seconds for seconds, _ in runs)
    sizes = (f"{each / path.stat().st_size:.1f}" for each in (memory, runs[0][1]))
    return [name, f"{rows:,}", f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}", *sizes]


def main() -> None:
    header = ["Table", "Rows", "fitline (s)", "pandas (s)", "Ratio"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            [*header, "fitline's memory (× file)", "pandas' memory (× file)"],
            (compare(name, Path(folder, "table.csv")) for name in TABLES),
        )


if __name__ == "__main__":
    main()
