"""Preparing a database, and refusing one that this version cannot serve."""

import asyncio
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TYPE_CHECKING

from sqlalchemy import Connection, inspect, select, text

from runkeel.errors import RunkeelError
from runkeel.store import old_workers
from runkeel.store.database import Database
from runkeel.store.dialects import dialect_of, upsert
from runkeel.store.dialects.errors import cause_of, is_denied, is_unusable
from runkeel.store.dialects.troubles import describe, trouble_of
from runkeel.store.tables import facts
from runkeel_migrations import HEAD, VERSION_TABLE

if TYPE_CHECKING:
    from alembic.config import Config

_SCHEMA_OF_0_1_0 = "0001"
_MIGRATION_MAY_IDLE_SECONDS = 600
_ALEMBIC_IN_USE = threading.Lock()


class Unreachable(RunkeelError):
    """The database cannot be used now."""

    def __init__(self, db: Database, error: Exception) -> None:
        super().__init__(f"cannot use the database at {db}: {describe(error)}")
        self.trouble = trouble_of(error)


class Denied(RunkeelError):
    """The database's user lacks a right that the work needs."""


@contextmanager
def explained(db: Database) -> Iterator[None]:
    """Turn a driver's error that a user can act on into one line that names the database."""
    try:
        yield
    except Exception as error:
        if is_unusable(error):
            raise Unreachable(db, error) from None
        if is_denied(error):
            raise Denied(f"cannot use the database at {db}: {cause_of(error)}") from None
        raise


async def migrate(db: Database, namespace: str) -> bool:
    """Bring the schema up to date, and return whether anything had to change.

    Raises `RunkeelError`, and changes nothing, while a worker of runkeel 0.1.0 still runs.
    """
    with explained(db):
        await db.connector.prepare()
        await _refuse_while_old_workers_run(db)
        async with db.transaction(may_idle=_MIGRATION_MAY_IDLE_SECONDS) as connection:
            await dialect_of(connection).lock_for_migration(connection)
            is_behind = await connection.run_sync(_revision) < HEAD
            if is_behind:
                async with _sole_use_of_alembic():
                    await connection.run_sync(_upgrade_to_head)
            record_namespace = upsert(connection, facts).values(name="namespace", value=namespace)
            await connection.execute(record_namespace.on_conflict_do_nothing())
    await verify(db, namespace)
    return is_behind


async def verify(db: Database, namespace: str | None) -> None:
    """Raise `RunkeelError` unless this version can serve the database, and set `db.clock` by it.

    With no namespace, the database may serve any.
    """
    if not db.connector.exists():
        raise RunkeelError(f"there is no database at {db}: start a worker, or give --database-url")
    with explained(db):
        async with db.read() as connection:
            revision = await connection.run_sync(_revision)
            if revision < HEAD:
                state = "is out of date" if revision else "has no runkeel tables"
                raise RunkeelError(f"the database at {db} {state}: run `runkeel migrate`")
            rows = await connection.execute(select(facts.c.name, facts.c.value))
            stored = {row.name: row.value for row in rows}
        await db.set_clock()
    # A migration that older releases can live with leaves `oldest_reader` as it is, so that
    # workers can be replaced one at a time.
    if stored["oldest_reader"] > HEAD:
        raise RunkeelError(
            f"the database at {db} has schema {revision}, which this version of runkeel "
            f"(schema {HEAD}) cannot serve: upgrade runkeel"
        )
    if namespace is not None and stored.get("namespace", namespace) != namespace:
        raise RunkeelError(
            f"the database at {db} serves the namespace {stored['namespace']!r}, not {namespace!r}"
        )


def alembic_config(connection: Connection) -> "Config":
    """Return the configuration under which Alembic runs our migrations on this connection."""
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "runkeel_migrations:")
    return config


async def _refuse_while_old_workers_run(db: Database) -> None:
    """Raise `RunkeelError` if a 0.1.0 worker runs. It could not read what new workers write."""
    if not await _has_schema_of_0_1_0(db):
        return
    sign_of_life = await old_workers.sign_of_life(db)
    # If another process has migrated meanwhile, what was seen was a new worker.
    if sign_of_life and await _has_schema_of_0_1_0(db):
        raise RunkeelError(
            f"cannot upgrade the database at {db}: {sign_of_life}. Stop every 0.1.0 worker with "
            "SIGTERM and wait for it to exit, run `runkeel migrate`, then start the new workers. "
            "Waiting runs and queued commands are kept. See docs/how-to/upgrade-runkeel.md"
        )


async def _has_schema_of_0_1_0(db: Database) -> bool:
    async with db.read() as connection:
        return await connection.run_sync(_revision) == _SCHEMA_OF_0_1_0


@asynccontextmanager
async def _sole_use_of_alembic() -> AsyncIterator[None]:
    """Keep other tasks and threads out of Alembic, which holds its migration in globals."""
    while not _ALEMBIC_IN_USE.acquire(blocking=False):
        await asyncio.sleep(0.01)
    try:
        yield
    finally:
        _ALEMBIC_IN_USE.release()


def _revision(connection: Connection) -> str:
    """Return the last migration that was applied, or "" for an empty database."""
    if not inspect(connection).has_table(VERSION_TABLE):
        return ""
    return connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}")) or ""


def _upgrade_to_head(connection: Connection) -> None:
    from alembic import command

    command.upgrade(alembic_config(connection), "head")
