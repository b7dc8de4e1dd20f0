"""A Redis failover as hosted services do it: the primary is demoted, and one name moves."""

import asyncio
import time

import httpx2
import pytest
from redis.asyncio import from_url

from runkeel.errors import RunkeelError
from tests.integration.brokers.rig import Intake, Rig, event, until
from tests.integration.data.site import Site
from tests.support.network import HOST, Proxy, free_port
from tests.support.servers import Redis

# What the docs promise.
MOVE_SECONDS = 15


class MovingName(Proxy):
    """A name in DNS. Once it has moved, the connections that are open stay where they were."""

    def move_to(self, server):
        self._target = (HOST, server.port)


async def tell(server, *command):
    async with from_url(server.url) as client:
        return await client.execute_command(*command)


async def demote(server):
    """Make it the replica of a primary that it cannot reach, so that it hears of nothing new."""
    await tell(server, "REPLICAOF", HOST, free_port())


@pytest.fixture
def old():
    with Redis() as server:
        yield server


async def test_a_worker_and_a_client_follow_the_name_and_readyz_says_why_they_wait(
    old, redis, tmp_path
):
    port = free_port()
    async with Rig("redis", redis) as new:
        await new.adapter()
        name = new.enter_context(MovingName(old.url))
        site = Site(tmp_path, f"sqlite:///{tmp_path}/runs.db", name.url, new.namespace)
        await (await new.enter_async_context(site)).prepare()
        async with site.serving(http_port=port), httpx2.AsyncClient() as http:

            async def readyz_says(status, words):
                answer = await http.get(f"http://{HOST}:{port}/readyz")
                return answer.status_code == status and words in answer.text

            await site.run("hello", run_id="before")
            await demote(old)
            sent_meanwhile = asyncio.create_task(site.run("hello", run_id="meanwhile"))
            await until(lambda: readyz_says(503, "read-only replica"))
            name.move_to(redis)
            moved_at = time.monotonic()
            await until(lambda: readyz_says(200, "ready"))
            assert time.monotonic() - moved_at < MOVE_SECONDS
            assert (await sent_meanwhile).status == "completed"
            await site.event("run.finished", run_id="meanwhile")


async def test_a_listener_that_never_writes_follows_the_name_too(old, redis):
    async with Rig("redis", redis) as new:
        name = new.enter_context(MovingName(old.url))
        async with (await new.adapter(name.url)).events() as events:
            await (await new.adapter(old.url)).publish(event(b"before"))
            assert await anext(events) == b"before"
            name.move_to(redis)
            await demote(old)
            await (await new.adapter()).publish(event(b"after"))
            async with asyncio.timeout(MOVE_SECONDS):
                assert await anext(events) == b"after"


@pytest.mark.parametrize("read_only", ["yes", "no"])
async def test_a_replica_is_named_even_if_it_takes_writes(old, read_only, monkeypatch):
    monkeypatch.setattr("runkeel.brokers.adapter.FAILOVER_SECONDS", 0)
    await tell(old, "CONFIG", "SET", "replica-read-only", read_only)
    async with Rig("redis", old) as rig:
        broker = await rig.adapter()
        await rig.consume(broker, Intake())
        await demote(old)
        await until(lambda: "read-only replica" in (broker.problem or ""))
        [fault] = await broker.diagnose()
        assert "is a replica" in fault.message
        with pytest.raises(RunkeelError, match="read-only replica"):
            await broker.prepare()


async def test_a_refusal_is_not_waited_out_as_if_it_were_a_failover(old):
    async with Rig("redis", old) as rig:
        broker = await rig.adapter()
        await tell(old, "ACL", "SETUSER", "default", "-xadd")
        with pytest.raises(RunkeelError, match="no permissions"):
            await broker.send("run", b"{}")
        assert (await tell(old, "INFO", "errorstats"))["errorstat_NOPERM"]["count"] == 1
