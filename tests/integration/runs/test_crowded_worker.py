"""A crowd of runs holds up other runs, but not the commands that may stop them."""

import asyncio

from runkeel import Agent
from runkeel.engine.worker import crowd_queue
from runkeel.testing import Harness, ScriptedModel
from tests.support.workers import eventually


async def test_a_cancel_behind_a_new_request_does_not_wait_for_the_crowd(monkeypatch):
    model = ScriptedModel(["Too late."])
    async with Harness(Agent(name="desk", model="gpt-4o-mini"), model) as harness:
        await harness.run("Hello.")  # The worker now knows that nothing is queued.
        queue = harness._engine.worker.crowd_queue
        with monkeypatch.context() as standstill:
            standstill.setattr(crowd_queue, "_PASSES_PER_TURN", 0)
            crowd = asyncio.gather(*(queue.wait_if_crowded() for _ in range(1000)))
            await eventually(lambda: queue.length > 900)
            async with asyncio.timeout(60):
                run_id = await harness.client.submit("desk", "Hello.")
                await harness.client.cancel(run_id)
        await crowd
        assert (await harness.client.result(run_id)).status == "cancelled"
        assert len(model.requests) == 1
