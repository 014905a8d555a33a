"""The database and the files together: the first argument of the other modules' functions."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from errno import EDQUOT, ENOSPC
from functools import wraps
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection

from fitline.errors import Problem
from fitline.settings import Settings
from fitline.store.database import Database, database_url
from fitline.store.errors import Unavailable
from fitline.store.files import Files, check_writable, using_storage
from fitline.store.inventory import Inventory
from fitline.store.schema import state

P = ParamSpec("P")
T = TypeVar("T")

# A process trusts its cached look-ups for this long after it last saw the revision unchanged.
# So a change is in force everywhere this long after its commit.
SETTLE_S = 0.05


class Store:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.db = Database(database_url(settings))
        self.inventory = Inventory(self.db)
        self.files = Files(settings, self.inventory)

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

    def check(self) -> None:
        """Raise `Unavailable` unless a dataset could be stored now."""
        if self.db.is_read_only():
            raise Unavailable("database_unavailable", "The database is read-only.")
        if self.db.path:
            check_writable(self.db.path.parent, "The database's folder")
        self.files.check()

    def close(self) -> None:
        self.db.engine.dispose()


def check_home(home: Path) -> None:
    """Make the home. A full one passes, since the service must start for users to free space."""
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=home).close()
    except OSError as error:
        if error.errno not in (ENOSPC, EDQUOT) or not home.is_dir():
            detail = (
                f"Cannot write in {home.absolute()}: {error.strerror}. "
                "Set FITLINE_HOME to a folder that this user can write."
            )
            raise Problem("home_not_writable", detail) from None


def despite_full_disk(
    change: Callable[Concatenate[Store, P], T],
) -> Callable[Concatenate[Store, P], T]:
    """For a change that frees space, stops work or shuts someone out. It may use the reserve."""

    @wraps(change)
    def insist(store: Store, /, *args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return change(store, *args, **kwargs)
        except Unavailable:  # SQLite does not tell a spent quota from other faults.
            if store.db.reserve is None:
                raise
        with using_storage("The database's folder"), store.db.reserve.lent():
            # After this, SQLite writes its log from the start again, in space that it has.
            with suppress(Unavailable), store.db.read() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(RESTART)")
            return change(store, *args, **kwargs)

    return insist


def raise_revision(connection: Connection) -> None:
    connection.execute(state.update().values(revision=state.c.revision + 1))
