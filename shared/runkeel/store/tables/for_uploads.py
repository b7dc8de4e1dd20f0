"""The tables of uploads."""

from sqlalchemy import BigInteger, Column, Index, Integer, LargeBinary, Table, Text

from runkeel.store.tables.columns import metadata, partial_index

uploads = Table(
    "runkeel_uploads",
    metadata,
    Column("url", Text, primary_key=True),
    Column("tenant", Text, nullable=False),
    Column("requested_by", Text),
    Column("data_subject", Text),
    Column("filename", Text),
    Column("media_type", Text, nullable=False),
    Column("size", Integer, nullable=False),
    # When it was last uploaded. Null once that is so long ago that only its runs keep it.
    Column("recent_since", BigInteger),
    Column("content", LargeBinary, nullable=False),  # Last, so that SQLite need not read past it.
    partial_index("runkeel_uploads_recent", "recent_since", where="recent_since IS NOT NULL"),
    partial_index(
        "runkeel_uploads_requester", "requested_by", "tenant", where="recent_since IS NOT NULL"
    ),
    partial_index("runkeel_uploads_subject", "data_subject", where="data_subject IS NOT NULL"),
)

# The runs whose requests name an upload.
upload_uses = Table(
    "runkeel_upload_uses",
    metadata,
    Column("run", BigInteger, primary_key=True),
    Column("url", Text, primary_key=True),
    Index("runkeel_upload_uses_url", "url"),
)
