"""The tables of what model calls have cost, and of what they may cost."""

from sqlalchemy import (
    BigInteger,
    Column,
    Table,
    Text,
)

from runkeel.store.tables.columns import counter, flag, metadata, partial_index

# One row for each model call that cost anything. It holds no content, so erasure leaves it.
charges = Table(
    "runkeel_charges",
    metadata,
    Column("at", BigInteger, primary_key=True),
    Column("run", BigInteger, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("agent", Text, nullable=False),
    Column("model", Text, nullable=False),
    counter("steps"),
    counter("input_tokens", BigInteger),
    counter("cached_tokens", BigInteger),
    counter("output_tokens", BigInteger),
    Column("cost", BigInteger),
    flag("estimated"),
    Column("period", Text),  # Of the budget that paid for it.
    Column("credit", Text),  # The id of the credit that gave its estimated cost back.
    Column("batch", Text),  # Its run's.
    Column("agent_version", Text),
    partial_index("runkeel_charges_batch", "batch", where="batch IS NOT NULL"),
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
    counter("calls"),
    counter("amount", BigInteger),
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
    counter("spent", BigInteger),
    counter("reserved", BigInteger),
    Column("warned_cap", BigInteger),
    counter("credited", BigInteger),  # Already taken off `spent`.
    Column("agent", Text),  # The last to use it. Workers with this agent know if it is in force.
    flag("lifted"),  # The tenant now has no budget, or one for the other kind of period.
    Column("raised_at", BigInteger),  # When a higher cap or a credit last made room.
)
