"""One subscription to the events, shared by everything that a client is waiting for."""

import asyncio
import json
import math
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

from runkeel.brokers.base import Broker
from runkeel.errors import RunkeelError
from runkeel.messages.events import Event

MAX_UNREAD_LIVE = 512

_Queue = asyncio.Queue[Event | Exception]


class Topic(NamedTuple):
    """The events that one listener wants. None stands for any tenant, or any run."""

    tenant: str | None
    run_id: str | None


class Events:
    """An async iterator over one listener's events, in the order of their arrival."""

    def __init__(self, queue: _Queue) -> None:
        self._queue = queue

    def __aiter__(self) -> "Events":
        return self

    async def __anext__(self) -> Event:
        event = await self._queue.get()
        if isinstance(event, Exception):
            raise event
        return event


class Inbox(Events):
    """One listener's events, with the live messages that are added to them."""

    def offer(self, message: Event) -> None:
        """Add a live message, unless the listener is so far behind that it has to do without."""
        if self._queue.qsize() < MAX_UNREAD_LIVE:
            self._queue.put_nowait(message)

    async def next_before(self, deadline: float) -> Event | None:
        """Return the next to arrive, or None at `deadline`, which is on the event loop's clock."""
        if not self._queue.empty():
            return await anext(self)
        with suppress(TimeoutError):
            async with asyncio.timeout_at(None if deadline == math.inf else deadline):
                return await anext(self)
        return None


class Listening:
    """A client's one subscription, which starts when it is first needed, and its listeners."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._queues: defaultdict[Topic, set[_Queue]] = defaultdict(set)
        self._task: asyncio.Task[None] | None = None
        self._subscribed = asyncio.Event()

    @asynccontextmanager
    async def to(self, tenant: str | None, run_id: str | None) -> AsyncIterator[Inbox]:
        """Yield the events of a tenant and a run, once none that is published can be missed."""
        topic = Topic(tenant, run_id)
        queue: _Queue = asyncio.Queue()
        self._queues[topic].add(queue)
        try:
            if self._task is None or self._task.done():
                self._subscribed = asyncio.Event()
                self._task = asyncio.create_task(self._listen())
            await self._subscribed.wait()
            yield Inbox(queue)
        finally:
            self._queues[topic].remove(queue)
            if not self._queues[topic]:
                del self._queues[topic]

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _listen(self) -> None:
        """Hand out events until the subscription ends, then tell each listener why it did."""
        failure: Exception = RunkeelError("the client was closed")
        try:
            async with self._broker.events() as bodies:
                self._subscribed.set()
                async for body in bodies:
                    self._hand_out(body)
        except Exception as error:
            failure = error
        finally:
            self._subscribed.set()
            for queues in self._queues.values():
                for queue in queues:
                    queue.put_nowait(failure)

    def _hand_out(self, body: bytes) -> None:
        if event := read_event(body):
            for topic in topics_of(event):
                for queue in self._queues.get(topic, ()):
                    queue.put_nowait(event)


def read_event(body: bytes) -> Event | None:
    """Return the event in a message, or None if no worker can have published it."""
    try:
        return Event.model_validate(json.loads(body))
    except (ValueError, RecursionError):
        return None


def topics_of(event: Event) -> list[Topic]:
    """Return every topic that an event belongs to."""
    tenant = str(event.data.get("tenant"))
    # The rejection of a `retry` names the new run beside the old one.
    new_run_id = str(event.data.get("new_run_id", "")) or None
    run_ids = {None, event.subject, new_run_id}
    return [Topic(each, run_id) for run_id in run_ids for each in (tenant, None)]
