"""The tables of runs, their journals and their sessions."""

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Column,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    text,
)

from runkeel.store.tables.columns import StatusText, counter, flag, metadata, partial_index, serial

runs = Table(
    "runkeel_runs",
    metadata,
    serial(),
    Column("tenant", Text, nullable=False),
    Column("run_id", Text, nullable=False),
    Column("agent", Text, nullable=False),
    Column("request_hash", Text, nullable=False),
    Column("version", Integer, nullable=False),  # Of the journal's format.
    Column("status", StatusText, nullable=False),
    counter("priority"),
    counter("precedence"),  # A `Precedence`, which orders the queued runs of one priority.
    Column("waiting_on", Text),
    # Running: when the lease ends. Waiting: its next timer. Queued again: since when.
    Column("wake_at", BigInteger),
    Column("owner", Text),
    counter("epoch"),  # Raised by each claim, which fences off the earlier owner.
    counter("position"),  # Pages in the journal.
    counter("signals"),  # How many were ever sent to it.
    counter("crashes"),  # A `Suspicion`, from the workers that it lost since its last progress.
    flag("alone"),  # It is on trial, so a lapse of its lease counts as its crash.
    flag("cancelled"),  # Tells the owner to interrupt. The signal is what cancels.
    flag("erased"),  # A tombstone: the content is gone.
    Column("session_id", Text),
    Column("data_subject", Text),
    Column("parent", BigInteger),
    Column("root", BigInteger),
    Column("retried_as", Text),
    Column("retry_of", Text),
    Column("inherited_cost", BigInteger),  # The part of `cost` that the run it retries had spent.
    Column("created_at", BigInteger, nullable=False),
    Column("deadline", BigInteger),  # The request's, so that any worker can find overdue runs.
    Column("finished_at", BigInteger),
    Column("code", Text),
    counter("steps"),
    Column("cost", BigInteger),  # With its children's.
    counter("failed_tool_calls"),  # With its children's.
    Column("batch", Text),
    Column("requested_by", Text),
    Column("turn", BigInteger),  # Its place in its session, once it has taken one.
    # Its session's id while it is open, or has left its input for the next turn. With a column of
    # their own, no query planner looks for these few among all of the session's turns.
    Column("pending_in", Text),
    # Once it is in its session's history: the row of the turn before it, and as in `EarlierTurn`.
    Column("follows", BigInteger),
    Column("messages_end", BigInteger),
    flag("dry_run"),
    # In a what-if: the id of the run that it has a copy of, and that run's session.
    Column("what_if_of", Text),
    Column("what_if_session", Text),
    Column("agent_version", Text),  # Of `agent`, once the run has one.
    # The version that it runs as now, which after a hand-over is another agent's: see `pin_of`.
    Column("pin", Text, nullable=False, server_default=text("''")),
    Index("runkeel_runs_name", "run_id", "tenant", unique=True),
    Index("runkeel_runs_created", "created_at"),
    # With the last two, a listing passes over the runs that do not match without reading them.
    # Every run meets the condition. It keeps SQLite from choosing this for any query on a tenant.
    # No index may name a column that a step changes, or each step would write to all of them.
    partial_index(
        "runkeel_runs_tenant", "tenant", "id", "created_at", "agent", where="agent <> ''"
    ),
    partial_index("runkeel_runs_stopped", "tenant", "id", "code", where="code IS NOT NULL"),
    partial_index("runkeel_runs_timers", "status", "wake_at", where="wake_at IS NOT NULL"),
    partial_index("runkeel_runs_waiting", "waiting_on", "agent", where="waiting_on IS NOT NULL"),
    partial_index("runkeel_runs_cancelled", "owner", where="cancelled AND finished_at IS NULL"),
    partial_index(
        "runkeel_runs_deadline", "deadline", where="deadline IS NOT NULL AND finished_at IS NULL"
    ),
    partial_index(
        "runkeel_runs_session", "session_id", "tenant", "id", where="session_id IS NOT NULL"
    ),
    partial_index(
        "runkeel_runs_pending_turns", "pending_in", "tenant", "turn", where="pending_in IS NOT NULL"
    ),
    partial_index("runkeel_runs_subject", "data_subject", where="data_subject IS NOT NULL"),
    partial_index("runkeel_runs_batch", "batch", "id", where="batch IS NOT NULL"),
    partial_index(
        "runkeel_runs_tenants_batches",
        *("tenant", "batch", "id"),
        where="batch IS NOT NULL AND parent IS NULL",
    ),
    partial_index(
        "runkeel_runs_requester", "requested_by", "tenant", "id", where="requested_by IS NOT NULL"
    ),
    partial_index(
        "runkeel_runs_agent_version", "agent_version", "id", where="agent_version IS NOT NULL"
    ),
    partial_index("runkeel_runs_failed_calls", "id", where="failed_tool_calls > 0"),
    partial_index("runkeel_runs_what_if_of", "what_if_of", where="what_if_of IS NOT NULL"),
    partial_index(
        "runkeel_runs_what_if_session", "what_if_session", where="what_if_session IS NOT NULL"
    ),
    partial_index("runkeel_runs_root", "root", where="root IS NOT NULL"),
    partial_index("runkeel_runs_finished", "finished_at", where="finished_at IS NOT NULL"),
    partial_index(
        "runkeel_runs_kept", "finished_at", where="finished_at IS NOT NULL AND NOT erased"
    ),
    sqlite_autoincrement=True,
)
# Apart from its table, because Alembic compares a descending index only if it names real columns.
partial_index(
    "runkeel_runs_queue",
    runs.c.tenant,
    runs.c.agent,
    runs.c.pin,
    runs.c.priority.desc(),
    runs.c.precedence.desc(),
    runs.c.id,
    where="status = 'queued'",
)

# One page for each commit: a JSON list of entries.
journal = Table(
    "runkeel_journal",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("epoch", Integer, nullable=False),
    Column("page", Text, nullable=False),
)

# A `SearchEntry` for each run. It is apart from the run's row, which every commit writes again.
search_entries = Table(
    "runkeel_search_entries",
    metadata,
    Column(
        "run", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False
    ),
    Column("preview", Text, nullable=False),
    Column("keywords", ARRAY(BigInteger).with_variant(Text, "sqlite"), nullable=False),
    Index(
        "runkeel_search_entries_keywords",
        "keywords",
        postgresql_using="gin",
        # In kB. The insert that fills this list merges it into the index, so a long one stalls it.
        postgresql_with={"gin_pending_list_limit": "256"},
        sqlite_where=text("false"),  # SQLite has no such index, and reads the table.
    ),
)

# Pages that were taken out of a journal because it could not be read.
damaged_pages = Table(
    "runkeel_damaged_pages",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("page", Text, nullable=False),
)

# A row is deleted by the commit that journals it.
signals = Table(
    "runkeel_signals",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("entries", Text, key="page", nullable=False),  # Renamed to stop 0.1.0 workers.
)

sessions = Table(
    "runkeel_sessions",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("session_id", Text, primary_key=True),
    Column("history", Text),  # A `History`, as JSON.
    Column("state", Text),
    Column("shape", Text),
    Column("updated_at", BigInteger, nullable=False),
    # JSON: the ids of calls that were found to be done after their turn, and that the state lacks.
    Column("late_effects", Text),
    counter("last_turn", BigInteger),  # The highest `turn` that it has given out.
    Column("private_to", Text),  # If set, the `requested_by` of every run that may join.
    Column("agent_versions", Text),  # JSON: the version of each agent that its turns have had.
)

files = Table(
    "runkeel_files",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("path", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)
