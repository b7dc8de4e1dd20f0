"""Keep the prices that replies have proved too low, and credits of estimated spend."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "runkeel_price_corrections",
        sa.Column("price_id", sa.Text(), primary_key=True),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("percent", sa.BigInteger(), nullable=False),
        sa.Column("at", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "runkeel_credits",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("at", sa.BigInteger(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text()),
        sa.Column("since", sa.BigInteger(), nullable=False),
        sa.Column("until", sa.BigInteger(), nullable=False),
        sa.Column("model", sa.Text()),
        sa.Column("calls", sa.Integer(), nullable=False, server_default=sa.text("0")),
        sa.Column("amount", sa.BigInteger(), nullable=False, server_default=sa.text("0")),
    )
    op.add_column("runkeel_charges", sa.Column("period", sa.Text()))
    op.add_column("runkeel_charges", sa.Column("credit", sa.Text()))
    op.add_column(
        "runkeel_budgets",
        sa.Column("credited", sa.BigInteger(), nullable=False, server_default=sa.text("0")),
    )
