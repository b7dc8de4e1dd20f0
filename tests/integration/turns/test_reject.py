"""A second message with `on_busy: reject`."""

import asyncio
import json

import pytest

from runkeel import Rejected
from runkeel.brokers.base import Delivery
from runkeel.engine.commands.dispatch import Dispatcher
from runkeel.messages.reading import read_command
from tests.integration.turns.chat import obliging, say, shown
from tests.support.agents import agent, events_named

REQUEST = {
    "run_id": "r",
    "agent": "agent",
    "input": "hi",
    "session_id": "chat",
    "on_busy": "reject",
}


async def deliver(harness, delivery_id=None, **fields):
    """Have a worker take a request, with no regard to any other, and return the outcome."""
    delivery = Delivery("run", json.dumps(REQUEST | fields).encode(), id=delivery_id)
    dispatcher = Dispatcher(harness._engine.worker)
    return await dispatcher.handle(delivery, read_command("run", delivery.body, None))


async def test_a_busy_session_refuses_the_run_and_takes_it_when_it_is_sent_anew(start):
    harness = await start(agent(ask=True), obliging)
    asking = await say(harness, "ask me", on_busy="reject")

    with pytest.raises(Rejected) as refusal:
        await say(harness, "hello", on_busy="reject")
    assert refusal.value.code == "session_busy"

    await harness.answer(asking, "The last.")
    assert shown(harness) == ["ask me"]
    assert (await say(harness, "hello", on_busy="reject")).output == "ok"


@pytest.mark.parametrize("sending", [{"command_id": "c"}, {"delivery_id": "7"}])
async def test_a_refused_command_stays_refused_when_it_comes_again(start_on_sqlite, sending):
    harness = await start_on_sqlite(agent(ask=True), obliging)
    asking = await say(harness, "ask me")
    assert await deliver(harness, **sending) == "busy"
    await harness.answer(asking, "The last.")

    assert await deliver(harness, **sending) == "busy"

    await harness.get(asking)
    assert len({event.id for event in harness.events if event.name == "command.rejected"}) == 1
    assert len(events_named(harness, "command.rejected")) == 2
    assert await deliver(harness, delivery_id="8") == "accepted"


async def test_a_run_is_never_refused_for_being_open_itself(start_on_postgres):
    harness = await start_on_postgres(agent(ask=True), obliging)
    outcomes = await asyncio.gather(*(deliver(harness, input="ask me") for _ in range(4)))
    assert sorted(outcomes) == ["accepted", *["duplicate"] * 3]


async def test_only_one_of_several_at_once_gets_in(start_on_postgres):
    harness = await start_on_postgres(agent(ask=True), obliging)
    sendings = (deliver(harness, run_id=f"r{number}", input="ask me") for number in range(4))
    assert sorted(await asyncio.gather(*sendings)) == ["accepted", *["busy"] * 3]


async def test_on_busy_is_checked_and_means_nothing_without_a_session(start_on_sqlite):
    harness = await start_on_sqlite(agent(), obliging)
    with pytest.raises(Rejected, match="on_busy"):
        await harness.run("hi", on_busy="wait")
    assert (await harness.run("hi", on_busy="reject")).output == "ok"
    await say(harness, "hi")
    assert (await say(harness, "hi", on_busy="queue")).output == "ok"  # The same request.
