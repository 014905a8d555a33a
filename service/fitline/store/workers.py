"""Which workers are alive, and how the queue stands."""

from dataclasses import dataclass

from sqlalchemy import Select, func, or_, select

from fitline.store.schema import jobs, workers
from fitline.store.store import Store


@dataclass(frozen=True)
class Tally:
    """The jobs of one status."""

    count: int
    oldest_s: float


def report_alive(store: Store, id_: str, for_s: float) -> None:
    now = store.db.now
    with store.db.write() as connection:
        connection.execute(
            workers.delete().where(or_(workers.c.id == id_, workers.c.alive_until < now))
        )
        connection.execute(workers.insert().values(id=id_, alive_until=now + for_s))


def alive(store: Store) -> Select[int]:
    """The query that counts live workers."""
    return select(func.count()).where(workers.c.alive_until > store.db.now)


def count_alive(store: Store, host: str | None = None) -> int:
    query = alive(store)
    if host:
        query = query.where(workers.c.id.endswith(f"@{host}", autoescape=True))
    with store.db.read() as connection:
        return connection.execute(query).scalar_one()


def tally_jobs(store: Store) -> dict[str, Tally]:
    oldest_s = store.db.now - func.min(jobs.c.created_at)
    with store.db.read() as connection:
        rows = connection.execute(
            select(jobs.c.status, func.count(), oldest_s).group_by(jobs.c.status)
        )
        return {status: Tally(count, age) for status, count, age in rows}
