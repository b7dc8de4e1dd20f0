"""The workload that shows what runs and schedules cost while their time has not come."""

import asyncio
import time

from tests.benchmarks.bench import Bench, Deployment, until
from tests.benchmarks.filling import fill
from tests.benchmarks.meter import Sample, cpu_seconds
from tests.benchmarks.task import SCHEDULES, Task

SLEEPING_RUNS = 100_000

_MODULE = "tests.benchmarks.scheduled_agents"
_SCRAPE_SECONDS = 5  # As in deploy/prometheus/prometheus.yml.
_SCRAPES = 24  # Long enough for the worker's periodic tasks to come round.
# PostgreSQL publishes what an idle connection has read up to ten seconds late.
_SETTLING_SECONDS = 11

_ROWS_READ = """
    select ((select sum(seq_tup_read) from pg_stat_user_tables)
        + (select sum(idx_tup_read) from pg_stat_user_indexes))::float8
"""


async def sleepers(bench: Bench) -> None:
    """An idle worker that is scraped, with 100,000 sleeping runs and 1,000 schedules."""
    runs = bench.scaled(SLEEPING_RUNS)
    with bench.database() as url:
        async with bench.deploy(database_url=url, warm=False, module=_MODULE) as deployment:
            request = {"run_id": "asleep", "agent": "sleeper", "input": Task(steps=2).prompt}
            await deployment.caller.send("run", **request)
            await until(lambda: _is_keeping(deployment, runs=1), every=0.2)
        bench.log("sleepers: filling the database")
        await fill(url, {"asleep": runs - 1})
        async with bench.deploy(database_url=url, warm=False, module=_MODULE) as deployment:
            await until(lambda: _is_keeping(deployment, runs=runs), every=1)
            await asyncio.sleep(_SETTLING_SECONDS)
            bench.record("sleepers", await _watch(deployment, bench.scaled(_SCRAPES)))
            if not await _is_keeping(deployment, runs=runs):
                raise RuntimeError("the runs or the schedules are gone")


async def _is_keeping(deployment: Deployment, runs: int) -> bool:
    """Return whether the worker itself reports the sleeping runs and all the schedules."""
    [worker] = deployment.workers
    asleep = worker.metric("runkeel_waiting_runs", reason="sleep")
    return asleep == runs and worker.metric("runkeel_schedules") == SCHEDULES


async def _watch(deployment: Deployment, scrapes: int) -> Sample:
    [worker], meter = deployment.workers, deployment.meter

    async def counters() -> Sample:
        return {
            "of_a_core": cpu_seconds(meter.workers),
            "database_of_a_core": meter.database_cpu_seconds(),
            "rows_read_per_s": await meter.database.fetchval(_ROWS_READ),
        }

    before, began = await counters(), time.monotonic()
    for _ in range(scrapes):
        worker.metric("runkeel_waiting_runs")
        await asyncio.sleep(_SCRAPE_SECONDS)
    after, seconds = await counters(), time.monotonic() - began
    rates = {name: (after[name] - before[name]) / seconds for name in after}
    return rates | {"memory_mb": meter.memory_mb()}
