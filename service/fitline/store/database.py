"""Connections and transactions that behave alike on SQLite and Postgres."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import URL, Connection, Double, create_engine, event, exc, literal_column, make_url

from fitline.settings import Settings
from fitline.store.errors import OutOfSpace, Unavailable

WRITE_LOCK = 0x6669746C696E65  # "fitline"
SQLITE_CLOCK = "((julianday('now') - 2440587.5) * 86400)"
POSTGRES_CLOCK = "date_part('epoch', clock_timestamp())"
POSTGRES_DISK_FULL = "53100"
# Notice a server that has gone silent within seconds.
POSTGRES_TIMEOUTS = {"connect_timeout": 3, "tcp_user_timeout": 5000, "keepalives_idle": 5}


def database_url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.home.resolve() / "fitline.db"))
    url = make_url(settings.database_url.get_secret_value())
    is_plain_postgres = url.drivername in ("postgres", "postgresql")
    return url.set(drivername="postgresql+psycopg") if is_plain_postgres else url


class Database:
    def __init__(self, url: URL) -> None:
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.now = literal_column(SQLITE_CLOCK if self.is_sqlite else POSTGRES_CLOCK, Double)
        self.engine = create_engine(
            url,
            # `write` begins its own transactions, and a read is a single round trip.
            isolation_level="AUTOCOMMIT",
            connect_args={"timeout": 30} if self.is_sqlite else POSTGRES_TIMEOUTS,
            pool_pre_ping=not self.is_sqlite,
            pool_size=8,
            max_overflow=8,
            hide_parameters=True,
            json_serializer=lambda value: to_json(value, inf_nan_mode="null").decode(),
            json_deserializer=from_json,
        )
        event.listen(self.engine, "connect", _set_up_sqlite if self.is_sqlite else _set_up_postgres)
        # SQLite's own waiting sleeps and retries, which is slow and unfair among many threads.
        self._turn = threading.Lock() if self.is_sqlite else nullcontext()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (exc.OperationalError, exc.InterfaceError, exc.InternalError, exc.TimeoutError) as e:
            raise _outage(e) from e

    @contextmanager
    def write(self, *, alone: bool = True) -> Iterator[Connection]:
        """A transaction. Those that are `alone` take turns, so what one checks stays true in it."""
        with self._turn, self.read() as connection:
            # Returning the connection to the pool rolls back whatever was not committed.
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN")
            if alone and not self.is_sqlite:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({WRITE_LOCK})")
            yield connection
            connection.exec_driver_sql("COMMIT")


def _set_up_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    connection.executescript("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")


def _set_up_postgres(connection: Any, _: Any) -> None:
    # A process that is paused inside a transaction must not hold its locks for ever.
    connection.execute("SET idle_in_transaction_session_timeout = '10s'")


def _outage(error: exc.SQLAlchemyError) -> Unavailable:
    cause = getattr(error, "orig", None)
    if (
        getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
        or getattr(cause, "sqlstate", None) == POSTGRES_DISK_FULL
    ):
        return OutOfSpace()
    return Unavailable("database_unavailable", "The database cannot be used. Try again shortly.")
