import io
from collections.abc import Iterator
from functools import partial
from typing import Annotated, Literal

import polars as pl
from fastapi import APIRouter, Header, Response
from fastapi.responses import StreamingResponse

from fitline.api.body_schemas import FILE
from fitline.api.file_response import OpenFileResponse
from fitline.api.routes.jobs import IdempotencyKey, JobDep, Wait
from fitline.api.service import Ref, ServiceDep, StoreDep
from fitline.api.serving.model_cache import cache_of
from fitline.api.serving.replies import CSV, PARQUET, preferred
from fitline.api.training import accept, wait_for
from fitline.errors import Conflict, NotFound
from fitline.store import datasets, jobs, models
from fitline.store.jobs import Job, NewJob
from fitline.store.store import Store
from fitline.tables.write import write_csv
from fitline.worker.tasks import batch
from fitline.worker.tasks.batch import BatchRequest

router = APIRouter(tags=["Predictions"])

READ_S_A_CELL = 5e-8


@router.post("/models/{ref}/batches", status_code=202)
async def create_batch(
    service: ServiceDep,
    ref: Ref,
    request: BatchRequest,
    response: Response,
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """Queue a job that predicts for a stored dataset.

    Its `result` has `metrics`, where the dataset has the target, and each feature's `drift`.
    """
    queue = partial(_submit, service.store, ref, request, idempotency_key)
    job = await accept(service, request.dataset, queue)
    response.headers["Location"] = f"/jobs/{job.id}"
    return await wait_for(service, job, wait)


@router.get(
    "/jobs/{id}/output",
    response_class=Response,
    responses={200: {"content": {CSV: FILE, PARQUET: FILE}}},
)
def get_job_output(
    store: StoreDep,
    job: JobDep,
    format: Literal["csv", "parquet"] | None = None,
    accept: Annotated[str, Header(include_in_schema=False)] = "",
) -> Response:
    """A batch's predictions, in row order: CSV, unless `format` or `Accept` says Parquet."""
    if job.kind != "batch":
        raise NotFound("no_output", "Only a job from POST /models/{ref}/batches has an output.")
    if job.output is None:
        detail = f"The job is {job.status}. Its output is there once it has succeeded."
        raise Conflict("job_not_succeeded", detail)
    file = store.files.open(job.output)
    format = format or ("csv" if preferred(accept, (CSV, PARQUET)) == CSV else "parquet")
    headers = {"Content-Disposition": f'attachment; filename="{job.id}.{format}"'}
    if format == "parquet":
        return OpenFileResponse(file, headers, PARQUET)
    with file:
        return StreamingResponse(_as_csv(pl.scan_parquet(file)), headers=headers, media_type=CSV)


def _submit(store: Store, ref: str, request: BatchRequest, idempotency_key: str | None) -> Job:
    record = request.model_dump() | {"model": ref}
    if idempotency_key and (earlier := jobs.repeated(store, "batch", record, idempotency_key)):
        return earlier
    model, dataset = models.resolve(store, ref), datasets.get(store, request.dataset)
    loaded = cache_of(store).wait_for(model)
    batch.check(store, dataset, loaded.predictor, request)
    seconds = loaded.seconds_for(dataset.rows, request.interval, request.quantiles)
    seconds += READ_S_A_CELL * dataset.rows * len(model.features)
    new = NewJob("batch", record, seconds, dataset=dataset.id, input_model=model.id)
    return jobs.enqueue(store, new, idempotency_key)


def _as_csv(rows: pl.LazyFrame) -> Iterator[bytes]:
    start = 0
    while len(chunk := rows.slice(start, datasets.ROW_GROUP_ROWS).collect()):
        text = io.BytesIO()
        write_csv(chunk, text, header=not start)
        yield text.getvalue()
        start += len(chunk)
