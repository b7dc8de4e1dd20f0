"""Add the tables of uploads, and of the runs that use them."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "runkeel_uploads",
        sa.Column("url", sa.Text(), primary_key=True),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.Column("requested_by", sa.Text(), nullable=True),
        sa.Column("data_subject", sa.Text(), nullable=True),
        sa.Column("filename", sa.Text(), nullable=True),
        sa.Column("media_type", sa.Text(), nullable=False),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("recent_since", sa.BigInteger(), nullable=True),
        sa.Column("content", sa.LargeBinary(), nullable=False),
    )
    for name, columns, not_null in (
        ("recent", ["recent_since"], "recent_since"),
        ("requester", ["requested_by", "tenant"], "recent_since"),
        ("subject", ["data_subject"], "data_subject"),
    ):
        where = sa.text(f"{not_null} IS NOT NULL")
        op.create_index(
            f"runkeel_uploads_{name}",
            "runkeel_uploads",
            columns,
            postgresql_where=where,
            sqlite_where=where,
        )
    op.create_table(
        "runkeel_upload_uses",
        sa.Column("run", sa.BigInteger(), primary_key=True),
        sa.Column("url", sa.Text(), primary_key=True),
    )
    op.create_index("runkeel_upload_uses_url", "runkeel_upload_uses", ["url"])
