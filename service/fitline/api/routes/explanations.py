from typing import Annotated

from fastapi import APIRouter, Query

from fitline.api.pictures import run_beside, subject_of
from fitline.api.service import ModelDep, PagingDep, ServiceDep, StoreDep
from fitline.explanations.dependence import Dependence, partial_dependence
from fitline.explanations.importance import Importance
from fitline.explanations.worst import WorstRow, worst_rows
from fitline.store.rows import Page, by_offset

router = APIRouter(prefix="/models/{ref}", tags=["Explanations"])


@router.get("/importance")
async def get_importance(service: ServiceDep, model: ModelDep) -> Importance:
    """Permutation importance by your own columns, on rows that the model did not train on."""
    return await run_beside(service, lambda: subject_of(service.store, model).importance)


@router.get("/dependence")
async def get_partial_dependence(
    service: ServiceDep, model: ModelDep, feature: Annotated[str, Query(examples=["area"])]
) -> Dependence:
    """How the average prediction moves with one feature."""
    subject = await run_beside(service, subject_of, service.store, model)
    return await run_beside(
        service, partial_dependence, subject.predictor, subject.reference, feature
    )


@router.get("/worst")
def list_worst_rows(store: StoreDep, model: ModelDep, paging: PagingDep) -> Page[WorstRow]:
    """The 100 training rows with the largest out-of-fold errors, worst first."""
    subject = subject_of(store, model)
    schema, reference = subject.predictor.schema, subject.reference
    return by_offset(
        paging, lambda start, count: worst_rows(schema, reference, start + count)[start:]
    )
