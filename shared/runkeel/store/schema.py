"""Preparing a database, and refusing one that this version cannot serve."""

import asyncio
import sqlite3
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, inspect, select, text

from runkeel.errors import RunkeelError
from runkeel.store.database import Database, cause_of, is_denied, is_passing, upsert
from runkeel.store.tables import facts
from runkeel_migrations import HEAD, VERSION_TABLE

if TYPE_CHECKING:
    from alembic.config import Config

_MIGRATION_LOCK = 0x72756E6B65656C  # "runkeel"
_ALEMBIC = threading.Lock()


class Unreachable(RunkeelError):
    """The database did not answer."""


@contextmanager
def explained(db: Database) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_passing(error) or isinstance(getattr(error, "orig", None), sqlite3.Error):
            raise Unreachable(f"cannot use the database at {db}: {cause_of(error)}") from None
        if is_denied(error):
            raise RunkeelError(f"cannot use the database at {db}: {cause_of(error)}") from None
        raise


def alembic_config(connection: Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "runkeel_migrations:")
    return config


async def migrate(db: Database, namespace: str) -> bool:
    """Bring the schema up to date, and say whether anything had to change."""
    with explained(db):
        if db.is_local_file:
            await _open_file(db)
        async with db.transaction(may_idle=600) as connection:
            if not db.is_local_file:
                await connection.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
            behind = await connection.run_sync(_revision) < HEAD
            if behind:
                async with _alembic_alone():
                    await connection.run_sync(_upgrade)
            claim = upsert(connection, facts).values(name="namespace", value=namespace)
            await connection.execute(claim.on_conflict_do_nothing())
    await verify(db, namespace)
    return behind


@asynccontextmanager
async def _alembic_alone() -> AsyncIterator[None]:
    """Alembic keeps the migration under way in globals, which every task and thread shares."""
    while not _ALEMBIC.acquire(blocking=False):
        await asyncio.sleep(0.01)
    try:
        yield
    finally:
        _ALEMBIC.release()


async def _open_file(db: Database) -> None:
    Path(str(db.url.database)).parent.mkdir(parents=True, exist_ok=True)
    # Turning a new file to WAL does not wait for a lock, so one of two processes can be refused.
    for tries_left in reversed(range(50)):
        try:
            async with db.read():
                return
        except Exception as error:
            if not tries_left or "locked" not in cause_of(error):
                raise
            await asyncio.sleep(0.1)


async def verify(db: Database, namespace: str | None) -> None:
    if db.is_local_file and not Path(str(db.url.database)).exists():
        raise RunkeelError(f"there is no database at {db}: start a worker, or give --database-url")
    with explained(db):
        async with db.read() as connection:
            revision = await connection.run_sync(_revision)
            if revision < HEAD:
                state = "is out of date" if revision else "has no runkeel tables"
                raise RunkeelError(f"the database at {db} {state}: run `runkeel migrate`")
            rows = await connection.execute(select(facts.c.name, facts.c.value))
            known = {row.name: row.value for row in rows}
        await db.set_clock()
    # A migration that older workers can live with leaves `oldest_reader` as it is, so that a
    # fleet can be replaced one worker at a time.
    if known["oldest_reader"] > HEAD:
        raise RunkeelError(
            f"the database at {db} has schema {revision}, which this version of runkeel "
            f"(schema {HEAD}) cannot serve: upgrade runkeel"
        )
    if namespace is not None and known.get("namespace", namespace) != namespace:
        raise RunkeelError(
            f"the database at {db} serves the namespace {known['namespace']!r}, not {namespace!r}"
        )


def _revision(connection: Connection) -> str:
    if not inspect(connection).has_table(VERSION_TABLE):
        return ""
    return connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}")) or ""


def _upgrade(connection: Connection) -> None:
    from alembic import command

    command.upgrade(alembic_config(connection), "head")
