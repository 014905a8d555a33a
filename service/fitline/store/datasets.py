"""Datasets: a typed table as Parquet, with its profile in the database."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl
from pydantic import BaseModel, Field, JsonValue
from sqlalchemy import Connection

from fitline.cancellation import checkpoint
from fitline.errors import BadInput, Conflict, NotFound, Notice
from fitline.settings import Settings
from fitline.store import jobs
from fitline.store.errors import OutOfSpace
from fitline.store.files import StoredFile
from fitline.store.idempotency import Idempotency, forget_keys
from fitline.store.rows import Page, Paging, by_offset, new_id, newest_first, row_by_id
from fitline.store.schema import datasets
from fitline.store.store import Store, despite_full_disk
from fitline.tables.columns import Column
from fitline.tables.limits import Limits
from fitline.tables.profile import ColumnProfile, profile
from fitline.tables.read import ReadOptions, read_table
from fitline.tables.table import Table

ROW_GROUP_ROWS = 65_536


class Dataset(BaseModel):
    id: str
    name: str | None
    rows: int
    columns: list[ColumnProfile]
    read_as: dict[str, JsonValue] = Field(description="What was decided about the file.")
    warnings: list[Notice]
    sha256: str = Field(description="Of the file as it was uploaded.")
    created_at: datetime
    layout: list[Column] = Field(exclude=True)
    file: StoredFile = Field(exclude=True)


def limits(settings: Settings) -> Limits:
    return Limits(
        upload_bytes=settings.max_upload_bytes,
        rows=settings.max_rows,
        columns=settings.max_columns,
        cells=settings.max_cells,
        cell_length=settings.max_cell_length,
    )


def create(
    store: Store,
    upload: Path,
    name: str | None,
    options: ReadOptions,
    idempotency_key: str | None = None,
) -> Dataset:
    known_sha256 = _sha256(upload) if idempotency_key else None
    request = {"sha256": known_sha256, "name": name, **options.model_dump(mode="json")}
    once = Idempotency(idempotency_key, "upload", request)
    with store.db.read() as connection:
        if earlier := once.made_earlier(connection):
            return _get(connection, earlier)
    id_ = new_id("ds")
    with ThreadPoolExecutor(1) as pool:
        sha256 = pool.submit(lambda: known_sha256 or _sha256(upload))
        table = read_table(upload, options, limits(store.settings))
        if idempotency_key is None:  # With a key, a caller that has gone will be back.
            checkpoint()
        columns = pool.submit(profile, table)
        file = store.files.put(id_, "parquet", lambda path: _write(table.frame, path))
    try:
        insert = datasets.insert().values(
            id=id_,
            name=name,
            rows=table.frame.height,
            sha256=sha256.result(),
            columns=columns.result(),
            layout=table.columns,
            read_as=table.read_as,
            warnings=table.warnings,
            file=file,
            created_at=store.db.now,
        )
    except BaseException:
        store.files.remove(file.key)
        raise
    # A commit that seems to fail may have gone through, so after an outage the file is the sweep's.
    try:
        with store.db.write(alone=idempotency_key is not None) as connection:
            if not (earlier := once.made_earlier(connection)):
                connection.execute(insert)
                once.record(connection, id_)
            dataset = _get(connection, earlier or id_)
    except (BadInput, OutOfSpace):
        store.files.remove(file.key)
        raise
    if earlier:
        store.files.remove(file.key)
    return dataset


def get(store: Store, id_: str) -> Dataset:
    with store.db.read() as connection:
        return _get(connection, id_)


def count_cells(store: Store, id_: str) -> int:
    """0 where there is no such dataset."""
    with suppress(NotFound), store.db.read() as connection:
        row = row_by_id(connection, datasets, id_, datasets.c.rows, datasets.c.layout)
        return int(row["rows"]) * len(row["layout"])
    return 0


def page(store: Store, paging: Paging, name: str | None = None) -> Page[Dataset]:
    with store.db.read() as connection:
        return newest_first(
            connection,
            datasets,
            paging,
            lambda rows: [Dataset.model_validate(row) for row in rows],
            name=name,
        )


def load(store: Store, dataset: Dataset) -> Table:
    frame = scan(store, dataset).collect()
    return Table(frame, dataset.layout, dataset.read_as, dataset.warnings)


def scan(store: Store, dataset: Dataset) -> pl.LazyFrame:
    """The rows, for reading a chunk at a time."""
    with store.files.open(dataset.file) as file:
        return pl.scan_parquet(file)


def rows(store: Store, dataset: Dataset, paging: Paging) -> Page[dict[str, Any]]:
    def fetch(start: int, count: int) -> list[dict[str, Any]]:
        return scan(store, dataset).slice(min(start, dataset.rows), count).collect().to_dicts()

    return by_offset(paging, fetch)


@despite_full_disk
def delete(store: Store, id_: str) -> None:
    with store.db.write() as connection:
        file = row_by_id(connection, datasets, id_, datasets.c.file)["file"]
        if job := jobs.needing(connection, id_):
            detail = f"The job {job} needs this dataset. Wait for it to end, or cancel it."
            raise Conflict("dataset_in_use", detail)
        connection.execute(datasets.delete().where(datasets.c.id == id_))
        forget_keys(connection, id_)
    store.files.remove(file["key"])


def _get(connection: Connection, id_: str) -> Dataset:
    return Dataset.model_validate(row_by_id(connection, datasets, id_))


def _write(frame: pl.DataFrame, path: Path) -> None:
    frame.write_parquet(path, compression="lz4", statistics=False, row_group_size=ROW_GROUP_ROWS)


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
