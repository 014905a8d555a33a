"""How time and memory grow with ten times the rows.

    python -m benchmarks.scale [journey|regressors ...]

Memory is the peak of all the service's processes together. Its growth is that of the part above
what the idle service holds. Each size has a new server.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

from benchmarks.harness import Server, print_table, running_server
from benchmarks.jobs import NAMED
from benchmarks.measure import Cost, held_megabytes, measured
from benchmarks.tables import mixed_table, positive_table

Steps = Iterator[tuple[str, Cost]]
# Less memory than this is lost in the allocator's own ups and downs.
LEAST_MEGABYTES = 100


def journey(server: Server, rows: int) -> Steps:
    """30 mixed columns, from a CSV file to their predictions."""
    with tempfile.TemporaryDirectory() as folder:
        mixed_table(rows).write_csv(path := Path(folder, "table.csv"))
        with measured(server.process.pid) as cost:
            dataset = server.upload(path)
    yield "Upload", cost
    for name in ("ridge", "auto"):
        with measured(server.process.pid) as cost:
            model = server.train(dataset, "y", regressor=name)["id"]
        yield f"`{name}`", cost
        with measured(server.process.pid) as cost:
            job = server.http.post(f"/models/{model}/batches?wait=60", json={"dataset": dataset})
            assert server.finish(job.json())["status"] == "succeeded"
        yield f"Batch through `{name}`", cost


def regressors(server: Server, rows: int) -> Steps:
    """Each default job on 8 numbers."""
    dataset = server.upload(positive_table(rows))
    for name in NAMED:
        with measured(server.process.pid) as cost:
            server.train(dataset, "y", regressor=name)
        yield f"`{name}`", cost


def growth(steps: Callable[[Server, int], Steps], sizes: list[int]) -> None:
    costs: dict[str, list[tuple[float, float, float]]] = {}
    for rows in sizes:
        with running_server() as server:
            idle = held_megabytes(server.process.pid)
            for label, cost in steps(server, rows):
                used = max(cost.megabytes - idle, LEAST_MEGABYTES)
                costs.setdefault(label, []).append((cost.seconds, used, cost.megabytes))
                print(f"{rows:,} {label} {cost}", file=sys.stderr)

    def line(label: str) -> list[str]:
        seconds, used, peaks = zip(*costs[label], strict=True)
        steepest = (max(b / a for a, b in pairwise(each)) for each in (seconds, used))
        times = (f"{each:.3g} s" for each in seconds)
        return [label, *times, *(f"{each:.1f}×" for each in steepest), f"{peaks[-1]:,.0f}"]

    header = [
        "Step",
        *(f"{rows:,} rows" for rows in sizes),
        "Time grows",
        "Memory grows",
        "Peak MB",
    ]
    print_table(header, map(line, costs))
    print()


if __name__ == "__main__":
    parts = {
        "journey": (journey, [100_000, 1_000_000]),
        "regressors": (regressors, [10_000, 100_000, 1_000_000]),
    }
    for name in sys.argv[1:] or parts:
        growth(*parts[name])
