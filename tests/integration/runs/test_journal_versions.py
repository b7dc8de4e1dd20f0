"""A run's version says which workers can read it, so that a fleet can be replaced one by one."""

from sqlalchemy import select, update

from runkeel.core.entries import JOURNAL_VERSION, decode_page, page_version
from runkeel.store import tables
from runkeel.testing import Call, Reply
from tests.support.agents import agent, paying
from tests.support.databases import database_of

PHOTO = [{"type": "image", "url": "https://127.0.0.1/gone.png"}]


async def versions(harness):
    async with database_of(harness).read() as connection:
        return dict((await connection.execute(select(tables.runs.c["run_id", "version"]))).all())


def refuse_an_old_photo(conversation):
    if conversation.input == "pay" and not conversation.results:
        has_photo = "gone.png" in str(conversation.messages)
        return Reply(status=400, text="cannot download") if has_photo else Call("pay", cents=1)
    return "ok"


async def test_a_version_rises_with_the_first_newer_entry_and_passes_to_later_turns(start):
    harness = await start(agent(paying([], approval=True), ask=True), refuse_an_old_photo)
    await harness.run("look", run_id="first", session_id="s", attachments=PHOTO)
    # A request alone is in the first format. The record of a model call is in the second.
    async with database_of(harness).read() as connection:
        first_page = await connection.scalar(select(tables.journal.c.page).order_by("position"))
    assert page_version(decode_page(first_page)) == 1
    assert await versions(harness) == {"first": 2}

    second = await harness.run("pay", run_id="second", session_id="s")
    await harness.run("hello", run_id="third", session_id="s")
    assert await versions(harness) == {"first": 2, "second": 2, "third": 2}

    await harness.approve(second)
    assert (await harness.get("third")).status == "completed"
    # The second turn was read back from its journal, and the photo is withdrawn for it alone.
    *_, resumed, next_turn = harness.model.requests
    assert (resumed.input, resumed.results) == ("pay", ["paid 1"])
    assert "gone.png" not in str(resumed.messages)
    assert next_turn.input == "hello" and "gone.png" in str(next_turn.messages)


async def test_a_turn_that_is_already_waiting_gets_the_version_of_the_one_before(start):
    harness = await start(agent(ask=True), [Call("ask", question="?"), "ok", "ok"])
    first = await harness.run("", run_id="first", session_id="s")
    await harness.run("", run_id="second", session_id="s")
    async with database_of(harness).transaction() as connection:
        raised = update(tables.runs).where(tables.runs.c.run_id == "first").values(version=2)
        await connection.execute(raised)
    await harness.answer(first, "yes")
    assert await versions(harness) == {"first": 2, "second": 2}


async def test_a_worker_leaves_a_run_of_a_later_version_alone(start):
    paid = []
    harness = await start(agent(paying(paid, approval=True)), [Call("pay", cents=1), "ok"])
    waiting = {name: await harness.run("", run_id=name) for name in ("later", "ours")}
    async with database_of(harness).transaction() as connection:
        later = update(tables.runs).where(tables.runs.c.run_id == "later")
        await connection.execute(later.values(version=JOURNAL_VERSION + 1))

    for name, run in waiting.items():
        wait = 30 if name == "ours" else None
        await harness.client.approve(name, run.approvals[0].approval_id, by="ann", wait=wait)
    await harness.client.result("ours", timeout=30)

    async with database_of(harness).read() as connection:
        status = select(tables.runs.c.status).where(tables.runs.c.run_id == "later")
        assert await connection.scalar(status) == "queued"
    assert paid == [1]
