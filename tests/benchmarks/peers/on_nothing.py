"""The floor: a bare loop around the openai client. Nothing is stored."""

from contextlib import asynccontextmanager
from functools import partial

from tests.benchmarks.peers.loop import agent_loop, call_model, call_tool, make_client


async def tool_step(call):
    return call_tool(call)


@asynccontextmanager
async def bare(config):
    async with make_client(config) as client:

        async def submit(run_id, prompt):
            return await agent_loop(prompt, partial(call_model, client), tool_step)

        yield submit
