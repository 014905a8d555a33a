from typing import Annotated

from fastapi import APIRouter, Query

from fitline.api.pictures import view_of
from fitline.api.service import ModelDep, PagingDep, ServiceDep, StoreDep
from fitline.explanations.dependence import Dependence, partial_dependence
from fitline.explanations.importance import Importance
from fitline.explanations.worst_rows import WorstRow, worst_rows
from fitline.store.rows import Page, by_offset

router = APIRouter(prefix="/models/{ref}", tags=["Explanations"])


@router.get("/importance")
async def get_importance(service: ServiceDep, model: ModelDep) -> Importance:
    """Permutation importance by your own columns, on rows that the model did not train on."""
    return await service.pools.run("picture", lambda: view_of(service.store, model).importance)


@router.get("/dependence")
async def get_partial_dependence(
    service: ServiceDep, model: ModelDep, feature: Annotated[str, Query(examples=["area"])]
) -> Dependence:
    """How the average prediction moves with one feature."""
    view = await service.pools.run("picture", view_of, service.store, model)
    return await service.pools.run(
        "picture", partial_dependence, view.predictor, view.reference, feature
    )


@router.get("/worst")
def list_worst_rows(store: StoreDep, model: ModelDep, paging: PagingDep) -> Page[WorstRow]:
    """The 100 training rows with the largest out-of-fold errors, worst first."""
    view = view_of(store, model)
    schema, reference = view.predictor.schema, view.reference
    return by_offset(
        paging, lambda start, count: worst_rows(schema, reference, start + count)[start:]
    )
