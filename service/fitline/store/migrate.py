"""Bringing a database up to date."""

import fcntl
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from fitline.errors import Problem
from fitline.store.store import Store

PACKAGE = Path(__file__).parents[1]
# A wheel holds the migrations inside the package; a checkout holds them at its top.
IN_WHEEL = PACKAGE / "migrations"
MIGRATIONS = IN_WHEEL if IN_WHEEL.is_dir() else PACKAGE.parents[1] / "migrations"


def migrate(store: Store) -> None:
    """Safe in several processes at once: they take turns, and each run is one transaction."""
    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    if store.db.is_sqlite:
        _prepare_sqlite(store)
    try:
        with store.db.write() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
    except CommandError as error:
        detail = f"A newer fitline has used this database ({error}). Upgrade this one."
        raise Problem("newer_database", detail) from error
    finally:
        store.close()


def _prepare_sqlite(store: Store) -> None:
    # The switch to WAL fails at once, without waiting, where another process is making it.
    with (store.settings.home / "migrate.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        store.close()
        with store.db.read() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            # Altering a table rebuilds it, which would cascade. `migrate` closes this connection.
            connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
