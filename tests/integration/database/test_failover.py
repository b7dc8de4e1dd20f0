"""Workers and readers leave a primary that has died, turned read-only or gone silent."""

import asyncio
import json
import time

import pytest
from sqlalchemy import text

from runkeel import RunkeelError
from runkeel.brokers.base import Delivery
from runkeel.engine.worker.heartbeat import Heartbeat
from runkeel.store import runs, schema
from runkeel.store.database import Database
from runkeel.store.dialects.troubles import Trouble
from tests.integration.data.agents import do
from tests.integration.database.helpers import MovingName
from tests.support.network import HOST, Proxy
from tests.support.workers import eventually

WAITS_FOR_STANDBY = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'"


def on(node, url):
    """Return the URL of the same database on one server alone."""
    return f"{node.url.rpartition('/')[0]}/{url.rpartition('/')[2]}"


async def port_of(db):
    async with db.read() as connection:
        return await connection.scalar(text("SELECT inet_server_port()"))


async def test_a_worker_and_a_client_leave_a_primary_that_is_demoted_under_them(
    pair, nats, new_site, quick_pool
):
    url = pair.create_database()
    site = await new_site(url, nats.url).prepare()
    standby = Database(on(pair.standby, url))
    site.push_async_callback(standby.close)
    strict = Database(on(pair.standby, url), needs_primary=True)
    site.push_async_callback(strict.close)

    assert await port_of(standby) == pair.standby.port
    with pytest.raises(schema.Unreachable) as refused:
        await schema.verify(strict, None)
    assert refused.value.trouble is Trouble.READ_ONLY

    async with site.serving(lease_seconds=3600):  # The heartbeat has nothing to write.
        await site.client.submit("clerk", [do("hold"), do("charge", order="1")], run_id="before")
        await eventually(lambda: site.effects)
        await asyncio.to_thread(pair.demote_in_place)
        site.release()
        await site.event("run.finished", run_id="before", status="completed")
        await site.run([do("charge", order="2")], run_id="after")
        heartbeats = "SELECT 1 FROM pg_stat_activity WHERE application_name = 'runkeel heartbeat'"
        await eventually(lambda: pair.execute(heartbeats))

    # Only the new primary has this run, and nothing was refused to the client.
    assert (await site.client.result("after", timeout=60)).status == "completed"
    assert await port_of(site.db) == pair.primary.port
    assert site.effects == ["hold before", "charge 1", "charge 2"]
    assert not site.events("outcome.unknown")


async def test_a_commit_whose_answer_the_silent_primary_kept_is_found_behind_the_moved_name(
    pair, nats, new_site, quick_pool, monkeypatch
):
    url = pair.create_database()
    site = await new_site(url, nats.url).prepare()
    name = site.enter_context(MovingName(on(pair.primary, url)))

    async with site.serving(database_url=f"{name.url}?connect_timeout=2") as engine:
        commits = engine.worker.commits
        write, silenced = commits.write, asyncio.Event()

        async def lose_the_answer_to_the_start(connection, appends, event_lease):
            written = await write(connection, appends, event_lease)
            if '"began"' in appends[0].page and not silenced.is_set():
                # It is committed on both servers, and the worker goes on waiting for the answer.
                name.go_silent()
                silenced.set()
                await connection.execute(text("SELECT 1"))
            return written

        monkeypatch.setattr(commits, "write", lose_the_answer_to_the_start)
        await site.client.submit("clerk", [do("hold")], run_id="run")
        site.release()
        await silenced.wait()
        await asyncio.to_thread(pair.fail_over)
        starts = "SELECT count(*) FROM runkeel_journal WHERE page LIKE '%\"began\"%'"
        assert pair.execute(starts, url) == "1"
        assert site.effects == []
        name.move_to(on(pair.primary, url))
        await site.event("run.finished", run_id="run", status="completed")

    assert pair.execute(starts, url) == "1"
    assert site.effects == ["hold run"]


async def test_a_statement_that_is_only_slow_is_left_to_finish(postgres, quick_pool):
    with Proxy(postgres.url) as proxy:
        db = Database(proxy.url)
        async with db.read() as holder, db.read() as waiter:
            await holder.execute(text("SELECT pg_advisory_lock(1)"))
            slow = asyncio.ensure_future(waiter.execute(text("SELECT pg_advisory_lock(1)")))
            opened = proxy.attempts
            await eventually(lambda: proxy.attempts >= opened + 2)  # It looked for the primary.
            await holder.execute(text("SELECT pg_advisory_unlock(1)"))
            await slow
        await db.close()


async def test_a_silent_host_in_a_list_is_passed_over_and_then_tried_last(postgres):
    with Proxy(postgres.url) as silent:
        silent.freeze()
        hosts = f"{HOST}:{silent.port},{HOST}:{postgres.port}"
        db = Database(f"postgresql://postgres@{hosts}/postgres?connect_timeout=1")
        await db.retry_while_down(lambda: port_of(db))
        attempts = silent.attempts
        async with db.read(), db.read(), db.read():
            assert silent.attempts == attempts > 0
        await db.close()


async def test_each_hosts_failure_is_named(postgres):
    with Proxy(postgres.url) as closed:
        closed.refuse()
        db = Database(f"postgresql://nobody@{HOST}:{closed.port},{HOST}:{postgres.port}/postgres")
        with pytest.raises(RunkeelError, match="the database refuses the login") as error:
            await schema.verify(db, None)
        await db.close()
    assert f": {HOST}:{closed.port}: " in str(error.value)
    assert f'{HOST}:{postgres.port}: role "nobody" does not exist' in str(error.value)


@pytest.mark.slow
async def test_a_commit_that_no_standby_has_is_not_taken_as_landed(pair, nats, new_site):
    """The server shows such a commit to others once its wait for the standby is given up."""
    url = pair.create_database()
    site = await new_site(url, nats.url).prepare()
    async with site.serving() as engine:
        commits = engine.worker.commits
        write, alone = commits.write, asyncio.Event()

        async def commit_the_start_on_the_primary_alone(connection, appends, event_lease):
            if '"began"' not in appends[0].page or alone.is_set():
                return await write(connection, appends, event_lease)
            await asyncio.to_thread(pair.standby.stop)
            await connection.execute(text("SET synchronous_commit = local"))
            await write(connection, appends, event_lease)
            await connection.execute(text("RESET synchronous_commit"))
            alone.set()
            raise TimeoutError

        commits.write = commit_the_start_on_the_primary_alone
        site.release()
        await site.client.submit("clerk", [do("hold")], run_id="run")
        await alone.wait()
        look_up = f"{WAITS_FOR_STANDBY} AND query LIKE 'SELECT runkeel_runs.epoch%FOR UPDATE'"
        await eventually(lambda: site.effects or pair.execute(look_up))
        assert site.effects == []
        await asyncio.to_thread(pair.standby.start)
        await site.event("run.finished", run_id="run", status="completed")
    assert site.effects == ["hold run"]


@pytest.mark.slow
async def test_a_run_that_no_standby_has_is_not_acknowledged_as_a_repeat(
    pair, nats, new_site, monkeypatch
):
    url = pair.create_database()
    site = await new_site(url, nats.url).prepare()
    create, alone = runs.create, asyncio.Event()

    async def create_on_the_primary_alone(connection, *arguments):
        if alone.is_set():
            return await create(connection, *arguments)
        await asyncio.to_thread(pair.standby.stop)
        await connection.execute(text("SET synchronous_commit = local"))
        await create(connection, *arguments)
        await connection.execute(text("RESET synchronous_commit"))
        alone.set()
        raise TimeoutError

    monkeypatch.setattr(runs, "create", create_on_the_primary_alone)
    # Nothing else may write to the run's row meanwhile, or that would do the waiting.
    monkeypatch.setattr(Heartbeat, "_may_have_lost_a_claim", lambda _: False)
    async with site.serving(lease_seconds=3600) as engine:
        body = json.dumps({"run_id": "run", "agent": "clerk", "input": "[]"}).encode()
        taking = asyncio.create_task(engine._intake.take(Delivery("run", body, id="1")))
        await alone.wait()
        waits = f"{WAITS_FOR_STANDBY} AND query LIKE 'COMMIT%'"
        await eventually(lambda: taking.done() or pair.execute(waits))
        was_acknowledged = taking.done()
        await asyncio.to_thread(pair.standby.start)
        await taking
    assert not was_acknowledged


@pytest.mark.slow
@pytest.mark.parametrize("route", ["host list", "one name"])
@pytest.mark.parametrize("fault", ["killed", "read-only", "silent"])
async def test_work_goes_on_within_fifteen_seconds(pair, nats, new_site, route, fault):
    url = pair.create_database()
    name = MovingName(on(pair.primary, url))
    hosts = f":{pair.standby.port}/".replace(":", f",{HOST}:") if route == "host list" else "/"
    site = new_site(hosts.join(name.url.rsplit("/", 1)), nats.url)
    site.enter_context(name)
    await site.prepare()
    async with site.serving() as engine, site.serving():
        await asyncio.gather(*(site.run([do("charge", order=f"a{n}")]) for n in range(8)))
        for number in range(4):
            await site.client.submit("clerk", [do("hold")], run_id=f"held-{number}")
        await eventually(lambda: len(site.effects) == 12)

        if fault == "silent":
            name.go_silent()
        await asyncio.to_thread(pair.demote_in_place if fault == "read-only" else pair.fail_over)
        if route == "one name":
            name.move_to(on(pair.primary, url))
        promoted_at = time.monotonic()
        await site.client.submit("clerk", [do("charge", order="b")], run_id="after")
        await site.event("run.finished", run_id="after", status="completed")
        await eventually(lambda: engine.ready)
        assert (await site.client.result("after", timeout=60)).status == "completed"
        assert time.monotonic() - promoted_at < 15

        site.release()
        for number in range(4):
            await site.event("run.finished", run_id=f"held-{number}", status="completed")
    assert len(site.effects) == len(set(site.effects)) == 13
    assert not site.events("outcome.unknown")
