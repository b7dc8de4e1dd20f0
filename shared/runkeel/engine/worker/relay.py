"""Carrying events from the outbox to the broker."""

import asyncio
import time
from collections.abc import Sequence
from functools import partial

from runkeel import failpoints
from runkeel.backoff import Backoff
from runkeel.brokers.base import Broker, Outgoing
from runkeel.core.times import SECOND
from runkeel.engine.worker.alarm import Alarm
from runkeel.logs import log
from runkeel.messages.envelopes import shrink_to_fit
from runkeel.store import outbox
from runkeel.store.database import Database
from runkeel.store.rows import OutboxRow

_POLL_SECONDS = 1  # For events that a dead worker left. This worker's own wake it.
_SET_ASIDE_SECONDS = 5


class Relay:
    """The task that publishes committed events, each at least once.

    It takes a batch for the length of a lease, publishes it, and removes what the broker confirms.
    If it dies in between, another relay publishes the batch again.

    While it keeps up, most of its worker's events are stored as already taken, and handed to it.
    """

    def __init__(self, db: Database, broker: Broker, lease_seconds: float) -> None:
        self._db = db
        self._broker = broker
        self._lease = int(lease_seconds * SECOND)
        self._alarm = Alarm()
        self._handed_over: list[OutboxRow] = []
        self._look_at = float("-inf")  # When to take from the outbox, on the monotonic clock.
        self._is_behind = True  # Whether the outbox may have more than it could take at once.
        self._broker_failing = False  # Whether no event of the last batch went through.
        self._backoff = Backoff(first=0.1, longest=2)
        self._finishing = False

    async def serve(self) -> None:
        """Publish events until `finish` is called."""
        while True:
            # Read first: only a round that begins after `finish` is sure to see every commit.
            last_round = self._finishing
            events = await self._next_batch()
            if events:
                await self._deliver(events)
            if self._is_behind and not self._broker_failing:
                continue
            if last_round:
                return
            if self._broker_failing:
                await self._backoff.sleep()
                if not events:  # Another relay has them, so nothing says that it still fails.
                    self._forget_failure()
            else:
                await self._alarm.wait(self._look_at - time.monotonic())

    def finish(self) -> None:
        """Make `serve` return once it has published what is committed, or has failed to."""
        self._finishing = True
        self.wake()

    def wake(self) -> None:
        """Look in the outbox now, and not at the next poll."""
        self._look_at = float("-inf")
        self._alarm.ring()

    def lease_for_new_events(self) -> int:
        """Return 0 if new events would have to wait here. Another relay may be quicker then."""
        is_full = len(self._handed_over) >= outbox.BATCH
        cannot_publish_soon = is_full or self._is_behind or self._broker_failing or self._finishing
        return 0 if cannot_publish_soon else self._lease

    def hand_over(self, events: Sequence[OutboxRow]) -> None:
        """Publish events that were committed under the lease from `lease_for_new_events`."""
        self._handed_over += events
        self._alarm.ring()

    async def _next_batch(self) -> list[OutboxRow]:
        """Return what was handed over and, if it is time to look, what is due in the outbox."""
        taken: list[OutboxRow] = []
        if self._is_behind or self._broker_failing or time.monotonic() >= self._look_at:
            self._look_at = time.monotonic() + _POLL_SECONDS
            taken = await self._db.retry_while_down(self._take)
            self._is_behind = len(taken) == outbox.BATCH
        # One that was handed over has also been taken, if its lease has lapsed meanwhile.
        by_id = {event.id: event for event in self._handed_over + taken}
        self._handed_over = []
        return [by_id[row] for row in sorted(by_id)]

    async def _take(self) -> list[OutboxRow]:
        async with self._db.write() as connection:
            return await outbox.take(connection, self._lease)

    async def _deliver(self, events: Sequence[OutboxRow]) -> None:
        """Publish a batch, then remove what was confirmed and put back the rest."""
        failpoints.reach("publish.before")
        errors = await asyncio.gather(*map(self._publish, events), return_exceptions=True)
        failpoints.reach("publish.after")
        sent = [event.id for event, error in zip(events, errors, strict=True) if error is None]
        failed = [
            event.id for event, error in zip(events, errors, strict=True) if error is not None
        ]
        if failed and not self._broker_failing:
            first_error = next(error for error in errors if error is not None)
            log.warning(
                "events could not be published, and are kept",
                count=len(failed),
                error=type(first_error).__name__,
            )
        if sent:
            self._forget_failure()
        else:
            self._broker_failing = True
            # These may have a long wait too. In the outbox an erasure can still reach them.
            failed += [event.id for event in self._handed_over]
            self._handed_over = []
        # If some went through, the broker is up and has refused the others. If a full batch failed,
        # it may have refused them all. Either way they must not stand in the way of later events.
        set_aside = bool(sent) or len(events) >= outbox.BATCH
        delay = _SET_ASIDE_SECONDS * SECOND if set_aside else 0
        await self._db.retry_while_down(partial(self._record, sent, failed, delay))

    async def _publish(self, event: OutboxRow) -> None:
        body = shrink_to_fit(event.body, self._broker.max_event_bytes).encode()
        # The time keeps the id new after a restore has set the row numbers back.
        message_id = f"{event.id}.{event.created_at}"
        await self._broker.publish(
            Outgoing(event.name, body, message_id, event.key, event.reply_to)
        )

    async def _record(self, sent: Sequence[int], failed: Sequence[int], delay: int) -> None:
        async with self._db.write() as connection:
            if sent:
                await outbox.remove(connection, sent)
            if failed:
                await outbox.put_back(connection, failed, delay)

    def _forget_failure(self) -> None:
        self._broker_failing = False
        self._backoff.reset()
