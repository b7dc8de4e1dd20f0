"""Alembic migrations for runkeel's tables. Revisions are numbered, so they sort as text."""

HEAD = "0022"
# Our own, so that the user's Alembic history can live in the same database.
VERSION_TABLE = "runkeel_version"
