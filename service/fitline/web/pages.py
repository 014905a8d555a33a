"""All the pages as one router, with the first page and the static files."""

from contextlib import suppress
from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import FileResponse

from fitline.api.service import StoreDep
from fitline.errors import NotFound
from fitline.store import datasets, jobs, models
from fitline.store.models import StoredModel
from fitline.store.rows import Page, Paging
from fitline.store.store import Store
from fitline.web import dataset_pages, job_pages, login, model_pages, report, uploads
from fitline.web.rendering import STATIC, page, page_router

RECENT = Paging(limit=5)

_home = page_router()


@_home.get("/")
def home_page(request: Request, store: StoreDep) -> Response:
    return page(
        request,
        "home",
        models=_winners(store),
        jobs=jobs.page(store, RECENT, kind="train"),
        datasets=datasets.page(store, RECENT),
    )


@_home.get("/ui/static/{name}")
def static_file(name: Literal["style.css", "page.js", "icon.svg"]) -> Response:
    # Pages add a digest of these files to their addresses, so a copy never goes stale.
    return FileResponse(STATIC / name, headers={"Cache-Control": "max-age=31536000"})


def _winners(store: Store) -> Page[StoredModel]:
    """The latest jobs' best models, which a comparison's other models would crowd out."""
    latest = jobs.page(store, RECENT, status="succeeded", kind="train")
    winners = []
    for job in latest.items:
        with suppress(NotFound):
            winners.append(models.resolve(store, str(job.model)))
    return Page(items=winners, next=latest.next)


router = APIRouter()
router.include_router(_home)
for _module in (login, uploads, dataset_pages, job_pages, model_pages, report):
    router.include_router(_module.router)
