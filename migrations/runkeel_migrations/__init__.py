"""Alembic migrations for runkeel's tables."""
