"""The database and the files together: the first argument of the other modules' functions."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from sqlalchemy import Connection, select

from fitline.settings import Settings
from fitline.store.database import Database, database_url
from fitline.store.files import Files
from fitline.store.schema import state

# A process trusts its cached look-ups for this long after it last saw the revision unchanged.
# So a change is in force everywhere this long after its commit.
SETTLE_S = 0.05


class Store:
    def __init__(self, settings: Settings) -> None:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.settings = settings
        self.db = Database(database_url(settings))
        self.files = Files(settings, cache(self._read_id))

    @contextmanager
    def revising(self) -> Iterator[Connection]:
        """A transaction whose changes are in force in every process by the time it has ended."""
        with self.db.write() as connection:
            yield connection
            raise_revision(connection)
        time.sleep(SETTLE_S)

    def revision(self) -> int:
        with self.db.read() as connection:
            return int(connection.exec_driver_sql("SELECT revision FROM state").scalar_one())

    def close(self) -> None:
        self.db.engine.dispose()

    def _read_id(self) -> str:
        with self.db.read() as connection:
            return str(connection.scalar(select(state.c.store_id)))


def raise_revision(connection: Connection) -> None:
    connection.execute(state.update().values(revision=state.c.revision + 1))
