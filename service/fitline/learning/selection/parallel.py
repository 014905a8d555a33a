"""Run fits side by side, on threads or on the cluster that joblib has been given."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import joblib
from threadpoolctl import get_cached_controller

from fitline.learning.data.arrays import Data

T = TypeVar("T")
Task = Callable[[Data, int], T]
"""Takes the job's data and the threads that it may use."""

# Work shorter than this is done before a pool of threads would have started.
_WORTH_A_POOL_S = 0.03
_WORTH_THREADS_S, _WORTH_BLAS_THREADS_S = 0.05, 2.0
# Fits that run together may hold about this much in encoded rows.
_MAX_BYTES_AT_ONCE = 1.8e9


def run_tasks(
    tasks: Sequence[Task[T]], data: Data, cores: int, seconds: float, width: int
) -> Iterator[T]:
    """Each task's result, in order. Tasks at once times their threads never exceeds `cores`.

    `seconds` is roughly their total work, and `width` the most encoded columns of any.
    """
    if _is_on_a_cluster():
        yield from run_uneven_tasks(tasks, data, cores, width)
    elif seconds < _WORTH_A_POOL_S:
        yield from _run(tasks, data, lanes=1, threads=1)
    else:
        lanes = min(lanes_for(data, cores, width), len(tasks))
        are_long = seconds / len(tasks) > _WORTH_BLAS_THREADS_S
        # The tasks that would not fill a last round share all the cores between them instead.
        is_worth_sharing = len(tasks) < 4 * lanes and seconds / len(tasks) > _WORTH_THREADS_S
        rest = len(tasks) % lanes if is_worth_sharing else 0
        yield from _run(tasks[: len(tasks) - rest], data, lanes, cores // lanes, are_long)
        if rest:
            yield from _run(tasks[-rest:], data, rest, cores // rest, are_long)


def run_uneven_tasks(tasks: Sequence[Task[T]], data: Data, cores: int, width: int) -> Iterator[T]:
    """`run_tasks` for tasks of unlike lengths: each starts as soon as a core is free."""
    if _is_on_a_cluster():
        return _run(tasks, data, lanes=max(cores, 2), threads=1)
    lanes = min(lanes_for(data, cores, width), len(tasks) or 1)
    return _run(tasks, data, lanes, cores // lanes)


def lanes_for(data: Data, cores: int, width: int) -> int:
    """How many fits may run at once."""
    if _is_on_a_cluster():
        return cores
    task_bytes = data.matrix.nbytes + 11 * len(data.matrix) * width
    return max(1, min(cores, int(_MAX_BYTES_AT_ONCE // task_bytes)))


def limit_threads(threads: int, blas_too: bool = False) -> None:
    """NumPy and SciPy each have BLAS threads that spin as they wait, and so slow a short fit."""
    get_cached_controller().limit(limits={"openmp": threads, "blas": threads if blas_too else 1})


def _is_on_a_cluster() -> bool:
    backend, _ = joblib.parallel.get_active_backend(prefer="threads")
    return not getattr(backend, "supports_sharedmem", False)


def _run(
    tasks: Sequence[Task[T]], data: Data, lanes: int, threads: int, blas_too: bool = False
) -> Iterator[T]:
    # BLAS has one limit for the process, and takes it only from the thread that first set it.
    # OpenMP has one for each thread, so every task sets it again.
    limit_threads(threads, blas_too)
    if lanes == 1:
        return (_call(task, data, threads, blas_too) for task in tasks)
    pool = joblib.Parallel(
        n_jobs=lanes, prefer="threads", return_as="generator", batch_size=1, pre_dispatch="4*n_jobs"
    )
    results: Iterator[T] = pool(
        joblib.delayed(_call)(task, data, threads, blas_too) for task in tasks
    )
    return results


def _call(task: Task[T], data: Data, threads: int, blas_too: bool) -> T:
    limit_threads(threads, blas_too)
    return task(data, threads)
