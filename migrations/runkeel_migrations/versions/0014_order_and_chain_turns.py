"""Give each turn a place in its session, and turn each session's list of turns into a chain.

With that and the table of reused keys, no turn has to go through all the turns before it.
"""

import json
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"

SESSIONS_AT_A_TIME = 500
IS_PENDING = sa.text("pending_in IS NOT NULL")
# Until now, turns were taken in the order of their rows.
NUMBER_TURNS = """
UPDATE runkeel_runs SET turn = id, pending_in = CASE WHEN finished_at IS NULL THEN session_id END
WHERE session_id IS NOT NULL
"""
COUNT_ON_FROM_THERE = "UPDATE runkeel_sessions SET last_turn = (SELECT max(id) FROM runkeel_runs)"
NEXT_HISTORIES = sa.text("""
SELECT tenant, session_id, history FROM runkeel_sessions
WHERE (tenant, session_id) > (:tenant, :session_id) AND history IS NOT NULL
ORDER BY tenant, session_id LIMIT :count
""").bindparams(count=SESSIONS_AT_A_TIME)
SET_LINK = sa.text(
    "UPDATE runkeel_runs SET follows = :follows, messages_end = :messages_end WHERE id = :row"
)
SET_HISTORY = sa.text(
    "UPDATE runkeel_sessions SET history = :history"
    " WHERE tenant = :tenant AND session_id = :session_id"
)


def upgrade() -> None:
    for name in ("turn", "follows", "messages_end"):
        op.add_column("runkeel_runs", sa.Column(name, sa.BigInteger()))
    op.add_column("runkeel_runs", sa.Column("pending_in", sa.Text()))
    op.add_column(
        "runkeel_sessions",
        sa.Column("last_turn", sa.BigInteger(), nullable=False, server_default=sa.text("0")),
    )
    op.execute(NUMBER_TURNS)
    op.execute(COUNT_ON_FROM_THERE)
    op.create_index(
        "runkeel_runs_pending_turns",
        "runkeel_runs",
        ["pending_in", "tenant", "turn"],
        postgresql_where=IS_PENDING,
        sqlite_where=IS_PENDING,
    )
    op.create_table(
        "runkeel_reused_keys",
        sa.Column("tenant", sa.Text(), primary_key=True),
        sa.Column("session_id", sa.Text(), primary_key=True),
        sa.Column("tool", sa.Text(), primary_key=True),
        sa.Column("key", sa.Text(), primary_key=True),
        sa.Column("run", sa.BigInteger(), nullable=False),
    )
    after = {"tenant": "", "session_id": ""}
    while sessions := op.get_bind().execute(NEXT_HISTORIES, after).all():
        chain_turns(sessions)
        after = {"tenant": sessions[-1].tenant, "session_id": sessions[-1].session_id}


def chain_turns(sessions: Sequence[sa.Row[Any]]) -> None:
    """Make each listed turn point at the one before it, and the session only at the last."""
    links, histories = [], []
    for session in sessions:
        turns, follows = json.loads(session.history), None
        for row, messages_end in turns:
            links.append({"row": row, "follows": follows, "messages_end": messages_end})
            follows = row
        last_turn, end = turns[-1]
        histories.append(session._asdict() | {"history": json.dumps([last_turn, 0, end])})
    op.get_bind().execute(SET_LINK, links)
    op.get_bind().execute(SET_HISTORY, histories)
