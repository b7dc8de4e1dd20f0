"""Workloads about time: how fast, how flat as the work grows, and how soon."""

import asyncio
import statistics
import subprocess
import tempfile
import time
import uuid
from dataclasses import replace
from functools import partial

import psutil

from runkeel import Client
from tests.benchmarks import meter
from tests.benchmarks.caller import output
from tests.benchmarks.filling import fill
from tests.benchmarks.meter import ALONE, BUSY, WARM_UP, Load, Meter, cpu_seconds, drive
from tests.benchmarks.processes import RUNKEEL, Worker, environment, measure_peer
from tests.benchmarks.rig import Rig
from tests.benchmarks.task import Task


async def compare(rig: Rig) -> None:
    """runkeel beside the peers: 50 runs at once, one run alone, and a 50-step run."""
    for _ in range(rig.repeat):  # They take turns, so that the machine's drift falls on all.
        async with rig.deploy(warm=False) as live:
            for load, sample in (await meter.compare(live.meter, live.caller.submit)).items():
                rig.record(load, sample)
        for peer in rig.peers:
            with rig.database() as url:
                for load, sample in measure_peer(peer, rig.model.url, url).items():
                    rig.record(load, sample, peer)


async def depth(rig: Rig) -> None:
    """Worker CPU for step 50 against step 5."""
    # The model holds every run at these steps, so the CPU between two holds is that of five known
    # steps: 3 to 7, and 48 to 52.
    holds, runs = (3, 8, 48, 53), 60
    load = Load(Task(steps=holds[-1], hold=holds), at_once=runs, runs=runs)
    async with rig.deploy() as live:
        for _ in range(rig.repeat):
            running = asyncio.create_task(live.measure(load))
            clock = []
            for _ in holds:
                await rig.until_held(runs)
                clock.append(1000 * cpu_seconds(live.meter.workers) / runs / 5)
                rig.release()
            await running
            early, late = clock[1] - clock[0], clock[3] - clock[2]
            rig.record("depth", {"step_5_cpu_ms": early, "step_50_cpu_ms": late})


async def large(rig: Rig) -> None:
    """Throughput with 1,000,000 finished and 100,000 waiting runs, against an empty database."""
    with rig.database() as url:
        async with rig.deploy(database_url=url, warm=False) as live:
            await live.caller.submit("finished", Task(steps=1).prompt)
            await live.caller.ask("run", run_id="waiting", agent="gated", input=Task(2).prompt)
        rig.say("large: filling the database")
        await fill(url, {"finished": 1_000_000, "waiting": 100_000})
        async with rig.deploy() as empty, rig.deploy(database_url=url) as full:
            for _ in range(rig.repeat):
                rig.record("empty", await empty.measure(BUSY))
                rig.record("large", await full.measure(BUSY))


async def many_open(rig: Rig, runs: int) -> None:
    async with rig.deploy(concurrency=runs) as live:
        task = Task(delay=5)
        sample = await live.measure(Load(task, at_once=runs, runs=runs))
        ideal = runs / task.delay
        rig.record(f"open-{runs}", {"of_ideal": sample["steps_per_s"] / ideal} | sample)


async def open_1000(rig: Rig) -> None:
    """1,000 runs at once on one worker, with a model that takes five seconds."""
    await many_open(rig, 1000)


async def open_5000(rig: Rig) -> None:
    """The same with 5,000 runs."""
    await many_open(rig, 5000)


async def capped(rig: Rig) -> None:
    """50 runs at once under one tenant's budget, against none."""
    async with rig.deploy() as live:
        under_cap = partial(live.caller.submit, tenant="capped")
        load = replace(BUSY, seconds=2)
        for _ in range(rig.repeat):
            rig.record("uncapped", await live.measure(load))
            rig.record("capped", await live.meter.measure(under_cap, load))


async def scale(rig: Rig) -> None:
    """Four workers against one, with a slow model and 20 slots each."""
    slots = 20
    for workers in (1, 4):
        async with rig.deploy(workers, concurrency=slots) as live:
            before = [worker.finished_runs() for worker in live.workers]
            # Twice as many requests as slots, so that no worker is short of work.
            at_once = 2 * slots * workers
            sample = await live.measure(Load(Task(steps=2, delay=0.6), at_once, runs=3 * at_once))
            shares = [w.finished_runs() - b for w, b in zip(live.workers, before, strict=True)]
            sample |= {"least_runs": min(shares), "most_runs": max(shares)}
            rig.record(f"workers-{workers}", sample)


async def idle(rig: Rig) -> None:
    """The CPU of a worker with nothing to do, and how soon a request or a decision wakes it."""

    async def wake(command: str, expected: str, **fields) -> float:
        await asyncio.sleep(0.37)  # Not a round number, which could keep step with a poll.
        start = time.perf_counter()
        data = await live.caller.ask(command, **fields)
        if output(data) != expected:
            raise RuntimeError(f"wrong answer: {data}")
        return 1000 * (time.perf_counter() - start)

    async with rig.deploy() as live:
        await asyncio.sleep(1)
        before, seconds = cpu_seconds(live.meter.workers), 10
        await asyncio.sleep(seconds)
        used = cpu_seconds(live.meter.workers) - before
        rig.record("idle", {"of_a_core": used / seconds, "memory_mb": live.meter.memory_mb()})
        one, two = Task(steps=1), Task(steps=2)
        for _ in range(5):
            run_id = uuid.uuid4().hex
            request = await wake("run", one.answer, run_id=run_id, agent="bench", input=one.prompt)
            run_id = uuid.uuid4().hex
            asked = await live.caller.ask("run", run_id=run_id, agent="gated", input=two.prompt)
            approval = {"approval_id": asked["approval_id"], "verdict": "approve", "by": "ops-lead"}
            decision = await wake("decide", two.answer, run_id=run_id, **approval)
            rig.record("wake", {"request_ms": request, "decision_ms": decision})


async def embedded(rig: Rig) -> None:
    """One SQLite file and no server, called through `runkeel.Client`."""

    async def submit(run_id: str, prompt: str) -> str:
        return (await client.run("bench", prompt, run_id=run_id)).output

    with tempfile.TemporaryDirectory() as folder:
        url = f"sqlite:///{folder}/runkeel.db"
        with Worker(rig.model.url, database_url=url) as worker:
            gauge = Meter([psutil.Process(worker.process.pid)], rig.model.url, None)
            async with Client(database_url=url) as client:
                await drive(submit, WARM_UP)
                for _ in range(rig.repeat):
                    rig.record("embedded-busy", await gauge.measure(submit, BUSY))
                rig.record("embedded-alone", await gauge.measure(submit, ALONE))


async def startup(rig: Rig) -> None:
    """How long `runkeel --help` takes."""

    def once() -> float:
        start = time.perf_counter()
        subprocess.run([RUNKEEL, "--help"], env=environment(), capture_output=True, check=True)
        return 1000 * (time.perf_counter() - start)

    for _ in range(rig.repeat):
        rig.record("startup", {"help_ms": statistics.median(once() for _ in range(3))})
