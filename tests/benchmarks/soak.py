"""The workload that shows whether a worker and its database slow down as they age."""

from statistics import harmonic_mean, mean

from tests.benchmarks.bench import Bench, Deployment
from tests.benchmarks.meter import Load, Sample
from tests.benchmarks.task import Task

TENTH = 10_000

_VACUUMING = """
    select relname as name, n_dead_tup as dead_rows, autovacuum_count as vacuums
    from pg_stat_user_tables where n_tup_upd + n_tup_del > 0 order by n_dead_tup desc
"""


async def soak(bench: Bench) -> None:
    """100,000 two-step runs on one worker. The last tenth takes turns with a new database."""
    async with bench.deploy() as aged:
        for tenth in range(1, 10):
            await _record_tenth(bench, aged, tenth, [await aged.measure(_runs(TENTH))])
        # The first tenth is minutes back, and the machine's speed has drifted since. So a control
        # does its own first tenth now, in slices that alternate with those of the last.
        async with bench.deploy() as control:
            for load, deployment in bench.in_turns(
                [("last-tenth", aged), ("first-tenth", control)]
            ):
                bench.record(load, await deployment.measure(_runs(TENTH // bench.repeat)))
        await _record_tenth(bench, aged, 10, bench.results["last-tenth"]["runkeel"])


def _runs(count: int) -> Load:
    return Load(Task(steps=2), at_once=50, runs=count)


async def _record_tenth(bench: Bench, aged: Deployment, tenth: int, slices: list[Sample]) -> None:
    tables = await aged.meter.database.fetch(_VACUUMING)
    sample = {
        "runs": tenth * bench.scaled(TENTH),
        "steps_per_s": harmonic_mean([each["steps_per_s"] for each in slices]),
        "dead_rows": sum(table["dead_rows"] for table in tables),
        "vacuums": sum(table["vacuums"] for table in tables),
        "database_cpu_ms_per_step": mean(each["database_cpu_ms_per_step"] for each in slices),
        "memory_mb": max(each["memory_mb"] for each in slices),
    }
    bench.record("soak", sample)
    for table in tables[:3]:
        bench.log("  {name}: {dead_rows:,} dead rows, {vacuums} vacuums".format_map(table))
