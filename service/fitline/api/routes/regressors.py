from functools import cache
from typing import get_args

from fastapi import APIRouter
from pydantic import BaseModel, Field, JsonValue

from fitline.api.service import PagingDep
from fitline.learning.regressors import REGRESSORS
from fitline.learning.request import ObjectiveName
from fitline.store.rows import Page, by_offset

router = APIRouter(tags=["Jobs"])


class RegressorEntry(BaseModel):
    name: str
    family: str
    summary: str
    params: dict[str, JsonValue] = Field(description="The JSON Schema of its parameters.")
    objectives: list[ObjectiveName] = Field(description="Those that it can fit.")
    monotone: bool = Field(description="Whether it takes monotone constraints.")


@router.get("/regressors")
def list_regressors(paging: PagingDep) -> Page[RegressorEntry]:
    return by_offset(paging, lambda start, count: _entries()[start : start + count])


@cache
def _entries() -> list[RegressorEntry]:
    return [
        RegressorEntry(
            name=name,
            family=kind.family,
            summary=kind.summary(),
            params=kind.model_json_schema(),
            objectives=[each for each in get_args(ObjectiveName) if each in kind.objectives],
            monotone=kind.takes_monotone,
        )
        for name, kind in REGRESSORS.items()
    ]
