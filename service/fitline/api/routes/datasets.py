from functools import partial
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field, create_model

from fitline.api.bodies import MAX_NAME_LENGTH, Upload, receive_upload
from fitline.api.body_schemas import FILE, FORM, READING_FIELDS
from fitline.api.routes.jobs import IdempotencyKey
from fitline.api.service import PagingDep, Service, ServiceDep, StoreDep
from fitline.errors import BadInput, listed, quoted, suggest
from fitline.store import datasets
from fitline.store.datasets import Dataset
from fitline.store.rows import Page
from fitline.tables.columns import ColumnType
from fitline.tables.options import ReadOptions

router = APIRouter(prefix="/datasets", tags=["Datasets"])

_BODIES = FORM | {
    "text/csv": FILE | {"example": "hours,score\n1,51\n2,57\n3,63\n4,69\n5,75\n"},
}
UploadQuery = create_model(
    "UploadQuery",
    __config__={"extra": "forbid"},
    name=(
        str | None,
        Field(None, max_length=MAX_NAME_LENGTH, description="By default, the file's name."),
    ),
    **READING_FIELDS,
    type=(list[str], Field([], description="`COLUMN:TYPE`, once for each column to set.")),
)


@router.post(
    "", status_code=201, openapi_extra={"requestBody": {"required": True, "content": _BODIES}}
)
async def upload_dataset(
    service: ServiceDep,
    request: Request,
    response: Response,
    query: Annotated[UploadQuery, Query()],
    idempotency_key: IdempotencyKey = None,
) -> Dataset:
    """Store a table, sent as the multipart field `file` or as the raw body."""
    given = query.model_dump()
    name, types = given.pop("name"), dict(map(_column_type, given.pop("type")))
    options = ReadOptions(**given, types=types)
    async with receive_upload(request, service.store) as upload:
        if upload.fields:
            detail = f"Give {listed(upload.fields)} in the query: the form takes only 'file'."
            raise BadInput("invalid_form", detail)
        dataset = await store_upload(service, upload, name, options, idempotency_key)
    response.headers["Location"] = f"/datasets/{dataset.id}"
    return dataset


@router.get("")
def list_datasets(store: StoreDep, paging: PagingDep, name: str | None = None) -> Page[Dataset]:
    """Newest first."""
    return datasets.page(store, paging, name)


@router.get("/{id}")
def get_dataset(store: StoreDep, id: str) -> Dataset:
    return datasets.get(store, id)


@router.get("/{id}/rows")
def list_rows(store: StoreDep, id: str, paging: PagingDep) -> Page[dict[str, Any]]:
    """The rows as they were read, in file order. `cursor` is a row number, from 0."""
    return datasets.rows(store, datasets.get(store, id), paging)


@router.delete("/{id}", status_code=204)
def delete_dataset(store: StoreDep, id: str) -> None:
    """Models that were trained on it go on working. Refused while a job needs it."""
    datasets.delete(store, id)


async def store_upload(
    service: Service, upload: Upload, name: str | None, options: ReadOptions, key: str | None = None
) -> Dataset:
    create = partial(datasets.create, service.store, upload.path, name or upload.name, options, key)
    return await service.pools.run("upload", create, is_small=upload.is_small)


def _column_type(option: str) -> tuple[str, Any]:
    column, colon, kind = option.rpartition(":")
    if not colon or kind not in get_args(ColumnType):
        hint = suggest(kind, get_args(ColumnType))
        raise BadInput("invalid_request", f"type={quoted(option)} is not COLUMN:TYPE. {hint}")
    return column, kind
