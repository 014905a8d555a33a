"""One attempt at a job: watch its child, keep its lease, and record how it ends."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from threading import Event

from fitline.errors import Conflict, Problem
from fitline.learning.request import TrainingRequest
from fitline.learning.results import CUT_SHORT, Failure
from fitline.logs import log
from fitline.store import queue
from fitline.store.errors import Unavailable
from fitline.store.jobs import Job
from fitline.store.queue import LeaseLost, Result, Step
from fitline.store.store import Store
from fitline.store.sweep import sweep_orphans
from fitline.worker.child import Child, Died

WATCH_EVERY_S = 0.05
SAVE_EVERY_S = 0.25
OVERTIME_S = 1.0

# None means that the worker is stopping.
Ending = Result | Problem | Died | None


@dataclass
class Attempt:
    store: Store
    job: Job
    child: Child
    memory_cap: int
    stopping: Event
    _unsaved: Step | None = None
    _renewed_at: float = 0

    def run(self) -> None:
        log("job_started", job_id=self.job.id, kind=self.job.kind, attempt=self.job.attempt)
        started = time.monotonic()
        code = None
        try:
            try:
                ending = self._watch()
            finally:
                if self.child.is_busy:
                    self.child.kill()
            code = ending.code if isinstance(ending, Problem) else None
            event = self._record_patiently(ending)
        except LeaseLost:
            event = "job_withdrawn"
        log(event, job_id=self.job.id, code=code, seconds=round(time.monotonic() - started, 3))
        with suppress(Unavailable):
            sweep_orphans(self.store, self.job.id)

    def _watch(self) -> Ending:
        watched_at = saved_at = self._renewed_at = time.monotonic()
        deadline = watched_at + self.job.budget_s if self.job.budget_s else None
        fallback: Result | None = None
        # The first model of `auto` is little work, so only a busy machine makes it late.
        waits_for_a_model = self.job.kind == "train" and _is_auto(self.job)
        self.child.begin(self.job, deadline)
        while not self.stopping.is_set():
            match message := self.child.receive(WATCH_EVERY_S):
                case Step():
                    earlier = self._unsaved.candidates if self._unsaved else []
                    self._unsaved = replace(message, candidates=earlier + message.candidates)
                case Result(final=False):
                    fallback = message
                case MemoryError():
                    return self._out_of_memory()
                case Result() | Problem() | Died():
                    return message
            now = time.monotonic()
            can_end = fallback or (message is None and not waits_for_a_model)
            if deadline and now > deadline + OVERTIME_S and can_end:
                return self._out_of_time(fallback)
            if now >= watched_at + WATCH_EVERY_S:
                watched_at = now
                if self.child.memory_bytes() > self.memory_cap:
                    return self._out_of_memory()
            if now >= saved_at + SAVE_EVERY_S:
                self._keep_lease()
                saved_at = time.monotonic()
        return None

    def _keep_lease(self) -> None:
        # The fit goes on through an outage. If the lease lapses meanwhile, a later write finds out.
        with suppress(Unavailable):
            now = time.monotonic()
            if self._unsaved or now > self._renewed_at + self.store.settings.lease_s / 5:
                queue.renew(self.store, self.job, self._unsaved)
                self._unsaved, self._renewed_at = None, now
            else:
                queue.check_lease(self.store, self.job)

    def _record_patiently(self, ending: Ending) -> str:
        while True:
            try:
                return self._record(ending)
            except Unavailable as outage:
                log("job_unrecorded", logging.WARNING, job_id=self.job.id, code=outage.code)
                if self.stopping.wait(1):
                    return "job_left"

    def _record(self, ending: Ending) -> str:
        store, job, step = self.store, self.job, self._unsaved
        match ending:
            case None:
                queue.hand_back(store, job, step)
                return "job_handed_back"
            case Result():
                try:
                    queue.succeed(store, job, ending, step)
                except Conflict as conflict:
                    return self._record(conflict)
                return "job_succeeded"
            case Died():
                detail = (
                    f"The job's process died {queue.MAX_CRASHES} times, last with exit code "
                    f"{ending.exit_code}. If memory ran out, use fewer rows or a smaller model."
                )
                queue.retry(store, job, Failure(code="crashed", detail=detail), step, crashed=True)
                return "job_crashed"
            case Unavailable():
                queue.retry(store, job, _failure(ending), step, crashed=False)
                return "job_put_off"
            case _:
                queue.fail(store, job, _failure(ending), step)
                return "job_failed"

    def _out_of_time(self, fallback: Result | None) -> Ending:
        if fallback is None:
            detail = f"No model was ready within {self.job.budget_s:g} s. Raise time_budget_s."
            return Problem("time_limit", detail)
        return replace(fallback, warnings=[*fallback.warnings, CUT_SHORT])

    def _out_of_memory(self) -> Problem:
        return Problem(
            "memory_limit",
            f"The job needed more than its {self.memory_cap / 2**20:,.0f} MiB of memory. "
            "Use fewer rows or a smaller model, or raise FITLINE_JOB_MEMORY_BYTES.",
        )


def _is_auto(job: Job) -> bool:
    return TrainingRequest.model_validate(job.request, extra="ignore").is_auto


def _failure(problem: Problem) -> Failure:
    return Failure(code=problem.code, detail=problem.detail)
