"""The jobs table as a queue. A claim raises `attempt`, and every later write must match it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, and_, case, func, select
from sqlalchemy.dialects import postgresql, sqlite

from fitline.errors import Notice
from fitline.learning.results import Candidate, Failure
from fitline.store import schema
from fitline.store.files import StoredFile
from fitline.store.jobs import IS_ACTIVE, Job, drop_checkpoints
from fitline.store.models import NewModel, add_models
from fitline.store.schema import jobs
from fitline.store.store import Store

MAX_CRASHES = 3
MAX_SETBACKS = 10
LONGEST_PAUSE_S = 60
ABANDONED = Failure(
    code="worker_lost",
    detail=f"The job lost its worker {MAX_SETBACKS} times. See the workers' logs, then resubmit.",
)


class LeaseLost(Exception):
    """The job was cancelled, or another worker has it now."""


@dataclass
class Step:
    """How far a job has come, and the candidates scored since its last step."""

    done: int
    total: int
    candidates: list[Candidate] = field(default_factory=list)


@dataclass
class Result:
    """What a job made. One that is not `final` is kept only if the time budget ends first."""

    result: dict[str, Any] | None = None
    output: StoredFile | None = None
    models: list[NewModel] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    final: bool = True


def claim(store: Store, longest_s: float | None = None) -> Job | None:
    """Lease the oldest job that nobody holds, or the shortest of those within `longest_s`."""
    now = store.db.now
    free = _free_job(now)
    if longest_s is not None:
        free = free.where(jobs.c.estimated_s <= longest_s).order_by(jobs.c.estimated_s)
    # Idle workers ask often, so they look before they lock.
    with store.db.read() as connection:
        if connection.scalar(free) is None:
            return None
    first = free.order_by(jobs.c.seq).with_for_update(skip_locked=True).correlate(None)
    update = jobs.update().where(jobs.c.id == first.scalar_subquery())
    update = update.values(
        status="running",
        attempt=jobs.c.attempt + 1,
        setbacks=jobs.c.setbacks + case((jobs.c.status == "running", 1), else_=0),
        held_until=now + store.settings.lease_s,
        started_at=func.coalesce(jobs.c.started_at, now),
    )
    with store.db.write(alone=False) as connection:
        row = connection.execute(update.returning(jobs)).mappings().first()
    if row is None:
        return None
    job = Job.model_validate(row)
    if row["setbacks"] < MAX_SETBACKS:
        return job
    fail(store, job, ABANDONED)
    return None


def check_lease(store: Store, job: Job) -> None:
    with store.db.read() as connection:
        if connection.scalar(select(jobs.c.id).where(_is_held(job))) is None:
            raise LeaseLost


def renew(store: Store, job: Job, step: Step | None = None) -> None:
    """Extend the lease, and save the progress that there is."""
    with _holding(store, job, held_until=store.db.now + store.settings.lease_s) as connection:
        _save(store, connection, job, step)


def succeed(store: Store, job: Job, result: Result, step: Step | None = None) -> None:
    """Raises `Conflict`, and records nothing, where the job's name now has another target."""
    with _holding(store, job, alone=True, status="succeeded") as connection:
        _save(store, connection, job, step)
        ids, notices = add_models(store, connection, job, result.models)
        warnings = list(dict.fromkeys([*job.warnings, *result.warnings, *notices]))
        made = {"models": ids, "result": result.result, "output": result.output}
        update = jobs.update().where(jobs.c.id == job.id)
        connection.execute(update.values(**made, warnings=warnings, finished_at=store.db.now))


def fail(store: Store, job: Job, error: Failure, step: Step | None = None) -> None:
    with _holding(store, job, status="failed", error=error, finished_at=store.db.now) as connection:
        _save(store, connection, job, step)


def hand_back(store: Store, job: Job, step: Step | None = None) -> None:
    """Let another worker go on with the job at once."""
    with _holding(store, job, status="queued", held_until=0) as connection:
        _save(store, connection, job, step)


def retry(store: Store, job: Job, error: Failure, step: Step | None, *, crashed: bool) -> None:
    """Queue the job again after a crash or an outage, or fail it where it has had too many."""
    counter, most = (jobs.c.crashes, MAX_CRASHES) if crashed else (jobs.c.setbacks, MAX_SETBACKS)
    with store.db.read() as connection:
        count = (connection.scalar(select(counter).where(jobs.c.id == job.id)) or 0) + 1
    if count >= most:
        fail(store, job, error, step)
        return
    pause_s = 0 if crashed else min(2 ** (count - 1), LONGEST_PAUSE_S)
    values = {"status": "queued", "held_until": store.db.now + pause_s, counter.name: count}
    with _holding(store, job, alone=False, **values) as connection:
        _save(store, connection, job, step)


@lru_cache(maxsize=1)
def _free_job(now: ColumnElement[float]) -> Select[Any]:
    # Building the query costs an idle worker more than running it.
    return select(jobs.c.id).where(IS_ACTIVE, jobs.c.held_until <= now).limit(1)


def _is_held(job: Job) -> ColumnElement[bool]:
    return and_(jobs.c.id == job.id, jobs.c.attempt == job.attempt, jobs.c.status == "running")


@contextmanager
def _holding(store: Store, job: Job, alone: bool = False, **values: Any) -> Iterator[Connection]:
    """A transaction that sets `values` on the job, if this attempt still holds it."""
    with store.db.write(alone=alone) as connection:
        if not connection.execute(jobs.update().where(_is_held(job)).values(values)).rowcount:
            raise LeaseLost
        yield connection
        if values.get("status") in ("succeeded", "failed"):
            drop_checkpoints(connection, job.id)


def _save(store: Store, connection: Connection, job: Job, step: Step | None) -> None:
    if step is None:
        return
    progress = {"done": step.done, "total": step.total}
    connection.execute(jobs.update().where(jobs.c.id == job.id).values(progress=progress))
    if step.candidates:
        insert = (sqlite if store.db.is_sqlite else postgresql).insert(schema.candidates)
        replace = {name: insert.excluded[name] for name in ("loss", "candidate", "checkpoint")}
        upsert = insert.on_conflict_do_update(index_elements=["job", "key"], set_=replace)
        connection.execute(upsert, _candidate_rows(job, step.candidates))


def _candidate_rows(job: Job, scored: Sequence[Candidate]) -> list[dict[str, Any]]:
    latest = {candidate.key: candidate for candidate in scored}
    return [
        {
            "job": job.id,
            "key": key,
            "loss": each.loss,
            "candidate": each,
            "checkpoint": each.checkpoint,
        }
        for key, each in latest.items()
    ]
