"""Find runs and charges by their batch, and runs by their failed tool calls."""

import json
from collections import Counter

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

RUNS_AT_A_TIME = 5000
PAGES_WITH_FAILURES = sa.text("""
SELECT run, page FROM runkeel_journal WHERE run >= :first AND run < :end AND page LIKE :pattern
""").bindparams(pattern='%"outcome":"failed"%')
SET_COUNT = sa.text("UPDATE runkeel_runs SET failed_tool_calls = :count WHERE id = :row")


def upgrade() -> None:
    op.add_column(
        "runkeel_runs",
        sa.Column("failed_tool_calls", sa.Integer(), nullable=False, server_default=sa.text("0")),
    )
    op.add_column("runkeel_runs", sa.Column("batch", sa.Text()))
    op.add_column("runkeel_charges", sa.Column("batch", sa.Text()))
    count_failed_calls_in_journals()
    add_partial_index("runkeel_runs_batch", "runkeel_runs", ["batch", "id"], "batch IS NOT NULL")
    add_partial_index("runkeel_runs_failed_calls", "runkeel_runs", ["id"], "failed_tool_calls > 0")
    add_partial_index("runkeel_charges_batch", "runkeel_charges", ["batch"], "batch IS NOT NULL")


def add_partial_index(name: str, table: str, columns: list[str], where: str) -> None:
    condition = sa.text(where)
    op.create_index(name, table, columns, postgresql_where=condition, sqlite_where=condition)


def count_failed_calls_in_journals() -> None:
    """Go through the runs a few thousand at a time, so that no one statement takes long."""
    connection = op.get_bind()
    last_row = connection.scalar(sa.text("SELECT max(id) FROM runkeel_runs")) or 0
    for first in range(1, last_row + 1, RUNS_AT_A_TIME):
        counts: Counter[int] = Counter()
        rows = {"first": first, "end": first + RUNS_AT_A_TIME}
        for row, page in connection.execute(PAGES_WITH_FAILURES, rows):
            counts[row] += failed_calls_in(page)
        if counts:
            connection.execute(SET_COUNT, [{"row": row, "count": counts[row]} for row in counts])


def failed_calls_in(page: str) -> int:
    try:
        results = [entry for entry in json.loads(page) if entry["kind"] == "resulted"]
        return sum(result["outcome"] == "failed" for result in results)
    except (ValueError, LookupError, TypeError):
        return 0  # The page is damaged.
