"""No run is stuck in silence: not one that is overdue, damaged, or of an agent that has gone."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import BaseModel
from sqlalchemy import delete, func, select, update

from runkeel import Approval, Rejected, tool
from runkeel.core.entries import JOURNAL_VERSION, TimePassed
from runkeel.engine.run import executor
from runkeel.store import runs, signals, tables
from runkeel.testing import Call
from tests.support.agents import agent, events_named, paying, tool_results
from tests.support.databases import database_of
from tests.support.workers import eventually

UNDECODABLE = "{not json"
DOES_NOT_FOLD = '[{"kind": "resulted", "call": "9.9", "outcome": "done", "content": ""}]'


def pay_if_asked(conversation):
    if conversation.input == "delegate" and not conversation.results:
        return Call("clerk", task="pay")
    if conversation.input == "pay" and not conversation.results:
        return Call("pay", cents=1)
    return "Done."


def gated(name="agent", **approval):
    return agent(paying([], approval=Approval(**approval)), name=name)


def endings(harness, run_id):
    """Return the error code, or else the status, of each `run.finished` of a run."""
    ended = [data for data in events_named(harness, "run.finished") if data["run_id"] == run_id]
    return [data["error"]["code"] if data.get("error") else data["status"] for data in ended]


async def execute(harness, statement):
    async with database_of(harness).transaction() as connection:
        result = await connection.execute(statement)
        return result.all() if result.returns_rows else None


async def damage(harness, run_id, position, page):
    """Overwrite a page of a journal, or delete it. A negative position counts from the end."""
    async with database_of(harness).read() as connection:
        row = await runs.find(connection, "default", run_id)
    journal = tables.journal
    change = delete(journal) if page is None else update(journal).values(page=page)
    which = (journal.c.run == row.id) & (journal.c.position == position % row.position)
    await execute(harness, change.where(which))


async def test_any_worker_ends_overdue_runs_of_an_agent_that_it_lacks(start_on_sqlite):
    harness = await start_on_sqlite(gated("old"), pay_if_asked)
    deadline = datetime.now(UTC) + timedelta(hours=1)
    await harness.run("pay", run_id="waiting", session_id="s", deadline=deadline)
    await harness.restart(gated("new"))
    queued = await harness.run("hi", agent="old", run_id="queued", deadline=deadline)
    following = await harness.run("hi", run_id="next", session_id="s")
    assert (queued.status, following.status) == ("queued", "waiting")

    await harness.advance(timedelta(hours=2))

    assert endings(harness, "waiting") == endings(harness, "queued") == ["deadline"]
    assert endings(harness, "next") == ["completed"]


async def test_an_overdue_run_ends_while_every_slot_is_taken(start):
    began, may_end = asyncio.Event(), asyncio.Event()

    @tool
    async def pay(cents: int) -> str:
        """Pay, slowly."""
        began.set()
        await may_end.wait()
        return "paid"

    harness = await start(agent(pay), pay_if_asked, concurrency=1)
    await harness.client.submit("agent", "pay")
    await began.wait()
    overdue = await harness.client.run("agent", "hi", deadline=datetime.now(UTC), timeout=20)
    may_end.set()
    assert overdue.error.code == "deadline"


async def test_a_yes_that_an_overdue_run_could_not_use_is_rejected_with_its_cause(start_on_sqlite):
    harness = await start_on_sqlite(gated("old"), pay_if_asked)
    waiting = await harness.run("pay", deadline=datetime.now(UTC) + timedelta(hours=1))
    await harness.restart(gated("new"))
    await harness.approve(waiting)

    await harness.advance(timedelta(hours=2))

    [rejected] = events_named(harness, "command.rejected")
    assert "the tool is gone, or its run is ending" in rejected["error"]["message"]


class Ledger(BaseModel):
    paid: list[str] = []


@pytest.mark.parametrize("goes_on_as", ["next turn", "retry"])
async def test_a_result_that_reaches_a_worker_without_the_agent_is_not_lost_to_the_state(
    start, goes_on_as
):
    @tool(on_done=lambda ctx, args, result: ctx.state.paid.append(result))
    def pay(cents: int) -> str:
        """Pay, and lose the answer."""
        raise ConnectionResetError

    old = agent(pay, name="old", state=Ledger)
    harness = await start(old, pay_if_asked)
    deadline = datetime.now(UTC) + timedelta(hours=1)
    waiting = await harness.run("pay", run_id="first", session_id="s", deadline=deadline)
    await harness.restart(gated("new"))
    await harness.resolve(waiting, "done", result="P1")
    await execute(harness, update(tables.runs).values(deadline=1))
    assert (await harness.get("first")).status == "failed"

    await harness.restart(old)
    if goes_on_as == "retry":
        retry = await harness.client.retry("first", wait=20)
        assert (await harness.get(retry)).state == {"paid": ["P1"]}
    for _ in range(2):
        assert (await harness.run("hi", session_id="s")).state == {"paid": ["P1"]}


async def test_an_approval_expires_while_its_agent_is_away(start_on_sqlite):
    harness = await start_on_sqlite(gated(), pay_if_asked)
    waiting = await harness.run("pay")
    await harness.restart(gated("other"))

    await harness.advance(timedelta(days=2))

    assert events_named(harness, "approval.decided")[0]["verdict"] == "expired"
    assert (await harness.get(waiting)).status == "queued"
    await harness.restart(gated())
    assert (await harness.get(waiting)).status == "completed"


async def test_an_agent_is_retired_only_after_two_weeks_and_can_come_back(start_on_sqlite):
    old = gated("old", expires_in=timedelta(days=100))
    harness = await start_on_sqlite(old, pay_if_asked)
    await harness.run("pay", run_id="waiting", session_id="s")
    await harness.advance(timedelta(days=20))
    await harness.restart(gated("new"))
    await harness.run("hi", run_id="next", session_id="s")

    await harness.advance(timedelta(days=13))
    assert (await harness.run("hi", agent="old", run_id="queued")).status == "queued"
    assert not events_named(harness, "run.finished")

    await harness.advance(timedelta(days=2))
    assert endings(harness, "waiting") == endings(harness, "queued") == ["unknown_agent"]
    assert endings(harness, "next") == ["completed"]
    with pytest.raises(Rejected, match="no worker serves 'old'; there are: new"):
        await harness.run("hi", agent="old")

    await harness.restart(old)
    retry = await harness.client.retry("queued", wait=20)
    assert (await harness.get(retry)).status == "completed"


async def test_the_first_worker_back_after_a_long_absence_retires_nothing(start_on_sqlite):
    harness = await start_on_sqlite(gated("slow"), pay_if_asked)
    await execute(harness, update(tables.agents).values(registered_at=1))
    await harness.restart(gated("quick"))
    await harness.advance(timedelta(minutes=30))
    assert (await harness.run("hi", agent="slow")).status == "queued"


@pytest.mark.parametrize(("position", "page"), [(0, UNDECODABLE), (1, DOES_NOT_FOLD), (-1, None)])
async def test_a_damaged_journal_ends_its_run_and_frees_its_session(start, position, page):
    harness = await start(gated(), pay_if_asked)
    waiting = await harness.run("pay", run_id="damaged", session_id="s")
    await harness.run("hi", run_id="next", session_id="s")
    await damage(harness, "damaged", position, page)

    ended = await harness.approve(waiting)

    assert endings(harness, "damaged") == ["damaged_journal"]
    assert (ended.usage.steps, ended.usage.cost_usd) == (1, waiting.usage.cost_usd)
    assert not ended.approvals
    assert endings(harness, "next") == ["completed"]
    with pytest.raises(Rejected, match="cannot go on"):
        await harness.client.retry("damaged", wait=20)
    await harness.client.erase(run_id="damaged", wait=20)
    assert not await execute(harness, select(tables.damaged_pages))


@pytest.mark.parametrize("position", [0, -1])
async def test_a_damaged_child_tells_its_parent(start_on_sqlite, position):
    harness = await start_on_sqlite(agent(gated("clerk")), pay_if_asked)
    waiting = await harness.run("delegate")
    await damage(harness, waiting.approvals[0].child_run_id, position, UNDECODABLE)

    assert (await harness.approve(waiting)).status == "completed"
    assert "ended as damaged_journal" in tool_results(harness)[0]


async def test_a_damaged_parent_stops_its_child(start_on_sqlite):
    harness = await start_on_sqlite(agent(gated("clerk")), pay_if_asked)
    waiting = await harness.run("delegate", run_id="parent")
    await damage(harness, "parent", 1, UNDECODABLE)
    is_parent = tables.runs.c.run_id == "parent"
    await execute(harness, update(tables.runs).where(is_parent).values(wake_at=1))

    assert (await harness.get(waiting)).error.code == "damaged_journal"
    assert endings(harness, waiting.approvals[0].child_run_id) == ["cancelled"]


async def test_a_damaged_run_keeps_its_key_until_someone_resolves_it(start):
    began, paid = asyncio.Event(), []

    @tool(key=lambda ctx, args: args["cents"])
    async def pay(cents: int) -> str:
        """Pay, and never answer."""
        paid.append(cents)
        began.set()
        return await asyncio.Future()

    harness = await start(agent(pay), pay_if_asked)
    await harness.client.submit("agent", "pay", run_id="damaged")
    await began.wait()
    await damage(harness, "damaged", 1, UNDECODABLE)
    await harness.restart()

    ended, second = await harness.get("damaged"), await harness.run("pay")
    assert (ended.error.code, second.status) == ("damaged_journal", "waiting")
    await harness.resolve(ended, "done")
    assert [effect.outcome for effect in (await harness.get(second)).effects] == ["reused"]
    assert paid == [1]


@pytest.mark.parametrize("page", [UNDECODABLE, DOES_NOT_FOLD])
async def test_a_damaged_signal_ends_its_run(start_on_sqlite, page):
    harness = await start_on_sqlite(gated(), pay_if_asked)
    waiting = await harness.run("pay", session_id="s")
    await harness.restart(gated("other"))
    await harness.approve(waiting)
    await execute(harness, update(tables.signals).values(page=page))
    await harness.restart(gated())

    assert (await harness.get(waiting)).error.code == "damaged_journal"
    assert (await harness.run("hi", session_id="s")).status == "completed"
    assert "Not run: the run ended first." in str(harness.model.requests[-1].messages)


async def test_a_signal_from_a_newer_worker_is_no_damage(start):
    began, may_end = asyncio.Event(), asyncio.Event()

    @tool
    async def pay(cents: int) -> str:
        """Pay, slowly."""
        began.set()
        await may_end.wait()
        return "paid"

    harness = await start(agent(pay), pay_if_asked)
    await harness.client.submit("agent", "pay", run_id="r")
    await began.wait()
    async with database_of(harness).transaction() as connection:
        await signals.send_by_name(connection, "default", "r", TimePassed())
        await connection.execute(update(tables.signals).values(page='[{"kind": "newer"}]'))
        await connection.execute(update(tables.runs).values(version=JOURNAL_VERSION + 1))
    may_end.set()
    await eventually(lambda: not harness._engine.scheduler.tasks)
    assert await execute(harness, select(tables.runs.c.status)) == [("queued",)]

    # What a newer worker finds: the signal, and the result of the call.
    await execute(harness, delete(tables.signals))
    await execute(harness, update(tables.runs).values(version=JOURNAL_VERSION))
    await harness.restart()
    assert [effect.outcome for effect in (await harness.get("r")).effects] == ["done"]


async def test_a_damaged_earlier_turn_ends_one_turn_and_not_every_later_one(start_on_sqlite):
    harness = await start_on_sqlite(gated(), pay_if_asked)
    await harness.run("first", session_id="s")
    await harness.run("second", session_id="s", run_id="damaged")
    await damage(harness, "damaged", -1, UNDECODABLE)

    assert "an earlier turn" in (await harness.run("third", session_id="s")).error.message
    assert (await harness.run("fourth", session_id="s")).status == "completed"
    said = [message["content"] for message in harness.model.requests[-1].messages]
    assert said == ["first", "Done.", "fourth"]


async def test_a_run_that_always_meets_an_internal_error_ends(start_on_sqlite, monkeypatch):
    harness = await start_on_sqlite(gated(), pay_if_asked)
    tries = []

    def fail(run, rules):
        tries.append(run.run_id)
        database_of(harness).clock.advance(
            90 * 10**6
        )  # Past its lease, and the delay of a suspect.
        raise RuntimeError

    monkeypatch.setattr(executor, "next_action", fail)
    await harness.run("hi", run_id="doomed")

    assert endings(harness, "doomed") == ["internal_error"]
    assert len(tries) == 4
    assert await execute(
        harness, select(func.count()).where(tables.runs.c.finished_at.is_(None))
    ) == [(0,)]
