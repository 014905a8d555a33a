"""The process that a job runs in. Killing it is the one sure way to stop a fit."""

import logging
import multiprocessing
import signal
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from multiprocessing.connection import Connection

import psutil

from fitline.errors import Problem
from fitline.logs import log, set_up_logs
from fitline.settings import Settings
from fitline.store.jobs import Job
from fitline.store.queue import Result, Step
from fitline.store.store import Store
from fitline.worker.machine import end_with_parent
from fitline.worker.tasks import Task

LONGEST_REASON = 500
# A child that was made for a waiting job has heard of it by now.
BIRTH_PAUSE_S = 0.02

_forks = multiprocessing.get_context("forkserver")


@dataclass(frozen=True)
class Died:
    exit_code: int | None


Message = Step | Result | Problem | MemoryError | Died


class Child:
    def __init__(self, settings: Settings, cores: int) -> None:
        _forks.set_forkserver_preload(["fitline.worker.preload"])
        self._pipe, far_end = _forks.Pipe()
        self._process = _forks.Process(target=_serve, args=(far_end, settings, cores))
        with far_end:
            self._process.start()
        # Unlike `_process`, this can still reach the child if the fork server has been killed.
        self._handle = psutil.Process(self._process.pid)
        self._newborn_bytes = self.memory_bytes()
        self.is_busy = False

    def begin(self, job: Job, deadline: float | None) -> None:
        self.is_busy = True
        with suppress(OSError):  # `receive` reports a death.
            self._pipe.send((job, deadline))

    def receive(self, timeout_s: float) -> Message | None:
        try:
            message: Message | None = self._pipe.recv() if self._pipe.poll(timeout_s) else None
        except (EOFError, OSError):
            self._process.join(1)
            return Died(self._process.exitcode)
        if isinstance(message, Problem) or (isinstance(message, Result) and message.final):
            self.is_busy = False
        return message

    def memory_bytes(self) -> int:
        try:
            return self._handle.memory_info().rss
        except psutil.Error:
            return 0

    def grown_bytes(self) -> int:
        return self.memory_bytes() - self._newborn_bytes

    def is_ready(self) -> bool:
        return not (self.is_busy or self._pipe.closed or self._pipe.poll())

    def kill(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self._handle.kill()
        self._process.join()
        self._pipe.close()


def _serve(pipe: Connection, settings: Settings, cores: int) -> None:
    # A signal to the whole process group is for the worker, which hands the job back.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    end_with_parent(signal.SIGKILL)
    set_up_logs(settings.log_level)
    store = Store(settings)
    with suppress(EOFError, ConnectionError):
        if not pipe.poll(BIRTH_PAUSE_S):
            import_module("fitline.worker.rehearsal").rehearse(store)
        while True:
            job, deadline = pipe.recv()
            pipe.send(_run(pipe, Task(store, job, cores, deadline)))


def _run(pipe: Connection, task: Task) -> Message:
    """Send the task's news as it comes, and give its last word."""
    try:
        last = None
        for message in import_module(f"fitline.worker.tasks.{task.job.kind}").run(task):
            if isinstance(message, Result) and message.final:
                last = message
            else:
                pipe.send(message)
        return last or Result()
    except Problem as problem:
        return problem
    except MemoryError:
        return MemoryError()
    except Exception as error:
        log("job_raised", logging.ERROR, error, job_id=task.job.id)
        reason = f"{type(error).__name__}: {error}"[:LONGEST_REASON]
        return Problem("job_error", f"The job stopped with {reason}")
