"""Starting a training job from a form, and its progress and leaderboard."""

from functools import partial
from typing import Any

from fastapi import Request, Response
from starlette.datastructures import FormData

from fitline.api.body_schemas import checked
from fitline.api.routes.jobs import JobDep
from fitline.api.service import PagingDep, ServiceDep, StoreDep
from fitline.api.training import JobRequest, accept, submit, wait_for
from fitline.charts.searches import job_plots
from fitline.errors import BadInput, NotFound
from fitline.store import jobs, models
from fitline.store.rows import Paging
from fitline.web.rendering import FormDep, go_to, page, page_router

# A quick job then opens with its result, not with a flash of progress.
FIRST_WAIT_S = 0.5

router = page_router()


@router.get("/ui/jobs")
def jobs_page(request: Request, store: StoreDep, paging: PagingDep) -> Response:
    return page(request, "list", kind="jobs", listed=jobs.page(store, paging, kind="train"))


@router.post("/ui/datasets/{id}/train")
async def train_from_page(service: ServiceDep, id: str, form: FormDep) -> Response:
    job = await accept(service, id, partial(submit, service.store, _job_request(id, form)))
    await wait_for(service, job, FIRST_WAIT_S)
    return go_to(f"/ui/jobs/{job.id}")


@router.get("/ui/jobs/{id}")
def job_page(request: Request, store: StoreDep, job: JobDep, paging: PagingDep) -> Response:
    if job.kind != "train":
        raise NotFound("no_page", f"This job trains no model. GET /jobs/{job.id} describes it.")
    kept = models.page(store, Paging(limit=len(job.models) or 1), job=job.id).items
    plots = job_plots(jobs.candidates(store, job.id)) if job.has_ended else []
    # Auto tries unlike models, not steps of one parameter, so it has no curve worth showing.
    is_auto = job.request["regressor"] == "auto" and not job.request["compare"]
    return page(
        request,
        "job",
        job=job,
        models=sorted(kept, key=lambda model: job.models.index(model.id)) if job.models else [],
        candidates=jobs.candidate_page(store, job.id, paging),
        plots=[kind for kind in plots if kind == "comparison" or not is_auto],
        first_rank=(paging.cursor or 0) + 1,
    )


@router.post("/ui/jobs/{id}/cancel")
def cancel_from_page(store: StoreDep, id: str) -> Response:
    return go_to(f"/ui/jobs/{jobs.cancel(store, id).id}")


def _job_request(dataset: str, form: FormData) -> JobRequest:
    given = {name: value for name, value in form.items() if value}
    fields: dict[str, Any] = {
        name: given[name] for name in ("target", "name", "metric", "time_budget_s") if name in given
    }
    regressor = given.get("regressor", "auto")
    fields["compare" if regressor == "all" else "regressor"] = regressor
    fields["exclude"] = [name for name in form.getlist("exclude") if name != given.get("target")]
    fields["cv"] = {"method": given.get("validation", "kfold"), "folds": given.get("folds", 5)}
    if given.get("validation") in ("time", "group"):
        fields["cv"]["column"] = given.get("column")
    try:
        if percent := float(str(given.get("test_percent", 0))):
            fields["test"] = {"fraction": percent / 100}
    except ValueError:
        raise BadInput("invalid_request", "The test share is a percentage, such as 20.") from None
    return checked(JobRequest, fields | {"dataset": dataset})
