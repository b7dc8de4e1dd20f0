"""The tables that let several consoles act as one, and outlive a restart."""

from sqlalchemy import BigInteger, Column, Index, Table, Text

from runkeel.store.tables.columns import flag, metadata, partial_index

# Nothing here is enough to log in with.
logins = Table(
    "runkeel_logins",
    metadata,
    Column("cookie_sha256", Text, primary_key=True),
    Column("user_name", Text, nullable=False),
    Column("proof", Text, nullable=False),  # A hash of the cookie with what the user logged in by.
    Column("ends_at", BigInteger, nullable=False),
)

# Each `decide`, `answer` and `resolve` that a console has sent.
sent_decisions = Table(
    "runkeel_sent_decisions",
    metadata,
    Column("command_id", Text, primary_key=True),
    Column("wait", Text, nullable=False),
    Column("run", BigInteger, nullable=False),
    Column("sender", Text, nullable=False),
    Column("verdict", Text, nullable=False),
    flag("is_edit"),
    Column("digest", Text, nullable=False),  # As in `WaitSettled`.
    Column("typed", Text),  # JSON: the form's fields, for as long as the wait is open.
    Column("sent_at", BigInteger, nullable=False),
    flag("on_broker"),
    Column("refusal", Text),  # JSON: the code and the message with which a worker refused it.
    Column("seen_at", BigInteger),  # When its sender was shown what became of it.
    Index("runkeel_sent_decisions_wait", "wait"),
    Index("runkeel_sent_decisions_run", "run"),
    partial_index("runkeel_sent_decisions_unseen", "sender", "sent_at", where="seen_at IS NULL"),
)
