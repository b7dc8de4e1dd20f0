"""DBOS on PostgreSQL: a workflow for each run, and a step for each model call and tool call."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager

from dbos import DBOS, SetWorkflowID
from openai import OpenAI

from tests.benchmarks.peers.loop import (
    Steps,
    agent_loop,
    first_messages,
    look_up,
    make_client,
    request,
)
from tests.benchmarks.task import MAX_STEPS

QUEUE = "runs"


@contextmanager
def launched(config):
    DBOS(
        config={
            "name": "bench",
            "application_version": "1",
            "system_database_url": config.database_url,
            "enable_otlp": False,  # With no conductor key either, nothing is sent anywhere.
            "log_level": "WARNING",
        }
    )
    DBOS.launch()
    try:
        yield
    finally:
        DBOS.destroy()


def durable_loop(steps):
    @DBOS.step()
    async def model_step(messages):
        return await steps.call_model(messages)

    @DBOS.step()
    async def tool_step(call):
        return await steps.call_tool(call)

    return lambda prompt: agent_loop(prompt, model_step, tool_step)


@asynccontextmanager
async def direct(config):
    """No queue: the caller's own process starts the workflow, which is just as durable."""
    client = make_client(config)
    run = durable_loop(Steps(client, config.guard))

    @DBOS.workflow()
    async def agent(prompt):
        return await run(prompt)

    async def submit(run_id, prompt):
        with SetWorkflowID(run_id):
            handle = await DBOS.start_workflow_async(agent, prompt)
        return await handle.get_result()

    with launched(config):
        async with client:
            yield submit


@asynccontextmanager
async def queued(config):
    """Through a queue, tuned so that neither of its one-second polls is measured.

    The queue is woken after each request, and the result is polled only once the body returned.
    """
    client = make_client(config)
    run = durable_loop(Steps(client, config.guard))
    loop = asyncio.get_running_loop()
    returned = {}

    @DBOS.workflow()
    async def agent(run_id, prompt):
        try:
            return await run(prompt)
        finally:
            loop.call_soon_threadsafe(returned[run_id].set)

    async def submit(run_id, prompt):
        returned[run_id] = asyncio.Event()
        with SetWorkflowID(run_id):
            handle = await DBOS.enqueue_workflow_async(QUEUE, agent, run_id, prompt)
        DBOS.wake_queue(QUEUE)
        await returned[run_id].wait()
        del returned[run_id]
        return await handle.get_result(polling_interval_sec=0.001)

    with launched(config):
        await DBOS.register_queue_async(QUEUE, polling_interval_sec=0.1)
        async with client:
            yield submit


@asynccontextmanager
async def threads(config):
    """No queue, and synchronous code on a thread for each run."""
    client = OpenAI(base_url=config.model_url, api_key="unused", max_retries=0)

    @DBOS.step()
    def model_step(messages):
        reply = client.post("/chat/completions", body=request(messages), cast_to=object)
        return config.guard.hear(reply["choices"][0]["message"])

    @DBOS.step()
    def tool_step(call):
        return look_up(call, config.guard)

    @DBOS.workflow()
    def agent(prompt):
        messages = first_messages(prompt)
        for _ in range(MAX_STEPS):
            reply = model_step(messages)
            if not reply.get("tool_calls"):
                return reply["content"]
            messages += [reply, *map(tool_step, reply["tool_calls"])]
        raise RuntimeError("too many steps")

    def run(run_id, prompt):
        with SetWorkflowID(run_id):
            return agent(prompt)

    async def submit(run_id, prompt):
        return await asyncio.get_running_loop().run_in_executor(pool, run, run_id, prompt)

    with launched(config), client, ThreadPoolExecutor(max_workers=100) as pool:
        yield submit
