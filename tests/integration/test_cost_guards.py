"""Counts that keep durability cheap. Nothing here is timed."""

import asyncio
import re
from contextlib import contextmanager
from typing import NamedTuple

import pytest
from sqlalchemy import event, func, select, text

from runkeel import Limits, Model, tool
from runkeel.core.status import Status
from runkeel.core.times import SECOND
from runkeel.engine.run import perform
from runkeel.store import journal, leases, outbox, pauses, queues, runs, schema, tables, timers
from runkeel.store.database import Database
from runkeel.store.writes import Append, Changes, Charge, NewRun, OutboxEvent, QueueName, QueueShare
from runkeel.testing import Call, Harness, ScriptedModel
from tests.support.agents import agent, echo, paying
from tests.support.databases import database_of

QUEUES = [QueueName("agent"), QueueName("other")]


class JournalSize(NamedTuple):
    """How much all the journals of a database hold."""

    commits: int
    characters: int


async def journal_size(harness) -> JournalSize:
    query = select(func.count(), func.sum(func.length(tables.journal.c.page)))
    async with database_of(harness).read() as connection:
        commits, characters = (await connection.execute(query)).one()
    return JournalSize(commits, characters)


@pytest.mark.parametrize(("name", "commits_per_step"), [("echo", 1), ("pay", 3)])
async def test_commits_for_one_step(database_url, monkeypatch, name, commits_per_step):
    monkeypatch.setattr(perform, "_OVERLAP_SECONDS", 600)  # Or a busy machine would add commits.

    def script(conversation):
        step = conversation.step
        calls = {"echo": Call("echo", text=str(step)), "pay": Call("pay", cents=step)}
        return calls[name] if step < 8 else "done"

    tools = echo, paying([])
    async with Harness(agent(*tools), ScriptedModel(script), database_url=database_url) as harness:
        await harness.run("go")
        # The request, the last model call and the end take one each.
        assert (await journal_size(harness)).commits == 8 * commits_per_step + 3


@pytest.mark.parametrize(("turns", "commits"), [(0, 4), (100, 5)])
async def test_only_a_read_that_is_slow_itself_adds_a_commit(monkeypatch, turns, commits):
    monkeypatch.setattr(perform, "_OVERLAP_SECONDS", 0)  # As if each turn of the loop were long.

    @tool(effect="read")
    async def look() -> str:
        for _ in range(turns):
            await asyncio.sleep(0)
        return "seen"

    async with Harness(agent(look), ScriptedModel([Call("look"), "done"])) as harness:
        await harness.run("go")
        assert (await journal_size(harness)).commits == commits


async def test_stored_bytes_stay_near_the_size_of_a_large_transcript():
    @tool(effect="read")
    async def page(number: int) -> str:
        return f"{number:05}" * 1000

    def script(conversation):
        model.requests.clear()
        return Call("page", number=conversation.step) if conversation.step < 100 else "done"

    reader = agent(page, model=Model("m"), limits=Limits(max_steps=101))
    model = ScriptedModel(script)
    async with Harness(reader, model) as harness:
        assert (await harness.run("p" * 800_000)).status == "completed"
        assert (await journal_size(harness)).characters < 1.1 * (800_000 + 100 * 5000)


# 30,000 runs of seven tenants. A tenth wait, a tenth are queued, and the rest have ended.
FILL_RUNS = """
INSERT INTO runkeel_runs (tenant, run_id, agent, request_hash, version, status, created_at,
    finished_at, wake_at, waiting_on)
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 30000)
SELECT 't' || (n % 7), 'r' || n, 'agent', '', 1,
    CASE WHEN n % 10 = 0 THEN 'waiting' WHEN n % 10 = 1 THEN 'queued' ELSE 'completed' END, n,
    CASE WHEN n % 10 > 1 THEN n END, CASE WHEN n % 10 = 0 THEN 4000000000000000 + n END,
    CASE WHEN n % 10 = 0 THEN 'approval' END
FROM numbers
"""
FILL_OUTBOX = """
INSERT INTO runkeel_outbox (name, key, body, created_at)
SELECT 'run.finished', run_id, '{}', id FROM runkeel_runs
"""


@contextmanager
def recorded_statements(db):
    """Collect each statement that is sent, with one set of its parameters."""
    seen = []

    def note(connection, cursor, statement, parameters, context, many):
        seen.append((statement, parameters[0] if many else parameters))

    event.listen(db.engine.sync_engine, "before_cursor_execute", note)
    yield seen
    event.remove(db.engine.sync_engine, "before_cursor_execute", note)


async def test_claim_relay_and_expiry_use_indexes_on_large_tables(database_url):
    db = Database(database_url)
    await schema.migrate(db, "runkeel")
    async with db.transaction(may_idle=600) as connection:
        for statement in (FILL_RUNS, FILL_OUTBOX, "ANALYZE"):
            await connection.execute(text(statement))
        with recorded_statements(db) as seen:
            assert len(await queues.heads(connection)) == 7
            assert len(await queues.fronts(connection, ["t1", "t2"], QUEUES, 5)) == 10
            shares = [QueueShare("t1", "agent", 10), QueueShare("t2", "agent", 1)]
            [run, *_] = await queues.claim(connection, "worker", SECOND, shares)
            await leases.renew(connection, "worker", SECOND, [run.id])
            await leases.cancelled(connection, "worker")
            await queues.room_for(connection, {"t1": 5, "t2": 5})
            append = Append(
                id=run.id,
                epoch=run.epoch,
                position=0,
                signals=0,
                page="[]",
                version=1,
                changes=Changes(),
                steps=0,
                cost=0,
            )
            assert (await journal.append(connection, [append])).landed == {run.id}
            await timers.DueQuery(["agent"]).read(connection)
            await leases.take_to_close(connection, "worker", SECOND, [run.id])
            await leases.take_to_expire(connection, "worker", SECOND, [run.id])
            await leases.give_back(connection, "worker")
            await pauses.occupied_lines(connection)
            await pauses.wake_some(connection, pauses.line_of(1))
            taken = await outbox.take(connection, lease=1)
            await outbox.remove(connection, [row.id for row in taken])
        explain = "EXPLAIN QUERY PLAN" if db.is_local_file else "EXPLAIN"
        for statement, parameters in seen:
            rows = await connection.exec_driver_sql(f"{explain} {statement}", parameters)
            plan = "\n".join(str(row[-1]) for row in rows)
            # SQLite calls it a scan when it walks the outbox in key order, and stops at the limit.
            full_scan = r"Seq Scan on runkeel_|SCAN (runkeel_runs|run|later)$"
            assert not re.search(full_scan, plan, re.MULTILINE), f"{statement}\n{plan}"
    await db.close()


# One tenant's batch of 20,000, with an urgent run at its end, and ten other tenants' runs.
FILL_QUEUE = """
INSERT INTO runkeel_runs (tenant, run_id, agent, request_hash, version, status, created_at,
    priority)
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 20010)
SELECT CASE WHEN n > 20000 THEN 't' || n ELSE 'big' END, 'r' || n, 'agent', '', 1, 'queued', n,
    CASE WHEN n = 20000 THEN 1 ELSE 0 END
FROM numbers
"""
ROWS_READ = """
SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'runkeel_runs'
"""


async def look_and_claim(connection):
    assert len(await queues.heads(connection)) == 11
    assert len(await queues.fronts(connection, ["big", "t20001"], QUEUES, 3)) == 4
    return await queues.claim(connection, "worker", SECOND, [QueueShare("big", "agent", 2)])


async def test_a_claim_reads_past_no_runs_of_a_version_that_the_worker_lacks(postgres_url):
    db = Database(postgres_url)
    async with db.transaction(may_idle=600) as connection:
        await connection.execute(text(FILL_QUEUE))
        await connection.execute(text("UPDATE runkeel_runs SET pin = 'agent@v1' WHERE id < 19990"))
        await connection.execute(text("ANALYZE runkeel_runs"))
        before = await connection.scalar(text(ROWS_READ))
        assert len(await queues.heads(connection)) == 12
        assert len(await queues.fronts(connection, ["big"], QUEUES, 3)) == 3
        claimed = await queues.claim(connection, "worker", SECOND, [QueueShare("big", "agent", 2)])
        assert [run.pin for run in claimed] == ["", ""]
        assert await connection.scalar(text(ROWS_READ)) - before < 100
    await db.close()


async def test_on_postgres_a_claim_reads_only_the_front_of_a_long_queue(postgres_url):
    db = Database(postgres_url)
    await schema.migrate(db, "runkeel")
    async with db.transaction(may_idle=600) as connection:
        await connection.execute(text(FILL_QUEUE))
        assert {run.run_id for run in await look_and_claim(connection)} == {"r20000", "r1"}
        # A batch arrives before the statistics show it, and a prepared statement may keep one plan.
        for statistics in ("SELECT 1", "ANALYZE runkeel_runs"):
            await connection.execute(text(statistics))
            for plans in ("force_custom_plan", "force_generic_plan"):
                await connection.execute(text(f"SET LOCAL plan_cache_mode = {plans}"))
                before = await connection.scalar(text(ROWS_READ))
                await look_and_claim(connection)
                assert await connection.scalar(text(ROWS_READ)) - before < 100, (statistics, plans)
    await db.close()


async def test_on_sqlite_a_claim_neither_scans_nor_sorts_a_long_queue(tmp_path):
    db = Database(f"sqlite:///{tmp_path}/runkeel.db")
    await schema.migrate(db, "runkeel")
    async with db.transaction() as connection:
        await connection.execute(text(FILL_QUEUE))
        with recorded_statements(db) as seen:
            assert {run.run_id for run in await look_and_claim(connection)} == {"r20000", "r1"}
        for statistics in ("SELECT 1", "ANALYZE"):
            await connection.execute(text(statistics))
            for statement, values in seen:
                rows = await connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}", values)
                plan = "\n".join(row[-1] for row in rows)
                assert "INDEX runkeel_runs_queue" in plan
                assert not re.search(r"TEMP B-TREE|SCAN (runkeel_runs|run|later)$", plan, re.M), (
                    plan
                )
    await db.close()


async def pass_runs_through(connection, count):
    """Create some runs, end them with a charge and an event each, and empty the outbox."""
    new_runs = [
        NewRun("tenant", f"{number} of {count}", "agent", "", "[]", 1, 1, status=Status.RUNNING)
        for number in range(count)
    ]
    appends = []
    for row in (await runs.create(connection, new_runs, SECOND)).values():
        changes = Changes(
            events=[OutboxEvent(row, "run.finished", "key", None, "{}", 1)],
            charges=[Charge(1, row, "tenant", "agent", "model", 1, 1, 0, 1, None, False)],
        )
        appends.append(Append(row, 0, 1, 0, "[]", 1, changes, 1, None, status=Status.COMPLETED))
    assert len((await journal.append(connection, appends)).landed) == count
    taken = await outbox.take(connection, SECOND)
    assert len(taken) == count
    await outbox.remove(connection, [row.id for row in taken])


async def test_on_postgres_any_number_of_runs_take_the_same_four_statements(postgres_url):
    db = Database(postgres_url)
    await schema.migrate(db, "runkeel")
    # Outside a transaction these go to the driver itself, and SQLAlchemy could not record them.
    async with db.transaction(may_idle=600) as connection:
        with recorded_statements(db) as for_one:
            await pass_runs_through(connection, 1)
        with recorded_statements(db) as for_two:
            await pass_runs_through(connection, 2)
        with recorded_statements(db) as for_many:
            await pass_runs_through(connection, 20)
    await db.close()

    assert len(for_one) == len(for_two) == 4
    assert not any("unnest" in statement for statement, _ in for_one)
    assert [statement for statement, _ in for_two] == [statement for statement, _ in for_many]


async def test_a_plan_for_small_tables_is_not_kept_once_they_have_grown(postgres_url, monkeypatch):
    db = Database(postgres_url, size=1, needs_primary=True)
    async with db.write() as connection:
        await connection.execute(text("ALTER TABLE runkeel_runs SET (autovacuum_enabled = off)"))
        await connection.execute(text("SET plan_cache_mode = force_generic_plan"))
        await pass_runs_through(connection, 3)
        await connection.execute(text(FILL_QUEUE))
    monkeypatch.setattr(db.connector._pool, "_trust_seconds", 0)
    async with db.transaction(may_idle=600) as connection:
        before = await connection.scalar(text(ROWS_READ))
        await pass_runs_through(connection, 2)
        assert await connection.scalar(text(ROWS_READ)) - before < 100
    await db.close()


async def test_on_postgres_a_step_writes_to_no_index_of_the_runs(postgres_url):
    db = Database(postgres_url)
    new_runs = [
        NewRun("tenant", f"run {number}", "agent", "", "[]", 1, 1, status=Status.RUNNING)
        for number in range(200)
    ]
    async with db.transaction(may_idle=600) as connection:
        rows = sorted((await runs.create(connection, new_runs, SECOND)).values())[::20]
        steps = [Append(row, 0, 1, 0, "[]", 2, Changes(), steps=1, cost=5) for row in rows]
        await journal.append(connection, steps)
        in_place = "SELECT n_tup_hot_upd FROM pg_stat_xact_user_tables WHERE relname = :table"
        assert await connection.scalar(text(in_place), {"table": "runkeel_runs"}) == len(rows)
    await db.close()
