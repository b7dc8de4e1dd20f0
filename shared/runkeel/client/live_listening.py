"""One feed of live messages, shared by all the runs that a client is following."""

import asyncio
import json
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from runkeel.backoff import Backoff
from runkeel.brokers.adapter import TIMEOUT, raise_if_cancelled
from runkeel.brokers.base import Broker, LiveFeed
from runkeel.engine.worker.alarm import Alarm
from runkeel.errors import safe_cause
from runkeel.logs import log
from runkeel.messages.events import Event
from runkeel.messages.live import LIVE_MODELS

_CHECK_SECONDS = 1

Offer = Callable[[Event], None]


class LiveListening:
    """Keeps a feed subscribed to the tokens in use, and hands each message to its run's readers.

    It starts when it is first needed. A feed that fails is built again, and no reader is told:
    each has the record, or the run's last event, to catch up from.
    """

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._readers: defaultdict[tuple[str, str], set[Offer]] = defaultdict(set)
        self._wanted: Counter[str] = Counter()
        self._subscribed: set[str] = set()
        self._alarm = Alarm()
        self._next_try = asyncio.Event()  # Set once what is wanted now has been tried.
        self._is_failing = False
        self._task: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def to(self, tenant: str, run_id: str, token: str, offer: Offer) -> AsyncIterator[None]:
        """Pass a run's live messages to `offer`. It is entered once they can arrive, or cannot."""
        self._readers[tenant, run_id].add(offer)
        self._wanted[token] += 1
        try:
            if self._task is None:
                self._task = asyncio.create_task(self._listen())
            if token not in self._subscribed and not self._is_failing:
                self._alarm.ring()
                with suppress(TimeoutError):
                    async with asyncio.timeout(TIMEOUT):
                        await self._next_try.wait()
            yield
        finally:
            self._wanted[token] -= 1
            if not self._wanted[token]:
                del self._wanted[token]
            self._readers[tenant, run_id].discard(offer)
            if not self._readers[tenant, run_id]:
                del self._readers[tenant, run_id]

    async def close(self) -> None:
        task, self._task = self._task, None
        if task:
            task.cancel()
            await asyncio.wait([task])

    async def _listen(self) -> None:
        backoff = Backoff(first=0.2, longest=2)
        while True:
            try:
                async with self._broker.live(self._hand_out) as feed:
                    while True:
                        async with asyncio.timeout(TIMEOUT):
                            await self._update(feed)
                        raise_if_cancelled()
                        backoff.reset()
                        await self._alarm.wait(_CHECK_SECONDS)
            except Exception as error:
                raise_if_cancelled()
                self._note_failure(error)
            finally:
                self._subscribed.clear()
            await backoff.sleep()

    async def _update(self, feed: LiveFeed) -> None:
        """Subscribe to the tokens that are newly wanted, and only then tidy up."""
        new, gone = self._wanted.keys() - self._subscribed, self._subscribed - self._wanted.keys()
        self._subscribed -= gone
        this_try, self._next_try = self._next_try, asyncio.Event()
        try:
            if new:
                await feed.subscribe(new)
                self._subscribed |= new
                self._is_failing = False
        finally:
            this_try.set()
        if gone:
            await feed.unsubscribe(gone)
        await feed.check()

    def _note_failure(self, error: Exception) -> None:
        if not self._is_failing:
            cause = safe_cause(error)
            log.warning("live messages cannot be read, so text comes from the record", error=cause)
        self._is_failing = True
        self._next_try.set()

    def _hand_out(self, body: bytes) -> None:
        try:
            message = Event.model_validate(json.loads(body))
            data = LIVE_MODELS[message.name].model_validate(message.data, strict=True)
            int(message.sequence)
        except (ValueError, KeyError, RecursionError):
            return  # Not published by a worker, or by one of a later release.
        for offer in self._readers.get((data.tenant, data.run_id), ()):
            offer(message)
