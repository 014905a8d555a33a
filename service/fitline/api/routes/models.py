from typing import Annotated

from fastapi import APIRouter, Path, Query

from fitline.api.routes.jobs import IdempotencyKey
from fitline.api.service import PagingDep, Ref, StoreDep
from fitline.store import aliases, models
from fitline.store.aliases import AliasMove
from fitline.store.models import StoredModel
from fitline.store.rows import Page

router = APIRouter(prefix="/models", tags=["Models"])

Alias = Annotated[str, Path(examples=["production"])]
FixedRef = Annotated[str, Path(description="An id, or `name:3`.", examples=["houses:1"])]
Force = Annotated[
    bool,
    Query(description="Move even where the version needs columns that the present one does not."),
]


@router.get("")
def list_models(
    store: StoreDep,
    paging: PagingDep,
    name: str | None = None,
    regressor: str | None = None,
    dataset: str | None = None,
    job: str | None = None,
) -> Page[StoredModel]:
    """Newest first."""
    return models.page(store, paging, name=name, regressor=regressor, dataset=dataset, job=job)


@router.get("/{ref}")
def get_model(store: StoreDep, ref: Ref) -> StoredModel:
    """A bare name means its `production` alias where it has one, and else its newest version."""
    return models.resolve(store, ref)


@router.delete("/{ref}", status_code=204)
def delete_model(store: StoreDep, ref: FixedRef) -> None:
    """Refused while an alias points at the model or a job needs it."""
    models.delete(store, ref)


@router.put("/{ref}/aliases/{alias}")
def set_alias(store: StoreDep, ref: Ref, alias: Alias, force: Force = False) -> AliasMove:
    """Point the alias at this version. Every process serves it by the time this answers."""
    return aliases.point(store, ref, alias, force)


@router.delete("/{ref}/aliases/{alias}", status_code=204)
def delete_alias(store: StoreDep, ref: Ref, alias: Alias) -> None:
    aliases.delete(store, ref, alias)


@router.post("/{ref}/aliases/{alias}/rollback")
def roll_back_alias(
    store: StoreDep,
    ref: Ref,
    alias: Alias,
    force: Force = False,
    idempotency_key: IdempotencyKey = None,
) -> AliasMove:
    """Undo the alias's last move. Each further call goes one more step back."""
    return aliases.roll_back(store, ref, alias, force, idempotency_key)


@router.get("/{ref}/aliases/{alias}/history")
def list_alias_moves(store: StoreDep, ref: Ref, alias: Alias, paging: PagingDep) -> Page[AliasMove]:
    """Newest first."""
    return aliases.history(store, ref, alias, paging)
