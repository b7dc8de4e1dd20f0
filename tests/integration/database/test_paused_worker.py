"""A worker that is paused in the middle of a statement does not keep its locks."""

from contextlib import AsyncExitStack, suppress

import pytest
from sqlalchemy import exc, text

from runkeel.store.database import Database
from tests.support.servers import PgBouncer
from tests.support.workers import eventually


async def pause_in_a_statement(connection):
    """Leave the connection as asyncpg does between preparing a statement and sending its values."""
    pid = await connection.scalar(text("SELECT pg_backend_pid()"))
    await (await connection.get_raw_connection()).driver_connection.prepare("SELECT 2")
    return pid


@pytest.mark.parametrize("route", ["direct", pytest.param("pooler", marks=pytest.mark.slow)])
async def test_another_worker_ends_the_transaction_and_no_other(
    postgres, postgres_url, nats, new_site, route
):
    site = await new_site(postgres_url, nats.url).prepare()
    url = postgres_url
    if route != "direct":
        url = site.enter_context(PgBouncer(postgres, size=8)).through(postgres_url)
    db = Database(url, stall_seconds=1)
    site.push_async_callback(db.close)

    async with AsyncExitStack() as stack:
        tool = await stack.enter_async_context(db.transaction(may_idle=600))
        await pause_in_a_statement(tool)
        stranger = await stack.enter_async_context(db.read())
        await stranger.execution_options(isolation_level="READ COMMITTED")
        await pause_in_a_statement(stranger)

        with suppress(exc.DBAPIError):  # Its commit, on a connection that has been ended.
            async with db.transaction(may_idle=600) as paused:
                await paused.execute(text("SELECT FROM runkeel_facts FOR UPDATE"))
                await db.limit_idle(paused)
                await pause_in_a_statement(paused)
                async with site.serving(database_url=url, lease_seconds=2):
                    unlocked = "SELECT 1 FROM runkeel_facts FOR UPDATE SKIP LOCKED"
                    await eventually(lambda: site.sql(unlocked))

        assert await tool.scalar(text("SELECT 1")) == await stranger.scalar(text("SELECT 1")) == 1
