"""A dataset's page: how it was read, what it looks like, and the form that trains on it."""

import math
import re
import unicodedata
from typing import Annotated, get_args

from fastapi import Query, Request, Response

from fitline.api.service import PagingDep, StoreDep
from fitline.charts.histograms import PANELS_A_PAGE
from fitline.learning.regressors import REGRESSORS
from fitline.learning.request import ErrorMetric
from fitline.store import datasets, jobs, models
from fitline.store.datasets import Dataset
from fitline.store.rows import Paging
from fitline.store.store import Store
from fitline.tables.columns import QUANTITIES, ColumnType
from fitline.web.rendering import go_to, page, page_router
from fitline.web.uploads import Choices

COLUMNS_A_PAGE = 100
EXAMPLE_ROWS = 3

router = page_router()


@router.get("/ui/datasets")
def datasets_page(request: Request, store: StoreDep, paging: PagingDep) -> Response:
    return page(request, "list", kind="datasets", listed=datasets.page(store, paging))


@router.get("/ui/datasets/{id}")
def dataset_page(
    request: Request,
    store: StoreDep,
    id: str,
    find: str = "",
    start: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    dataset = datasets.get(store, id)
    found = [column for column in dataset.columns if find.casefold() in column.name.casefold()]
    return page(
        request,
        "dataset",
        dataset=dataset,
        choices=Choices.among(request.query_params.multi_items()),
        find=find,
        found=len(found),
        start=start,
        step=COLUMNS_A_PAGE,
        shown=found[start : start + COLUMNS_A_PAGE],
        rows=datasets.rows(store, dataset, Paging(limit=EXAMPLE_ROWS)).items,
        types=get_args(ColumnType),
        metrics=get_args(ErrorMetric),
        targets=[column.name for column in dataset.columns if column.type in QUANTITIES],
        regressors=_regressors_by_family(),
        picture_pages=math.ceil(len(dataset.columns) / PANELS_A_PAGE),
        model_name=_free_name(store, dataset),
        jobs=jobs.page(store, Paging(limit=10), kind="train", dataset=dataset.id),
    )


@router.post("/ui/datasets/{id}/delete")
def delete_dataset_from_page(store: StoreDep, id: str) -> Response:
    datasets.delete(store, id)
    return go_to("/ui/datasets")


def _regressors_by_family() -> dict[str, list[str]]:
    families: dict[str, list[str]] = {}
    for name, regressor in REGRESSORS.items():
        if name != "auto":
            families.setdefault(regressor.family, []).append(name)
    return families


def _free_name(store: Store, dataset: Dataset) -> str:
    """A name that no other table's models have, since a new version can go live under a name."""
    letters = unicodedata.normalize("NFKD", dataset.name or "").encode("ascii", "ignore").decode()
    stem = "-".join(re.findall(r"[a-z0-9]+", letters.lower()))[:40] or "model"
    for name in (stem, f"{stem}-{dataset.id[-4:]}"):
        newest = models.page(store, Paging(limit=1), name=name).items
        if not newest or newest[0].dataset == dataset.id:
            return name
    return f"{stem}-{dataset.id[-12:]}"
