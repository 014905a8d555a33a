"""The list of models, and a model's page with its forms."""

from typing import Annotated, Any

from fastapi import Form, Request, Response

from fitline.api import pictures
from fitline.api.access import needs
from fitline.api.service import ModelDep, PagingDep, ServiceDep, StoreDep
from fitline.api.serving.records import from_records
from fitline.charts.catalogue import leading_plots
from fitline.charts.forecasts import largest_series, next_rows
from fitline.charts.model_view import ModelView
from fitline.explanations.worst_rows import worst_rows
from fitline.inference.series.layout import cell_of
from fitline.inference.series.predictor import ForecastPredictor
from fitline.store import aliases, models
from fitline.store.models import StoredModel
from fitline.web import prediction_form
from fitline.web.likely_error import likely_error
from fitline.web.rendering import FormDep, go_to, needs_key, page, page_router

WORST_ROWS = 10

router = page_router()


@router.get("/ui/models")
def models_page(request: Request, store: StoreDep, paging: PagingDep, name: str = "") -> Response:
    if (name := name.strip()) and (found := models.resolve(store, name)).name != name:
        return go_to(f"/ui/models/{found.id}")
    listed = models.page(store, paging, name=name or None)
    return page(request, "list", kind="models", listed=listed)


@router.get("/ui/models/{ref}")
async def model_page(request: Request, service: ServiceDep, model: ModelDep) -> Response:
    def show() -> Response:
        view = pictures.view_of(service.store, model)
        row, level = _first_row(view), prediction_form.usual_level(view)
        return _model_page(request, model, view, row, level)

    return await service.pools.run("picture", show, is_small=True)


@router.post("/ui/models/{ref}")
@needs("read")
async def predict_from_page(
    request: Request, service: ServiceDep, model: ModelDep, form: FormDep
) -> Response:
    def show() -> Response:
        view = pictures.view_of(service.store, model)
        row, level = prediction_form.row_from(view, form), prediction_form.level_from(form)
        matrix, notices = from_records(view.predictor.schema, [row])
        answer = view.predictor.answer(matrix, level)
        answer.warnings[:0] = notices
        explained = prediction_form.explanation(view, matrix)
        return _model_page(request, model, view, row, level, answer=answer, **explained)

    return await service.pools.run("explain", show, is_small=True)


@router.post("/ui/models/{ref}/aliases")
def set_alias_from_page(
    store: StoreDep, ref: str, alias: Annotated[str, Form()], force: Annotated[bool, Form()] = False
) -> Response:
    move = aliases.point(store, ref, alias.strip(), force)
    moved = f"?previous={move.previous}" if move.previous not in (None, move.version) else ""
    return go_to(f"/ui/models/{move.model}{moved}#use")


@router.post("/ui/models/{ref}/delete")
def delete_model_from_page(store: StoreDep, ref: str) -> Response:
    models.delete(store, ref)
    return go_to("/ui/models")


def _first_row(view: ModelView) -> prediction_form.Row:
    """For a forecast, the next period of the series that its picture shows."""
    if not isinstance(model := view.predictor, ForecastPredictor):
        return prediction_form.typical_row(view)
    row = next_rows(model, largest_series(model))[0]
    return {
        each.name: cell_of(each, raw) for each, raw in zip(model.schema.features, row, strict=True)
    }


def _model_page(
    request: Request,
    model: StoredModel,
    view: ModelView,
    row: prediction_form.Row,
    level: float | None,
    **more: Any,
) -> Response:
    return page(
        request,
        "model",
        model=model,
        likely_error=likely_error(view),
        plots=leading_plots(view),
        worst_series=view.worst_series(WORST_ROWS),
        worst=worst_rows(view.predictor.schema, view.reference, WORST_ROWS),
        fields=prediction_form.fields(view, row),
        in_sight=prediction_form.FIELDS_IN_SIGHT,
        row=row,
        level=level,
        levels=prediction_form.LEVELS,
        curl=prediction_form.curl_call(
            f"{request.base_url}predict", needs_key(request), model, row, level
        ),
        **more,
    )
