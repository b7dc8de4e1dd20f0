"""Say of each what-if which run and session it has a copy of, so that an erasure reaches it."""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    for column in ("what_if_of", "what_if_session"):
        op.add_column("runkeel_runs", sa.Column(column, sa.Text()))
        is_set = sa.text(f"{column} IS NOT NULL")
        op.create_index(
            f"runkeel_runs_{column}",
            "runkeel_runs",
            [column],
            postgresql_where=is_set,
            sqlite_where=is_set,
        )
