"""What the routes of one process share, and the parameters that many of them take."""

from typing import Annotated

from fastapi import Depends, Path, Query, Request

from fitline.api.lookups import Lookups
from fitline.api.pools import Pools
from fitline.settings import Settings
from fitline.store.models import StoredModel
from fitline.store.rows import Paging
from fitline.store.store import Store


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store(settings)
        self.lookups = Lookups(self.store)
        self.is_stopping = False
        self.pools = Pools()


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


ServiceDep = Annotated[Service, Depends(_service)]
REF_FORMS = "An id, `name`, `name:3`, `name@alias` or `name@latest`."
Ref = Annotated[str, Path(description=REF_FORMS, examples=["houses"])]


async def _store(service: ServiceDep) -> Store:
    return service.store


async def resolve_model(service: ServiceDep, ref: Ref) -> StoredModel:
    return await service.lookups.resolve(ref)


async def _paging(
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    cursor: Annotated[
        str | None, Query(pattern=r"^[0-9]{1,15}$", description="The last page's `next`.")
    ] = None,
) -> Paging:
    return Paging(limit=limit, cursor=int(cursor) if cursor else None)


StoreDep = Annotated[Store, Depends(_store)]
ModelDep = Annotated[StoredModel, Depends(resolve_model)]
PagingDep = Annotated[Paging, Depends(_paging)]
