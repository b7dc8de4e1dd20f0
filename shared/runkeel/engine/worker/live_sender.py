"""Carrying live messages from a worker's runs to the broker, without ever holding a run up."""

import asyncio
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from runkeel.backoff import Backoff
from runkeel.brokers.base import Broker, LiveOutgoing
from runkeel.core.jsontext import dumps
from runkeel.engine.observer import Observer
from runkeel.engine.worker.alarm import Alarm
from runkeel.engine.worker.live_backlog import LiveBacklog, WaitingMessage
from runkeel.errors import safe_cause
from runkeel.logs import log
from runkeel.messages.live import LiveData, live_envelope

MESSAGES_PER_SECOND = 2000
_LONGEST_PAUSE_SECONDS = 0.25
_IDLE_SECONDS = 60


class LiveSender:
    """The task that publishes live messages, each at most once.

    It works in rounds, and rests after each for as long as `MESSAGES_PER_SECOND` asks. With a few
    streams that is no time at all. With hundreds, the deltas that come meanwhile are joined. The
    first delta of a reply waits for no round.
    """

    def __init__(
        self,
        broker: Broker,
        namespace: str,
        clock: Callable[[], int],
        observers: Sequence[Observer],
    ) -> None:
        self._broker = broker
        self._namespace = namespace
        self._clock = clock
        self._observers = observers
        self._loop = asyncio.get_running_loop()
        self._alarm = Alarm()
        self._backlog = LiveBacklog()
        self._backlog_lock = threading.Lock()
        self._one_round_at_a_time = asyncio.Lock()
        self._broker_failing = False
        self._id_prefix = uuid.uuid4().hex[:16]
        self._count = 0

    def send(self, data: LiveData, reply_to: str, request_digest: str | None = None) -> None:
        """Have a message published if that can be done. It returns at once, in any thread.

        `request_digest` is the run's `callers_digest`, by which readers know their own request.
        """
        backlog = self._backlog
        with self._backlog_lock:
            was_empty, was_urgent = backlog.is_empty, backlog.is_urgent
            backlog.add(data, reply_to, request_digest, self._clock())
            must_wake = was_empty or backlog.is_urgent != was_urgent
        if must_wake:
            with suppress(RuntimeError):  # A tool's thread has outlived the worker.
                self._loop.call_soon_threadsafe(self._alarm.ring)

    async def serve(self) -> None:
        """Publish messages until cancelled."""
        backoff = Backoff(first=0.1, longest=2)
        next_round_at = 0.0
        while True:
            pause = next_round_at - time.monotonic()
            if self._backlog.is_empty:
                await self._alarm.wait(_IDLE_SECONDS)
            elif pause <= 0:
                began_at = time.monotonic()
                count = await self._publish_round(only_urgent=False)
                next_round_at = began_at + min(count / MESSAGES_PER_SECOND, _LONGEST_PAUSE_SECONDS)
                if self._broker_failing:
                    await backoff.sleep()
                else:
                    backoff.reset()
                    await asyncio.sleep(0)  # A thread may fill the backlog as fast as it empties.
            elif self._backlog.is_urgent:
                await self._publish_round(only_urgent=True)
            else:
                await self._alarm.wait(pause)

    async def flush(self) -> None:
        """Return once all that was sent so far has been published or dropped."""
        await self._publish_round(only_urgent=False)

    async def _publish_round(self, *, only_urgent: bool) -> int:
        """Publish what waits, and return how many messages that was."""
        async with self._one_round_at_a_time:
            with self._backlog_lock:
                taken = self._backlog.take(only_urgent=only_urgent)
                dropped = self._backlog.take_count_of_dropped()
            messages = [message for waiting in taken for message in self._encode(waiting)]
            limit = self._broker.max_event_bytes
            fitting = [message for message in messages if len(message.body) <= limit]
            dropped += len(messages) - len(fitting)
            published = 0
            if fitting:
                try:
                    dropped += await self._broker.publish_live(fitting)
                except Exception as error:
                    dropped += len(fitting)
                    self._note_failure(error)
                else:
                    published = len(fitting)
                    self._broker_failing = False
            for observer in self._observers:
                observer.sent_live(published, dropped)
            return len(messages)

    def _note_failure(self, error: Exception) -> None:
        if not self._broker_failing:
            cause = safe_cause(error)
            log.warning("live messages cannot be published, and are dropped", error=cause)
        self._broker_failing = True

    def _encode(self, waiting: WaitingMessage) -> Iterator[LiveOutgoing]:
        for data in waiting.messages():
            self._count += 1
            envelope = live_envelope(
                data,
                namespace=self._namespace,
                id=f"{self._id_prefix}{self._count:016x}",
                at=waiting.at,
                request_digest=waiting.request_digest,
            )
            yield LiveOutgoing(waiting.reply_to, dumps(envelope).encode())
