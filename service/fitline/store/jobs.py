"""Jobs as their users see them. A worker's side is in `queue`."""

import time
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field, JsonValue, computed_field
from sqlalchemy import Connection, RowMapping, func, or_, select

from fitline.errors import Conflict, Notice, quoted
from fitline.learning.results import Candidate, Failure
from fitline.store import names, schema, workers
from fitline.store.errors import QueueFull
from fitline.store.files import StoredFile
from fitline.store.idempotency import Idempotency, forget_keys
from fitline.store.rows import Page, Paging, by_offset, new_id, newest_first, row_by_id
from fitline.store.schema import jobs
from fitline.store.store import SETTLE_S, Store, despite_full_disk

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]

ACTIVE = ("queued", "running")
IS_ACTIVE = or_(*(jobs.c.status == status for status in ACTIVE))
NO_WORKER = Notice(
    code="no_worker",
    detail="No worker is alive, so the job waits. Unless one is starting, see the service's log, "
    "or run `fitline worker`.",
)


class JobProgress(BaseModel):
    done: int
    total: int


class Job(BaseModel):
    id: str
    kind: str = Field(description="`train`, or what else the job does, such as `batch`.")
    status: Status
    queue_position: int | None = Field(
        default=None, description="While it is queued; 1 is next. A short job may go sooner."
    )
    estimated_s: float = Field(description="Roughly the seconds of one core that it takes.")
    progress: JobProgress
    models: list[str] = Field(description="Each compared regressor's best, best first.")
    error: Failure | None
    warnings: list[Notice]
    result: dict[str, JsonValue] | None = Field(description="What a job of another kind found.")
    dataset: str | None
    request: dict[str, JsonValue]
    attempt: int = Field(description="How many times a worker has started the job.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    name: str | None = Field(exclude=True)
    test_dataset: str | None = Field(exclude=True)
    input_model: str | None = Field(exclude=True)
    budget_s: float | None = Field(exclude=True)
    output: StoredFile | None = Field(exclude=True)

    @computed_field(description="The first of `models`.")  # type: ignore[prop-decorator]
    @property
    def model(self) -> str | None:
        return self.models[0] if self.models else None

    @property
    def has_ended(self) -> bool:
        return self.status not in ACTIVE


@dataclass(frozen=True)
class NewJob:
    """`kind` names a module of `worker.tasks`. The inputs cannot be deleted until the job ends."""

    kind: str
    request: dict[str, Any]
    estimated_s: float
    dataset: str | None = None
    test_dataset: str | None = None
    input_model: str | None = None
    name: str | None = None
    budget_s: float | None = None
    warnings: list[Notice] = field(default_factory=list)


def enqueue(store: Store, new: NewJob, idempotency_key: str | None = None) -> Job:
    once = Idempotency(idempotency_key, new.kind, new.request)
    with store.db.write() as connection:
        if not (id_ := once.made_earlier(connection)):
            _check_admission(store, connection, new)
            id_ = new_id("job")
            insert = jobs.insert().values(id=id_, status="queued", created_at=store.db.now)
            connection.execute(insert, vars(new))
            drop_checkpoints(connection, id_)
            once.record(connection, id_)
        return _get(store, connection, id_)


def repeated(store: Store, kind: str, request: dict[str, Any], key: str | None) -> Job | None:
    """The job that an earlier request with this idempotency key made."""
    with store.db.read() as connection:
        id_ = Idempotency(key, kind, request).made_earlier(connection)
        return _get(store, connection, id_) if id_ else None


def get(store: Store, id_: str) -> Job:
    with store.db.read() as connection:
        return _get(store, connection, id_)


def page(
    store: Store,
    paging: Paging,
    *,
    status: Status | None = None,
    kind: str | None = None,
    dataset: str | None = None,
    input_model: str | None = None,
) -> Page[Job]:
    with store.db.read() as connection:
        return newest_first(
            connection,
            jobs,
            paging,
            lambda rows: _build(store, connection, rows),
            status=status,
            kind=kind,
            dataset=dataset,
            input_model=input_model,
        )


def candidates(store: Store, id_: str, start: int = 0, count: int | None = None) -> list[Candidate]:
    """What a job has tried, best first."""
    table = schema.candidates
    query = select(table.c.candidate).where(table.c.job == id_)
    query = query.order_by(table.c.loss.nulls_last(), table.c.seq).offset(start).limit(count)
    with store.db.read() as connection:
        row_by_id(connection, jobs, id_, jobs.c.id)
        return [Candidate.model_validate(saved) for saved in connection.scalars(query)]


def saved_candidates(store: Store, id_: str) -> list[Candidate]:
    """With their checkpoints, for a job that resumes."""
    table = schema.candidates
    query = select(table.c.candidate, table.c.checkpoint).where(table.c.job == id_)
    with store.db.read() as connection:
        return [Candidate(**saved, checkpoint=kept) for saved, kept in connection.execute(query)]


def drop_checkpoints(connection: Connection, id_: str) -> None:
    table = schema.candidates
    kept = table.update().where(table.c.job == id_, table.c.checkpoint.is_not(None))
    connection.execute(kept.values(checkpoint=None))


def candidate_page(store: Store, id_: str, paging: Paging) -> Page[Candidate]:
    return by_offset(paging, lambda start, count: candidates(store, id_, start, count))


@despite_full_disk
def cancel(store: Store, id_: str, idempotency_key: str | None = None) -> Job:
    """End a job now. Its worker notices, and kills the fit. A job that has ended is left alone."""
    once = Idempotency(idempotency_key, "cancel", {"job": id_})
    with store.db.write() as connection:
        if not once.made_earlier(connection):
            row_by_id(connection, jobs, id_, jobs.c.id)
            update = jobs.update().where(jobs.c.id == id_, IS_ACTIVE)
            connection.execute(update.values(status="cancelled", finished_at=store.db.now))
            drop_checkpoints(connection, id_)
            once.record(connection, id_)
    return get(store, id_)


@despite_full_disk
def delete(store: Store, id_: str) -> None:
    """Forget a job, its candidates and its output. Its models stay."""
    with store.db.write() as connection:
        job = Job.model_validate(row_by_id(connection, jobs, id_))
        if not job.has_ended:
            raise Conflict("job_not_ended", f"The job is {job.status}. Cancel it first.")
        connection.execute(jobs.delete().where(jobs.c.id == id_))
        forget_keys(connection, id_)
    if job.output:
        store.files.remove(job.output.key)


def needing(connection: Connection, input_id: str) -> str | None:
    """The id of a job that has yet to finish with this dataset or model."""
    inputs = (jobs.c.dataset, jobs.c.test_dataset, jobs.c.input_model)
    uses_it = or_(*(column == input_id for column in inputs))
    job: str | None = connection.scalar(select(jobs.c.id).where(IS_ACTIVE, uses_it).limit(1))
    return job


def _check_admission(store: Store, connection: Connection, new: NewJob) -> None:
    for dataset in filter(None, (new.dataset, new.test_dataset)):
        row_by_id(connection, schema.datasets, dataset, schema.datasets.c.id)
    if new.input_model:
        row_by_id(connection, schema.models, new.input_model, schema.models.c.id)
    if new.name:
        target = new.request["target"]
        names.check_live_target(connection, new.name, target)
        namesakes = select(jobs.c.id, jobs.c.request).where(IS_ACTIVE, jobs.c.name == new.name)
        if other := connection.execute(namesakes.order_by(jobs.c.seq).limit(1)).first():
            holder = f"The model {quoted(new.name)}, which {other.id} is to store,"
            names.check_target(target, other.request["target"], holder)
    waiting = connection.execute(select(func.count()).where(jobs.c.status == "queued"))
    if waiting.scalar_one() >= (most := store.settings.max_queued_jobs):
        raise QueueFull("queue_full", f"{most} jobs are waiting already. Try again later.")


def _get(store: Store, connection: Connection, id_: str) -> Job:
    return _build(store, connection, [row_by_id(connection, jobs, id_)])[0]


def _build(store: Store, connection: Connection, rows: Sequence[RowMapping]) -> list[Job]:
    _settle(store, connection, rows)
    built = {row["seq"]: Job.model_validate(row) for row in rows}
    if queued := [seq for seq, job in built.items() if job.status == "queued"]:
        ahead = select(jobs.c.seq).where(jobs.c.status == "queued", jobs.c.seq < max(queued))
        queue = sorted(connection.scalars(ahead))
        has_worker = connection.scalar(workers.alive(store))
        for seq in queued:
            built[seq].queue_position = bisect_left(queue, seq) + 1
            built[seq].warnings += [] if has_worker else [NO_WORKER]
    return list(built.values())


def _settle(store: Store, connection: Connection, rows: Sequence[RowMapping]) -> None:
    """Hold back news of a name's new version until every process would serve it."""
    named = [row["finished_at"] for row in rows if row["name"] and row["status"] == "succeeded"]
    if named:
        age = connection.execute(select(store.db.now)).scalar_one() - max(named)
        time.sleep(min(SETTLE_S, max(0, SETTLE_S - age)))
