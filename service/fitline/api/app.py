"""The FastAPI application."""

import asyncio
import pkgutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from importlib.metadata import version
from typing import NoReturn

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from fitline.api import routes
from fitline.api.access import check_scope
from fitline.api.connections import keep_dropping_stalled
from fitline.api.problems import handle
from fitline.api.process import tune_process
from fitline.api.queries import check_query
from fitline.api.service import Service
from fitline.api.serving import forecast, mlflow, open_inference, predict
from fitline.api.serving.model_cache import cache_of
from fitline.errors import Problem
from fitline.store import models
from fitline.store.errors import Unavailable
from fitline.store.sweep import sweep_machine

SWEEP_EVERY_S = 30


def build_app(*more: APIRouter) -> FastAPI:
    """To run it, set its `state.service` and put a `Gate` in front."""
    app = FastAPI(
        title="fitline",
        summary="Upload a table, train with cross-validation, predict.",
        version=version("fitline"),
        openapi_url=None,
        dependencies=[Depends(check_scope), Depends(check_query)],
        lifespan=_chores,
        generate_unique_id_function=lambda route: route.name,
        # FastAPI's own telemetry would send errors, and the values in them, past our logs' care.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for kind in (Problem, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, handle)
    app.add_exception_handler(Exception, _leave_to_gate)
    for found in pkgutil.iter_modules(routes.__path__):
        if router := getattr(import_module(f"{routes.__name__}.{found.name}"), "router", None):
            app.include_router(router)
    for router in (predict.router, forecast.router, mlflow.router, open_inference.router, *more):
        app.include_router(router)
    return app


async def _leave_to_gate(_: Request, error: Exception) -> NoReturn:
    raise error


@asynccontextmanager
async def _chores(app: FastAPI) -> AsyncIterator[None]:
    service: Service = app.state.service
    tune_process()
    loops = (service.lookups.keep_up(), _keep_tidy(service), keep_dropping_stalled(service.store))
    chores = [asyncio.create_task(each) for each in loops]
    yield
    for chore in chores:
        chore.cancel()


async def _keep_tidy(service: Service) -> None:
    while True:
        await asyncio.sleep(SWEEP_EVERY_S)
        with suppress(Unavailable, OSError):
            await run_in_threadpool(sweep_machine, service.store)
            # A deleted model's memory is held for as long as it is loaded.
            cache = cache_of(service.store)
            deleted = await run_in_threadpool(models.deleted, service.store, cache.ids())
            service.lookups.forget(deleted)
            await run_in_threadpool(cache.forget, deleted)
