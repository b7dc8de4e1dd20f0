"""The schema. Times are microseconds since 1970, and money is nano-dollars."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Dialect,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    text,
)

from runkeel.core.status import Status

metadata = MetaData()


class _StatusText(TypeDecorator[Status]):
    """A text column that is read as a `Status`."""

    impl = Text
    cache_ok = True

    def process_result_value(self, value: str | None, dialect: Dialect) -> Status | None:
        return None if value is None else Status(value)


def _serial(name: str = "id") -> Column[int]:
    """Return an `id` that the database numbers. SQLite does that only for the type INTEGER."""
    return Column(name, BigInteger().with_variant(Integer, "sqlite"), key="id", primary_key=True)


def _counter(name: str, kind: type[Integer] = Integer) -> Column[int]:
    return Column(name, kind, nullable=False, server_default=text("0"))


def _flag(name: str) -> Column[bool]:
    return Column(name, Boolean, nullable=False, server_default=text("false"))


def _partial(name: str, *columns: str | ColumnElement[Any], where: str) -> Index:
    """Return an index of only the rows that meet a condition, which a query has to repeat."""
    condition: dict[str, Any] = {"postgresql_where": text(where), "sqlite_where": text(where)}
    return Index(name, *columns, **condition)


runs = Table(
    "runkeel_runs",
    metadata,
    _serial(),
    Column("tenant", Text, nullable=False),
    Column("run_id", Text, nullable=False),
    Column("agent", Text, nullable=False),
    Column("request_hash", Text, nullable=False),
    Column("version", Integer, nullable=False),  # Of the journal's format.
    Column("status", _StatusText, nullable=False),
    _counter("priority"),
    _counter("precedence"),  # A `Precedence`, which orders the queued runs of one priority.
    Column("waiting_on", Text),
    # Running: when the lease ends. Waiting: its next timer. Queued again: since when.
    Column("wake_at", BigInteger),
    Column("owner", Text),
    _counter("epoch"),  # Raised by each claim, which fences off the earlier owner.
    _counter("position"),  # Pages in the journal.
    _counter("signals"),  # How many were ever sent to it.
    _counter("crashes"),  # A `Suspicion`, from the workers that it lost since its last progress.
    _flag("alone"),  # It is on trial, so a lapse of its lease counts as its crash.
    _flag("cancelled"),  # Tells the owner to interrupt. The signal is what cancels.
    _flag("erased"),  # A tombstone: the content is gone.
    Column("session_id", Text),
    Column("data_subject", Text),
    Column("parent", BigInteger),
    Column("root", BigInteger),
    Column("retried_as", Text),
    Column("created_at", BigInteger, nullable=False),
    Column("deadline", BigInteger),  # The request's, so that any worker can find overdue runs.
    Column("finished_at", BigInteger),
    Column("code", Text),
    _counter("steps"),
    Column("cost", BigInteger),  # With its children's.
    _counter("failed_tool_calls"),  # With its children's.
    Column("batch", Text),
    Index("runkeel_runs_name", "run_id", "tenant", unique=True),
    _partial("runkeel_runs_timers", "status", "wake_at", where="wake_at IS NOT NULL"),
    _partial("runkeel_runs_waiting", "waiting_on", "agent", where="waiting_on IS NOT NULL"),
    _partial("runkeel_runs_cancelled", "owner", where="cancelled AND finished_at IS NULL"),
    _partial(
        "runkeel_runs_deadline", "deadline", where="deadline IS NOT NULL AND finished_at IS NULL"
    ),
    _partial("runkeel_runs_session", "session_id", "tenant", "id", where="session_id IS NOT NULL"),
    _partial("runkeel_runs_subject", "data_subject", where="data_subject IS NOT NULL"),
    _partial("runkeel_runs_batch", "batch", "id", where="batch IS NOT NULL"),
    _partial("runkeel_runs_failed_calls", "id", where="failed_tool_calls > 0"),
    _partial("runkeel_runs_root", "root", where="root IS NOT NULL"),
    _partial("runkeel_runs_finished", "finished_at", where="finished_at IS NOT NULL"),
    _partial("runkeel_runs_kept", "finished_at", where="finished_at IS NOT NULL AND NOT erased"),
    sqlite_autoincrement=True,
)
# Apart from its table, because Alembic compares a descending index only if it names real columns.
_partial(
    "runkeel_runs_queue",
    runs.c.tenant,
    runs.c.agent,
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
    _partial("runkeel_waits_open", "asked_at", "agent", "topic", where="verdict IS NULL"),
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
    _partial("runkeel_completions_early", "tenant", "early_since", where="early_since IS NOT NULL"),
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
    _counter("failures"),
    Index("runkeel_keys_run", "run"),
)

sessions = Table(
    "runkeel_sessions",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("session_id", Text, primary_key=True),
    Column("history", Text),  # As in `RunStarted`.
    Column("state", Text),
    Column("shape", Text),
    Column("updated_at", BigInteger, nullable=False),
    # JSON: the ids of calls that were found to be done after their turn, and that the state lacks.
    Column("late_effects", Text),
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
    _partial(
        "runkeel_tool_lines_order",
        *("tool", "tenant", "rank", "run", "call"),
        where="kept_until IS NULL",
    ),
    _partial("runkeel_tool_lines_kept", "tool", "kept_until", where="kept_until IS NOT NULL"),
)

files = Table(
    "runkeel_files",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("path", Text, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

# One row for each model call that cost anything. It holds no content, so erasure leaves it.
charges = Table(
    "runkeel_charges",
    metadata,
    Column("at", BigInteger, primary_key=True),
    Column("run", BigInteger, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("agent", Text, nullable=False),
    Column("model", Text, nullable=False),
    _counter("steps"),
    _counter("input_tokens", BigInteger),
    _counter("cached_tokens", BigInteger),
    _counter("output_tokens", BigInteger),
    Column("cost", BigInteger),
    _flag("estimated"),
    Column("period", Text),  # Of the budget that paid for it.
    Column("credit", Text),  # The id of the credit that gave its estimated cost back.
    Column("batch", Text),  # Its run's.
    _partial("runkeel_charges_batch", "batch", where="batch IS NOT NULL"),
)

# A `credit`: estimated spend that an operator gave back.
credits = Table(
    "runkeel_credits",
    metadata,
    Column("id", Text, primary_key=True),  # A hash of the command.
    Column("at", BigInteger, nullable=False),
    Column("tenant", Text, nullable=False),
    Column("by", Text, nullable=False),
    Column("reason", Text),
    Column("since", BigInteger, nullable=False),
    Column("until", BigInteger, nullable=False),
    Column("model", Text),
    _counter("calls"),
    _counter("amount", BigInteger),
)

# Prices that a reply has proved too low.
price_corrections = Table(
    "runkeel_price_corrections",
    metadata,
    Column("price_id", Text, primary_key=True),
    Column("model", Text, nullable=False),
    Column("percent", BigInteger, nullable=False),  # The most that was billed, of the price.
    Column("at", BigInteger, nullable=False),
)

budgets = Table(
    "runkeel_budgets",
    metadata,
    Column("period", Text, primary_key=True),  # "2030-01" or "2030-01-31"
    Column("tenant", Text, primary_key=True),
    Column("cap", BigInteger, nullable=False),
    _counter("spent", BigInteger),
    _counter("reserved", BigInteger),
    Column("warned_cap", BigInteger),
    _counter("credited", BigInteger),  # Already taken off `spent`.
)

outbox = Table(
    "runkeel_outbox",
    metadata,
    _serial(),
    Column("name", Text, nullable=False),
    Column("key", Text, nullable=False),  # "tenant/run_id"
    Column("reply_to", Text),
    Column("body", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    _counter("due_at", BigInteger),
    sqlite_autoincrement=True,
)

dead_letters = Table(
    "runkeel_dead_letters",
    metadata,
    _serial("number"),  # Renamed to stop 0.1.0 workers.
    Column("delivery", Text, nullable=False),
    Column("at", BigInteger, nullable=False),
    Column("command", Text, nullable=False),
    Column("tenant", Text, nullable=False),
    Column("run_id", Text),
    Column("session_id", Text),
    Column("data_subject", Text),
    Column("code", Text, nullable=False),
    Column("message", Text, nullable=False),  # JSON text
    Column("size", Integer, nullable=False),
    Column("body", LargeBinary, nullable=False),
    Column("idempotency_key", Text),  # Of a `complete`, by which an erasure finds it.
    Index("runkeel_dead_letters_delivery", "delivery", unique=True),
    sqlite_autoincrement=True,
)

# An `erase`. The row stays as the record that it was done.
erasures = Table(
    "runkeel_erasures",
    metadata,
    _serial("number"),  # Renamed to stop 0.1.0 workers.
    Column("identity", Text, nullable=False),  # A hash of the command.
    Column("by", Text),
    Column("echo", Text),  # JSON: the ids for `data.erased`. Null once that is in the outbox.
    Column("counts", Text, nullable=False),  # JSON
    Column("asked_at", BigInteger, nullable=False),
    Column("finished_at", BigInteger),
    Index("runkeel_erasures_identity", "identity", unique=True),
    _partial("runkeel_erasures_open", "id", where="finished_at IS NULL"),
    sqlite_autoincrement=True,
)

# The root runs that an erasure has yet to erase.
erasing = Table(
    "runkeel_erasing",
    metadata,
    Column("erasure", BigInteger, primary_key=True),
    Column("run", BigInteger, primary_key=True),
)

agents = Table(
    "runkeel_agents",
    metadata,
    Column("name", Text, primary_key=True),
    Column("definition", Text, nullable=False),
    Column("priced", Boolean, nullable=False),
    Column("registered_at", BigInteger, nullable=False),  # When a worker last said that it has it.
    # The newest migration that the worker knew. A constraint refuses 0.1.0, which gives none.
    Column("worker_schema", Text),
)

schedules = Table(
    "runkeel_schedules",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("definition", Text),  # JSON. It and its fingerprint are null once it is removed.
    Column("fingerprint", Text),
    _flag("paused"),
    Column("next_at", BigInteger),  # Its next tick. Null while it is paused or removed.
    Column("last_tick", BigInteger),
    Column("last_outcome", Text),
    Column("last_run_id", Text),
    Index("runkeel_schedules_next", "next_at"),
)

# Changes to schedules, and the ticks from `at` to `until` that started no run.
schedule_records = Table(
    "runkeel_schedule_records",
    metadata,
    _serial(),
    Column("tenant", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("at", BigInteger, nullable=False),
    Column("until", BigInteger),
    Column("identity", Text),  # A hash of the command, if one made the change.
    Column("by", Text),
    Column("reason", Text),  # JSON text
    Column("run_id", Text),  # The run that was triggered, or that a skipped tick found open.
    Index("runkeel_schedule_records_name", "tenant", "name", "id"),
    Index("runkeel_schedule_records_identity", "identity", unique=True),
    sqlite_autoincrement=True,
)

# For each agent, the versions of a module's schedules that workers have had.
schedule_sets = Table(
    "runkeel_schedule_sets",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    _flag("in_force"),
    Column("seen_at", BigInteger, nullable=False),  # When a worker last said that it has it.
)

facts = Table(
    "runkeel_facts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)

# The broker of embedded mode. `topic` is a command's name, or "" for an event.
messages = Table(
    "runkeel_messages",
    metadata,
    _serial(),
    Column("topic", Text, nullable=False),
    Column("key", Text),
    Column("body", LargeBinary, nullable=False),
    Column("due_at", BigInteger, nullable=False),  # A command's next delivery; an event's end.
    Index("runkeel_messages_topic", "topic", "due_at"),
    sqlite_autoincrement=True,
)
