"""Workloads about sharing a worker. They count runs and CPU time, and time nothing."""

import asyncio
import uuid

from tests.benchmarks.bench import Bench, Deployment, until
from tests.benchmarks.caller import output
from tests.benchmarks.meter import STALL_SECONDS, Sample, cpu_seconds
from tests.benchmarks.task import MANY_TENANTS, NEW_TENANTS, Task

SLOTS = 200  # The default.
RUNS_OF_EACH_TENANT = 2
BATCH = 20_000

# The shortest run there is, of which the claim is the largest part.
_TASK = Task(steps=1)
_HELD = Task(steps=1, hold=(1,))

_ENDED_WHILE_OPEN = """
    select count(*) from runkeel_runs other, runkeel_runs run
    where run.run_id = $1 and other.finished_at >= run.created_at
      and other.finished_at < run.finished_at
"""


async def tenants(bench: Bench) -> None:
    """A backlog of 6,000 runs from 3,000 tenants, against the same from one."""
    count = bench.scaled(MANY_TENANTS)
    many = [f"tenant-{number}" for number in range(count)] * RUNS_OF_EACH_TENANT
    for load, owners in bench.in_turns(
        [("one-tenant", ["default"] * len(many)), ("many-tenants", many)]
    ):
        bench.record(load, await _work_off(bench, owners))


async def _work_off(bench: Bench, owners: list[str]) -> Sample:
    """Queue a run for each owner behind full slots. New tenants ask while they are worked off."""
    async with bench.deploy(concurrency=SLOTS) as deployment:
        database = deployment.meter.database
        holders = [asyncio.create_task(_run(deployment, _HELD)) for _ in range(SLOTS)]
        await bench.until_held(SLOTS)
        before = _cpu_seconds(deployment)
        backlog = [asyncio.create_task(_run(deployment, tenant=owner)) for owner in owners]

        async def is_all_queued() -> bool:
            query = "select count(*) from runkeel_runs where status = 'queued'"
            return await database.fetchval(query) == len(owners)

        await until(is_all_queued, every=0.2)
        bench.release_replies()
        went_first = []
        async with asyncio.timeout(10 * STALL_SECONDS):
            # One after another, so that the first ask while most tenants have had no turn yet.
            for number in range(NEW_TENANTS):
                went_first.append(await _count_those_first(deployment, tenant=f"new-{number}"))
            await asyncio.gather(*holders, *backlog)
        used = [
            later - earlier for later, earlier in zip(_cpu_seconds(deployment), before, strict=True)
        ]
        worker_ms, database_ms = (1000 * seconds / len(owners) for seconds in used)
        return {
            "cpu_ms_per_run": worker_ms + database_ms,
            "worker_cpu_ms_per_run": worker_ms,
            "first_once_stored": max(each["first_once_stored"] for each in went_first),
            "first_once_sent": max(each["first_once_sent"] for each in went_first),
            "slots": SLOTS,
        }


async def urgent(bench: Bench) -> None:
    """An urgent request that is sent straight after a batch of 20,000, through the broker."""
    async with bench.deploy(concurrency=SLOTS) as deployment:
        for _ in range(bench.scaled(BATCH)):
            await deployment.caller.send(
                "run", run_id=uuid.uuid4().hex, agent="bench", input=_TASK.prompt
            )
        async with asyncio.timeout(5 * STALL_SECONDS):
            bench.record("urgent", await _count_those_first(deployment, priority=1))


async def _count_those_first(deployment: Deployment, **fields) -> Sample:
    """Make one request, and count the runs that end before it does, those in the slots too."""
    heard_before = deployment.caller.events_heard
    run_id = await _run(deployment, **fields)
    return {
        "first_once_sent": deployment.caller.events_heard - heard_before - 1,
        "first_once_stored": await deployment.meter.database.fetchval(_ENDED_WHILE_OPEN, run_id),
    }


async def _run(deployment: Deployment, task: Task = _TASK, **fields) -> str:
    """Make a request, check its answer, and return its id."""
    run_id = uuid.uuid4().hex
    request = {"run_id": run_id, "agent": "bench", "input": task.prompt, **fields}
    data = await deployment.caller.ask("run", **request)
    if output(data) != task.answer:
        raise RuntimeError(f"wrong answer: {data}")
    return run_id


def _cpu_seconds(deployment: Deployment) -> tuple[float, float]:
    """Return what the workers, and what the database, have used so far."""
    return cpu_seconds(deployment.meter.workers), deployment.meter.database_cpu_seconds()
