"""Connections and transactions that behave alike on SQLite and Postgres."""

import re
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import URL, Connection, Double, create_engine, event, exc, literal_column, make_url

from fitline.errors import Problem
from fitline.settings import Settings
from fitline.store.errors import OutOfSpace, Unavailable
from fitline.store.reserve import Reserve

WRITE_LOCK = 0x6669746C696E65  # "fitline"
SQLITE_CLOCK = "((julianday('now') - 2440587.5) * 86400)"
POSTGRES_CLOCK = "date_part('epoch', clock_timestamp())"
POSTGRES_DISK_FULL = "53100"
SQLITE_DISK_FULL = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
MIN_SQLITE_VERSION = (3, 35)  # For RETURNING.
# Notice a server that has gone silent within seconds.
POSTGRES_TIMEOUTS = {"connect_timeout": "3", "tcp_user_timeout": "5000", "keepalives_idle": "5"}
# Behind PgBouncer a session is not ours alone, so nothing may outlast its transaction. At a higher
# level of isolation, a transaction would not see what was committed while it waited for the lock.
# The timeout frees the locks of a process that is paused.
POSTGRES_BEGIN = (
    "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '10s'"
)
POSTGRES_BEGIN_ALONE = f"{POSTGRES_BEGIN}; SELECT pg_advisory_xact_lock({WRITE_LOCK})"
SEVERAL_HOSTS = re.compile(r"([\w+]+://(?:[^@]*@)?+)([^/?]*,[^/?]*)(.*)")


def database_url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.home.resolve() / "fitline.db"))
    text = settings.database_url.get_secret_value()
    try:
        return make_url(text) if text.startswith("sqlite") else _postgres_url(text)
    except ValueError:
        detail = "FITLINE_DATABASE_URL: give postgresql://user:password@host:port/database."
        raise Problem("invalid_database_url", detail) from None


def _postgres_url(text: str) -> URL:
    """What the URL's own query says stands. The rest of the query is our defaults."""
    defaults = dict(POSTGRES_TIMEOUTS)
    # SQLAlchemy takes a list of hosts only in the query.
    if match := SEVERAL_HOSTS.fullmatch(text):
        text = match[1] + match[3]
        hosts = [make_url(f"postgresql://{host}") for host in match[2].split(",")]
        defaults["host"] = ",".join(each.host or "" for each in hosts)
        defaults["port"] = ",".join(str(each.port or "") for each in hosts)
        defaults["target_session_attrs"] = "read-write"
    url = make_url(text)
    return url.set(drivername="postgresql+psycopg", query=defaults | dict(url.query))


class Database:
    def __init__(self, url: URL) -> None:
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.now = literal_column(SQLITE_CLOCK if self.is_sqlite else POSTGRES_CLOCK, Double)
        self.engine = create_engine(
            url,
            # `write` begins its own transactions, and a read is a single round trip.
            isolation_level="AUTOCOMMIT",
            # A prepared statement belongs to a session, which PgBouncer may swap.
            connect_args={"timeout": 30} if self.is_sqlite else {"prepare_threshold": None},
            pool_pre_ping=not self.is_sqlite,
            pool_size=8,
            max_overflow=8,
            hide_parameters=True,
            json_serializer=lambda value: to_json(value, inf_nan_mode="null").decode(),
            json_deserializer=from_json,
        )
        self.path = Path(url.database or "fitline.db") if self.is_sqlite else None
        self.reserve = Reserve(self.path) if self.path else None
        if self.is_sqlite:
            _check_sqlite_version()
            event.listen(self.engine, "connect", _set_up_sqlite)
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
        begin = POSTGRES_BEGIN_ALONE if alone else POSTGRES_BEGIN
        with self._turn, self.read() as connection:
            # Returning the connection to the pool rolls back whatever was not committed.
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else begin)
            yield connection
            connection.exec_driver_sql("COMMIT")

    def keep_reserve(self) -> None:
        if self.reserve:
            self.reserve.keep()

    def is_read_only(self) -> bool:
        """As a standby is."""
        with self.read() as connection:
            query = "SHOW transaction_read_only"
            return not self.is_sqlite and connection.exec_driver_sql(query).scalar() == "on"


def _check_sqlite_version() -> None:
    if sqlite3.sqlite_version_info < MIN_SQLITE_VERSION:
        detail = (
            f"This Python has SQLite {sqlite3.sqlite_version}, and fitline needs 3.35 or later. "
            "Use a Python with a newer one, as from uv or conda-forge, or set FITLINE_DATABASE_URL "
            "to a Postgres database."
        )
        raise Problem("old_sqlite", detail)


def _set_up_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    connection.executescript("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON")


def _outage(error: exc.SQLAlchemyError) -> Unavailable:
    cause = getattr(error, "orig", None)
    if (
        getattr(cause, "sqlite_errorcode", None) in SQLITE_DISK_FULL
        or getattr(cause, "sqlstate", None) == POSTGRES_DISK_FULL
    ):
        return OutOfSpace()
    return Unavailable("database_unavailable", "The database cannot be used. Try again shortly.")
