"""A statement that goes to the driver itself leaves the pool as SQLAlchemy would have left it."""

import asyncio

import asyncpg
import pytest
from sqlalchemy import text

from runkeel.store.database import Database
from runkeel.store.dialects import postgres_pool, postgres_shortcuts
from runkeel.store.dialects.errors import is_passing
from runkeel.store.dialects.postgres_shortcuts import fetch
from tests.support.workers import eventually

OWN_PROCESS = "SELECT pg_backend_pid()"
READ_ONLY = "DO $$ BEGIN RAISE read_only_sql_transaction; END $$"


@pytest.fixture
async def db(postgres_url):
    db = Database(postgres_url, size=3, needs_primary=True)
    yield db
    await db.close()


async def value_of(db, statement):
    async with db.write() as connection:
        [(value,)] = await fetch(connection, statement)
    return value


async def all_processes(db):
    """Return the server's process for each of the pool's connections, opening any that it lacks."""
    async with db.read() as first, db.read() as second, db.read() as third:
        return {await each.scalar(text(OWN_PROCESS)) for each in (first, second, third)}


async def test_a_connection_is_kept_for_a_moment_and_then_goes_back(db):
    await value_of(db, OWN_PROCESS)
    await eventually(lambda: db.engine.pool.checkedout() == 0)


async def test_writes_that_follow_each_other_share_a_connection(db, monkeypatch):
    await all_processes(db)  # The pool would lend these in turn.
    monkeypatch.setattr(postgres_shortcuts, "_KEEP_SECONDS", 600)
    assert len({await value_of(db, OWN_PROCESS) for _ in range(3)}) == 1


async def test_a_connection_that_is_never_idle_still_meets_the_pools_checks(db):
    await all_processes(db)
    first = await value_of(db, OWN_PROCESS)
    async with asyncio.timeout(60):
        while await value_of(db, OWN_PROCESS) == first:
            pass


@pytest.mark.parametrize("statement", ["SELECT pg_terminate_backend(pg_backend_pid())", READ_ONLY])
async def test_a_server_that_is_gone_or_read_only_loses_all_its_connections(db, statement):
    before = await all_processes(db)
    with pytest.raises((asyncpg.PostgresError, ConnectionError)) as raised:
        await value_of(db, statement)
    assert is_passing(raised.value)
    assert not before & await all_processes(db)


async def test_a_connection_that_is_in_use_when_its_server_turns_read_only_is_not_lent_again(db):
    before = await all_processes(db)
    async with db.read():
        with pytest.raises(asyncpg.ReadOnlySQLTransactionError):
            await value_of(db, READ_ONLY)
    assert not before & await all_processes(db)


async def test_a_kept_connection_that_has_been_cut_is_replaced(db, monkeypatch):
    monkeypatch.setattr(postgres_shortcuts, "_KEEP_SECONDS", 600)
    async with db.write() as connection:
        driver = (await connection.get_raw_connection()).driver_connection
    driver.terminate()  # As the pool does when it finds that the primary has moved.
    assert await value_of(db, "SELECT 1") == 1


async def test_no_connection_is_kept_while_the_server_refuses_more(role, monkeypatch):
    monkeypatch.setattr(postgres_shortcuts, "_KEEP_SECONDS", 600)
    monkeypatch.setattr(postgres_pool, "_CROWDED_SECONDS", 600)
    role.alter("CONNECTION LIMIT 1")
    db = Database(role.url, size=3)
    try:
        async with db.read():
            writing = asyncio.create_task(value_of(db, OWN_PROCESS))
            await eventually(lambda: db.connector._pool._refusal)
        await writing
        assert db.engine.pool.checkedout() == 0
    finally:
        await db.close()


async def test_a_faulty_statement_costs_no_connection(db):
    before = await all_processes(db)
    with pytest.raises(asyncpg.DivisionByZeroError) as raised:
        await value_of(db, "SELECT 1 / 0")
    assert not is_passing(raised.value)
    assert await all_processes(db) == before


async def test_a_cancelled_statement_costs_only_its_own_connection(db):
    before = await all_processes(db)
    sleeping = asyncio.create_task(value_of(db, "SELECT pg_sleep(600)"))
    asleep = text("SELECT pid FROM pg_stat_activity WHERE query = 'SELECT pg_sleep(600)'")
    async with asyncio.timeout(60), db.read() as connection:
        while not (sleeper := await connection.scalar(asleep)):
            pass
    sleeping.cancel()
    await asyncio.wait([sleeping])
    assert before - await all_processes(db) == {sleeper}
