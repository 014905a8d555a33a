"""Which workers are alive, and how the queue stands."""

from dataclasses import dataclass

from sqlalchemy import func, or_, select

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


def count_alive(store: Store, host: str | None = None) -> int:
    with store.db.read() as connection:
        alive = select(func.count()).where(workers.c.alive_until > store.db.now)
        if host:
            alive = alive.where(workers.c.id.endswith(f"@{host}", autoescape=True))
        return connection.execute(alive).scalar_one()


def tally_jobs(store: Store) -> dict[str, Tally]:
    oldest_s = store.db.now - func.min(jobs.c.created_at)
    with store.db.read() as connection:
        rows = connection.execute(
            select(jobs.c.status, func.count(), oldest_s).group_by(jobs.c.status)
        )
        return {status: Tally(count, age) for status, count, age in rows}
