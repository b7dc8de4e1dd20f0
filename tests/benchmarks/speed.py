"""Workloads about time: how fast, how flat as the work grows, and how soon."""

import asyncio
import subprocess
import tempfile
import time
import uuid
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial

import psutil

from runkeel import Client
from tests.benchmarks.bench import Bench
from tests.benchmarks.caller import output
from tests.benchmarks.filling import fill
from tests.benchmarks.meter import (
    ALONE,
    BUSY,
    COMPARED,
    WARM_UP,
    Load,
    Meter,
    Sample,
    ask_model,
    cpu_seconds,
    drive,
)
from tests.benchmarks.processes import RUNKEEL, Worker, environment, open_peer
from tests.benchmarks.task import Task


async def compare(bench: Bench) -> None:
    """runkeel beside the peers: 50 runs at once with reads and writes, one alone, and 50 steps."""

    async def measure_runkeel(load: str) -> Sample:
        submit = deployment.caller.submit_writes if load == "writes" else None
        return await deployment.measure(COMPARED[load], submit)

    async with AsyncExitStack() as stack:
        deployment = await stack.enter_async_context(bench.deploy(warm=False))
        systems = {"runkeel": measure_runkeel}
        for peer in bench.peers:
            url = stack.enter_context(bench.database())
            process = open_peer(peer, bench.model.url, url, bench.size)
            systems[peer] = await stack.enter_async_context(process)

        for measure in systems.values():
            await measure("first-runs")
        # Stored bytes come first: concurrent writers leave free space that later runs would fill.
        for system, measure in systems.items():
            sample = await measure("long")
            # The last request to the model holds the whole conversation.
            sample["transcript_bytes"] = ask_model(bench.model.url, "stats")["bytes"]
            bench.record("long", sample, system)
        for system in bench.in_turns(list(systems)):
            bench.record("alone", await systems[system]("alone"), system)
        for measure in systems.values():
            await measure("warm-up")
        for load in ("busy", "writes"):
            for system in bench.in_turns(list(systems)):
                bench.record(load, await systems[system](load), system)


async def depth(bench: Bench) -> None:
    """Worker CPU for step 50 against step 5."""
    # The model holds every run at these steps, so the CPU between two holds is that of five known
    # steps: 3 to 7, and 48 to 52.
    holds, runs = (3, 8, 48, 53), bench.scaled(60)
    load = Load(Task(steps=holds[-1], hold=holds), at_once=runs, runs=runs)
    async with bench.deploy() as deployment:
        for _ in range(bench.repeat):
            running = asyncio.create_task(deployment.meter.measure(deployment.caller.submit, load))
            clock = []
            for _ in holds:
                await bench.until_held(runs)
                clock.append(1000 * cpu_seconds(deployment.meter.workers) / runs / 5)
                bench.release_replies()
            await running
            early, late = clock[1] - clock[0], clock[3] - clock[2]
            bench.record("depth", {"step_5_cpu_ms": early, "step_50_cpu_ms": late})


async def large(bench: Bench) -> None:
    """Throughput with 1,000,000 finished and 100,000 waiting runs, against an empty database."""
    with bench.database() as url:
        async with bench.deploy(database_url=url, warm=False) as deployment:
            await deployment.caller.submit("finished", Task(steps=1).prompt)
            await deployment.caller.ask(
                "run", run_id="waiting", agent="gated", input=Task(2).prompt
            )
        bench.log("large: filling the database")
        await fill(url, {"finished": bench.scaled(1_000_000), "waiting": bench.scaled(100_000)})
        async with bench.deploy() as empty, bench.deploy(database_url=url) as full:
            for load, deployment in bench.in_turns([("empty", empty), ("large", full)]):
                bench.record(load, await deployment.measure(replace(BUSY, seconds=3)))


async def many_open(bench: Bench, runs: int) -> None:
    task = Task(delay=5)
    async with bench.deploy(concurrency=runs) as deployment:
        sample = await deployment.measure(Load(task, at_once=runs, runs=runs))
    ideal = bench.scaled(runs) / task.delay
    bench.record(f"open-{runs}", {"of_ideal": sample["steps_per_s"] / ideal} | sample)


async def open_1000(bench: Bench) -> None:
    """1,000 runs at once on one worker, with a model that takes five seconds."""
    await many_open(bench, 1000)


async def open_5000(bench: Bench) -> None:
    """The same with 5,000 runs."""
    for _ in range(bench.repeat):  # A new worker each time, which has to open every connection.
        await many_open(bench, 5000)


async def capped(bench: Bench) -> None:
    """50 runs at once under one tenant's budget, against none."""
    async with bench.deploy() as deployment:
        for load, tenant in bench.in_turns([("uncapped", "default"), ("capped", "capped")]):
            submit = partial(deployment.caller.submit, tenant=tenant)
            bench.record(load, await deployment.measure(BUSY, submit))


async def scale(bench: Bench) -> None:
    """Four workers against one, with a slow model and 20 slots each."""
    slots = 20
    for workers in (1, 4):
        async with bench.deploy(workers, concurrency=slots) as deployment:
            before = [worker.finished_runs() for worker in deployment.workers]
            # Twice as many requests as slots, so that no worker is short of work.
            at_once = 2 * slots * workers
            sample = await deployment.measure(
                Load(Task(steps=2, delay=0.6), at_once, runs=3 * at_once)
            )
            shares = [
                worker.finished_runs() - earlier
                for worker, earlier in zip(deployment.workers, before, strict=True)
            ]
            sample |= {"least_runs": min(shares), "most_runs": max(shares)}
            bench.record(f"workers-{workers}", sample)


async def idle(bench: Bench) -> None:
    """The CPU of a worker with nothing to do, and how soon a request or a decision wakes it."""

    async def wake(command: str, expected: str, **fields) -> float:
        await asyncio.sleep(0.37)  # Not a round number, which could keep step with a poll.
        start = time.perf_counter()
        data = await deployment.caller.ask(command, **fields)
        if output(data) != expected:
            raise RuntimeError(f"wrong answer: {data}")
        return 1000 * (time.perf_counter() - start)

    async with bench.deploy() as deployment:
        await asyncio.sleep(1)
        before, seconds = cpu_seconds(deployment.meter.workers), bench.scaled(10)
        await asyncio.sleep(seconds)
        used = cpu_seconds(deployment.meter.workers) - before
        bench.record(
            "idle", {"of_a_core": used / seconds, "memory_mb": deployment.meter.memory_mb()}
        )
        one, two = Task(steps=1), Task(steps=2)
        for _ in range(bench.repeat):
            run_id = uuid.uuid4().hex
            request = await wake("run", one.answer, run_id=run_id, agent="bench", input=one.prompt)
            run_id = uuid.uuid4().hex
            asked = await deployment.caller.ask(
                "run", run_id=run_id, agent="gated", input=two.prompt
            )
            approval = {"approval_id": asked["approval_id"], "verdict": "approve", "by": "ops-lead"}
            decision = await wake("decide", two.answer, run_id=run_id, **approval)
            bench.record("wake", {"request_ms": request, "decision_ms": decision})


async def embedded(bench: Bench) -> None:
    """One SQLite file and no server, called through `runkeel.Client`."""

    async def submit(run_id: str, prompt: str) -> str:
        return (await client.run("bench", prompt, run_id=run_id)).output

    with tempfile.TemporaryDirectory() as folder:
        url = f"sqlite:///{folder}/runkeel.db"
        with Worker(bench.model.url, database_url=url) as worker:
            file_meter = Meter([psutil.Process(worker.process.pid)], bench.model.url, None)
            async with Client(database_url=url) as client:
                busy, alone = BUSY.scaled(bench.size), ALONE.scaled(bench.size)
                await drive(submit, WARM_UP.scaled(bench.size))
                for _ in range(bench.repeat):
                    bench.record("embedded-busy", await file_meter.measure(submit, busy))
                bench.record("embedded-alone", await file_meter.measure(submit, alone))


async def startup(bench: Bench) -> None:
    """How long `runkeel --help` takes."""

    def once() -> float:
        start = time.perf_counter()
        subprocess.run([RUNKEEL, "--help"], env=environment(), capture_output=True, check=True)
        return 1000 * (time.perf_counter() - start)

    for _ in range(bench.repeat):
        bench.record("startup", {"help_ms": once()})
