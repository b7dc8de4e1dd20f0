"""Order each queue by priority, and put work that has begun ahead of new work."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

IS_QUEUED = sa.text("status = 'queued'")
# 2 is the precedence of a child, and 1 that of a run which has resumed.
RANK_OPEN_RUNS = """
UPDATE runkeel_runs SET precedence = CASE WHEN parent IS NULL THEN 1 ELSE 2 END
WHERE finished_at IS NULL
    AND (parent IS NOT NULL OR (status = 'queued' AND steps > 0 AND epoch > 0))
"""


def upgrade() -> None:
    for name in ("priority", "precedence"):
        column = sa.Column(name, sa.Integer(), nullable=False, server_default=sa.text("0"))
        op.add_column("runkeel_runs", column)
    op.execute(RANK_OPEN_RUNS)
    op.drop_index("runkeel_runs_queue", "runkeel_runs")
    op.create_index(
        "runkeel_runs_queue",
        "runkeel_runs",
        ["tenant", "agent", sa.text("priority DESC"), sa.text("precedence DESC"), "id"],
        postgresql_where=IS_QUEUED,
        sqlite_where=IS_QUEUED,
    )
