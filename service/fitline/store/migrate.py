"""Bringing a database up to date."""

import fcntl
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection, inspect

from fitline.errors import Problem, listed
from fitline.store.errors import OutOfSpace
from fitline.store.schema import VERSION_TABLE, metadata
from fitline.store.store import Store, check_home

PACKAGE = Path(__file__).parents[1]
# A wheel holds the migrations inside the package; a checkout holds them at its top.
IN_WHEEL = PACKAGE / "migrations"
MIGRATIONS = IN_WHEEL if IN_WHEEL.is_dir() else PACKAGE.parents[1] / "migrations"


def migrate(store: Store) -> None:
    """Safe in several processes at once: they take turns, and each run is one transaction."""
    try:
        _upgrade(store)
    except OutOfSpace:
        if store.db.reserve is None:
            raise
        # SQLite needs room even to open, and the service must start for its users to free some.
        store.db.reserve.release()
        _upgrade(store)


def _upgrade(store: Store) -> None:
    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    try:
        if store.db.is_sqlite:
            _prepare_sqlite(store)
        with store.db.write() as connection:
            config.attributes["connection"] = connection
            if not inspect(connection).has_table(VERSION_TABLE):
                _start_history(connection, config)
            command.upgrade(config, "head")
    except CommandError as error:
        detail = f"A newer fitline has used this database ({error}). Upgrade this one."
        raise Problem("newer_database", detail) from error
    finally:
        store.close()


def _start_history(connection: Connection, config: Config) -> None:
    """The database is new to fitline, or from 0.1.0, which kept its revision in Alembic's table."""
    inspector = inspect(connection)
    state = inspector.get_columns("state") if inspector.has_table("state") else []
    if [column["name"] for column in state] == ["store_id", "revision"]:
        command.stamp(config, "0001")
        connection.exec_driver_sql("DELETE FROM alembic_version WHERE version_num = '0001'")
        if not connection.exec_driver_sql("SELECT * FROM alembic_version").all():
            connection.exec_driver_sql("DROP TABLE alembic_version")
    elif taken := metadata.tables.keys() & inspector.get_table_names(inspector.default_schema_name):
        detail = (
            f"Another program has tables with names that fitline needs: {listed(sorted(taken))}. "
            "Point FITLINE_DATABASE_URL at a database, or a schema, of fitline's own."
        )
        raise Problem("database_in_use", detail)


def _prepare_sqlite(store: Store) -> None:
    check_home(store.settings.home)
    # The switch to WAL fails at once, without waiting, where another process is making it.
    with (store.settings.home / "migrate.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        store.close()
        with store.db.read() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            # Altering a table rebuilds it, which would cascade. `migrate` closes this connection.
            connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
