"""Whole workers on every broker, with the broker's stock client on the other side."""

import asyncio
import contextlib
import json

import pytest
import redis.asyncio

from tests.integration.data.agents import do
from tests.integration.data.site import Site
from tests.support.servers import Proxy
from tests.support.workers import eventually

JUNK = (b"{not json", b"\xff\x00", b"[]")


@pytest.fixture
def site_on(postgres, postgres_template, tmp_path):
    """Make a site on a rig's broker, whose workers reach the database through a proxy."""

    async def make(rig):
        url = await asyncio.to_thread(postgres.create_database, postgres_template)
        rig.push_async_callback(asyncio.to_thread, postgres.drop_database, url)
        folder = tmp_path / rig.name
        folder.mkdir()
        site = await rig.enter_async_context(Site(folder, url, rig.server.url, rig.namespace))
        site.proxy = site.enter_context(Proxy(url))
        rig.create_mock_topics()
        return await site.prepare()

    return make


def request(run_id, input, **more):
    return json.dumps({"run_id": run_id, "agent": "clerk", "input": input, **more}).encode()


async def stock_events(rig, name, count=1, **fields):
    """Return the data of distinct events, as the stock client reads them, once there are enough."""

    async def enough():
        events = [json.loads(body) for body in await rig.stock.events()]
        named = {
            event["id"]: event["data"] for event in events if event["type"] == f"runkeel.{name}"
        }
        found = [data for data in named.values() if fields.items() <= data.items()]
        if len(found) >= count:
            return found
        await asyncio.sleep(0.1)

    return await eventually(enough)


def approval(asked):
    ids = {name: asked[name] for name in ("run_id", "approval_id")}
    return json.dumps({**ids, "verdict": "approve", "by": "finance"}).encode()


async def test_a_stock_client_the_client_and_the_command_line_are_served_across_a_restart(
    side_by_side, site_on, kafka
):
    async def scenario(rig):
        site = await site_on(rig)
        await rig.expect_replies("me")
        gated = request("early", [do("refund", order="1")], reply_to="me")
        await rig.stock.publish("run", *JUNK, gated, gated)
        worker = await asyncio.to_thread(site.worker().start)
        [asked] = await stock_events(rig, "approval.requested")
        await stock_events(rig, "command.rejected", len(JUNK))

        # More than any broker takes in an event.
        large = await site.run({"repeat": "long ", "times": 250_000})
        assert large.output == "long " * 250_000
        [reference] = await stock_events(rig, "run.finished", run_id=large.run_id)
        assert "output" not in reference
        assert reference["output_ref"] == f"runkeel:default/{large.run_id}/output"

        done = await site.cli("submit", "clerk", "hello", "--quiet", database_url=None)
        assert (done.returncode, done.stdout) == (0, "hello\n"), done.stderr

        await site.client.submit("clerk", [do("hold")], run_id="busy")
        await eventually(lambda: site.effects)
        # RabbitMQ takes long to start, so only the adapters' tests restart it.
        stoppable = rig.name in ("nats", "redis") or (rig.name == "kafka" and not kafka.real)
        async with rig.outage() if stoppable else contextlib.nullcontext():
            site.release()
            ended = "SELECT 1 FROM runkeel_runs WHERE run_id = 'busy' AND status = 'completed'"
            await eventually(lambda: site.sql(ended))
        await eventually(lambda: worker.ready)
        await rig.stock.publish("decide", approval(asked))
        for run_id in ("busy", "early"):
            await stock_events(rig, "run.finished", run_id=run_id, status="completed")
        assert site.effects == ["hold busy", "refund 1"]

        await eventually(lambda: site.is_empty("runkeel_outbox"))
        replies = {json.loads(body)["type"] for body in await rig.stock.replies("me")}
        names = ("approval.requested", "approval.decided", "run.finished")
        assert replies == {f"runkeel.{name}" for name in names}
        await rig.backlog_is(0)

    await side_by_side(scenario)


async def test_requests_round_a_database_outage_and_a_kill_complete_and_junk_is_set_aside(
    side_by_side, site_on
):
    async def scenario(rig):
        site = await site_on(rig)
        worker = site.worker(database_url=site.proxy.url, lease_seconds=2)
        await asyncio.to_thread(worker.start)

        async def lose_the_database(*bodies):
            site.proxy.refuse()
            await rig.stock.publish("run", *bodies)
            await eventually(lambda: not worker.ready)
            # Time for a worker that acknowledges too early to do so.
            await asyncio.sleep(1)

        await lose_the_database(request("first", "one"), JUNK[0])
        site.proxy.restore()
        await rig.stock.publish("run", request("second", "two"))
        await eventually(lambda: site.sql("SELECT 1 FROM runkeel_runs WHERE run_id = 'second'"))
        await lose_the_database(request("third", "three"))
        worker.kill()

        async with site.serving():
            finished = await stock_events(rig, "run.finished", 3)
            await stock_events(rig, "command.rejected")
        assert sorted(data["output"] for data in finished) == ["one", "three", "two"]
        assert set(await site.sql("SELECT body FROM runkeel_dead_letters")) == {(JUNK[0],)}

    await side_by_side(scenario)


@pytest.mark.brokers("redis")
async def test_redis_that_comes_back_empty_is_prepared_again_and_the_open_run_finishes(
    rig, site_on, monkeypatch
):
    site = await site_on(rig)
    monkeypatch.setenv("TEST_LEDGER", str(site.ledger))
    async with site.serving() as engine, redis.asyncio.from_url(rig.server.url) as server:
        await rig.stock.publish("run", request("open", [do("refund", order="1")]))
        [asked] = await stock_events(rig, "approval.requested")
        await asyncio.to_thread(rig.server.wipe)
        await eventually(lambda: not engine.ready)
        await asyncio.to_thread(rig.server.start)

        await rig.stock.publish("decide", approval(asked))
        await stock_events(rig, "run.finished", status="completed")
        await server.config_resetstat()
        await asyncio.sleep(0.5)
        assert (await server.info("stats"))["total_commands_processed"] < 50
    assert site.effects == ["refund 1"]
