"""Workloads about a worker's memory, which must not follow the work that it is not doing."""

import asyncio
import uuid

from tests.benchmarks.bench import Bench, until
from tests.benchmarks.meter import Load, drive
from tests.benchmarks.task import Task


async def backlog(bench: Bench) -> None:
    """100,000 requests arrive while every slot is taken."""
    prompt = Task(steps=1, hold=(1,)).prompt
    total = 0

    async def queue(requests: int) -> float:
        """Return the worker's peak memory until it has stored them all."""
        nonlocal total
        total += requests
        peak = 0.0

        async def stored() -> bool:
            nonlocal peak
            peak = max(peak, deployment.meter.memory_mb())
            return (
                await deployment.meter.database.fetchval("select count(*) from runkeel_runs")
                >= total
            )

        for _ in range(requests):
            await deployment.caller.send(
                "run", run_id=uuid.uuid4().hex, agent="bench", input=prompt
            )
        await until(stored, every=0.5)
        return peak

    async with bench.deploy(warm=False) as deployment:
        before = await queue(bench.scaled(3000))
        start = asyncio.get_running_loop().time()
        requests = bench.scaled(100_000)
        after = await queue(requests)
        rate = requests / (asyncio.get_running_loop().time() - start)
        bench.record("backlog", {"before_mb": before, "after_mb": after, "requests_per_s": rate})
    bench.release_replies()


async def waiting(bench: Bench) -> None:
    """3,000 more runs stop to wait for an approval."""
    task = Task(steps=2)

    async def run_until_approval(run_id: str, prompt: str) -> str:
        data = await deployment.caller.ask("run", run_id=run_id, agent="gated", input=prompt)
        return task.answer if data.get("arguments") == {"key": "k1"} else str(data)

    async with bench.deploy() as deployment:
        await drive(run_until_approval, Load(task, at_once=50, runs=500).scaled(bench.size))
        before = deployment.meter.memory_mb()
        await drive(run_until_approval, Load(task, at_once=50, runs=3000).scaled(bench.size))
        bench.record("waiting", {"before_mb": before, "after_mb": deployment.meter.memory_mb()})
