from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent

from fitline.api.service import PagingDep, ServiceDep, StoreDep
from fitline.api.training import JobRequest, accept, follow, submit, wait_for
from fitline.errors import Problem
from fitline.learning.results import Candidate
from fitline.store import jobs
from fitline.store.jobs import Job, Status
from fitline.store.rows import Page

router = APIRouter(prefix="/jobs", tags=["Jobs"])


def _job(store: StoreDep, id: str) -> Job:
    return jobs.get(store, id)


JobDep = Annotated[Job, Depends(_job)]
Wait = Annotated[
    float, Query(ge=0, le=60, description="Hold the reply up to this many seconds for the end.")
]
IdempotencyKey = Annotated[
    str | None,
    Header(
        min_length=1,
        max_length=255,
        description="A retry with this key gets what the first request made, and changes nothing.",
    ),
]


@router.post("", status_code=202)
async def create_job(
    service: ServiceDep,
    request: JobRequest,
    response: Response,
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Queue a training job. Its `status`, not the HTTP code, says how it went."""
    queue = partial(submit, service.store, request, idempotency_key)
    job = await accept(service, request.dataset, queue)
    response.headers["Location"] = f"/jobs/{job.id}"
    return await wait_for(service, job, wait)


@router.get("")
def list_jobs(
    store: StoreDep,
    paging: PagingDep,
    status: Status | None = None,
    kind: str | None = None,
    dataset: str | None = None,
) -> Page[Job]:
    """Newest first."""
    return jobs.page(store, paging, status=status, kind=kind, dataset=dataset)


@router.get("/{id}")
async def get_job(service: ServiceDep, job: JobDep, wait: Wait = 0) -> Job:
    return await wait_for(service, job, wait)


@router.get("/{id}/candidates")
def list_candidates(store: StoreDep, id: str, paging: PagingDep) -> Page[Candidate]:
    """All that the job has tried, best first."""
    return jobs.candidate_page(store, id, paging)


@router.get("/{id}/events", response_class=EventSourceResponse)
async def follow_job(service: ServiceDep, job: JobDep) -> AsyncIterator[ServerSentEvent]:
    """Server-sent events: the job as it is now, and again at each change, until it ends."""
    with suppress(Problem):  # The client connects again, and is then told what is wrong.
        async for change in follow(service, job):
            yield ServerSentEvent(raw_data=change.model_dump_json())


@router.post("/{id}/cancel")
def cancel_job(store: StoreDep, id: str, idempotency_key: IdempotencyKey = None) -> Job:
    """A job that has already ended stays as it is."""
    return jobs.cancel(store, id, idempotency_key)


@router.delete("/{id}", status_code=204)
def delete_job(store: StoreDep, id: str) -> None:
    """Forget a job that has ended, with its candidates and output. Its models stay."""
    jobs.delete(store, id)
