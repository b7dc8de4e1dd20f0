"""Runs inside the transaction that `runkeel migrate` has opened and locked."""

from alembic import context

from runkeel_migrations import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
