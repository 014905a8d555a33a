"""Accepting a training job, and waiting for any job."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from time import monotonic

from fastapi.concurrency import run_in_threadpool
from pydantic import Field, field_validator

from fitline.api.service import Service
from fitline.cancellation import checkpoint
from fitline.errors import Notice
from fitline.forecasting.jobs import plan_job
from fitline.forecasting.plan import ForecastPlan
from fitline.forecasting.request import ForecastingRequest
from fitline.learning.plan import Plan
from fitline.logs import log
from fitline.store import datasets, jobs, models
from fitline.store.baselines import load_baseline
from fitline.store.errors import Unavailable
from fitline.store.jobs import Job, NewJob
from fitline.store.store import Store

MIN_POLL_S = 0.005
MAX_POLL_S = 0.1
LONG_JOB_S = 1800
MAX_SMALL_CELLS = 1_000_000


class JobRequest(ForecastingRequest):
    dataset: str = Field(description="The id of the dataset to learn from.")
    name: str | None = Field(
        default=None, description="The winner becomes the next version of this name."
    )
    baseline: str | None = Field(
        default=None, description="A model to compare with, on the test rows that neither saw."
    )

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(rf"(?!(ds|job|mdl)_){models.WORD}", name):
            raise ValueError(
                "a name is a letter or digit, then up to 99 letters, digits, '.', '_' and '-', "
                "and does not start with 'ds_', 'job_' or 'mdl_'"
            )
        return name


def submit(store: Store, request: JobRequest, idempotency_key: str | None = None) -> Job:
    """Check all that can be checked without fitting, and queue the job. This loads the table."""
    record = request.model_dump(mode="json")
    # A retry must find its job even where the dataset has since been deleted.
    if idempotency_key and (earlier := jobs.repeated(store, "train", record, idempotency_key)):
        return earlier
    dataset = datasets.get(store, request.dataset)
    test_id = request.test.dataset if request.test else None
    test = None if test_id is None else datasets.load(store, datasets.get(store, test_id))
    baseline = None if request.baseline is None else models.resolve(store, request.baseline)
    compared = load_baseline(store, baseline) if baseline else None
    plan = plan_job(request, datasets.load(store, dataset), test, compared)
    new = NewJob(
        kind="train",
        request=record,
        estimated_s=plan.estimated_s,
        dataset=dataset.id,
        test_dataset=test_id,
        input_model=baseline.id if baseline else None,
        name=request.name,
        budget_s=request.budget_s,
        warnings=plan.warnings + _length_notices(plan),
    )
    return jobs.enqueue(store, new, idempotency_key)


def _length_notices(plan: Plan | ForecastPlan) -> list[Notice]:
    if plan.estimated_s < LONG_JOB_S or plan.request.budget_s is not None:
        return []
    detail = (
        f"This job needs about {plan.estimated_s / 3600:,.1f} hours of one core. If that is more "
        "than you meant, cancel it, and search less or set time_budget_s."
    )
    return [Notice(code="long_job", detail=detail)]


async def accept(service: Service, dataset: str, queue: Callable[[], Job]) -> Job:
    """Check and queue a job on a thread. One on a small dataset waits for none on a large one."""
    cells = await run_in_threadpool(datasets.count_cells, service.store, dataset)
    job = await service.pools.run("plan", queue, is_small=cells <= MAX_SMALL_CELLS)
    log("job_accepted", job_id=job.id)
    return job


async def follow(service: Service, job: Job, for_s: float = float("inf")) -> AsyncIterator[Job]:
    """The job, and then each change of it, until it ends, the time is up or the service stops."""
    started = monotonic()
    yield job
    while not (job.has_ended or service.is_stopping) and (age := monotonic() - started) < for_s:
        await asyncio.sleep(min(max(age / 30, MIN_POLL_S), MAX_POLL_S, for_s - age))
        checkpoint()
        if (now := await run_in_threadpool(jobs.get, service.store, job.id)) != job:
            yield (job := now)


async def wait_for(service: Service, job: Job, seconds: float) -> Job:
    """The job once it has ended, or as it is when the time is up."""
    with suppress(Unavailable):  # The job is accepted, so an outage must not look like a refusal.
        async for change in follow(service, job, seconds):
            job = change
    return job
