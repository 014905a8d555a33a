"""Run fits side by side, on threads or on the cluster that joblib has been given."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, TypeVar

import joblib
from threadpoolctl import ThreadpoolController

from fitline.learning.data import Data

T = TypeVar("T")
Task = Callable[[Data, int], T]
"""Takes the job's data and the threads that it may use."""

# Work shorter than this is done before a pool of threads would have started.
_WORTH_A_POOL_S = 0.03
# Fits that run together may hold about this much in encoded rows.
_MOST_BYTES_AT_ONCE = 1.5e9


def run_tasks(
    tasks: Sequence[Task[T]], data: Data, cores: int, seconds: float = 1.0, width: int = 0
) -> Iterator[T]:
    """Each task's result, in order. Tasks at once times their threads never exceeds `cores`.

    `seconds` is roughly their total work, and `width` the most encoded columns of any.
    """
    backend, _ = joblib.parallel.get_active_backend(prefer="threads")
    if not getattr(backend, "supports_sharedmem", False):
        yield from _run(tasks, data, lanes=max(cores, 2), threads=1)
        return
    if seconds < _WORTH_A_POOL_S:
        yield from _run(tasks, data, lanes=1, threads=1)
        return
    task_bytes = data.matrix.nbytes + 16 * len(data.matrix) * width
    lanes = max(1, min(cores, len(tasks), int(_MOST_BYTES_AT_ONCE // task_bytes)))
    # The tasks that would not fill a last round share all the cores between them instead.
    rest = len(tasks) % lanes if len(tasks) < 4 * lanes else 0
    yield from _run(tasks[: len(tasks) - rest], data, lanes, cores // lanes)
    if rest:
        yield from _run(tasks[-rest:], data, rest, cores // rest)


def limit_threads(threads: int) -> None:
    # The limit is left in place: BLAS has one for the process, which other fits are relying on.
    _thread_pools().limit(limits=threads)


def _run(tasks: Sequence[Task[T]], data: Data, lanes: int, threads: int) -> Iterator[T]:
    if lanes == 1:
        return map(partial(_call, data=data, threads=threads), tasks)
    pool = joblib.Parallel(n_jobs=lanes, prefer="threads", return_as="generator", batch_size=1)
    results: Iterator[T] = pool(joblib.delayed(_call)(task, data, threads) for task in tasks)
    return results


def _call(task: Task[T], data: Data, threads: int) -> T:
    limit_threads(threads)
    return task(data, threads)


@cache
def _thread_pools() -> Any:
    # The controller only finds libraries that are already loaded.
    import scipy.linalg  # noqa: F401
    import sklearn  # noqa: F401

    return ThreadpoolController()
