"""Run by `fitline migrate`, inside its transaction, and by `alembic revision --autogenerate`."""

from alembic import context

from fitline.settings import Settings
from fitline.store.schema import VERSION_TABLE, metadata
from fitline.store.store import Store

connection = context.config.attributes.get("connection") or Store(Settings()).db.engine.connect()
context.configure(
    connection=connection,
    target_metadata=metadata,
    version_table=VERSION_TABLE,
    render_as_batch=True,
)
context.run_migrations()
