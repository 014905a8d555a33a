"""How time and memory grow with the rows: upload, `ridge`, `auto` and a batch, on 30 mixed columns.

Memory is the peak of all the service's processes together.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import print_table, running_server
from benchmarks.tables import mixed_table, peak_memory


def steps(rows: int, folder: str) -> Iterator[list[str]]:
    mixed_table(rows).write_csv(path := Path(folder, "table.csv"))
    with running_server() as server:
        lines = []

        def timed(label: str, work: Callable[[], Any]) -> Any:
            with peak_memory(server) as peak:
                start = time.perf_counter()
                made = work()
                seconds = time.perf_counter() - start
            cv = made.get("metrics", {}).get("cv") if isinstance(made, dict) else None
            error = f"{cv['rmse']:.3f}" if cv else ""
            lines.append([f"{rows:,}", label, f"{seconds:.2f}", f"{peak.megabytes:,.0f}", error])
            return made

        def batch(model: Any) -> None:
            job = server.http.post(
                f"/models/{model['id']}/batches?wait=60", json={"dataset": dataset}
            )
            assert server.finish(job.json())["status"] == "succeeded"

        timed("Idle", lambda: None)
        dataset = timed("Upload", lambda: server.upload(path))
        for name in ("ridge", "auto"):
            model = timed(f"`{name}`", lambda n=name: server.train(dataset, "y", regressor=n))
            timed(f"Batch through `{name}`", lambda m=model: batch(m))
            yield from lines
            lines.clear()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sizes = [int(rows) for rows in sys.argv[1:]] or [100_000, 1_000_000]
        every = (line for rows in sizes for line in steps(rows, scratch))
        print_table(["Rows", "Step", "Seconds", "Peak MB", "RMSE"], every)
