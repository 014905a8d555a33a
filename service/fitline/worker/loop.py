"""The worker: claims jobs while it has room for them."""

import logging
import secrets
import signal
import socket
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from threading import Event, Thread

from fitline.logs import log, set_up_logs
from fitline.settings import Settings
from fitline.store import queue, workers
from fitline.store.errors import Unavailable
from fitline.store.store import Store
from fitline.store.sweep import sweep_machine, sweep_orphans
from fitline.worker.attempt import Attempt
from fitline.worker.child import Child
from fitline.worker.machine import usable_cores, usable_memory

POLL_S = 0.015
SWEEP_EVERY_S = 600
MEMORY_SHARE = 0.75
# A child keeps what it has allocated, so one that has grown by this much is replaced.
MAX_GROWTH_BYTES = 300 * 2**20
# Once every lane has been busy for PATIENCE_S, one more job may pass them: one of at most SHORT_S
# core-seconds, or a tenth as long as what is running. If it is not short, one may pass it too.
PATIENCE_S = 0.5
SHORT_S = 12.0
PASSING_LANES = 2


@dataclass
class Lane:
    child: Child | None = None
    attempt: Future[None] | None = None
    started_at: float = 0
    estimated_s: float = 0

    def is_busy(self) -> bool:
        return self.attempt is not None and not self.attempt.done()

    def age_s(self) -> float:
        return time.monotonic() - self.started_at

    def length_s(self) -> float:
        """The job's estimate, until it has outlasted that."""
        return max(self.estimated_s, self.age_s())


def run_worker(settings: Settings, jobs: int = 1) -> None:
    """Work until SIGTERM or SIGINT, then hand back the jobs that are running."""
    set_up_logs(settings.log_level)
    worker = Worker(Store(settings), jobs)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: Thread(target=worker.stopping.set).start())
    worker.run()


class Worker:
    def __init__(self, store: Store, jobs: int) -> None:
        settings = store.settings
        self.store = store
        self.stopping = Event()
        self._id = f"{secrets.token_hex(4)}@{socket.gethostname()}"
        self._cores = max(1, (settings.cores or usable_cores()) // jobs)
        self._memory_cap = settings.job_memory_bytes or int(MEMORY_SHARE * usable_memory() / jobs)
        self._lanes = [Lane() for _ in range(jobs)]
        self._passing_lanes = [Lane() for _ in range(PASSING_LANES)]
        self._threads = ThreadPoolExecutor(jobs + PASSING_LANES)

    def run(self) -> None:
        self._warm_child(self._lanes[0])
        log("worker_started", worker=self._id, jobs=len(self._lanes), cores_a_job=self._cores)
        lease_s = self.store.settings.lease_s
        for chore, every_s in ((self._report_alive, lease_s / 3), (self._sweep, SWEEP_EVERY_S)):
            Thread(target=self._repeat, args=(chore, every_s), daemon=True).start()
        self._repeat(self._fill_a_lane, POLL_S)
        self._threads.shutdown()
        for lane in (*self._lanes, *self._passing_lanes):
            if lane.child:
                lane.child.kill()
        with suppress(Unavailable):
            workers.report_alive(self.store, self._id, for_s=0)
        log("worker_stopped", worker=self._id)

    def _repeat(self, chore: Callable[[], None], every_s: float) -> None:
        while not self.stopping.is_set():
            try:
                chore()
            except Exception as error:
                is_outage = isinstance(error, Unavailable)
                code = getattr(error, "code", None)
                log("worker_hindered", logging.WARNING, None if is_outage else error, code=code)
                self.stopping.wait(1)
            self.stopping.wait(every_s)

    def _fill_a_lane(self) -> None:
        if lane := next((lane for lane in self._lanes if not lane.is_busy()), None):
            self._warm_child(lane)
            self._fill(lane)
        elif lane := next((lane for lane in self._passing_lanes if not lane.is_busy()), None):
            passing = [each.length_s() for each in self._passing_lanes if each.is_busy()]
            is_patient = min(each.age_s() for each in self._lanes) < PATIENCE_S
            if not is_patient and all(length_s > SHORT_S for length_s in passing):
                ahead_s = min([max(each.length_s() for each in self._lanes), *passing])
                self._fill(lane, max(SHORT_S, ahead_s / 10))

    def _fill(self, lane: Lane, longest_s: float | None = None) -> None:
        if job := queue.claim(self.store, longest_s):
            child = self._warm_child(lane)
            attempt = Attempt(self.store, job, child, self._memory_cap, self.stopping)
            lane.started_at, lane.estimated_s = time.monotonic(), job.estimated_s
            lane.attempt = self._threads.submit(_run, attempt)

    def _warm_child(self, lane: Lane) -> Child:
        if lane.child is None or not lane.child.is_ready():
            if lane.child:
                lane.child.kill()
            lane.child = Child(self.store.settings, self._cores)
        return lane.child

    def _report_alive(self) -> None:
        workers.report_alive(self.store, self._id, for_s=self.store.settings.lease_s)

    def _sweep(self) -> None:
        sweep_machine(self.store)
        if count := sweep_orphans(self.store):
            log("orphans_removed", files=count)


def _run(attempt: Attempt) -> None:
    try:
        attempt.run()
    except Exception as error:  # The lease lapses, and the job is claimed again.
        log("attempt_raised", logging.ERROR, error, job_id=attempt.job.id)
    if attempt.child.grown_bytes() > min(MAX_GROWTH_BYTES, attempt.memory_cap // 4):
        attempt.child.kill()
