"""A tool's `rate` and `max_concurrency`, and `Retryable(after=)`, with one worker."""

import asyncio
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import func, select

from runkeel import Limits, Retryable, ToolContext, tool
from runkeel.core.entries import RunWaiting, ToolCallDelayed
from runkeel.core.times import SECOND
from runkeel.engine.run import tool_calls
from runkeel.engine.worker.places import Places
from runkeel.errors import DefinitionError
from runkeel.reports.timeline import retell
from runkeel.store import leases, tables
from runkeel.store.dialects.sqlite import SqliteDialect
from runkeel.testing import Call
from tests.support.agents import agent, paying, tool_results
from tests.support.databases import database_of, entries_of
from tests.support.replaying import replayed_difference
from tests.support.targets import most_in_any_window
from tests.support.workers import eventually

A_MINUTE = timedelta(seconds=61)


def pays_its_input(conversation):
    return "ok" if conversation.results else Call("pay", cents=int(conversation.input))


async def rows_in(harness, table):
    async with database_of(harness).read() as connection:
        return await connection.scalar(select(func.count()).select_from(table))


async def test_no_second_sees_more_starts_than_the_rate_retries_included(start):
    starts, tried = [], set()

    @tool(effect="read", rate="5/s")
    def look_up(ctx: ToolContext) -> str:
        """Look something up."""
        # On SQLite the harness skips the pause before a retry, by moving its clock on.
        db = database_of(harness)
        starts.append(db.clock() / SECOND if db.is_local_file else time.monotonic())
        if ctx.run_id == "r0" and ctx.run_id not in tried:
            tried.add(ctx.run_id)
            raise Retryable("busy", after=0)
        return "found"

    harness = await start(agent(look_up), [Call("look_up"), "ok"])
    for number in range(7):
        await harness.client.submit("agent", "", run_id=f"r{number}")
    assert {(await harness.get(f"r{number}")).status for number in range(7)} == {"completed"}
    assert len(starts) == 8
    assert most_in_any_window(starts, 1) <= 5


@pytest.mark.slow
async def test_a_worker_that_is_slow_to_begin_a_call_does_not_bunch_it_with_the_next(
    start_on_sqlite, monkeypatch
):
    starts, commit_start = [], tool_calls._commit_start

    async def slow_at_first(context, *arguments):
        await asyncio.sleep(0 if context.run.request.input == "2" else 1.2)
        return await commit_start(context, *arguments)

    monkeypatch.setattr(tool_calls, "_commit_start", slow_at_first)

    @tool(rate="1/s")
    async def pay(cents: int) -> str:
        """Pay an amount."""
        starts.append(time.monotonic())
        return "paid"

    harness = await start_on_sqlite(agent(pay), pays_its_input)
    await harness.client.submit("agent", "1")
    await eventually(lambda: rows_in(harness, tables.tool_places))
    await harness.run("2")
    assert (len(starts), most_in_any_window(starts, 1)) == (2, 1)


async def test_a_place_that_lapses_before_its_call_begins_is_taken_again(
    start_on_sqlite, monkeypatch
):
    paid, commit_start = [], tool_calls._commit_start

    async def lapsing(context, tool, call):
        context.places[call.id].good_until = 0
        return await commit_start(context, tool, call)

    monkeypatch.setattr(tool_calls, "_commit_start", lapsing)
    harness = await start_on_sqlite(agent(paying(paid, rate="1/h", retries=0)), pays_its_input)
    assert [(await harness.run(cents)).status for cents in "12"] == ["completed", "waiting"]
    assert paid == [1]


@pytest.mark.slow
async def test_a_place_is_fresh_although_its_tools_lock_took_a_whole_lease(
    start_on_sqlite, monkeypatch
):
    paid, waits_for_the_lock = [], []
    harness = await start_on_sqlite(agent(paying(paid, max_concurrency=1)), pays_its_input)

    async def wait_for_a_lease(*_):
        waits_for_the_lock.append(True)
        await asyncio.sleep(1 if len(waits_for_the_lock) == 1 else 0)

    monkeypatch.setattr(harness._engine.worker.places, "_lease_seconds", 1)
    monkeypatch.setattr(SqliteDialect, "lock_tool", wait_for_a_lease)
    await harness.run("1")
    assert (paid, len(waits_for_the_lock)) == ([1], 1)


async def test_a_place_is_given_back_if_its_run_is_lost_while_its_commit_is_in_doubt(
    start_on_sqlite, monkeypatch
):
    paid, take = [], Places._take

    async def with_no_answer(places, *arguments):
        monkeypatch.setattr(Places, "_take", take)
        await take(places, *arguments)
        async with places._db.write() as connection:
            await leases.give_back(connection, places.holder.name)
        raise ConnectionResetError

    monkeypatch.setattr(Places, "_take", with_no_answer)
    harness = await start_on_sqlite(agent(paying(paid, max_concurrency=1)), pays_its_input)
    assert ((await harness.run("1")).status, paid) == ("completed", [1])


async def test_calls_wait_with_no_slot_and_each_is_woken_once(start_on_sqlite):
    paid = []
    pay = paying(paid, rate="2/m")
    limited = agent(pay, limits=Limits(max_seconds=30))
    harness = await start_on_sqlite(limited, pays_its_input, concurrency=1)
    started = [await harness.run(str(cents)) for cents in range(6)]
    assert [run.status for run in started] == ["completed"] * 2 + ["waiting"] * 4

    await harness.advance(A_MINUTE)
    assert paid == [0, 1, 2, 3]
    await harness.advance(A_MINUTE)
    assert (await harness.get(started[-1])).status == "completed"

    entries = await entries_of(harness, started[-1].run_id)
    assert [entry.reason for entry in entries if isinstance(entry, RunWaiting)] == ["tool_limit"]
    assert "pay waits for its rate or max_concurrency" in [m.headline for m in retell(entries)[1]]
    assert await replayed_difference(harness, started[-1], limited) is None
    assert await rows_in(harness, tables.tool_lines) == 0


async def test_no_more_calls_run_at_once_than_allowed_in_one_reply_or_in_many(start):
    running, most = set(), []

    @tool(effect="read", max_concurrency=2)
    async def fetch(ctx: ToolContext, page: int) -> str:
        """Fetch a page."""
        running.add(ctx.idempotency_key)
        most.append(len(running))
        await asyncio.sleep(0.02)
        running.remove(ctx.idempotency_key)
        return f"page {page}"

    limited = agent(fetch)
    harness = await start(limited, [[Call("fetch", page=page) for page in range(5)], "ok"])
    await harness.client.submit("agent", "", run_id="other")
    run = await harness.run("")
    assert (len(most), max(most)) == (10, 2)
    assert tool_results(harness) == [f"page {page}" for page in range(5)]
    assert await replayed_difference(harness, run, limited) is None
    assert await rows_in(harness, tables.tool_places) == 0


async def test_a_limit_does_not_change_the_order_of_a_replys_calls(start_on_sqlite):
    done = []

    @tool(effect="read", rate="1/m")
    async def balance(account: int) -> str:
        """Read a balance."""
        done.append(f"read {account}")
        return "100"

    reply = [Call("balance", account=1), Call("balance", account=2), Call("pay", cents=5)]
    harness = await start_on_sqlite(agent(balance, paying(done)), [reply, "ok"])
    await harness.run("")
    assert done == ["read 1"]
    await harness.advance(A_MINUTE)
    assert done == ["read 1", "read 2", 5]


async def test_a_call_gets_its_turn_while_its_run_also_waits_for_a_person(start_on_sqlite):
    read = []
    look = paying(read, name="look", effect="read", rate="1/m")
    reply = [Call("pay", cents=9), Call("look", cents=1), Call("look", cents=2)]
    harness = await start_on_sqlite(agent(paying([], approval=True), look), [reply, "ok"])
    run = await harness.run("")
    await harness.advance(A_MINUTE)
    assert read == [1, 2]
    assert (await harness.approve(run)).status == "completed"


async def test_guards_are_asked_after_the_wait_and_a_refused_call_passes_its_turn_on(
    start_on_sqlite,
):
    paid, blocked = [], set()
    pay = paying(paid, rate="1/m", check=lambda ctx, args: args["cents"] not in blocked)
    harness = await start_on_sqlite(agent(pay), pays_its_input)
    started = [await harness.run(str(cents)) for cents in range(3)]
    blocked.add(1)
    await harness.advance(A_MINUTE)
    assert paid == [0, 2]
    assert [effect.outcome for effect in (await harness.get(started[1])).effects] == ["invalid"]


async def test_a_cancel_a_deadline_and_an_erasure_each_take_a_call_out_of_the_line(start_on_sqlite):
    paid = []
    harness = await start_on_sqlite(agent(paying(paid, rate="1/h")), pays_its_input)
    await harness.run("0")
    cancelled = await harness.cancel(await harness.run("1"))
    overdue = await harness.run("2", deadline=datetime.now(UTC) + timedelta(minutes=10))
    await harness.run("3", run_id="erased")
    await harness.client.erase(run_id="erased")
    await harness.advance(timedelta(minutes=11))
    assert [effect.outcome for effect in cancelled.effects] == ["skipped"]
    assert (await harness.get(overdue)).error.code == "deadline"
    assert await rows_in(harness, tables.tool_lines) == 0
    assert paid == [0]


async def test_a_dry_run_takes_no_turn_for_a_call_that_it_only_simulates(start_on_sqlite):
    paid = []
    harness = await start_on_sqlite(agent(paying(paid, rate="1/h")), pays_its_input)
    await harness.run("1", dry_run=True)
    await harness.run("2")
    assert (await harness.run("3", dry_run=True)).status == "completed"
    assert paid == [2]


async def test_a_timed_out_thread_keeps_its_place_until_it_ends(start):
    began, go_on = [], threading.Event()

    @tool(effect="read", max_concurrency=1, timeout=0.2, retries=0)
    def pay(cents: int) -> str:
        """Pay an amount."""
        began.append(cents)
        go_on.wait(60)
        return "paid"

    harness = await start(agent(pay), pays_its_input)
    assert (await harness.run("1")).status == "completed"
    second = await harness.run("2")
    assert (second.status, began) == ("waiting", [1])
    go_on.set()
    await eventually(lambda: began == [1, 2])
    assert (await harness.get(second)).status == "completed"


@pytest.mark.parametrize(("rate", "paid_at_once"), [("3/h", [0, 1, 2]), (None, [0, 1, 2, 3])])
async def test_a_deploy_applies_its_rate_to_the_calls_so_far_and_to_those_that_wait(
    start_on_sqlite, rate, paid_at_once
):
    paid = []
    harness = await start_on_sqlite(agent(paying(paid, rate="1/h")), pays_its_input)
    started = [await harness.run(str(cents)) for cents in range(4)]
    await harness.restart(agent(paying(paid, rate=rate)))
    await harness.get(started[0])
    assert sorted(paid) == paid_at_once


async def test_agents_and_tenants_share_a_limit_and_tenants_take_turns(start_on_sqlite):
    paid = []
    agents = [agent(paying(paid, rate="1/m"), name=name) for name in ("desk", "annex")]
    harness = await start_on_sqlite(agents, pays_its_input)
    for cents in (10, 11, 12, 13):
        await harness.run(str(cents), tenant="acme")
    await harness.run("20", agent="annex", tenant="bolt")
    for _ in range(3):
        await harness.advance(A_MINUTE)
    assert paid == [10, 11, 20, 12]


async def test_an_urgent_run_takes_the_next_place_before_a_batch(start_on_sqlite):
    paid = []
    harness = await start_on_sqlite(agent(paying(paid, rate="1/m")), pays_its_input)
    for cents, priority in [(1, 0), (2, -5), (3, 0), (4, 10)]:
        await harness.run(str(cents), priority=priority)
    for _ in range(3):
        await harness.advance(A_MINUTE)
    assert paid == [1, 4, 3, 2]


async def test_one_name_with_two_limits_is_refused(start_on_sqlite):
    agents = [agent(paying([], rate="1/m"), name="desk"), agent(paying([], rate="2/m"))]
    with pytest.raises(DefinitionError, match="give the tool 'pay' different values of rate"):
        await start_on_sqlite(agents, [])


@pytest.mark.parametrize(("effect", "after"), [("read", 0.3), ("write", timedelta(hours=2))])
async def test_a_pause_that_a_tool_asks_for_is_kept_and_is_free(start_on_sqlite, effect, after):
    times = []

    @tool(effect=effect)
    async def pay(ctx: ToolContext, cents: int) -> str:
        """Pay an amount."""
        times.append(ctx._database.clock())
        if len(times) == 1:
            raise Retryable("come back later", after=after)
        return "paid"

    patient = agent(pay, limits=Limits(max_seconds=60))
    harness = await start_on_sqlite(patient, pays_its_input)
    run = await harness.run("1")
    assert run.status == "completed"
    assert times[1] - times[0] >= Retryable(after=after).after * 1_000_000
    kinds = [type(entry) for entry in await entries_of(harness, run.run_id)]
    assert kinds[kinds.index(ToolCallDelayed) + 1] is RunWaiting
    assert await replayed_difference(harness, run, patient) is None
