"""Store the instructions and the tools' schemas that models are sent, once for all runs."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.create_table(
        "runkeel_request_forms",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("form", sa.Text(), nullable=False),
    )
