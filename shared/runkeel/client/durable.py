"""Listening under a name, so that the broker keeps the events that have not been handled."""

import asyncio
import hashlib
import re
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Self

from runkeel.brokers.adapter import RENEW_SECONDS, best_effort, raise_if_cancelled
from runkeel.brokers.base import Broker
from runkeel.brokers.held_events import HeldEvent, HeldEvents
from runkeel.client.listening import Topic, read_event, topics_of
from runkeel.core.jsontext import digest
from runkeel.errors import RunkeelError
from runkeel.messages.events import Event

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_REMEMBERED_EVENTS = 64


def bookmark_for(name: str, topic: Topic) -> str:
    """Return the name under which the broker keeps a listener's position.

    Each filter has its own. Otherwise one tenant's listener would use up the events of another's.
    """
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise RunkeelError("durable: a name is 1 to 64 letters, digits, '_' or '-'")
    return f"{name}-{digest(topic)[:16]}"


class DurableEvents:
    """The events of a durable name. One counts as handled once the loop asks for the next.

    However a loop is left, the event that it had comes again, unless `acknowledge` was called.
    """

    def __init__(self, held_events: HeldEvents, topic: Topic, reading: asyncio.Task[None]) -> None:
        self._held_events = held_events
        self._topic = topic
        self._reading = reading
        self._with_the_loop: HeldEvent | None = None
        # A body that is too slow for the broker would otherwise get its event again for ever.
        self._handled: deque[bytes] = deque(maxlen=_REMEMBERED_EVENTS)

    def __aiter__(self) -> Self:
        self._with_the_loop = None  # An earlier loop was left, perhaps by an exception.
        return self

    async def __anext__(self) -> Event:
        await self.acknowledge()
        while True:
            held = await self._next_held()
            event = None if _fingerprint(held) in self._handled else read_event(held.body)
            if event and self._topic in topics_of(event):
                self._with_the_loop = held
                return event
            await self._let_go(held)

    async def acknowledge(self) -> None:
        """Count the latest event as handled now. Call it before a `break` or a `return`."""
        held, self._with_the_loop = self._with_the_loop, None
        if held:
            self._handled.append(_fingerprint(held))
            await self._let_go(held)

    async def _let_go(self, held: HeldEvent) -> None:
        await best_effort(held.acknowledge())
        self._held_events.drop_first()
        raise_if_cancelled()

    async def _next_held(self) -> HeldEvent:
        """Wait for an event, or raise what has ended the reading."""
        first = asyncio.create_task(self._held_events.first())
        try:
            await asyncio.wait([first, self._reading], return_when=asyncio.FIRST_COMPLETED)
        finally:
            first.cancel()
        if not self._reading.done():
            return first.result()
        if not self._reading.cancelled():
            self._reading.result()
        raise RunkeelError("the block of these events was left, or the client was closed")


class DurableListeners:
    """A client's durable listeners, which end when it closes."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._tasks: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def to(self, bookmark: str, topic: Topic) -> AsyncIterator[DurableEvents]:
        """Yield the events after a bookmark, once the broker has it."""
        await self._broker.create_bookmark(bookmark)
        held_events = HeldEvents()
        reading = asyncio.create_task(self._read(bookmark, held_events))
        self._tasks.add(reading)
        reading.add_done_callback(self._tasks.discard)
        try:
            yield DurableEvents(held_events, topic, reading)
        finally:
            await _stop(reading)

    async def close(self) -> None:
        await asyncio.gather(*map(_stop, list(self._tasks)))

    async def _read(self, bookmark: str, held_events: HeldEvents) -> None:
        """Read events and keep renewing those that are held. At the end, give them back."""
        renewing = asyncio.create_task(_keep_renewing(held_events))
        try:
            await self._broker.read_from_bookmark(bookmark, held_events)
        finally:
            await _stop(renewing)
            for held in held_events.events:
                await best_effort(held.give_back())


async def _keep_renewing(held_events: HeldEvents) -> None:
    while True:
        await asyncio.sleep(RENEW_SECONDS)
        for held in held_events.events:
            await best_effort(held.renew())
        raise_if_cancelled()


async def _stop(task: asyncio.Task[None]) -> None:
    if not task.cancelling():
        task.cancel()
    await asyncio.wait([task])


def _fingerprint(held: HeldEvent) -> bytes:
    return hashlib.sha256(held.body).digest()
