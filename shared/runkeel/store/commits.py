"""Group commit: the appends of all the runs that are ready share one statement, with no timer."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Protocol

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel import failpoints
from runkeel.store import budgets, journal, outbox
from runkeel.store.batcher import Batcher
from runkeel.store.database import Database
from runkeel.store.journal import CommitStatus
from runkeel.store.rows import OutboxRow
from runkeel.store.writes import Append


class Written(NamedTuple):
    """What came of writing some appends."""

    landed: set[int]  # The runs whose fence held.
    events: list[OutboxRow]  # Of those runs.
    warned: bool  # Whether a budget's warning was put in the outbox.


class Publisher(Protocol):
    """The worker's relay, as commits see it."""

    def lease_for_new_events(self) -> int:
        """Return for how many microseconds to keep new events for `hand_over`. It may be 0."""

    def hand_over(self, events: Sequence[OutboxRow]) -> None:
        """Publish events that were committed under that lease."""

    def wake(self) -> None:
        """Look in the outbox, which has events that are under no lease."""


class Commits:
    """A worker's way to commit appends. It batches those that need no statements of their own.

    A batch's events go straight to the relay, which spares it the commit of taking them. An append
    that is committed alone leaves its events in the outbox, since its task may be cancelled between
    the commit and the hand-over.
    """

    def __init__(self, db: Database, namespace: str, relay: Publisher) -> None:
        self._db = db
        self._namespace = namespace
        self._relay = relay
        self._plain = Batcher(self._commit_batch)
        # Runs under a tenant's cap queue for its row, which must not hold up the others.
        self._budgeted = Batcher(self._commit_batch)

    async def serve(self) -> None:
        """Commit batches until cancelled."""
        await asyncio.gather(self._plain.serve(), self._budgeted.serve())

    async def wait_until_idle(self) -> None:
        """Wait for the batches that are under way, even those whose runs have been cut off."""
        await self._plain.idle.wait()
        await self._budgeted.idle.wait()

    async def commit(self, append: Append) -> CommitStatus:
        """Commit an append, waiting out any outage.

        If the answer to a commit is lost, it is sent again and its fence refuses it. It is then
        looked up and found to have landed, so it is never doubled.
        """
        failpoints.reach("commit.before")
        if append.changes.locks or append.changes.writes:
            landed = await self._commit_alone(append)
        elif append.changes.movements:
            landed = await self._budgeted.join(append)
        else:
            landed = await self._plain.join(append)
        failpoints.reach("commit.after")
        return CommitStatus.LANDED if landed else await self.commit_status(append)

    async def commit_status(self, append: Append) -> CommitStatus:
        """Look up what became of an append that was refused, or that got no answer."""

        async def look_up() -> CommitStatus:
            async with self._db.write() as connection:
                status = await journal.commit_status(connection, append)
                if status == CommitStatus.LANDED and append.changes.events:
                    await outbox.release(connection, append.changes.events)  # Nobody has them.
            return status

        status = await self._db.retry_while_down(look_up)
        if status == CommitStatus.LANDED:
            self._relay.wake()
        return status

    async def write(
        self, connection: AsyncConnection, appends: Sequence[Append], event_lease: int = 0
    ) -> Written:
        """Write appends and all their changes on a connection that the caller commits.

        Locks are taken in one order everywhere: session, runs from the root down, budgets.
        """
        for append in appends:
            for lock in append.changes.locks:
                await lock(connection)
        landed, event_ids = await journal.append(connection, appends, event_lease)
        movements, events = [], []
        for append in appends:
            if append.id in landed:
                for write in append.changes.writes:
                    await write(connection)
                movements += append.changes.movements
                events += append.changes.events
        warned = await budgets.move(connection, movements, self._namespace)
        rows = [
            OutboxRow(row, event.name, event.key, event.reply_to, event.body, event.created_at)
            for row, event in zip(event_ids, events, strict=True)
        ]
        return Written(landed, rows, warned)

    async def _commit_alone(self, append: Append) -> bool:
        attempt = partial(self._attempt, [append], hands_over=False)
        return append.id in await self._db.retry_while_down(attempt)

    async def _commit_batch(self, appends: Sequence[Append]) -> list[bool]:
        """Commit appends together, and return for each whether it landed."""
        if len({append.id for append in appends}) < len(appends):
            # This worker lost a run and claimed it again. Each owner must meet its own fence.
            return [await self._commit_alone(append) for append in appends]
        landed = await self._db.retry_while_down(partial(self._attempt, appends, hands_over=True))
        return [append.id in landed for append in appends]

    async def _attempt(self, appends: Sequence[Append], *, hands_over: bool) -> set[int]:
        changes = appends[0].changes  # `commit` batches only appends that are alike in this.
        several_statements = changes.locks or changes.writes or changes.movements
        connect = self._db.transaction if several_statements else self._db.write
        event_lease = self._relay.lease_for_new_events() if hands_over else 0
        async with connect() as connection:
            written = await self.write(connection, appends, event_lease)
        if written.events and event_lease:
            self._relay.hand_over(written.events)
        if written.warned or (written.events and not event_lease):
            self._relay.wake()
        return written.landed
