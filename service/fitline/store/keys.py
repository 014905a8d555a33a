"""API keys, and the sessions that browsers hold in their place. Only digests are stored."""

import hashlib
import math
import re
import secrets
import time
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import select

from fitline.errors import BadInput, Conflict, NotFound, quoted, suggest
from fitline.store.schema import keys, sessions
from fitline.store.store import Store, despite_full_disk

Scope = Literal["predict", "read", "write"]

# Each scope allows all that the ones before it do.
SCOPES: tuple[Scope, ...] = ("predict", "read", "write")
SESSION_S = 12 * 3600
IS_LIVE = keys.c.revoked_at.is_(None)


class Key(BaseModel):
    name: str
    scope: Scope
    created_at: datetime
    revoked_at: datetime | None


@dataclass(frozen=True)
class Grant:
    scope: Scope
    expires_at: float = math.inf


@dataclass(frozen=True)
class Keyring:
    """Every key and session that is in force, by digest."""

    grants: dict[str, Grant]
    is_open: bool
    """The service has never had a key, so it asks for none."""

    def scope_of(self, token: str) -> Scope | None:
        if self.is_open:
            return "write"
        grant = self.grants.get(_digest(token))
        return grant.scope if grant and grant.expires_at > time.time() else None


def create(store: Store, name: str, scope: Scope) -> str:
    """Make a key. This is the only time that it is known."""
    if not re.fullmatch(r"\w[\w .@-]{0,99}", name):
        raise BadInput("invalid_name", "A key's name is up to 100 letters, digits and ' ._@-'.")
    key = f"fl_{secrets.token_hex(24)}"
    with store.revising() as connection:
        if connection.scalar(select(keys.c.name).where(keys.c.name == name, IS_LIVE)):
            raise Conflict("key_exists", f"A key is named {quoted(name)}. Choose another name.")
        row = {"digest": _digest(key), "name": name, "scope": scope, "created_at": store.db.now}
        connection.execute(keys.insert().values(row))
    return key


def every(store: Store) -> list[Key]:
    with store.db.read() as connection:
        rows = connection.execute(keys.select().order_by(keys.c.created_at)).mappings()
        return [Key.model_validate(row) for row in rows]


@despite_full_disk
def revoke(store: Store, name: str) -> None:
    with store.revising() as connection:
        update = keys.update().where(keys.c.name == name, IS_LIVE)
        if not connection.execute(update.values(revoked_at=store.db.now)).rowcount:
            hint = suggest(name, connection.scalars(select(keys.c.name).where(IS_LIVE)))
            raise NotFound("key_not_found", f"No key in use is named {quoted(name)}. {hint}")


def keyring(store: Store) -> Keyring:
    with store.db.read() as connection:
        rows = connection.execute(keys.select()).all()
        open_sessions = connection.execute(sessions.select()).all()
    grants = {row.digest: Grant(row.scope) for row in rows if row.revoked_at is None}
    if store.settings.api_key:
        grants[_digest(store.settings.api_key.get_secret_value())] = Grant("write")
    grants |= {
        session.digest: Grant(grants[session.key_digest].scope, session.expires_at)
        for session in open_sessions
        if session.key_digest in grants
    }
    return Keyring(grants, is_open=not rows and not grants)


def open_session(store: Store, key: str) -> str | None:
    """A token that stands for `key` until it expires or the key is revoked. None for a bad key."""
    grant = keyring(store).grants.get(_digest(key))
    if grant is None or grant.expires_at < math.inf:
        return None
    token = f"fls_{secrets.token_hex(24)}"
    with store.revising() as connection:
        connection.execute(sessions.delete().where(sessions.c.expires_at < store.db.now))
        row = {"digest": _digest(token), "key_digest": _digest(key)}
        connection.execute(sessions.insert().values(**row, expires_at=store.db.now + SESSION_S))
    return token


@despite_full_disk
def close_session(store: Store, token: str) -> None:
    with store.revising() as connection:
        connection.execute(sessions.delete().filter_by(digest=_digest(token)))


def _digest(token: str) -> str:
    # Keys are long and random, so a slow hash would add nothing.
    return hashlib.sha256(token.encode()).hexdigest()
