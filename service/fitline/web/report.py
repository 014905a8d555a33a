"""A model's page as one file that needs nothing else."""

import base64
from collections.abc import Iterator
from contextlib import suppress

from fastapi import APIRouter, Response
from fastapi.responses import HTMLResponse

from fitline.api import pictures
from fitline.api.service import ModelDep, ServiceDep
from fitline.cancellation import checkpoint
from fitline.charts import rendering
from fitline.charts.catalogue import leading_plots, model_chart
from fitline.charts.chart import Chart
from fitline.charts.model_view import ModelView
from fitline.errors import BadInput, NotFound
from fitline.store import jobs
from fitline.store.models import StoredModel
from fitline.store.rows import Paging
from fitline.store.store import Store
from fitline.web.likely_error import likely_error
from fitline.web.rendering import STATIC, render

POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
WORST_SERIES = 10

router = APIRouter(tags=["Models"])


@router.get("/models/{ref}/report", response_class=HTMLResponse)
async def get_report(service: ServiceDep, model: ModelDep) -> Response:
    """One self-contained HTML file, with the likely error, the scores and the pictures."""
    html = await service.pools.run("picture", _report, service.store, model)
    headers = {
        "Content-Disposition": f'inline; filename="{model.file_stem}.html"',
        "Content-Security-Policy": POLICY,
    }
    return HTMLResponse(html, headers=headers)


def _report(store: Store, model: StoredModel) -> str:
    view = pictures.view_of(store, model)
    return render(
        "report",
        model=model,
        likely_error=likely_error(view),
        pictures=[(chart, _embedded(chart)) for chart in _charts(store, model, view)],
        worst_series=view.worst_series(WORST_SERIES),
        style=(STATIC / "style.css").read_text(encoding="utf-8"),
        policy=POLICY,
    )


def _charts(store: Store, model: StoredModel, view: ModelView) -> Iterator[Chart]:
    """Those that can be drawn now. The learning curve needs a worker, so it is never waited for."""
    for kind in leading_plots(view):
        checkpoint()
        if kind != "learning_curve":
            with suppress(BadInput, NotFound):
                yield model_chart(view, kind)
    made = jobs.page(
        store, Paging(limit=1), status="succeeded", kind=pictures.CURVE, input_model=model.id
    )
    for job in made.items:
        yield pictures.learning_curve_chart(model, job)


def _embedded(chart: Chart) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(rendering.render(chart, "svg")).decode()
