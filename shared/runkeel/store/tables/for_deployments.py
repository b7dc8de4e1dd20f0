"""The tables of what workers have declared: their agents and their schedules."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Float,
    Index,
    Table,
    Text,
)

from runkeel.store.tables.columns import flag, metadata, serial

agents = Table(
    "runkeel_agents",
    metadata,
    Column("name", Text, primary_key=True),
    Column("definition", Text, nullable=False),
    Column("priced", Boolean, nullable=False),
    Column("registered_at", BigInteger, nullable=False),  # When a worker last said that it has it.
    # The newest migration that the worker knew. A constraint refuses 0.1.0, which gives none.
    Column("worker_schema", Text),
    Column("limits", Text),  # JSON: the limits of each version, with "" for the default one.
    Column("limits_changed_at", BigInteger),
)

# For each worker, the models of its agents that it has found to be down.
outages = Table(
    "runkeel_outages",
    metadata,
    Column("worker", Text, primary_key=True),
    Column("line", Text, primary_key=True),
    Column("agent", Text, primary_key=True),
    Column("model", Text, nullable=False),
    Column("address", Text, nullable=False),
    Column("since", BigInteger, nullable=False),
    Column("reported_at", BigInteger, nullable=False),
)

# What the calls to a model share: its settings, the instructions and the tools' schemas.
request_forms = Table(
    "runkeel_request_forms",
    metadata,
    Column("id", Text, primary_key=True),  # A hash of the form.
    Column("form", Text, nullable=False),  # JSON
)

served_versions = Table(
    "runkeel_served_versions",
    metadata,
    Column("agent", Text, primary_key=True),
    Column("version", Text, primary_key=True),
    Column("share", Float),  # Only to show. Each worker goes by its own.
    Column("served_until", BigInteger, nullable=False),  # Every worker that has it moves this on.
)

schedules = Table(
    "runkeel_schedules",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("agent", Text, nullable=False),
    Column("definition", Text),  # JSON. It and its fingerprint are null once it is removed.
    Column("fingerprint", Text),
    flag("paused"),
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
    serial(),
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
    flag("in_force"),
    Column("seen_at", BigInteger, nullable=False),  # When a worker last said that it has it.
)

facts = Table(
    "runkeel_facts",
    metadata,
    Column("name", Text, primary_key=True),
    Column("value", Text, nullable=False),
)
