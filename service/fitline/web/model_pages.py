"""The list of models, and a model's page with its forms."""

from typing import Annotated, Any

from fastapi import Form, Request, Response

from fitline.api import pictures
from fitline.api.access import needs
from fitline.api.service import ModelDep, PagingDep, ServiceDep, StoreDep
from fitline.api.serving import predicting
from fitline.api.serving.records import from_records
from fitline.charts.catalogue import model_plots
from fitline.charts.subject import Subject
from fitline.errors import BadInput
from fitline.explanations.worst import worst_rows
from fitline.store import aliases, models
from fitline.store.models import Model
from fitline.web import trial
from fitline.web.rendering import FormDep, go_to, needs_key, page, page_router
from fitline.web.verdict import verdict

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
        subject = pictures.subject_of(service.store, model)
        row, level = trial.typical_row(subject), trial.usual_level(subject)
        return _model_page(request, model, subject, row, level)

    return await service.pools.run("picture", show, is_small=True)


@router.post("/ui/models/{ref}")
@needs("read")
async def predict_from_page(
    request: Request, service: ServiceDep, model: ModelDep, form: FormDep
) -> Response:
    loaded = await predicting.load(service, model.id)

    def show() -> Response:
        subject = pictures.subject_of(service.store, model)
        row, level = trial.row_from(subject, form), trial.level_from(form)
        raw = from_records(loaded.predictor.schema, [row])
        try:
            prediction = predicting.predict(loaded, raw, level, explain=True)
        except BadInput as problem:
            if problem.code != "explanation_not_finite":
                raise
            prediction = predicting.predict(loaded, raw, level)
        effects = trial.effects(prediction)
        return _model_page(
            request, model, subject, row, level, prediction=prediction, effects=effects
        )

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


def _model_page(
    request: Request,
    model: Model,
    subject: Subject,
    row: trial.Row,
    level: float | None,
    **more: Any,
) -> Response:
    return page(
        request,
        "model",
        model=model,
        verdict=verdict(subject),
        plots=model_plots(subject),
        worst=worst_rows(subject.predictor.schema, subject.reference, WORST_ROWS),
        fields=trial.fields(subject, row),
        in_sight=trial.FIELDS_IN_SIGHT,
        row=row,
        level=level,
        levels=trial.LEVELS,
        curl=trial.curl_call(f"{request.base_url}predict", needs_key(request), model, row, level),
        **more,
    )
