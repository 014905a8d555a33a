from typing import Literal

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel, Field

from fitline.api.metrics import exposition
from fitline.api.service import StoreDep
from fitline.store import workers
from fitline.store.errors import OutOfSpace, Unavailable

router = APIRouter(tags=["Operations"])


class Liveness(BaseModel):
    status: Literal["ok"]


class Readiness(Liveness):
    workers: int = Field(description="How many are alive. With none, jobs wait in the queue.")


@router.get("/health/live")
async def check_liveness() -> Liveness:
    """The process answers. This asks nothing of the database."""
    return Liveness(status="ok")


@router.get("/health/ready", name="check_readiness")
@router.get("/health")
def check_health(store: StoreDep) -> Readiness:
    """200 while the database and the stored files can be read and written, and else 503."""
    try:
        store.check()
    except OutOfSpace as full:
        raise Unavailable(full.code, full.detail) from full
    return Readiness(status="ok", workers=workers.count_alive(store))


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(store: StoreDep) -> PlainTextResponse:
    """For Prometheus."""
    return PlainTextResponse(exposition(store), media_type=CONTENT_TYPE_PLAIN_0_0_4)
