"""A turn with a later `not_before` takes its place in its session when its time comes."""

import pytest
from pydantic import BaseModel

from runkeel import Memory, Rejected, ToolContext, tool
from runkeel.testing import Call
from tests.integration.turns.chat import DAY, in_days, obliging, say, shown
from tests.support.agents import agent, events_named, paying
from tests.support.replaying import replayed_difference
from tests.support.workers import PATIENCE, eventually

HOUR = DAY / 24


class Customer(BaseModel):
    city: str = ""
    orders: int = 0


async def inputs_of_session(harness, **paging):
    return [turn.input for turn in (await harness.client.session("chat", **paging)).turns]


async def test_the_session_goes_on_meanwhile_and_the_turn_then_sees_all_of_it(start_on_sqlite):
    desk = agent()
    harness = await start_on_sqlite(desk, obliging)
    reminder = await say(harness, "remind me", not_before=in_days(3))
    assert (await say(harness, "hello", on_busy="reject")).output == "ok"
    await say(harness, "stop", on_busy="interrupt")
    assert await inputs_of_session(harness) == ["hello", "stop", "remind me"]

    await harness.restart()
    await harness.advance(3 * DAY)
    await say(harness, "thanks")

    assert shown(harness) == ["hello", "stop", "remind me", "thanks"]
    assert await inputs_of_session(harness) == shown(harness)
    latest = await harness.client.session("chat", limit=2)
    assert await inputs_of_session(harness, before=latest.earlier_cursor) == ["hello", "stop"]
    assert await replayed_difference(harness, reminder, desk) is None


async def test_it_queues_behind_later_requests_and_ahead_of_those_after_its_time(start_on_sqlite):
    harness = await start_on_sqlite(agent(ask=True), obliging)
    await say(harness, "remind me", not_before=in_days(1 / 24))
    asking = await say(harness, "ask me")
    await say(harness, "early")
    await harness.advance(HOUR)
    await say(harness, "late")

    await harness.answer(asking, "The last.")

    assert shown(harness) == ["ask me", "early", "remind me", "late"]


async def test_it_interrupts_when_its_time_comes_and_not_before(start_on_sqlite):
    harness = await start_on_sqlite(agent(paying([], approval=True)), obliging)
    refund = await say(harness, "refund")
    await say(harness, "time is up", not_before=in_days(1 / 24), on_busy="interrupt")
    assert (await harness.get(refund)).approvals

    await harness.advance(HOUR)

    assert (await harness.get(refund)).error.code == "interrupted"
    assert shown(harness) == ["refund", "time is up"]


async def test_with_reject_it_fails_if_the_session_is_busy_then_and_can_be_retried(start_on_sqlite):
    harness = await start_on_sqlite(agent(ask=True), obliging)
    nudge = await say(harness, "nudge", not_before=in_days(1 / 24), on_busy="reject")
    asking = await say(harness, "ask me")
    await harness.advance(HOUR)
    assert (await harness.get(nudge)).error.code == "session_busy"
    await harness.answer(asking, "The last.")
    await say(harness, "bye")
    assert shown(harness) == ["ask me", "bye"]

    await harness.get(await harness.client.retry("nudge"))
    assert shown(harness) == ["ask me", "bye", "nudge"]


async def test_one_that_is_cancelled_or_erased_before_its_time_was_never_said(start):
    harness = await start(agent(), obliging)
    await harness.cancel(await say(harness, "remind me", not_before=in_days(3)))
    await say(harness, "and again", not_before=in_days(4))
    await harness.client.erase(run_id="and-again")
    await eventually(lambda: events_named(harness, "data.erased"))
    await say(harness, "hello")
    assert shown(harness) == await inputs_of_session(harness) == ["hello"]


async def test_a_retry_goes_by_the_order_of_the_turns(start_on_sqlite):
    script = lambda asked: "ok" if asked.results else Call("missing")  # noqa: E731
    harness = await start_on_sqlite(agent(), script)
    await say(harness, "remind me", not_before=in_days(3), limits={"max_steps": 1})
    await say(harness, "hello", limits={"max_steps": 1})
    await harness.advance(3 * DAY)

    with pytest.raises(Rejected, match="gone on"):
        await harness.client.retry("hello", wait=PATIENCE)
    retry = await harness.client.retry("remind-me", limits={"max_steps": 5})
    assert (await harness.get(retry)).output == "ok"
    assert shown(harness) == ["hello", "remind me"]


async def test_an_erasure_reaches_the_copy_in_a_turn_that_was_requested_earlier(start_on_sqlite):
    def script(asked):
        return Call("remember", city="Oslo") if (asked.input, asked.step) == ("move", 0) else "ok"

    desk = agent(state=Customer, memory=Memory(writable=["city"]))
    harness = await start_on_sqlite(desk, script)
    await say(harness, "remind me", not_before=in_days(3))
    await say(harness, "move")
    await harness.advance(3 * DAY)
    assert (await harness.get("remind-me")).state["city"] == "Oslo"

    await harness.client.erase(run_id="move")
    await eventually(lambda: events_named(harness, "data.erased"))

    assert (await harness.get("remind-me")).state["city"] == ""


def counting_orders(**options):
    def count(ctx, args, result):
        ctx.state.orders += 1

    @tool(on_done=count, **options)
    async def pay(ctx: ToolContext, cents: int) -> str:
        if "key" not in options:
            raise ConnectionResetError
        return "paid"

    return agent(pay, state=Customer, ask=True)


async def test_a_late_effect_goes_to_the_open_turn_and_counts_once(start_on_sqlite):
    harness = await start_on_sqlite(counting_orders(), obliging)
    await say(harness, "remind me", not_before=in_days(3))
    refund = await say(harness, "refund")
    asking = await say(harness, "ask me", on_busy="interrupt")

    await harness.resolve(refund, "done")
    assert (await harness.answer(asking, "The last.")).state["orders"] == 1

    await harness.advance(3 * DAY)
    assert (await harness.get("remind-me")).state["orders"] == 1


async def test_a_business_key_that_a_later_request_has_counted_counts_once(start_on_sqlite):
    harness = await start_on_sqlite(counting_orders(key=lambda ctx, args: "order 7"), obliging)
    late = await say(harness, "refund", run_id="late", not_before=in_days(3))
    await say(harness, "refund")
    await harness.advance(3 * DAY)
    late = await harness.get(late)
    assert (late.effects[0].outcome, late.state["orders"]) == ("reused", 1)
