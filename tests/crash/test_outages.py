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
async def test_a_worker_sits_out_an_outage_and_drops_nothing(rig, server):
    rig.attended = False
    rig.hold.touch()
    with Proxy(rig.settings[server]) as proxy:
        worker = await rig.ready(rig.start(**{server: proxy.url}))
        rig.submit(*(Plan(f"before-{n}").then("mail").then("book") for n in range(10)))
        await eventually(lambda: len(rig.lines("mail")) == 10)

        proxy.refuse()
        rig.hold.unlink()
        rig.submit(*(Plan(f"during-{n}").then("mail") for n in range(10)))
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
        await rig.verify()
        await rig.ready(worker)

    # A loop that spins tries hundreds of times a second, or takes a whole core.
    assert attempts / seconds < 40
    assert busy / seconds < 0.5
    # The writes that ended during the outage kept their results.
    assert not rig.seen("outcome.unknown")


async def test_a_background_task_that_dies_stops_the_worker_loudly(rig):
    broken = rig.start(break_the_relay)
    rig.submit(Plan("run").then("mail"))
    await eventually(lambda: not broken.running)

    assert broken.process.poll() > 0
    assert "the worker's relay task died: ZeroDivisionError" in broken.log.read_text()
    rig.start()
    await rig.verify()
