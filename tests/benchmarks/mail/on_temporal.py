"""Temporal sends the mails: a workflow for each run, and an activity for each step."""

import asyncio
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError
from temporalio.worker import Worker

with workflow.unsafe.imports_passed_through():
    from tests.benchmarks.mail.forms import Outcome
    from tests.benchmarks.mail.job import Job, outcome_of
    from tests.benchmarks.peers.loop import UNKNOWN, agent_loop, tool_result

QUEUE = "mail"
# Temporal has no default for this, and it is how the server learns that the worker is gone.
TIMEOUT = timedelta(seconds=60)


@workflow.defn
class MailAgent:
    """The agent's loop. With `is_once`, the tool's activity has a single attempt."""

    @workflow.run
    async def run(self, prompt: str, is_once: bool) -> str:
        async def model_step(messages):
            return await workflow.execute_activity(
                "call_model", messages, start_to_close_timeout=TIMEOUT
            )

        async def tool_step(call):
            policy = RetryPolicy(maximum_attempts=1) if is_once else None
            try:
                return await workflow.execute_activity(
                    "call_tool", call, start_to_close_timeout=TIMEOUT, retry_policy=policy
                )
            except ActivityError:
                return tool_result(call, UNKNOWN)

        return await agent_loop(prompt, model_step, tool_step)


async def defaults(job: Job, is_once: bool = False) -> list[Outcome]:
    @activity.defn
    async def call_model(messages: list) -> dict:
        return await job.steps.call_model(messages)

    @activity.defn
    async def call_tool(call: dict) -> dict:
        return await job.steps.call_tool(call)

    async def follow(run_id: str, prompt: str) -> Outcome:
        if not job.is_restart:
            arguments = [prompt, is_once]
            await client.start_workflow(MailAgent.run, args=arguments, id=run_id, task_queue=QUEUE)
        return outcome_of(await client.get_workflow_handle(run_id).result())

    client = await Client.connect(job.config.database_url)
    activities = [call_model, call_tool]
    async with Worker(client, task_queue=QUEUE, workflows=[MailAgent], activities=activities):
        return await asyncio.gather(*(follow(*run) for run in job.prompts.items()))


async def one_attempt(job: Job) -> list[Outcome]:
    return await defaults(job, is_once=True)
