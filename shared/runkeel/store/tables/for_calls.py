"""The tables of tool calls: what they wait for, their business keys and their limits."""

from sqlalchemy import (
    BigInteger,
    Column,
    Index,
    Integer,
    Table,
    Text,
)

from runkeel.store.tables.columns import counter, metadata, partial_index

# Approvals, questions and unknown outcomes, copied from the journal so that they can be listed.
waits = Table(
    "runkeel_waits",
    metadata,
    Column("id", Text, primary_key=True),
    Column("run", BigInteger, nullable=False),
    Column("tenant", Text, nullable=False),
    Column("run_id", Text, nullable=False),  # Of the root run, which is the one callers know.
    Column("agent", Text, nullable=False),
    Column("call", Text, nullable=False),
    Column("topic", Text, nullable=False),
    Column("tool", Text, nullable=False),
    Column("fingerprint", Text),
    Column("details", Text, nullable=False),
    Column("asked_at", BigInteger, nullable=False),
    Column("expires_at", BigInteger),
    Column("verdict", Text),
    Column("settled", Text),  # The `WaitSettled` entry.
    Index("runkeel_waits_run", "run"),
    partial_index("runkeel_waits_open", "asked_at", "agent", "topic", where="verdict IS NULL"),
)

# Where a call and its `complete` command meet. A row has either `run` and `call`, or `early`.
completions = Table(
    "runkeel_completions",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("idempotency_key", Text, primary_key=True),
    Column("run", BigInteger),
    Column("call", Text),
    Column("content_hash", Text),  # Of the completion that was taken. It outlives an erasure.
    Column("early", Text),  # JSON: a command that came before its call asked for it.
    Column("early_since", BigInteger),
    partial_index(
        "runkeel_completions_early", "tenant", "early_since", where="early_since IS NOT NULL"
    ),
)

# The calls that now wait for such a command, copied from the journal so that they can be listed.
deferred_calls = Table(
    "runkeel_deferred_calls",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("call", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("tool", Text, nullable=False),
    Column("idempotency_key", Text, nullable=False),
    Column("deferred_at", BigInteger, nullable=False),
    Column("expires_at", BigInteger),
    Index("runkeel_deferred_calls_order", "deferred_at", "run", "call"),
)

keys = Table(
    "runkeel_keys",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("tool", Text, primary_key=True),
    Column("key", Text, primary_key=True),  # A hash, so it can outlive an erasure.
    Column("arguments_hash", Text, nullable=False),
    Column("run", BigInteger, nullable=False),
    Column("call", Text, nullable=False),
    Column("result", Text),  # JSON text; null while the call is pending or unknown.
    # Calls with this key that failed for certain. After one, `run` is 0 until the next claims it.
    counter("failures"),
    Index("runkeel_keys_run", "run"),
)

# The keys whose result a session's turn has reused, so that its state shows each only once.
reused_keys = Table(
    "runkeel_reused_keys",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("session_id", Text, primary_key=True),
    Column("tool", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("run", BigInteger, nullable=False),  # The first turn that did.
)

# Attempts that timed out while their thread went on.
stray_attempts = Table(
    "runkeel_stray_attempts",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("call", Text, primary_key=True),
    Column("attempt", Integer, primary_key=True),
    Column("alive_until", BigInteger, nullable=False),
)

# The attempts that count against their tool's `rate` or `max_concurrency`.
tool_places = Table(
    "runkeel_tool_places",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tool", Text, nullable=False),
    Column("holder", Text, nullable=False),  # A worker.
    Column("held_until", BigInteger),  # When it lapses. Null once the attempt has ended.
    Column("started_at", BigInteger),  # A time by which the attempt had reached its target.
    Index("runkeel_tool_places_tool", "tool"),
)

# The calls that wait for such a place.
tool_lines = Table(
    "runkeel_tool_lines",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("call", Text, primary_key=True),
    Column("tool", Text, nullable=False),
    Column("tenant", Text, nullable=False),
    Column("rank", Integer, nullable=False),  # The run's priority, negated, so the lowest is first.
    Column("kept_until", BigInteger),  # Null until the call is called up.
    partial_index(
        "runkeel_tool_lines_order",
        *("tool", "tenant", "rank", "run", "call"),
        where="kept_until IS NULL",
    ),
    partial_index("runkeel_tool_lines_kept", "tool", "kept_until", where="kept_until IS NOT NULL"),
)
