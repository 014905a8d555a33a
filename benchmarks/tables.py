"""Generated tables of awkward shapes, and the memory that a server takes over them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import polars as pl
import psutil

from benchmarks.harness import Server, noisy_table


def mixed_table(rows: int, seed: int = 0) -> pl.DataFrame:
    """30 columns: numbers with a few gaps, counts, categories of 3 to 50,000 levels, and a date."""
    random = np.random.default_rng(seed)
    table = noisy_table(rows, 19, seed).with_columns(pl.all().round(4))
    effect = np.zeros(rows)
    columns = {f"n{place}": random.poisson(5 * place + 1, rows) for place in range(3)}
    for levels in (3, 8, 15, 300, min(50_000, rows // 20 + 2)):
        codes = random.integers(levels, size=rows)
        effect += random.normal(0, 0.5, levels)[codes]
        columns[f"c{len(columns)}"] = pl.Series([f"level {n}" for n in range(levels)]).gather(codes)
    days = np.sort(random.integers(3000, size=rows))
    return table.with_columns(
        **columns,
        flag=random.random(rows) < 0.3,
        day=(np.datetime64("2015-01-01") + days).astype("datetime64[us]"),
        x5=pl.when(pl.col("x6") < 1.5).then("x5"),
        y=(pl.col("y") + effect + np.sin(days / 58.13) + 50).round(4),
    )


def half_empty(table: pl.DataFrame) -> pl.DataFrame:
    random = np.random.default_rng(1)
    features = [name for name in table.columns if name != "y"]
    return table.with_columns(
        pl.when(random.random(len(table)) < 0.5).then(name).alias(name) for name in features
    )


class Peak:
    megabytes = 0.0


@contextmanager
def peak_memory(server: Server) -> Iterator[Peak]:
    """The most that the server's processes hold together. Forked pages count once a process."""
    peak, is_done = Peak(), threading.Event()

    def watch() -> None:
        while True:
            with suppress(psutil.Error):
                infos = [process.memory_info() for process in server.family()]
                own = sum(info.rss - info.shared for info in infos)
                peak.megabytes = max(peak.megabytes, (own + max(i.shared for i in infos)) / 1e6)
            if is_done.wait(0.1):
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peak
    finally:
        is_done.set()
        watcher.join()
