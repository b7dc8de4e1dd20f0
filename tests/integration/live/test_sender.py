"""The worker's sender of live messages, when the broker is quick, slow or away."""

import asyncio
import json
import time

import pytest

from runkeel.engine.observer import Observer
from runkeel.engine.worker import live_backlog, live_sender
from runkeel.engine.worker.live_sender import LiveSender
from runkeel.messages.live import TextDelta, ToolProgress
from runkeel.testing.direct import Direct
from tests.support.workers import eventually


class Wire(Direct, Observer):
    """A broker that can be held up or fail, and that counts what the sender says it dropped."""

    def __init__(self):
        super().__init__()
        self.is_open = asyncio.Event()
        self.is_open.set()
        self.failure = None
        self.dropped = 0
        self.sender = LiveSender(self, "runkeel", lambda: time.time_ns() // 1000, [self])

    async def publish_live(self, messages):
        await self.is_open.wait()
        if self.failure:
            raise self.failure
        return await super().publish_live(messages)

    def sent_live(self, count, dropped):
        self.dropped += dropped

    def delta(self, offset, text, *, run="r", attempt=1):
        data = TextDelta(tenant="t", run_id=run, step=1, attempt=attempt, offset=offset, text=text)
        self.sender.send(data, "chat")

    def progress(self, text, *, run="r"):
        self.sender.send(ToolProgress(tenant="t", run_id=run, call_id="c", text=text), "chat")

    @property
    def texts(self):
        return [json.loads(body)["data"]["text"] for body in self.published_live]


@pytest.fixture
async def wire():
    wire = Wire()
    serving = asyncio.create_task(wire.sender.serve())
    yield wire
    assert not serving.done()
    serving.cancel()


async def test_deltas_are_joined_but_never_across_another_message_or_attempt(wire):
    for offset, text in enumerate("abc"):
        wire.delta(offset, text)
    wire.progress("working")
    wire.delta(3, "d")
    wire.delta(0, "", attempt=2)
    wire.delta(0, "\ud800", attempt=3)
    await wire.sender.flush()
    assert wire.texts == ["abc", "working", "d", "", "\ud800"]
    assert len({json.loads(body)["id"] for body in wire.published_live}) == 5


async def test_a_first_delta_does_not_wait_for_the_next_round(wire, monkeypatch):
    monkeypatch.setattr(live_sender, "MESSAGES_PER_SECOND", 0.001)
    monkeypatch.setattr(live_sender, "_LONGEST_PAUSE_SECONDS", 1000)
    wire.delta(0, "a")
    await eventually(lambda: wire.texts)
    wire.delta(1, "b")
    await asyncio.to_thread(wire.delta, 0, "first", run="other")
    await eventually(lambda: wire.texts == ["a", "first"])
    wire.delta(2, "c")
    await wire.sender.flush()
    assert wire.texts == ["a", "first", "bc"]


async def test_a_long_text_is_split_and_what_no_broker_takes_is_dropped(wire):
    text = "😀" * (2 * live_backlog.MAX_DELTA_CHARACTERS + 1)
    wire.delta(0, text)
    wire.progress("x" * wire.max_event_bytes)
    await wire.sender.flush()
    offsets = [json.loads(body)["data"]["offset"] for body in wire.published_live]
    assert offsets == list(range(0, len(text), live_backlog.MAX_DELTA_CHARACTERS))
    assert ("".join(wire.texts), wire.dropped) == (text, 1)


async def test_behind_a_slow_broker_memory_is_bounded_and_a_flood_spares_other_runs(wire):
    wire.is_open.clear()
    for number in range(1000):
        wire.progress(str(number))
    wire.delta(0, "spared", run="other")
    for number in range(20):
        wire.progress("x" * 2**19, run=f"large{number}")
    wire.is_open.set()
    await wire.sender.flush()
    assert "spared" in wire.texts
    assert [int(text) for text in wire.texts if text.isdigit()] == list(range(744, 1000))
    assert sum(map(len, wire.texts)) <= live_backlog.MAX_CHARACTERS
    assert len(wire.texts) + wire.dropped == 1021


async def test_messages_are_dropped_while_the_broker_is_away_and_flow_when_it_is_back(wire):
    wire.failure = ConnectionError()
    wire.delta(0, "lost")
    await eventually(lambda: wire.dropped == 1)
    wire.failure = None
    wire.delta(4, "found")
    await eventually(lambda: wire.texts == ["found"])
