"""Whether the storage has been given its marker."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    column = sa.Column("is_marked", sa.Boolean(), nullable=False, server_default=sa.false())
    op.add_column("state", column)
