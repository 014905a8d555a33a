"""The out-of-fold predictions from which an interrupted `auto` job resumes."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("candidates", sa.Column("checkpoint", sa.LargeBinary()))
