"""Batches, and the count of a run's failed tool calls."""

import random
from collections import Counter
from decimal import Decimal

import pytest
from sqlalchemy import event, text

from runkeel import Fatal, Rejected, ToolError, tool
from runkeel.messages.catalog import RunCommand
from runkeel.store import batches, listings, usage
from runkeel.testing import Call
from tests.support.agents import agent, events_named, paying
from tests.support.databases import database_of
from tests.support.workers import eventually


def check(ctx, args):
    if args["how"] == "hook":
        raise KeyError
    return args["how"] != "refused"


@tool(effect="read", retries=1, check=check)
async def act(how: str) -> str:
    """Go wrong in some way, or work."""
    errors = {"bug": KeyError(), "declined": ToolError("no"), "fatal": Fatal("stop")}
    if how in errors:
        raise errors[how]
    return "ok"


def as_told(asked):
    """Make the call that the input names. `child X` delegates X."""
    if asked.step:
        return "Done."
    first, _, rest = asked.input.partition(" ")
    calls = {"child": Call("helper", task=rest), "typo": Call("acct"), "pay": Call("pay", cents=1)}
    return calls.get(first, Call("act", how=asked.input))


CLERK = agent(act, paying([], approval=True), agent(act, name="helper"))


async def read(harness, query, *arguments, **options):
    async with database_of(harness).read() as connection:
        return await query(connection, None, *arguments, **options)


async def test_exactly_the_faults_of_tools_are_counted_and_found(start_on_sqlite):
    harness = await start_on_sqlite(CLERK, as_told)
    expected = {"bug": 1, "declined": 1, "hook": 1, "child bug": 1, "child fatal": 2}
    expected |= dict.fromkeys(["works", "refused", "typo", "child works"], 0)
    runs = {how: await harness.run(how, run_id=how.replace(" ", "-")) for how in expected}
    assert {how: run.usage.failed_tool_calls for how, run in runs.items()} == expected
    assert (await harness.reject(await harness.run("pay"))).usage.failed_tool_calls == 0

    found = await read(harness, listings.runs, status="completed", failed_tool_calls=True)
    assert {run.run_id for run in found.items} == {"bug", "declined", "hook", "child-bug"}
    assert await read(harness, usage.failed_tool_calls) == usage.FailedToolCalls(calls=6, runs=5)


async def test_totals_count_each_request_and_each_model_call_once(start):
    rng = random.Random(2)
    harness = await start(CLERK, as_told)
    latest = []
    for number in range(8):
        how = rng.choice(["works", "bug", "fatal", "child bug", "child fatal", "child works"])
        options = {"batch": "night", "limits": {"max_steps": rng.choice([1, 5])}}
        run = await harness.run(how, session_id=f"s{number}" if number % 2 else None, **options)
        while run.status == "failed" and rng.random() < 0.7:
            run = await harness.get(await harness.client.retry(run.run_id, limits={"max_steps": 5}))
        latest.append(run)
    finished_in_batch = events_named(harness, "run.finished")
    await harness.run("bug", batch="other")

    assert {finished["batch"] for finished in finished_in_batch} == {"night"}
    assert len(finished_in_batch) > len(latest)
    totals = await read(harness, batches.totals, "night")
    statuses = Counter(run.status for run in latest)
    assert (totals.runs, totals.completed, totals.failed) == (
        8,
        statuses["completed"],
        statuses["failed"],
    )
    assert totals.codes == Counter(run.error.code for run in latest if run.error)
    assert totals.failed_tool_calls == sum(run.usage.failed_tool_calls for run in latest)
    [spent] = await read(harness, usage.spent, by=[], batch="night")
    cost = sum(Decimal(run.usage.cost_usd) for run in latest)
    assert Decimal(totals.cost_usd) == Decimal(spent.cost_usd) == cost


async def test_an_erased_run_stays_in_its_batch_with_its_count(start_on_sqlite):
    harness = await start_on_sqlite(CLERK, as_told)
    await harness.run("bug", run_id="gone", batch="night")
    before = await read(harness, batches.totals, "night")
    await harness.client.erase(run_id="gone")
    await eventually(lambda: events_named(harness, "data.erased"))

    result = await harness.client.result("gone")
    assert (result.erased, result.batch, result.usage.failed_tool_calls) == (True, "night", 1)
    assert await read(harness, batches.totals, "night") == before


async def test_the_batch_is_part_of_a_request(start_on_sqlite):
    harness = await start_on_sqlite(CLERK, as_told)
    await harness.run("works", run_id="once", batch="night")
    with pytest.raises(Rejected, match="already used for a different request"):
        await harness.run("works", run_id="once", batch="day")
    with pytest.raises(Rejected, match="batch: an id is"):
        await harness.run("works", batch="two words")
    assert "batch" not in RunCommand(run_id="r", agent="a", input="").as_json()


MANY_OTHER_RUNS = """
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 5000)
INSERT INTO runkeel_runs (tenant, run_id, agent, request_hash, version, status, created_at, batch)
SELECT 'default', 'run-' || n, 'agent', '', 1, 'completed', n, 'night-' || (n % 200) FROM numbers
"""
THEIR_CHARGES = """
INSERT INTO runkeel_charges (at, run, tenant, agent, model, batch)
SELECT id, id, tenant, agent, 'model', batch FROM runkeel_runs
"""


async def test_the_queries_are_served_from_indexes(start):
    harness = await start(CLERK, as_told)
    async with database_of(harness).transaction() as connection:
        for statement in (MANY_OTHER_RUNS, THEIR_CHARGES, "ANALYZE"):
            await connection.execute(text(statement))
    explain = "EXPLAIN QUERY PLAN" if database_of(harness).is_local_file else "EXPLAIN"

    async def plan_of(query, *arguments, **options):
        async with database_of(harness).read() as connection:
            sent = []
            listen = event.listens_for(connection.sync_connection, "before_cursor_execute")
            listen(lambda *call: sent.append(call[2:4]))
            await query(connection, None, *arguments, **options)
            statement, parameters = sent[-1]
            return str(
                (await connection.exec_driver_sql(f"{explain} {statement}", parameters)).all()
            )

    assert "runkeel_runs_batch" in await plan_of(batches.totals, "night-7")
    assert "runkeel_runs_batch" in await plan_of(listings.runs, batch="night-7", status="failed")
    assert "runkeel_charges_batch" in await plan_of(usage.spent, by=["day"], batch="night-7")
    assert "runkeel_runs_failed_calls" in await plan_of(listings.runs, failed_tool_calls=True)
    assert "runkeel_runs_failed_calls" in await plan_of(usage.failed_tool_calls)
    of_a_period = await plan_of(usage.failed_tool_calls, since=4900)
    assert "runkeel_runs_failed_calls" in of_a_period or "runkeel_runs_created" in of_a_period
