"""Trained models, their names and versions, and the references that find them."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel, Field, JsonValue
from sqlalchemy import Connection, RowMapping, select

from fitline.errors import BadInput, Conflict, NotFound, Notice, listed, quoted, suggest
from fitline.learning.results import ModelSummary
from fitline.store import jobs, names
from fitline.store.files import StoredFile
from fitline.store.names import LATEST
from fitline.store.rows import Page, Paging, new_id, newest_first, row_by_id
from fitline.store.schema import aliases, models
from fitline.store.store import Store, despite_full_disk, raise_revision

WORD = r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}"
REFERENCE = re.compile(rf"(?P<name>{WORD})(:(?P<version>[0-9]{{1,9}})|@(?P<alias>{WORD}))?")
MAX_SUGGESTED_FROM = 500


class Provenance(BaseModel):
    """What it takes to train the model again."""

    dataset_sha256: str
    test_dataset_sha256: str | None
    request: dict[str, JsonValue] = Field(description="With every default filled in.")
    seed: int
    versions: dict[str, str] = Field(description="Of Python and of each library.")


class ModelFiles(BaseModel, frozen=True):
    predictor: StoredFile
    evidence: StoredFile
    """The reference rows, under the key that databases hold."""

    def keys(self) -> list[str]:
        return [file.key for _, file in self]


class _Identity(BaseModel):
    id: str
    name: str | None
    version: int | None
    aliases: list[str]


class StoredModel(ModelSummary, _Identity):
    dataset: str
    job: str
    created_at: datetime
    provenance: Provenance
    files: ModelFiles = Field(exclude=True)

    @property
    def file_stem(self) -> str:
        return f"{self.name}-{self.version}" if self.name else self.id


@dataclass(frozen=True)
class NewModel:
    summary: ModelSummary
    provenance: Provenance
    files: ModelFiles


def add_models(
    store: Store, connection: Connection, job: jobs.Job, made: Sequence[NewModel]
) -> tuple[list[str], list[Notice]]:
    """Record a job's models. The first becomes the next version of the job's name.

    Gives their ids, and the warnings about that version.
    """
    ids, notices = [new_id("mdl") for _ in made], []
    insert = models.insert().values(created_at=store.db.now)
    for id_, model in zip(ids, made, strict=True):
        row = {"id": id_, "regressor": model.summary.regressor, "job": job.id}
        values = row | {"dataset": job.dataset} | vars(model)
        if job.name and id_ == ids[0]:
            summary = model.summary
            names.check_live_target(connection, job.name, summary.target)
            notices = names.new_column_notices(connection, job.name, summary)
            values |= {
                "name": job.name,
                "version": names.next_version(connection, job.name),
                "summary": summary.model_copy(update={"warnings": summary.warnings + notices}),
            }
            raise_revision(connection)
        connection.execute(insert, values)
    return ids, notices


def resolve(store: Store, ref: str) -> StoredModel:
    """The model that an id, `name`, `name:3`, `name@alias` or `name@latest` means now."""
    with store.db.read() as connection:
        return find(connection, ref)


def find(connection: Connection, ref: str) -> StoredModel:
    match = REFERENCE.fullmatch(ref)
    if match is None or ref.startswith("mdl_"):
        return _build(connection, [row_by_id(connection, models, ref)])[0]
    name, version, alias = match.group("name", "version", "alias")
    if version:
        query = models.select().filter_by(name=name, version=int(version))
        row = connection.execute(query).mappings().first()
    else:
        row = names.version_at(connection, name, alias)
    if row:
        return _build(connection, [row])[0]
    raise NotFound("model_not_found", _why_missing(connection, name, version, alias))


def page(
    store: Store,
    paging: Paging,
    *,
    name: str | None = None,
    regressor: str | None = None,
    dataset: str | None = None,
    job: str | None = None,
) -> Page[StoredModel]:
    with store.db.read() as connection:
        return newest_first(
            connection,
            models,
            paging,
            lambda rows: _build(connection, rows),
            name=name,
            regressor=regressor,
            dataset=dataset,
            job=job,
        )


def deleted(store: Store, ids: Collection[str]) -> set[str]:
    """Those of the ids that no longer name a model."""
    with store.db.read() as connection:
        return set(ids) - set(connection.scalars(select(models.c.id).where(models.c.id.in_(ids))))


@despite_full_disk
def delete(store: Store, ref: str) -> None:
    with store.revising() as connection:
        model = find(connection, ref)
        if ref != model.id and ":" not in ref:
            detail = (
                f"Sent again, {quoted(ref)} would delete another version. Give the id or the "
                f"version: it means {model.name}:{model.version} now."
            )
            raise BadInput("version_required", detail)
        if model.aliases:
            detail = f"The alias {listed(model.aliases)} points at this model. Move or delete it."
            raise Conflict("model_has_alias", detail)
        if job := jobs.needing(connection, model.id):
            detail = f"The job {job} needs this model. Wait for it to end, or cancel it."
            raise Conflict("model_in_use", detail)
        connection.execute(models.delete().where(models.c.id == model.id))
    store.files.remove(*model.files.keys())


def _build(connection: Connection, rows: Sequence[RowMapping]) -> list[StoredModel]:
    by_model = defaultdict(list)
    if named := [row["id"] for row in rows if row["name"]]:
        query = aliases.select().where(aliases.c.model.in_(named)).order_by(aliases.c.alias)
        for pointer in connection.execute(query):
            by_model[pointer.model].append(pointer.alias)
    return [
        StoredModel.model_validate({**row["summary"], **row, "aliases": by_model[row["id"]]})
        for row in rows
    ]


def _why_missing(connection: Connection, name: str, version: str | None, alias: str | None) -> str:
    query = select(models.c.version).filter_by(name=name).order_by(models.c.version.desc())
    if not (versions := connection.scalars(query).all()):
        known = select(models.c.name).where(models.c.name.is_not(None)).distinct()
        hint = suggest(name, connection.scalars(known.limit(MAX_SUGGESTED_FROM)))
        return f"There is no model named {quoted(name)}. {hint}"
    if version:
        return f"{quoted(name)} has no version {version}. It has {listed(versions)}."
    in_use = connection.scalars(select(aliases.c.alias).filter_by(name=name))
    return f"{quoted(name)} has no alias {quoted(alias)}. {suggest(str(alias), [*in_use, LATEST])}"
