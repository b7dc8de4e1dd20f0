"""Put a load on a system, check every answer, and count what it cost.

runkeel and the peers are measured by this same code, so it imports neither.
"""

import asyncio
import json
import statistics
import time
import urllib.request
import uuid
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import asyncpg
import psutil

from tests.benchmarks.task import Task

Submit = Callable[[str, str], Awaitable[str]]  # From a run id and a prompt to the final answer.
Sample = dict[str, float]

STALL_SECONDS = 120
MB = 2**20

# Tables, TOAST and indexes as they lie on disk, unvacuumed. Only a transaction that writes
# takes a transaction id, so the next id counts the commits that had to reach the disk.
DATABASE_COUNTERS = """
    select (select coalesce(sum(pg_total_relation_size(relid)), 0)::float8
            from pg_stat_user_tables) as bytes,
           (pg_current_wal_insert_lsn() - '0/0')::float8 as wal_bytes,
           pg_snapshot_xmax(pg_current_snapshot())::text::float8 as commits
"""
CONNECTIONS = """
    select count(*) from pg_stat_activity
    where datname = current_database() and backend_type = 'client backend'
      and pid <> pg_backend_pid()
"""


@dataclass(frozen=True)
class Load:
    """A closed loop of `at_once` lanes, which goes on until both `runs` and `seconds` are met."""

    task: Task
    at_once: int
    runs: int = 0
    seconds: float = 0

    def scaled(self, size: float) -> "Load":
        """Return this part of the load, for a trial."""
        at_once = max(round(self.at_once * size), 1)
        runs = max(round(self.runs * size), at_once)
        return replace(self, at_once=at_once, runs=runs, seconds=self.seconds * size)


WARM_UP = Load(Task(steps=2), at_once=50, runs=50)
BUSY = Load(Task(), at_once=50, runs=100, seconds=2)
ALONE = Load(Task(), at_once=1, runs=20, seconds=0.7)
# Tables and indexes grow by whole pages, which would blur the bytes of fewer runs.
LONG = Load(Task(steps=50), at_once=1, runs=10)

# What every system of the comparison is given, by name. Only `writes` has a tool with an effect.
COMPARED = {
    "first-runs": Load(Task(), at_once=1, runs=3),
    "long": LONG,
    "alone": ALONE,
    "warm-up": WARM_UP,
    "busy": BUSY,
    "writes": BUSY,
}


async def drive(submit: Submit, load: Load) -> list[float]:
    """Return the seconds that each run took, from its request to its result."""
    prompt, expected = load.task.prompt, load.task.answer
    loop = asyncio.get_running_loop()
    end = time.perf_counter() + load.seconds
    started = 0
    times: list[float] = []

    async def lane() -> None:
        nonlocal started
        while (start := time.perf_counter()) < end or started < load.runs:
            started += 1
            answer = await submit(uuid.uuid4().hex, prompt)
            times.append(time.perf_counter() - start)
            if answer != expected:
                raise RuntimeError(f"the answer was {answer!r}, not {expected!r}")
            stall.reschedule(loop.time() + STALL_SECONDS)

    async with asyncio.timeout(STALL_SECONDS) as stall, asyncio.TaskGroup() as lanes:
        for _ in range(load.at_once):
            lanes.create_task(lane())
    return times


def get(url: str) -> str:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, timeout=STALL_SECONDS) as response:
        return response.read().decode()


def ask_model(model_url: str, path: str) -> dict[str, int]:
    """Return the model server's answer to `stats` or `release`."""
    return json.loads(get(f"{model_url}/{path}"))


def cpu_seconds(processes: Sequence[psutil.Process]) -> float:
    total = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):  # Its parent now counts it among its children.
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total


@dataclass
class Meter:
    """Measures what a load costs in time, CPU, memory, connections and stored bytes."""

    workers: Sequence[psutil.Process]
    model_url: str
    database: asyncpg.Connection | None  # None when the system is not on PostgreSQL.

    def memory_mb(self) -> float:
        return max(worker.memory_info().rss for worker in self.workers) / MB

    def database_cpu_seconds(self) -> float:
        server = psutil.Process(self.database.get_server_pid()).parent()
        return cpu_seconds([server, *server.children()])

    async def measure(self, submit: Submit, load: Load) -> Sample:
        before = await self._counters()
        peaks = {"memory_mb": 0.0, "connections": 0.0}
        done = asyncio.Event()
        watcher = asyncio.create_task(self._watch(peaks, done))
        start = time.perf_counter()
        try:
            times = await drive(submit, load)
            seconds = time.perf_counter() - start
        finally:
            done.set()
            await watcher
        used = {name: value - before[name] for name, value in (await self._counters()).items()}

        runs, steps = len(times), len(times) * load.task.steps
        if (calls := used.pop("calls")) != steps:
            raise RuntimeError(f"{steps} steps took {calls} model calls")
        sample = {"steps_per_s": steps / seconds, "run_ms": 1000 * statistics.median(times)}
        for name, value in used.items():
            if name.endswith("_cpu"):
                sample[f"{name}_ms_per_step"] = 1000 * value / steps
            else:
                sample[f"{name}_per_run"] = value / runs
        return sample | peaks

    async def _counters(self) -> Sample:
        machine = psutil.cpu_times()
        counters = {
            "calls": ask_model(self.model_url, "stats")["calls"],
            "worker_cpu": cpu_seconds(self.workers),
            "machine_cpu": machine.user + machine.system + getattr(machine, "softirq", 0),
        }
        if self.database:
            counters["database_cpu"] = self.database_cpu_seconds()
            counters |= dict(await self.database.fetchrow(DATABASE_COUNTERS))
        return counters

    async def _watch(self, peaks: Sample, done: asyncio.Event) -> None:
        while not done.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(done.wait(), 0.5)
            peaks["memory_mb"] = max(peaks["memory_mb"], self.memory_mb())
            if self.database:
                connections = await self.database.fetchval(CONNECTIONS)
                peaks["connections"] = max(peaks["connections"], connections)
