"""Jobs as their users see them. A worker's side is in `queue`."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field, JsonValue, computed_field
from sqlalchemy import Connection, RowMapping, func, or_, select

from fitline.errors import BadInput, Conflict, Notice
from fitline.learning.results import Candidate, Failure
from fitline.store import schema
from fitline.store.errors import QueueFull
from fitline.store.files import StoredFile
from fitline.store.rows import Page, Paging, by_offset, new_id, newest_first, row_by_id
from fitline.store.schema import jobs
from fitline.store.store import SETTLE_S, Store

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]

ACTIVE = ("queued", "running")
IS_ACTIVE = or_(*(jobs.c.status == status for status in ACTIVE))


class JobProgress(BaseModel):
    done: int
    total: int


class Job(BaseModel):
    id: str
    kind: str = Field(description="`train`, or what else the job does, such as `batch`.")
    status: Status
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
    estimated_s: float = Field(exclude=True)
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
    with store.db.write() as connection:
        if earlier := _repeated(connection, new.kind, new.request, idempotency_key):
            return earlier
        for dataset in filter(None, (new.dataset, new.test_dataset)):
            row_by_id(connection, schema.datasets, dataset, schema.datasets.c.id)
        if new.input_model:
            row_by_id(connection, schema.models, new.input_model, schema.models.c.id)
        waiting = connection.execute(select(func.count()).where(jobs.c.status == "queued"))
        if waiting.scalar_one() >= (most := store.settings.max_queued_jobs):
            raise QueueFull("queue_full", f"{most} jobs are waiting already. Try again later.")
        insert = jobs.insert().values(created_at=store.db.now).returning(jobs)
        values = {"id": new_id("job"), "status": "queued", "idempotency_key": idempotency_key}
        return Job.model_validate(connection.execute(insert, vars(new) | values).mappings().one())


def repeated(store: Store, kind: str, request: dict[str, Any], key: str | None) -> Job | None:
    """The job that an earlier request with this idempotency key made."""
    with store.db.read() as connection:
        return _repeated(connection, kind, request, key)


def get(store: Store, id_: str) -> Job:
    with store.db.read() as connection:
        return _settled(store, connection, [row_by_id(connection, jobs, id_)])[0]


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
            lambda rows: _settled(store, connection, rows),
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


def candidate_page(store: Store, id_: str, paging: Paging) -> Page[Candidate]:
    return by_offset(paging, lambda start, count: candidates(store, id_, start, count))


def cancel(store: Store, id_: str) -> Job:
    """End a job now. Its worker notices, and kills the fit. A job that has ended is left alone."""
    with store.db.write() as connection:
        row_by_id(connection, jobs, id_, jobs.c.id)
        update = jobs.update().where(jobs.c.id == id_, IS_ACTIVE)
        connection.execute(update.values(status="cancelled", finished_at=store.db.now))
    return get(store, id_)


def delete(store: Store, id_: str) -> None:
    """Forget a job, its candidates and its output. Its models stay."""
    with store.db.write() as connection:
        job = Job.model_validate(row_by_id(connection, jobs, id_))
        if not job.has_ended:
            raise Conflict("job_not_ended", f"The job is {job.status}. Cancel it first.")
        connection.execute(jobs.delete().where(jobs.c.id == id_))
    if job.output:
        store.files.remove(job.output.key)


def needing(connection: Connection, input_id: str) -> str | None:
    """The id of a job that has yet to finish with this dataset or model."""
    inputs = (jobs.c.dataset, jobs.c.test_dataset, jobs.c.input_model)
    uses_it = or_(*(column == input_id for column in inputs))
    job: str | None = connection.scalar(select(jobs.c.id).where(IS_ACTIVE, uses_it).limit(1))
    return job


def _repeated(
    connection: Connection, kind: str, request: dict[str, Any], key: str | None
) -> Job | None:
    query = jobs.select().where(jobs.c.idempotency_key == key)
    if key is None or not (row := connection.execute(query).mappings().first()):
        return None
    if (row["kind"], row["request"]) != (kind, request):
        detail = f"This Idempotency-Key made {row['id']}, from another request. Use a new key."
        raise BadInput("idempotency_key_reused", detail)
    return Job.model_validate(row)


def _settled(store: Store, connection: Connection, rows: Sequence[RowMapping]) -> list[Job]:
    """Hold back news of a name's new version until every process would serve it."""
    named = [row["finished_at"] for row in rows if row["name"] and row["status"] == "succeeded"]
    if named:
        age = connection.execute(select(store.db.now)).scalar_one() - max(named)
        time.sleep(min(SETTLE_S, max(0, SETTLE_S - age)))
    return [Job.model_validate(row) for row in rows]
