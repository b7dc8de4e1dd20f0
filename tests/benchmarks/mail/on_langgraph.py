"""LangGraph sends the mails. The library recovers nothing itself, so we resume each thread."""

import asyncio

from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

from tests.benchmarks.mail.forms import Outcome
from tests.benchmarks.mail.job import Job, outcome_of
from tests.benchmarks.peers.on_langgraph import Snapshots, agent_graph, connections, first_state


async def defaults(job: Job, **invoke_options) -> list[Outcome]:
    async def follow(run_id: str, prompt: str) -> Outcome:
        thread = {"configurable": {"thread_id": run_id}}
        # With no input, a thread goes on from its last checkpoint. By default checkpoints are
        # written in the background, so one that was killed may have none, and then starts anew.
        is_stored = job.is_restart and await saver.aget_tuple(thread) is not None
        state = await graph.ainvoke(
            None if is_stored else first_state(prompt), thread, **invoke_options
        )
        return outcome_of(state["messages"][-1]["m"]["content"])

    async with connections(job.config) as pool:
        saver = AsyncPostgresSaver(pool)
        await saver.setup()
        graph = agent_graph(Snapshots, job.steps).compile(checkpointer=saver)
        return await asyncio.gather(*(follow(*run) for run in job.prompts.items()))


async def guarded(job: Job) -> list[Outcome]:
    job.steps.guard.is_on = True
    return await defaults(job, durability="sync")
