"""The commands that a worker holds until they are committed."""

import asyncio

from runkeel.brokers import in_flight
from runkeel.brokers.base import Delivery


async def test_an_ack_that_never_returns_does_not_keep_a_worker_from_reconnecting(monkeypatch):
    monkeypatch.setattr(in_flight, "ACK_SECONDS", 0.01)
    held = in_flight.InFlightCommands(
        lambda delivery: asyncio.sleep(0), lambda receipt: asyncio.Future()
    )
    held.start(Delivery("run", b"{}"), "receipt")
    capacity = in_flight.MAX_IN_FLIGHT
    assert await asyncio.wait_for(held.wait_for_room(capacity), 30) == capacity
