"""Let any worker find overdue runs and removed agents, and keep the pages of damaged journals."""

import json
import time

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

HAS_DEADLINE = sa.text("deadline IS NOT NULL AND finished_at IS NULL")
# A retry has no deadline, though its journal begins with the request of the run that failed.
REQUESTS_WITH_DEADLINE = sa.text("""
SELECT run.id, run.run_id, first.page
FROM runkeel_runs run JOIN runkeel_journal first ON first.run = run.id AND first.position = 0
WHERE run.finished_at IS NULL AND first.page LIKE '%"deadline"%'
""")


def upgrade() -> None:
    op.add_column("runkeel_runs", sa.Column("deadline", sa.BigInteger(), nullable=True))
    copy_deadlines_from_journals()
    op.create_index(
        "runkeel_runs_deadline",
        "runkeel_runs",
        ["deadline"],
        postgresql_where=HAS_DEADLINE,
        sqlite_where=HAS_DEADLINE,
    )
    op.create_table(
        "runkeel_damaged_pages",
        sa.Column("run", sa.BigInteger(), primary_key=True),
        sa.Column("position", sa.Integer(), primary_key=True),
        sa.Column("page", sa.Text(), nullable=False),
    )
    # Earlier workers registered only when they started, so the old times say nothing of absence.
    op.get_bind().execute(
        sa.text("UPDATE runkeel_agents SET registered_at = :now"), {"now": time.time_ns() // 1000}
    )


def copy_deadlines_from_journals() -> None:
    connection = op.get_bind()
    deadlines = []
    for row, run_id, page in connection.execute(REQUESTS_WITH_DEADLINE):
        try:
            request = json.loads(page)[0]["request"]
            if request["run_id"] == run_id:
                deadlines.append({"row": row, "deadline": int(request["deadline"])})
        except (ValueError, LookupError, TypeError):
            continue  # The word was only in its input, or the page is damaged.
    if deadlines:
        copy = sa.text("UPDATE runkeel_runs SET deadline = :deadline WHERE id = :row")
        connection.execute(copy, deadlines)
