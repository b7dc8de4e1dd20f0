"""Count the attempts of tools that have a rate or a concurrency, and keep the calls that wait."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "runkeel_tool_places",
        sa.Column("id", sa.Text(), primary_key=True),
        sa.Column("tool", sa.Text(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("held_until", sa.BigInteger()),
        sa.Column("started_at", sa.BigInteger()),
    )
    op.create_index("runkeel_tool_places_tool", "runkeel_tool_places", ["tool"])
    op.create_table(
        "runkeel_tool_lines",
        sa.Column("run", sa.BigInteger(), primary_key=True),
        sa.Column("call", sa.Text(), primary_key=True),
        sa.Column("tool", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("rank", sa.Integer(), nullable=False),
        sa.Column("kept_until", sa.BigInteger()),
    )
    _index_lines("order", ["tool", "tenant", "rank", "run", "call"], where="kept_until IS NULL")
    _index_lines("kept", ["tool", "kept_until"], where="kept_until IS NOT NULL")


def _index_lines(name: str, columns: list[str], where: str) -> None:
    op.create_index(
        f"runkeel_tool_lines_{name}",
        "runkeel_tool_lines",
        columns,
        postgresql_where=sa.text(where),
        sqlite_where=sa.text(where),
    )
