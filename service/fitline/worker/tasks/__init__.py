"""Each module here is a kind of job, with `run(task: Task) -> Iterator[Step | Result]`.

It runs in the worker's child process, which may be killed at any moment and run again. It reads
the store and puts files under the job's id; the worker writes what it yields to the database.
"""

from dataclasses import dataclass

from fitline.store.jobs import Job
from fitline.store.store import Store


@dataclass(frozen=True)
class Task:
    store: Store
    job: Job
    cores: int
    deadline: float | None
    """When the time budget ends, by `time.monotonic`."""
