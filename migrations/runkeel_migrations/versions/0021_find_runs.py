"""Find runs by what they were asked, by their metadata and by when they were requested."""

import json

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

from runkeel.core.search import search_entry  # What it returns is stored, and so never changes.

revision = "0021"
down_revision = "0020"

RUNS_AT_A_TIME = 500
FIRST_PAGES = sa.text(
    "SELECT run, page FROM runkeel_journal WHERE run >= :first AND run < :end AND position = 0"
)


def upgrade() -> None:
    op.create_table(
        "runkeel_search_entries",
        sa.Column("run", sa.BigInteger().with_variant(sa.Integer, "sqlite"), autoincrement=False),
        sa.Column("preview", sa.Text(), nullable=False),
        sa.Column(
            "keywords",
            postgresql.ARRAY(sa.BigInteger).with_variant(sa.Text, "sqlite"),
            nullable=False,
        ),
        sa.PrimaryKeyConstraint("run"),
    )
    add_entries_of_stored_runs()
    op.create_index(
        "runkeel_search_entries_keywords",
        "runkeel_search_entries",
        ["keywords"],
        postgresql_using="gin",
        postgresql_with={"gin_pending_list_limit": "256"},
        sqlite_where=sa.text("false"),
    )
    op.create_index("runkeel_runs_created", "runkeel_runs", ["created_at"])


def add_entries_of_stored_runs() -> None:
    """Go through the runs a few hundred at a time, since a request can be large."""
    connection = op.get_bind()
    is_sqlite = connection.dialect.name == "sqlite"
    keywords = (
        "' ' || :keywords || ' '"
        if is_sqlite
        else "CAST(string_to_array(:keywords, ' ') AS int8[])"
    )
    insert = sa.text(f"INSERT INTO runkeel_search_entries VALUES (:run, :preview, {keywords})")
    last_row = connection.scalar(sa.text("SELECT max(id) FROM runkeel_runs")) or 0
    for first in range(1, last_row + 1, RUNS_AT_A_TIME):
        entries = []
        rows = {"first": first, "end": first + RUNS_AT_A_TIME}
        for row, page in connection.execute(FIRST_PAGES, rows):
            try:
                request = json.loads(page)[0]["request"]
                entry = search_entry(request.get("input"), request.get("metadata"))
            except (ValueError, LookupError, TypeError, AttributeError):
                continue  # The page is damaged.
            entries.append({"run": row, **entry._asdict()})
        if entries:
            connection.execute(insert, entries)
