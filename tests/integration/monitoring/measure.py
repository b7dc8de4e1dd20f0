"""What monitoring costs: python -m tests.integration.monitoring.measure"""

import asyncio
import os
import time
from contextlib import redirect_stderr

import psutil
from prometheus_client import CollectorRegistry

from runkeel.core.entries import (
    ModelCallReserved,
    ModelReplied,
    RunEnded,
    RunRequested,
    RunStarted,
    ToolFinished,
)
from runkeel.core.request import RunRequest, ToolCallSpec
from runkeel.core.run import Run
from runkeel.engine.observer import StateBefore
from runkeel.store import gauges
from runkeel.store.database import Database
from runkeel.worker.metrics import Metrics
from runkeel.worker.run_log import RunLog
from runkeel.worker.settings import Settings
from runkeel_worker import logs
from tests.integration.monitoring import shop
from tests.support.servers import Nats, Postgres
from tests.support.workers import Worker

STEPS = 5


def fill(postgres, url, *, finished, waiting):
    """The runs that wait for an approval are spread evenly among the finished ones."""
    total = finished + waiting
    postgres.execute(
        f"""
        INSERT INTO runkeel_runs
            (tenant, run_id, agent, request_hash, version, status, waiting_on, created_at)
        SELECT 'default', n, 'shop', '', 1, CASE WHEN open THEN 'waiting' ELSE 'completed' END,
            CASE WHEN open THEN 'approval' END, n
        FROM generate_series(1, {total}) n, LATERAL (SELECT n % {total // waiting} = 0 AS open) o;
        INSERT INTO runkeel_waits
            (id, run, tenant, run_id, agent, call, topic, tool, details, asked_at, verdict)
        SELECT id, id, tenant, run_id, agent, '1.1', 'approval', 'refund', repeat('x', 200), id,
            CASE WHEN status = 'completed' THEN 'approve' END
        FROM runkeel_runs
        """,
        url,
    )
    postgres.execute("VACUUM ANALYZE", url)


def one_run():
    entries = [RunRequested(request=RunRequest(tenant="t", run_id="r", agent="a", input=""))]
    entries.append(RunStarted(definition=""))
    for step in range(1, STEPS + 1):
        entries += [
            ModelCallReserved(model="m", input_tokens=100, output_tokens=10),
            ModelReplied(
                model="m",
                cost=1000,
                calls=[ToolCallSpec("c", "look_up", "{}", "read")],
                **shop.USAGE,
            ),
            ToolFinished(call_id=f"{step}.1", outcome="done", content="", seconds=0.1),
        ]
    run, observed = Run(), []
    for entry in (*entries, RunEnded(status="completed")):
        observed.append((entry, StateBefore(run, entry)))
        run.apply(entry)
    return run, observed


def observers():
    run, observed = one_run()
    with open(os.devnull, "w") as sink, redirect_stderr(sink):
        logs.configure(Settings())
        for observer in (Metrics(CollectorRegistry()), RunLog()):
            began = time.process_time()
            for _ in range(10_000):
                observer.committed(run, observed)
            micros = (time.process_time() - began) * 100 / STEPS
            print(f"{type(observer).__name__}: {micros:.0f} µs of CPU a step")


async def reading(url):
    db, seconds = Database(url), []
    async with db.read() as connection:
        for _ in range(5):
            began = time.monotonic()
            await gauges.read(connection, ["2030-01"])
            seconds.append(time.monotonic() - began)
    await db.close()
    print(f"Gauges: {min(seconds) * 1000:.0f} ms, the best of five")


def idle(worker):
    process = psutil.Process(worker.process.pid)
    worker.get("/metrics")
    process.cpu_percent()
    for _ in range(4):
        time.sleep(15)
        worker.get("/metrics")
    print(f"An idle worker, scraped every 15 s: {process.cpu_percent():.1f}% of a core")


if __name__ == "__main__":
    observers()
    with Postgres(fsync=False) as postgres, Nats() as nats:
        url = postgres.create_database()
        with Worker(shop.__name__, database_url=url, broker_url=nats.url).migrate() as worker:
            fill(postgres, url, finished=1_000_000, waiting=100_000)
            asyncio.run(reading(url))
            idle(worker)
