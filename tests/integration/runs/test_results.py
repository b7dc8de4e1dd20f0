"""Results of a transactional tool, straight from each database's own driver."""

import json

from sqlalchemy import text

from runkeel import ToolContext, tool
from runkeel.testing import Call
from tests.support.agents import agent, tool_results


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
    async with harness._db.transaction() as connection:
        await connection.execute(text("CREATE TABLE notes (note text)"))

    run = await harness.run("go")

    record, result, *notices = tool_results(harness)
    assert json.loads(record) + json.loads(result) == [{"note": "record"}, {"note": "result"}]
    assert ["cannot be written" in notice for notice in notices] == [True, True]
    assert [effect.outcome for effect in run.effects] == ["done"] * 4
    async with harness._db.read() as connection:
        assert sorted(await connection.scalars(text("SELECT * FROM notes"))) == notes
