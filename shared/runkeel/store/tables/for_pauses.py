"""The tables of operators' pauses."""

from sqlalchemy import BigInteger, Column, Index, Table, Text

from runkeel.store.tables.columns import metadata, partial_index, serial

pauses = Table(
    "runkeel_pauses",
    metadata,
    serial(),
    Column("tenant", Text, nullable=False),  # `*` for all.
    Column("pause_id", Text, nullable=False),
    Column("agent", Text),
    Column("agent_version", Text),
    Column("tool", Text),
    Column("paused_at", BigInteger, nullable=False),
    Column("paused_by", Text, nullable=False),
    Column("reason", Text),  # JSON text
    # The command's own tenant and its id, for the event that confirms the pause.
    Column("reply_tenant", Text, nullable=False),
    Column("command_id", Text),
    Column("confirmed_at", BigInteger),
    Column("resumed_at", BigInteger),
    Column("resumed_by", Text),
    Column("resume_reason", Text),  # JSON text
    Index("runkeel_pauses_name", "tenant", "pause_id", unique=True),
    partial_index("runkeel_pauses_in_force", "id", where="resumed_at IS NULL"),
    sqlite_autoincrement=True,
)

# Every tool that some worker has had, so that a pause of a misspelt one can be refused.
tool_names = Table("runkeel_tool_names", metadata, Column("name", Text, primary_key=True))
