from collections.abc import Callable, Iterable
from typing import Annotated, Any, TypeVarTuple, get_args

from fastapi import APIRouter, Path, Query, Response
from pydantic import BaseModel, Field

from fitline.api import pictures
from fitline.api.body_schemas import FILE
from fitline.api.pictures import job_chart
from fitline.api.service import ModelDep, Service, ServiceDep, StoreDep
from fitline.api.training import wait_for
from fitline.charts import catalogue
from fitline.charts.catalogue import DatasetPlot, JobPlot, ModelPlot, dataset_chart, model_chart
from fitline.charts.chart import Chart, Correlations, Format
from fitline.charts.columns import OUTLIER_Z
from fitline.charts.correlations import COLLINEAR, correlations
from fitline.charts.fit import INTERVAL
from fitline.charts.rendering import MEDIA_TYPES, render
from fitline.charts.searches import job_plots
from fitline.charts.tree import DEPTH, MAX_DEPTH
from fitline.store import datasets, jobs
from fitline.store.jobs import Job
from fitline.store.rows import Page

Ts = TypeVarTuple("Ts")

router = APIRouter(tags=["Pictures"])

PICTURE: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "The picture, or its numbers.",
        "model": Chart,
        "content": {MEDIA_TYPES["svg"]: FILE, MEDIA_TYPES["png"]: FILE},
    }
}
NOT_YET = {"description": "The learning curve's job has not ended. Ask again.", "model": Job}
# An SVG that is opened on its own is a document, so forbid it everything that it does not need.
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:",
    "X-Content-Type-Options": "nosniff",
}

Ending = Annotated[
    Format, Path(description="`json` gives the picture's numbers.", examples=["svg"])
]
Names = Annotated[list[str], Query(default_factory=list, description="Only these. Repeatable.")]
SeriesKeys = Annotated[
    list[str],
    Query(default_factory=list, description="For `forecast`: a value for each series column."),
]
Target = Annotated[str | None, Query(description="A number column.", examples=["price"])]


class Plot(BaseModel):
    kind: str = Field(examples=["residuals"])
    svg: str = Field(examples=["/models/mdl_5b0c1f0e9a7d4c2b8e31/plots/residuals.svg"])
    png: str = Field(examples=["/models/mdl_5b0c1f0e9a7d4c2b8e31/plots/residuals.png"])
    numbers: str = Field(examples=["/models/mdl_5b0c1f0e9a7d4c2b8e31/plots/residuals.json"])


@router.get("/datasets/{id}/correlations")
async def get_correlations(
    service: ServiceDep,
    id: str,
    column: Names,
    target: Target = None,
    threshold: Annotated[float, Query(gt=0, le=1, description="Of a collinear pair.")] = COLLINEAR,
    z: Annotated[float, Query(gt=0, le=1000, description="Of an outlier.")] = OUTLIER_Z,
) -> Correlations:
    """The correlation matrix, the collinear pairs, and each column's outliers."""
    table = await service.pools.run("picture", pictures.columns_of, service.store, id)
    return await service.pools.run("picture", correlations, table, column, target, threshold, z)


@router.get("/datasets/{id}/plots")
def list_dataset_plots(store: StoreDep, id: str) -> Page[Plot]:
    return _listing(f"/datasets/{datasets.get(store, id).id}", get_args(DatasetPlot))


@router.get("/datasets/{id}/plots/{kind}.{format}", responses=PICTURE)
async def plot_dataset(
    service: ServiceDep,
    id: str,
    kind: DatasetPlot,
    format: Ending,
    column: Names,
    target: Target = None,
    page: Annotated[int, Query(ge=1, description="A page has 20 columns.")] = 1,
) -> Response:
    """`scatter` draws each column against the `target`."""
    table = await service.pools.run("picture", pictures.columns_of, service.store, id)
    return await _picture(service, format, dataset_chart, table, kind, target, column, page)


@router.get("/jobs/{id}/plots")
def list_job_plots(store: StoreDep, id: str) -> Page[Plot]:
    """The pictures that the job has so far."""
    return _listing(f"/jobs/{id}", job_plots(jobs.candidates(store, id)))


@router.get("/jobs/{id}/plots/{kind}.{format}", responses=PICTURE)
async def plot_job(
    service: ServiceDep,
    id: str,
    kind: JobPlot,
    format: Ending,
    regressor: Annotated[str | None, Query(description="By default the best searched one.")] = None,
    param: Annotated[str | None, Query(description="By default each searched one.")] = None,
) -> Response:
    """`regressor` and `param` choose a validation curve."""
    return await _picture(service, format, job_chart, service.store, id, kind, regressor, param)


@router.get("/models/{ref}/plots")
def list_model_plots(store: StoreDep, model: ModelDep) -> Page[Plot]:
    """The pictures that this model has."""
    return _listing(f"/models/{model.id}", catalogue.model_plots(pictures.view_of(store, model)))


@router.get("/models/{ref}/plots/{kind}.{format}", responses=PICTURE | {202: NOT_YET})
async def plot_model(
    service: ServiceDep,
    model: ModelDep,
    kind: ModelPlot,
    format: Ending,
    series: SeriesKeys,
    feature: Annotated[str | None, Query(description="For `fit` and `dependence`.")] = None,
    interval: Annotated[
        float, Query(ge=0.01, le=0.9999, description="For `fit` and `forecast`.")
    ] = INTERVAL,
    tree: Annotated[int, Query(ge=0, description="Which of a model's trees.")] = 0,
    depth: Annotated[int, Query(ge=1, le=MAX_DEPTH, description="For `tree`.")] = DEPTH,
    wait: Annotated[float, Query(ge=0, le=60, description="Seconds, for `learning_curve`.")] = 60,
) -> Response:
    """The first request for `learning_curve` has a worker refit the model, and waits for that."""
    if kind != "learning_curve":
        view = await service.pools.run("picture", pictures.view_of, service.store, model)
        return await _picture(
            service, format, model_chart, view, kind, feature, interval, tree, depth, series
        )
    job = await service.pools.run("picture", pictures.learning_curve_job, service.store, model)
    if not (job := await wait_for(service, job, wait)).has_ended:
        headers = {"Location": f"/jobs/{job.id}", "Retry-After": "5"}
        return Response(job.model_dump_json(), 202, headers, MEDIA_TYPES["json"])
    return await _picture(service, format, pictures.learning_curve_chart, model, job)


async def _picture(
    service: Service, format: Format, chart: Callable[[*Ts], Chart], *arguments: *Ts
) -> Response:
    picture = await service.pools.run("picture", lambda: render(chart(*arguments), format))
    return Response(picture, 200, HEADERS, MEDIA_TYPES[format])


def _listing(owner: str, kinds: Iterable[str]) -> Page[Plot]:
    stems = {kind: f"{owner}/plots/{kind}" for kind in kinds}
    plots = [
        Plot(kind=kind, svg=f"{stem}.svg", png=f"{stem}.png", numbers=f"{stem}.json")
        for kind, stem in stems.items()
    ]
    return Page(items=plots, next=None)
