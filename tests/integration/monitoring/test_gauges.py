"""The gauges say what is open, cost little to read, and never hang a scrape."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import event, insert, select

from runkeel import Client
from runkeel.core.entries import RunStopping
from runkeel.core.times import SECOND
from runkeel.definitions.tenant import period_at
from runkeel.store import gauges, signals, tables
from runkeel.store.database import Database
from runkeel.worker import gauges as collector
from runkeel.worker.monitor import Monitor
from tests.integration.monitoring import rig
from tests.integration.monitoring.measure import fill
from tests.support.databases import migrate
from tests.support.network import Proxy
from tests.support.workers import eventually

DAY = 86_400


@pytest.fixture
async def db(database_url):
    await migrate(database_url)
    db = Database(database_url)
    yield db
    await db.close()


async def scrape(db):
    return rig.Scrape((await Monitor(db).scrape()).decode())


async def add_run(db, name, status, age, **columns):
    """Insert the row of a run that was created `age` seconds ago."""
    values = {"tenant": "t", "run_id": name, "agent": "a", "request_hash": "", "version": 1}
    async with db.transaction() as connection:
        created_at = db.clock() - age * SECOND
        await connection.execute(
            insert(tables.runs).values(status=status, created_at=created_at, **values | columns)
        )


async def test_the_queue_is_as_old_as_the_longest_wait_for_a_worker(db):
    await add_run(db, "woken", "waiting", 3 * DAY, waiting_on="approval")
    await add_run(db, "keyed", "waiting", DAY, waiting_on="key:5f2c")
    await add_run(db, "busy", "running", DAY, wake_at=db.clock() + DAY * SECOND)
    await add_run(db, "orphan", "running", DAY, wake_at=db.clock() - 7200 * SECOND, agent="b")
    await add_run(db, "fresh", "queued", 3600, agent="c")
    await add_run(db, "over", "completed", DAY)
    async with db.transaction() as connection:
        await signals.send_by_name(connection, "t", "woken")

    seen = await scrape(db)

    assert seen("oldest_queued_seconds", agent="a") < 600
    assert seen("oldest_queued_seconds", agent="b") == pytest.approx(7200, abs=600)
    assert seen("oldest_queued_seconds", agent="c") == pytest.approx(3600, abs=600)
    open_runs = [seen("open_runs", status=status) for status in ("queued", "running", "waiting")]
    assert open_runs == [2, 2, 1]
    assert seen("waiting_runs", reason="key") == 1 and "5f2c" not in seen.text


async def test_the_wait_of_urgent_runs_is_told_apart_from_that_of_a_batch(db):
    await add_run(db, "batch", "queued", DAY)
    await add_run(db, "urgent", "queued", 3600, priority=1)
    await add_run(db, "idle", "queued", DAY, priority=-1, agent="b")

    seen = await scrape(db)

    assert seen("oldest_urgent_seconds", agent="a") == pytest.approx(3600, abs=600)
    assert seen("oldest_urgent_seconds", agent="b") == 0


async def test_the_fullest_budget_of_this_period_is_reported_and_no_tenant_is_named(db):
    month = period_at("month", db.clock())
    rows = [("acme", month, 850), ("bolt", month, 100), ("acme", "2001-01", 1000)]
    async with db.transaction() as connection:
        for tenant, period, spent in rows:
            values = {"tenant": tenant, "period": period, "spent": spent * 10**9, "cap": 10**12}
            await connection.execute(insert(tables.budgets).values(values))

    seen = await scrape(db)

    assert seen("budget_used_ratio", period="month") == pytest.approx(0.85)
    assert seen("budget_used_ratio", period="day") == 0
    assert seen("budgets", state="warning") == seen("budgets", state="ok") == 1
    assert "acme" not in seen.text


async def test_finished_runs_are_never_read(postgres, postgres_url):
    await migrate(postgres_url)
    fill(postgres, postgres_url, finished=20_000, waiting=200)
    db = Database(postgres_url)
    sent = []

    def record(connection, cursor, statement, parameters, context, many):
        sent.append((statement, parameters))

    async with db.read() as connection:
        event.listen(connection.sync_connection, "before_cursor_execute", record)
        reading = await gauges.read(connection, ["2030-01"])
        plans = [
            str((await connection.exec_driver_sql(f"EXPLAIN {statement}", parameters)).all())
            for statement, parameters in list(sent)
        ]
    await db.close()

    assert reading.waiting[0].number == reading.waits[0].number == 200
    on_large_tables = [plan for plan in plans if "runkeel_runs" in plan or "runkeel_waits" in plan]
    assert len(on_large_tables) == 4
    assert not any("Seq Scan" in plan for plan in on_large_tables)


async def test_many_sleeping_runs_are_not_counted_at_each_scrape_but_all_others_are(
    db, monkeypatch
):
    monkeypatch.setattr(collector, "_REST_FACTOR", 0)
    monkeypatch.setattr(collector, "_SLEEPERS_COUNTED_EVERY_TIME", 1)
    monkeypatch.setattr(collector, "_REST_SECONDS_PER_SLEEPER", 3600)
    monkeypatch.setattr(collector, "_PATIENCE_SECONDS", 600)
    monitor, counts = Monitor(db), []
    for number in range(3):
        for reason in ("approval", "sleep", "unknown"):
            await add_run(db, f"{reason}-{number}", "waiting", 0, waiting_on=reason)
        seen = rig.Scrape((await monitor.scrape()).decode())
        counts.append((seen("waiting_runs", reason="sleep"), seen("waiting_runs")))
    assert counts == [(1, 3), (2, 6), (2, 8)]


async def test_outages_show_in_readiness_and_gauges_and_never_hang_a_scrape(
    model_url, postgres_url, nats, namespace
):
    await migrate(postgres_url, namespace)
    with Proxy(postgres_url) as database, Proxy(nats.url) as broker:
        settings = {"database_url": database.url, "broker_url": broker.url, "namespace": namespace}
        async with (
            rig.worker(**settings) as port,
            Client(nats.url, postgres_url, namespace=namespace) as client,
        ):

            async def readiness_says(text):
                return text in (await port.get("/readyz")).text

            await eventually(lambda: readiness_says("ready"))
            later = datetime.now(UTC) + timedelta(days=1)
            await client.submit("shop", "plain", not_before=later)
            await eventually(lambda: port.shows("waiting_runs", 1, reason="not_before"))

            broker.refuse()
            await eventually(lambda: readiness_says("the broker is unreachable"))
            await cancel_waiting(postgres_url)
            await eventually(lambda: port.shows("outbox_events", 1))
            assert (await port.scrape())("outbox_oldest_seconds") > 0
            broker.restore()
            await eventually(lambda: port.shows("outbox_events", 0))

            database.freeze()
            scrapes = await asyncio.gather(*(port.scrape() for _ in range(3)))
            assert [seen("runs_total") for seen in scrapes] == [1, 1, 1]

            database.restore()
            database.refuse()
            await eventually(lambda: readiness_says("the database is unreachable"))
            # A scrape may still be given the reading from before the outage.
            await eventually(lambda: port.shows("database_up", 0))
            seen = await port.scrape()
            assert seen("database_up") == seen("worker_ready") == 0 and seen("open_runs") is None
            assert (await port.get("/readyz")).status_code == 503
            assert (await port.get("/healthz")).status_code == 200

            database.restore()
            await eventually(lambda: port.shows("open_runs", 0))


async def cancel_waiting(url):
    """Cancel the one waiting run through the database, for when the broker is away."""
    db = Database(url)
    async with db.transaction() as connection:
        cancel = RunStopping(code="cancelled", message="enough")
        waiting = select(tables.runs.c.id).where(tables.runs.c.status == "waiting")
        await signals.send(connection, await connection.scalar(waiting), cancel)
    await db.close()
