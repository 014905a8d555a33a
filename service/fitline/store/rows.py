"""What the kinds of record share: ids, look-up by id, and lists in pages."""

import re
import secrets
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, Field
from sqlalchemy import Connection, RowMapping, Select, Table

from fitline.errors import NotFound, quoted

T = TypeVar("T")

ID = re.compile(r"(ds|job|mdl)_[0-9a-f]{20}")


class Paging(BaseModel, frozen=True):
    limit: int = 50
    cursor: int | None = None


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = Field(
        description="The `cursor` of the next page; null on the last.", examples=[None]
    )


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(10)}"


def row_by_id(connection: Connection, table: Table, id_: str, *columns: Any) -> RowMapping:
    """The row's `columns`, or all of them."""
    query = table.select().with_only_columns(*(columns or table.c)).where(table.c.id == id_)
    if ID.fullmatch(id_) and (row := connection.execute(query).mappings().first()):
        return row
    kind = table.name.removesuffix("s")
    detail = f"There is no {kind} with the id {quoted(id_)}. GET /{table.name} lists them."
    raise NotFound(f"{kind}_not_found", detail)


def newest_first(
    connection: Connection,
    table: Table,
    paging: Paging,
    build: Callable[[Sequence[RowMapping]], list[T]],
    **equal: object,
) -> Page[T]:
    """A page of the rows whose columns have the `equal` values. A value of None matches all."""
    given = {name: value for name, value in equal.items() if value is not None}
    query: Select[Any] = table.select().filter_by(**given).order_by(table.c.seq.desc())
    if paging.cursor is not None:
        query = query.where(table.c.seq < paging.cursor)
    rows = connection.execute(query.limit(paging.limit + 1)).mappings().all()
    shown = rows[: paging.limit]
    return Page(items=build(shown), next=str(shown[-1]["seq"]) if len(rows) > len(shown) else None)


def by_offset(paging: Paging, fetch: Callable[[int, int], list[T]]) -> Page[T]:
    """A page of a fixed sequence, from `fetch(start, count)`."""
    start = paging.cursor or 0
    items = fetch(start, paging.limit + 1)
    has_more = len(items) > paging.limit
    return Page(items=items[: paging.limit], next=str(start + paging.limit) if has_more else None)
