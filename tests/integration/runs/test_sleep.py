"""A tool that returns `Sleep` makes its run wait for a time, at no cost."""

import threading
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import BaseModel
from sqlalchemy import func, select

from runkeel import Deferred, Limits, RunkeelError, Sleep, ToolContext, tool
from runkeel.reports.story import read_story
from runkeel.store import tables
from runkeel.testing import Call
from tests.support.agents import agent, echo, paying, tool_results
from tests.support.databases import database_of
from tests.support.replaying import replayed_difference
from tests.support.workers import eventually

DAY = timedelta(days=1)


@tool(effect="read")
def wait(days: float) -> Sleep:
    """Wait for some days."""
    return Sleep(timedelta(days=days), result={"waited": days})


class Chase(BaseModel):
    notes: list[str] = []


def chasing(sent, **options):
    async def remind(ctx: ToolContext) -> Sleep:
        """Send a reminder, and wait for an answer."""
        sent.append(ctx.run_id)
        ctx.state.notes.append("body")
        return Sleep(3 * DAY, result="reminded")

    def on_done(ctx, args, result):
        ctx.state.notes.append(result)

    return agent(tool(remind, on_done=on_done, **options), state=Chase)


async def test_the_model_gets_the_result_when_the_time_has_come(start_on_sqlite):
    patient = agent(wait, limits=Limits(max_seconds=3600))
    harness = await start_on_sqlite(patient, [Call("wait", days=3), "ok"])
    run = await harness.run("go")
    await harness.advance(2 * DAY)
    assert (await harness.get(run)).status == "waiting"
    await harness.advance(DAY)
    assert (await harness.get(run)).status == "completed"
    assert tool_results(harness) == ['{"waited": 3.0}']
    assert await replayed_difference(harness, run, patient) is None


async def test_a_sleep_is_in_nobodys_inbox_and_publishes_nothing(start_on_sqlite):
    harness = await start_on_sqlite(agent(wait), [Call("wait", days=3), "ok"])
    run = await harness.run("go")
    async with database_of(harness).read() as connection:
        assert await connection.scalar(select(func.count()).select_from(tables.waits)) == 0
        story = await read_story(connection, run.tenant, run.run_id)
    assert (story.waiting_on, harness.events) == ("sleep", [])
    assert story.timeline[-1].headline.startswith("wait sleeps until 20")


@pytest.mark.slow
async def test_a_sleep_ends_by_the_real_clock(start):
    harness = await start(agent(wait), [Call("wait", days=0.2 / 86_400), "ok"])
    run = await harness.run("go")
    await eventually(lambda: harness.events)
    assert (await harness.get(run)).status == "completed"


@pytest.mark.parametrize("effect", ["write", "idempotent", "transactional"])
@pytest.mark.slow
async def test_a_sleep_outlasts_a_deploy_that_removes_its_tool(start_on_sqlite, effect):
    sent = []
    harness = await start_on_sqlite(chasing(sent, effect=effect), [Call("remind"), "ok"])
    run = await harness.run("go", session_id="s")
    assert run.state == {"notes": ["body", "reminded"]}
    await harness.restart(agent(echo, state=Chase))
    await harness.advance(3 * DAY)
    run = await harness.get(run)
    assert (len(sent), run.effects[0].outcome) == (1, "done")
    assert (run.state, tool_results(harness)) == ({"notes": ["body", "reminded"]}, ["reminded"])


async def test_a_call_that_is_cancelled_in_its_sleep_has_had_its_effect(start_on_sqlite):
    sent = []
    chase = chasing(sent, key=lambda ctx, args: "one")
    harness = await start_on_sqlite(chase, [Call("remind"), "ok"])
    first, second = await harness.run("go"), await harness.run("go")
    first = await harness.cancel(first)
    assert (first.status, first.effects[0].outcome, first.unknowns) == ("cancelled", "done", [])
    assert ((await harness.get(second)).effects[0].outcome, len(sent)) == ("reused", 1)
    assert await replayed_difference(harness, first, chase) is None


@pytest.mark.slow
async def test_a_deadline_ends_a_sleep_and_a_retry_tells_the_model(start_on_sqlite):
    harness = await start_on_sqlite(agent(wait), [Call("wait", days=3), "ok"])
    run = await harness.run("go", deadline=datetime.now(UTC) + DAY)
    await harness.advance(DAY)
    assert (await harness.get(run)).error.code == "deadline"
    await harness.get(await harness.client.retry(run.run_id))
    assert tool_results(harness) == ["Interrupted: the run ended before the wait was over."]


async def test_later_calls_of_the_reply_wait_for_the_sleep(start_on_sqlite):
    paid = []
    calls = [Call("pay", cents=1), Call("wait", days=1), Call("pay", cents=2)]
    harness = await start_on_sqlite(agent(wait, paying(paid)), [calls, "ok"])
    await harness.run("go")
    assert paid == [1]
    await harness.advance(DAY)
    assert paid == [1, 2]


@pytest.mark.slow
async def test_looking_again_after_each_sleep_is_no_loop(start_on_sqlite):
    script = [Call("echo", text="unpaid"), Call("wait", days=1)] * 4
    harness = await start_on_sqlite(agent(wait, echo), [*script, "ok"])
    run = await harness.run("go")
    for _ in range(4):
        await harness.advance(DAY)
    assert (await harness.get(run)).status == "completed"


@pytest.mark.parametrize(("days", "dry_run"), [(-1, False), (3, True)])
async def test_nothing_sleeps_into_the_past_or_in_a_dry_run(start_on_sqlite, days, dry_run):
    harness = await start_on_sqlite(agent(wait), [Call("wait", days=days), "ok"])
    assert (await harness.run("go", dry_run=dry_run)).status == "completed"
    assert tool_results(harness) == [f'{{"waited": {days}.0}}']


@pytest.mark.slow
async def test_a_sleep_can_name_its_time(start_on_sqlite):
    @tool(effect="read")
    async def until_tomorrow() -> Sleep:
        """Wait until tomorrow."""
        return Sleep(datetime.now(UTC) + DAY)

    harness = await start_on_sqlite(agent(until_tomorrow), [Call("until_tomorrow"), "ok"])
    assert (await harness.run("go")).status == "waiting"
    await harness.advance(DAY)
    assert tool_results(harness) == ["The wait is over."]


@pytest.mark.parametrize(
    ("until", "cause"),
    [(60, "not int"), (datetime(2030, 1, 1), "no time zone"), (4000 * DAY, "ten years")],
)
def test_a_bad_time_is_refused_with_its_cause(until, cause):
    with pytest.raises(RunkeelError, match=cause):
        Sleep(until)


@pytest.mark.slow
async def test_a_bad_time_is_named_in_the_result(start_on_sqlite):
    harness = await start_on_sqlite(agent(wait), [Call("wait", days=9999), "ok"])
    await harness.run("go")
    assert "Sleep.until must be at most ten years away" in tool_results(harness)[0]


@pytest.mark.parametrize("order", ["echo wait", "wait echo", "echo look wait"])
async def test_reads_that_sleep_or_defer_beside_others_replay(start_on_sqlite, order):
    @tool(effect="read")
    async def wait() -> Sleep:
        return Sleep(DAY)

    @tool(effect="read")
    async def look() -> Deferred:
        return Deferred(timeout=DAY)

    calls = {"echo": Call("echo", text="hi"), "wait": Call("wait"), "look": Call("look")}
    reader = agent(echo, wait, look)
    harness = await start_on_sqlite(reader, [[calls[name] for name in order.split()], "ok"])
    run = await harness.run("go")
    await harness.advance(DAY)
    assert (await harness.get(run)).status == "completed"
    assert await replayed_difference(harness, run, reader) is None
    assert await replayed_difference(harness, run, agent(echo, look)) is not None


@pytest.mark.parametrize("learned_from", ["its thread", "reconcile", "another attempt"])
async def test_a_call_that_timed_out_still_sleeps_and_is_done_once(start_on_sqlite, learned_from):
    let_go, attempts = threading.Event(), []
    sleep = Sleep(3 * DAY, result="reminded")

    def remind() -> Sleep:
        attempts.append(1)
        if len(attempts) == 1:
            let_go.wait()
        return sleep

    options = {
        "its thread": {},
        "reconcile": {"reconcile": lambda ctx, args: sleep},
        "another attempt": {"effect": "idempotent"},
    }[learned_from]

    def on_done(ctx, args, result):
        ctx.state.notes.append(result)

    chaser = agent(tool(remind, timeout=0.2, on_done=on_done, **options), state=Chase)
    harness = await start_on_sqlite(chaser, [Call("remind"), "ok"])
    run = await harness.run("go")
    let_go.set()
    await eventually(lambda: not harness._engine.worker.strays)
    run = await harness.get(run)
    assert (run.status, run.unknowns, run.state) == ("waiting", [], {"notes": ["reminded"]})

    await harness.advance(3 * DAY)
    run = await harness.get(run)
    assert (run.status, run.state) == ("completed", {"notes": ["reminded"]})
    assert tool_results(harness) == ["reminded"]
    assert await replayed_difference(harness, run, chaser) is None
