"""Aliases: movable pointers at a name's versions, with their history."""

import re
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection, RowMapping

from fitline.errors import BadInput, Conflict, NotFound, quoted
from fitline.store.idempotency import Idempotency
from fitline.store.models import WORD, StoredModel, find
from fitline.store.names import LATEST, check_replacement, version_at
from fitline.store.rows import Page, Paging, newest_first
from fitline.store.schema import alias_moves, aliases
from fitline.store.store import Store, despite_full_disk

Action = Literal["set", "delete", "rollback"]


class AliasMove(BaseModel):
    name: str
    alias: str
    action: Action
    model: str | None = Field(description="What the alias points at after the move.")
    version: int | None
    previous: int | None = Field(description="The version that it pointed at before.")
    moved_at: datetime


def point(store: Store, ref: str, alias: str, force: bool = False) -> AliasMove:
    if alias == LATEST or not re.fullmatch(WORD, alias):
        detail = f"An alias is letters, digits, '.', '_' and '-', and is not '{LATEST}'."
        raise BadInput("invalid_alias", f"{quoted(alias)} cannot be used. {detail}")
    with store.revising() as connection:
        model = find(connection, ref)
        name = _name_of(model)
        if not force:
            check_replacement(connection, name, alias, model)
        return AliasMove.model_validate(_move(store, connection, name, alias, "set", model))


@despite_full_disk
def delete(store: Store, ref: str, alias: str) -> None:
    with store.revising() as connection:
        name = _name_of(find(connection, ref))
        if version_at(connection, name, alias) is None or alias == LATEST:
            raise NotFound("alias_not_found", f"{quoted(name)} has no alias {quoted(alias)}.")
        _move(store, connection, name, alias, "delete", None)


def roll_back(
    store: Store, ref: str, alias: str, force: bool = False, idempotency_key: str | None = None
) -> AliasMove:
    """Undo the alias's last move. Each further call goes one more step back."""
    once = Idempotency(idempotency_key, "rollback", {"model": ref, "alias": alias, "force": force})
    with store.revising() as connection:
        if seq := once.made_earlier(connection):
            move = connection.execute(alias_moves.select().filter_by(seq=int(seq))).mappings().one()
        else:
            name = _name_of(find(connection, ref))
            earlier = _earlier_version(connection, name, alias)
            if not force:
                check_replacement(connection, name, alias, earlier)
            move = _move(store, connection, name, alias, "rollback", earlier)
            once.record(connection, str(move["seq"]))
        return AliasMove.model_validate(move)


def history(store: Store, ref: str, alias: str, paging: Paging) -> Page[AliasMove]:
    with store.db.read() as connection:
        return newest_first(
            connection,
            alias_moves,
            paging,
            lambda rows: [AliasMove.model_validate(row) for row in rows],
            name=_name_of(find(connection, ref)),
            alias=alias,
        )


def _name_of(model: StoredModel) -> str:
    if model.name is None:
        detail = f"{model.id} has no name, so it cannot have aliases. Give its job a `name`."
        raise Conflict("model_has_no_name", detail)
    return model.name


def _earlier_version(connection: Connection, name: str, alias: str) -> StoredModel:
    moves = alias_moves.select().filter_by(name=name, alias=alias).order_by(alias_moves.c.seq)
    trail: list[int | None] = []
    for move in connection.execute(moves):
        if move.action == "rollback":
            trail.pop()
        elif move.version != move.previous:
            trail.append(move.previous)
    if not trail or trail[-1] is None:
        detail = f"The alias {quoted(alias)} of {quoted(name)} has no earlier version."
        raise Conflict("no_earlier_version", detail)
    try:
        return find(connection, f"{name}:{trail[-1]}")
    except NotFound:
        detail = f"Version {trail[-1]} has been deleted. Set the alias on another version."
        raise Conflict("no_earlier_version", detail) from None


def _move(
    store: Store,
    connection: Connection,
    name: str,
    alias: str,
    action: Action,
    to: StoredModel | None,
) -> RowMapping:
    present = version_at(connection, name, alias)
    connection.execute(aliases.delete().filter_by(name=name, alias=alias))
    if to:
        connection.execute(aliases.insert().values(name=name, alias=alias, model=to.id))
    record = alias_moves.insert().values(
        name=name,
        alias=alias,
        action=action,
        model=to and to.id,
        version=to and to.version,
        previous=present and present["version"],
        moved_at=store.db.now,
    )
    return connection.execute(record.returning(alias_moves)).mappings().one()
