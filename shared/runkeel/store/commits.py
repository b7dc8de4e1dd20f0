"""Group commit: the appends of all the runs that are ready share one statement, with no timer."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel import failpoints
from runkeel.store import budgets, journal
from runkeel.store.batcher import Batcher
from runkeel.store.database import Database
from runkeel.store.journal import CommitStatus
from runkeel.store.writes import Append


class Written(NamedTuple):
    """What came of writing some appends."""

    landed: set[int]  # The runs whose fence held.
    warned: bool  # Whether a budget's warning was put in the outbox.


class Commits:
    """A worker's way to commit appends. It batches those that need no statements of their own.

    `on_events` is called when a commit has added an event that its append did not carry.
    """

    def __init__(self, db: Database, namespace: str, on_events: Callable[[], None]) -> None:
        self._db = db
        self._namespace = namespace
        self._on_events = on_events
        self._plain = Batcher(self._commit_batch)
        # Runs under a tenant's cap queue for its row, which must not hold up the others.
        self._budgeted = Batcher(self._commit_batch)

    async def serve(self) -> None:
        """Commit batches until cancelled."""
        await asyncio.gather(self._plain.serve(), self._budgeted.serve())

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
                return await journal.commit_status(connection, append)

        return await self._db.retry_while_down(look_up)

    async def write(self, connection: AsyncConnection, appends: Sequence[Append]) -> Written:
        """Write appends and all their changes on a connection that the caller commits.

        Locks are taken in one order everywhere: session, runs from the root down, budgets.
        """
        for append in appends:
            for lock in append.changes.locks:
                await lock(connection)
        landed = await journal.append(connection, appends)
        movements = []
        for append in appends:
            if append.id in landed:
                for write in append.changes.writes:
                    await write(connection)
                movements += append.changes.movements
        warned = await budgets.move(connection, movements, self._namespace)
        return Written(landed, warned)

    async def _commit_alone(self, append: Append) -> bool:
        [landed] = await self._commit_batch([append])
        return landed

    async def _commit_batch(self, appends: Sequence[Append]) -> list[bool]:
        """Commit appends together, and return for each whether it landed."""
        if len({append.id for append in appends}) < len(appends):
            # This worker lost a run and claimed it again. Each owner must meet its own fence.
            return [await self._commit_alone(append) for append in appends]
        landed = await self._db.retry_while_down(partial(self._attempt, appends))
        return [append.id in landed for append in appends]

    async def _attempt(self, appends: Sequence[Append]) -> set[int]:
        changes = appends[0].changes  # `commit` batches only appends that are alike in this.
        several_statements = changes.locks or changes.writes or changes.movements
        connect = self._db.transaction if several_statements else self._db.write
        async with connect() as connection:
            written = await self.write(connection, appends)
        if written.warned:
            self._on_events()
        return written.landed
