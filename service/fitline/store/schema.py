"""The database's tables. A change here needs a migration.

Times are seconds since 1970 by the database's clock. `seq` orders lists. Ids of datasets, jobs and
models in other tables are mostly not foreign keys, because a record outlives what it came from.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    false,
)

# Alembic's usual table may be another program's.
VERSION_TABLE = "fitline_version"

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


def _seq() -> Column[int]:
    return Column("seq", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def _required(name: str, kind: Any, *rules: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, *rules, nullable=False, **options)


# One row. `revision` rises whenever a cached look-up may have become wrong. `is_marked` says that
# the storage has had its marker, so that it is never made again.
state = Table(
    "state",
    metadata,
    Column("store_id", Text, primary_key=True),
    _required("revision", BigInteger),
    _required("is_marked", Boolean, server_default=false()),
)

datasets = Table(
    "datasets",
    metadata,
    _seq(),
    _required("id", Text, unique=True),
    Column("name", Text),
    _required("rows", BigInteger),
    _required("sha256", Text),
    _required("columns", JSON),
    _required("layout", JSON),
    _required("read_as", JSON),
    _required("warnings", JSON),
    _required("file", JSON),
    _required("created_at", Double),
)

jobs = Table(
    "jobs",
    metadata,
    _seq(),
    _required("id", Text, unique=True),
    _required("kind", Text),
    _required("status", Text),
    _required("request", JSON),
    Column("dataset", Text),
    Column("test_dataset", Text),
    Column("input_model", Text, index=True),
    Column("name", Text),
    _required("estimated_s", Double),
    Column("budget_s", Double),
    _required("attempt", Integer, default=0),
    _required("crashes", Integer, default=0),
    _required("setbacks", Integer, default=0),
    # No worker may claim the job before this: the end of a lease, or of a pause before a retry.
    _required("held_until", Double, default=0),
    _required("progress", JSON, default={"done": 0, "total": 0}),
    _required("models", JSON, default=[]),
    _required("warnings", JSON),
    Column("error", JSON(none_as_null=True)),
    Column("result", JSON(none_as_null=True)),
    Column("output", JSON(none_as_null=True)),
    _required("created_at", Double),
    Column("started_at", Double),
    Column("finished_at", Double),
    Index(None, "status", "seq"),
)

candidates = Table(
    "candidates",
    metadata,
    _seq(),
    _required("job", Text, ForeignKey("jobs.id", ondelete="CASCADE")),
    _required("key", Text),
    Column("loss", Double),
    _required("candidate", JSON),
    Column("checkpoint", LargeBinary),
    UniqueConstraint("job", "key"),
)

models = Table(
    "models",
    metadata,
    _seq(),
    _required("id", Text, unique=True),
    Column("name", Text),
    Column("version", Integer),
    _required("regressor", Text, index=True),
    _required("dataset", Text, index=True),
    _required("job", Text, index=True),
    _required("files", JSON),
    _required("created_at", Double),
    _required("provenance", JSON),
    _required("summary", JSON),
    UniqueConstraint("name", "version"),
)

# Kept after a name's models are deleted, so that a version number is never used twice.
names = Table(
    "names",
    metadata,
    Column("name", Text, primary_key=True),
    _required("last_version", Integer),
)

aliases = Table(
    "aliases",
    metadata,
    Column("name", Text, primary_key=True),
    Column("alias", Text, primary_key=True),
    _required("model", Text, ForeignKey("models.id"), index=True),
)

alias_moves = Table(
    "alias_moves",
    metadata,
    _seq(),
    _required("name", Text),
    _required("alias", Text),
    _required("action", Text),
    Column("model", Text),
    Column("version", Integer),
    Column("previous", Integer),
    _required("moved_at", Double),
    Index(None, "name", "alias"),
)

# `made` is the id of a dataset or a job, or the `seq` of an alias's move.
idempotency_keys = Table(
    "idempotency_keys",
    metadata,
    Column("key", Text, primary_key=True),
    _required("operation", Text),
    _required("request", JSON),
    _required("made", Text, index=True),
)

# Revoked keys stay, so that a service that ever had a key never opens up again.
keys = Table(
    "keys",
    metadata,
    Column("digest", Text, primary_key=True),
    _required("name", Text),
    _required("scope", Text),
    _required("created_at", Double),
    Column("revoked_at", Double),
)

sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    _required("key_digest", Text),
    _required("expires_at", Double),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    _required("alive_until", Double),
)
