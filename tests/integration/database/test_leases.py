"""A worker that is cut off from its database claims nothing, and no run is blamed for it."""

import asyncio

import pytest
from sqlalchemy import text

from runkeel.engine.worker.heartbeat import Heartbeat
from runkeel.store import leases, queues, schema
from runkeel.store.database import Database
from runkeel.store.dialects.troubles import Trouble
from tests.integration.data.agents import do
from tests.support.network import Proxy
from tests.support.workers import eventually

HEARTBEAT = "runkeel heartbeat"
LAPSED = "wake_at < extract(epoch FROM now()) * 1000000"


async def column(site, expression, run_id="run"):
    rows = await site.sql(f"SELECT {expression} FROM runkeel_runs WHERE run_id = '{run_id}'")
    return rows[0][0] if rows else None


async def until_renewed(site):
    """Wait until the run's lease has been extended twice."""
    seen = set()

    async def has_three_ends():
        seen.add(await column(site, "wake_at"))
        return len(seen) >= 3

    await eventually(has_three_ends)


async def test_leases_are_renewed_and_runs_go_on_while_the_server_has_no_connection_to_spare(
    role, nats, new_site
):
    site = await new_site(f"{role.url}?application_name=test", nats.url).prepare()
    # On a busy machine a shorter lease lets the server end a transaction as stalled, and the pool
    # could not replace that connection.
    async with site.serving(database_url=role.url, lease_seconds=9) as engine:
        assert role.connections(HEARTBEAT) == 1  # Before there is any lease.
        role.alter("CONNECTION LIMIT 1")
        await site.client.submit("clerk", [do("hold")], run_id="run")
        await eventually(lambda: site.effects)
        await until_renewed(site)

        role.disconnect(HEARTBEAT)
        await until_renewed(site)
        assert role.connections(HEARTBEAT) == 0
        orders = [
            [do("write_file", path="a", content="b"), do("charge", order=n)] for n in "abcdef"
        ]
        results = await asyncio.gather(*map(site.run, orders))
        assert {result.status for result in results} == {"completed"}
        await eventually(lambda: engine.ready)

        role.alter("CONNECTION LIMIT -1")
        await eventually(lambda: role.connections(HEARTBEAT))
        site.release()
        await site.event("run.finished", run_id="run", status="completed")
    assert await column(site, "epoch") == 1


async def test_a_pool_shares_the_connections_that_it_has(role):
    role.alter("CONNECTION LIMIT 2")
    db = Database(role.url)

    async def query():
        async with db.read() as connection:
            return await connection.scalar(text("SELECT pg_backend_pid() FROM pg_sleep(0.01)"))

    await query()
    assert len(set(await asyncio.gather(*(query() for _ in range(24))))) <= 2
    await db.close()


async def test_a_worker_that_cannot_renew_claims_nothing(postgres_url, nats, new_site, monkeypatch):
    site = await new_site(postgres_url, nats.url).prepare()
    route = site.enter_context(Proxy(postgres_url))
    monkeypatch.setattr(Database, "for_another_thread", lambda _: Database(route.url, size=1))
    async with site.serving() as engine:
        route.refuse()
        await eventually(lambda: engine.database_trouble is Trouble.UNREACHABLE)
        await site.client.submit("clerk", [do("charge", order="1")], run_id="run")
        await eventually(lambda: column(site, "status"))
        attempts = route.attempts
        await eventually(lambda: route.attempts >= attempts + 2)
        assert await column(site, "epoch") == 0
        assert not engine.ready

        route.restore()
        await site.event("run.finished", run_id="run", status="completed")


async def test_an_owner_that_was_cut_off_takes_back_the_crash_that_was_counted(
    postgres_url, nats, new_site
):
    site = await new_site(postgres_url, nats.url).prepare()
    route = site.enter_context(Proxy(postgres_url))
    async with site.serving(database_url=route.url, lease_seconds=1) as engine:
        await site.client.submit("clerk", [do("hold")], run_id="run")
        await eventually(lambda: site.effects)
        route.refuse()
        await eventually(lambda: engine.worker.heartbeat.trouble is Trouble.UNREACHABLE)
        row = await column(site, "id")

        async def take_over():
            async with site.db.transaction() as connection:
                return await leases.take_over(connection, "another", 10**9, [row])

        [taken] = await eventually(take_over)
        assert taken.crashes == 1
        await site.sql("UPDATE runkeel_runs SET crashes = 2")  # The other one is somebody else's.

        route.restore()
        await eventually(lambda: column(site, "crashes = 1"))
        site.release()
        await eventually(lambda: not engine.scheduler.tasks)
        beat_at = engine.worker.heartbeat._beat_at
        await eventually(lambda: engine.worker.heartbeat._beat_at > beat_at)
        assert await column(site, "crashes") == 1


async def test_a_run_whose_claim_got_no_answer_is_given_back_unblamed(
    postgres_url, nats, new_site, monkeypatch
):
    site = await new_site(postgres_url, nats.url).prepare()
    claim, lost = queues.claim, []

    async def lose_the_first_answer(*arguments):
        claimed = await claim(*arguments)
        if claimed and not lost:
            lost.extend(claimed)
            raise ConnectionResetError
        return claimed

    monkeypatch.setattr(queues, "claim", lose_the_first_answer)
    # The lease outlasts the test, and a run of a session is never claimed as it is created.
    async with site.serving(lease_seconds=3600):
        result = await site.run("hello", run_id="run", session_id="s")
    assert lost
    assert result.status == "completed"
    assert await column(site, "crashes") == 0


async def test_lapses_are_not_trusted_for_a_lease_after_a_gap_in_the_beats(postgres_url, new_site):
    site = new_site(postgres_url, None)
    await schema.migrate(site.db, site.namespace)
    route = site.enter_context(Proxy(postgres_url))
    heartbeat = Heartbeat(Database(route.url), "worker", seconds=3600)
    heartbeat._gap_seconds = 3600
    serving = asyncio.create_task(heartbeat.serve())
    await heartbeat.started.wait()
    assert heartbeat.trusts_lapses

    route.refuse()
    await eventually(lambda: not heartbeat.renewing)
    assert not heartbeat.trusts_lapses
    heartbeat._beat_at -= 3600  # The outage has lasted an hour.
    route.restore()
    await eventually(lambda: heartbeat.renewing)
    assert not heartbeat.trusts_lapses
    heartbeat._gap_ended_at -= 3600
    assert heartbeat.trusts_lapses
    serving.cancel()
    await asyncio.wait([serving])


@pytest.mark.slow
async def test_the_first_worker_back_from_an_outage_leaves_the_others_their_runs(
    postgres_url, nats, new_site
):
    site = await new_site(postgres_url, nats.url).prepare()
    late, early = (site.enter_context(Proxy(postgres_url)) for _ in range(2))
    async with site.serving(database_url=late.url):
        await site.client.submit("clerk", [do("hold")], run_id="run")
        await eventually(lambda: site.effects)
        async with site.serving(database_url=early.url) as first_back:
            late.refuse()
            early.refuse()
            await eventually(lambda: column(site, LAPSED))
            early.restore()
            await eventually(lambda: first_back.ready)
            await asyncio.sleep(4)  # As long as the other may need to find a new primary.
            late.restore()
            site.release()
            await eventually(lambda: site.events("run.finished") or site.events("outcome.unknown"))
    assert not site.events("outcome.unknown")
    assert await column(site, "epoch") == 1
