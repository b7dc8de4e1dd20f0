"""Results that are read late: rows straight from a database's driver, and lazy iterators."""

import itertools
import json
import threading
import time

import pytest
from sqlalchemy import text

from runkeel import ToolContext, ToolError, tool
from runkeel.testing import Call
from tests.support.agents import agent, tool_results
from tests.support.databases import database_of
from tests.support.workers import eventually


class Unprintable:
    def __str__(self):
        raise SystemExit


async def test_rows_keep_their_names_and_no_result_undoes_its_transaction(start):
    @tool(effect="transactional", retries=0)
    async def add(ctx: ToolContext, note: str):
        insert = text("INSERT INTO notes VALUES (:note) RETURNING note")
        inserted = await ctx.connection.execute(insert, {"note": note})
        if note == "stream":
            return await ctx.connection.stream(text("SELECT * FROM notes"))
        if note == "record" and ctx.connection.dialect.name == "postgresql":
            driver = (await ctx.connection.get_raw_connection()).driver_connection
            return await driver.fetch("SELECT 'record' AS note")
        return Unprintable() if note == "unprintable" else inserted

    notes = ["record", "result", "stream", "unprintable"]
    harness = await start(agent(add), [[Call("add", note=note) for note in notes], "done"])
    async with database_of(harness).transaction() as connection:
        await connection.execute(text("CREATE TABLE notes (note text)"))

    run = await harness.run("go")

    record, result, *notices = tool_results(harness)
    assert json.loads(record) + json.loads(result) == [{"note": "record"}, {"note": "result"}]
    assert ["cannot be written" in notice for notice in notices] == [True, True]
    assert [effect.outcome for effect in run.effects] == ["done"] * 4
    async with database_of(harness).read() as connection:
        assert sorted(await connection.scalars(text("SELECT * FROM notes"))) == notes


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("error", [ConnectionResetError, SystemExit])
async def test_an_iterator_that_raises_leaves_the_outcome_unknown(start_on_sqlite, is_async, error):
    sent = []

    def send(number):
        if number == 2:
            raise error
        sent.append(number)

    def pay():
        return {"first": map(send, [1, 2, 3]), "then": map(send, [4])}

    async def pay_async():
        return map(send, [1, 2, 3])

    declared = tool(pay_async if is_async else pay, name="pay")
    run = await (await start_on_sqlite(agent(declared), [Call("pay"), "ok"])).run("")
    assert (len(run.unknowns), run.effects, sent) == (1, [], [1])


async def test_a_tool_error_from_an_iterator_is_told_to_the_model(start_on_sqlite):
    def refuse(name):
        raise ToolError(f"{name} is closed")

    harness = await start_on_sqlite(
        agent(tool(lambda: map(refuse, "A"), name="pay")), [Call("pay"), "ok"]
    )
    await harness.run("")
    assert tool_results(harness) == ["Error: A is closed"]


async def test_an_iterator_that_hangs_times_out_and_its_late_result_counts(start_on_sqlite):
    release = threading.Event()

    @tool(timeout=0.3, max_result_chars=3)
    def pay():
        return map(release.wait, [30])

    harness = await start_on_sqlite(agent(pay), [Call("pay"), "ok"])
    run = await harness.run("")
    assert len(run.unknowns) == 1
    release.set()

    async def completed():
        return (await harness.get(run.run_id)).status == "completed"

    await eventually(completed)
    assert tool_results(harness) == ["[tr\n[Cut: 3 of 6 characters are left out.]"]


async def test_the_slow_iterator_of_an_async_tool_times_out(start_on_sqlite):
    @tool(effect="read", timeout=0.05, retries=0)
    async def pages():
        return map(time.sleep, itertools.repeat(0.01, 1000))

    harness = await start_on_sqlite(agent(pages), [Call("pages"), "ok"])
    await harness.run("")
    assert "timed out" in tool_results(harness)[0]
