"""DBOS sends the mails. At launch it recovers the workflows that were left pending."""

import asyncio

from dbos import DBOS, SetWorkflowID
from dbos._error import DBOSAwaitedWorkflowMaxRecoveryAttemptsExceeded

from tests.benchmarks.mail.forms import Outcome
from tests.benchmarks.mail.job import Job, outcome_of
from tests.benchmarks.peers.on_dbos import durable_loop, launched


async def defaults(job: Job, **workflow_options) -> list[Outcome]:
    loop = durable_loop(job.steps)

    @DBOS.workflow(**workflow_options)
    async def agent(prompt):
        return await loop(prompt)

    async def follow(run_id: str, prompt: str) -> Outcome:
        if job.is_restart:
            handle = await DBOS.retrieve_workflow_async(run_id)
        else:
            with SetWorkflowID(run_id):
                handle = await DBOS.start_workflow_async(agent, prompt)
        try:
            return outcome_of(await handle.get_result())
        except DBOSAwaitedWorkflowMaxRecoveryAttemptsExceeded:
            return Outcome.STOPPED

    with launched(job.config):
        return await asyncio.gather(*(follow(*run) for run in job.prompts.items()))


async def never_recovered(job: Job) -> list[Outcome]:
    return await defaults(job, max_recovery_attempts=0)


async def guarded(job: Job) -> list[Outcome]:
    job.steps.guard.is_on = True
    return await defaults(job)
