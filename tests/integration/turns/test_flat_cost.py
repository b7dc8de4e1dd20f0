"""A turn costs the same however old its session is. These tests count, and time nothing."""

import re
from typing import NamedTuple

import pytest
from pydantic import BaseModel
from sqlalchemy import func, select, text

from runkeel import Model
from runkeel.engine.run import perform
from runkeel.engine.worker import retention
from runkeel.store import history, tables
from tests.integration.test_cost_guards import journal_size, recorded_statements
from tests.integration.turns.chat import DAY, obliging, say, shown
from tests.support.agents import agent, paying
from tests.support.databases import database_of

ABOUT_SESSIONS = re.compile(r"runkeel_sessions|runkeel_journal|pending_in|follows|\.turn\b")
# 3,000 turns of the session that ended long ago, and as many other sessions.
ADD_OLD_TURNS = """
INSERT INTO runkeel_runs (tenant, run_id, agent, request_hash, version, status, created_at,
    finished_at, session_id, turn)
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 6000)
SELECT 'default', 'old' || n, 'agent', '', 1, 'completed', n, n,
    CASE WHEN n % 2 = 0 THEN 'chat' ELSE 'other' || n END, -n
FROM numbers
"""


class Customer(BaseModel):
    orders: int = 0


class Cost(NamedTuple):
    """What one turn took."""

    bytes_stored: int
    statements: int
    turns_read: int


@pytest.fixture
def measure(monkeypatch):
    """Return a function that takes a turn of a fixed size, and returns its `Cost`."""
    monkeypatch.setattr(perform, "_OVERLAP_SECONDS", 600)  # Or a busy machine would add commits.
    read_journals, turns_read = history._journals, []

    def counting(connection, rows):
        turns_read.extend(rows)
        return read_journals(connection, rows)

    async def stored(harness):
        async with database_of(harness).read() as connection:
            pointers = await connection.scalar(select(func.length(tables.sessions.c.history)))
        return ((await journal_size(harness)).characters or 0) + (pointers or 0)

    async def take_turn(harness, number):
        before = await stored(harness)
        turns_read.clear()
        with recorded_statements(database_of(harness)) as seen:
            await say(harness, f"{number:03} " + "word " * 40, run_id=f"turn-{number:03}")
        statements = sum(bool(ABOUT_SESSIONS.search(statement)) for statement, _ in seen)
        return Cost(await stored(harness) - before, statements, len(turns_read))

    monkeypatch.setattr(history, "_journals", counting)
    return take_turn


async def test_a_turn_stores_the_same_even_while_the_prompt_grows(start_on_sqlite, measure):
    harness = await start_on_sqlite(agent(), lambda asked: "ok")
    costs = [await measure(harness, number) for number in range(20)]
    young, old = costs[2], costs[-1]
    assert len(shown(harness)) == 20
    assert old.statements == young.statements
    assert old.bytes_stored - young.bytes_stored < 20  # Its numbers have more digits.


async def test_a_turn_reads_no_further_back_than_the_summary(start_on_sqlite, measure):
    harness = await start_on_sqlite(agent(model=Model("m", context_window=300)), lambda asked: "ok")
    reads = [(await measure(harness, number)).turns_read for number in range(16)]
    assert max(reads[8:]) == max(reads[:8]) < 6


async def test_a_turn_reads_no_further_back_than_retention(start_on_sqlite, measure):
    harness = await start_on_sqlite(agent(), lambda asked: "ok")
    reads = []
    for number in range(8):
        reads.append((await measure(harness, number)).turns_read)
        await harness.advance(DAY)
        await retention.purge(database_of(harness), (2.5 * DAY).total_seconds())
    assert reads == [0, 1, 2, 3, 3, 3, 3, 3]
    assert len(shown(harness)) == 3


async def test_no_statement_of_a_turn_goes_through_the_sessions_old_turns(start):
    pay = paying([], key=lambda ctx, args: "order 7", on_done=lambda ctx, args, result: None)
    harness = await start(agent(pay, state=Customer), obliging)
    db = database_of(harness)
    await harness.run("refund")
    async with db.transaction(may_idle=600) as connection:
        for statement in (ADD_OLD_TURNS, "ANALYZE runkeel_runs"):
            await connection.execute(text(statement))
    with recorded_statements(db) as seen:
        await say(harness, "one", on_busy="reject")
        await say(harness, "late", deadline="2001-01-01T00:00:00Z")
        await say(harness, "two", on_busy="interrupt")
        assert (await say(harness, "refund")).effects[0].outcome == "reused"

    explain = "EXPLAIN QUERY PLAN" if db.is_local_file else "EXPLAIN"
    by_statement = {each: values for each, values in seen if ABOUT_SESSIONS.search(each)}
    async with db.transaction(may_idle=600) as connection:
        for statement, values in by_statement.items():
            rows = await connection.exec_driver_sql(f"{explain} {statement}", values)
            plan = "\n".join(str(row[-1]) for row in rows)
            walks = r"runkeel_runs_session|Seq Scan on runkeel_runs|SCAN runkeel_runs"
            assert not re.search(walks, plan), f"{statement}\n{plan}"
    assert any("RECURSIVE" in statement for statement in by_statement)
