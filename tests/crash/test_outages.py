"""A worker whose database or broker is gone, and one that is broken inside."""

import asyncio
import time

import psutil
import pytest

from tests.crash.plans import Plan
from tests.crash.sabotage import break_the_relay
from tests.support.network import Proxy
from tests.support.workers import eventually


@pytest.mark.parametrize("server", ["database_url", "broker_url"])
async def test_a_worker_sits_out_an_outage_and_drops_nothing(cluster, server):
    cluster.people_respond = False
    cluster.hold_file.touch()
    with Proxy(cluster.settings[server]) as proxy:
        worker = await cluster.wait_until_ready(cluster.start_worker(**{server: proxy.url}))
        cluster.submit(*(Plan(f"before-{n}").then("mail").then("book") for n in range(10)))
        await eventually(lambda: len(cluster.tool_calls("mail")) == 10)

        proxy.refuse()
        cluster.hold_file.unlink()
        cluster.submit(*(Plan(f"during-{n}").then("mail") for n in range(10)))
        await eventually(lambda: not worker.ready)
        await asyncio.sleep(1)
        process = psutil.Process(worker.process.pid)
        began, attempts, busy = time.monotonic(), proxy.attempts, sum(process.cpu_times()[:2])
        await asyncio.sleep(1.5)
        attempts, busy = proxy.attempts - attempts, sum(process.cpu_times()[:2]) - busy
        seconds = time.monotonic() - began
        assert not worker.ready
        assert worker.get("/healthz") is not None

        proxy.restore()
        await cluster.verify()
        await cluster.wait_until_ready(worker)

    # A loop that spins tries hundreds of times a second, or takes a whole core.
    assert attempts / seconds < 40
    assert busy / seconds < 0.5
    # The writes that ended during the outage kept their results.
    assert not cluster.events_named("outcome.unknown")


async def test_a_background_task_that_dies_stops_the_worker_loudly(cluster):
    broken = cluster.start_worker(break_the_relay)
    cluster.submit(Plan("run").then("mail"))
    await eventually(lambda: not broken.running)

    assert broken.process.poll() > 0
    assert "the worker's relay task died: ZeroDivisionError" in broken.log.read_text()
    cluster.start_worker()
    await cluster.verify()
