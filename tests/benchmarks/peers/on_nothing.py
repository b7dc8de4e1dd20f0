"""The floor: a bare loop around the openai client. Nothing is stored."""

from contextlib import asynccontextmanager

from tests.benchmarks.peers.loop import Steps, agent_loop, make_client


@asynccontextmanager
async def bare(config):
    async with make_client(config) as client:
        steps = Steps(client, config.guard)

        async def submit(run_id, prompt):
            return await agent_loop(prompt, steps.call_model, steps.call_tool)

        yield submit
