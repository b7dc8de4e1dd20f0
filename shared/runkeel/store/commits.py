"""Group commit: one statement for all the runs that are ready, with no timer."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel import failpoints
from runkeel.store import budgets, journal
from runkeel.store.batcher import Batcher
from runkeel.store.database import Database
from runkeel.store.journal import Append


class Commits:
    def __init__(self, db: Database, namespace: str, on_events: Callable[[], None]) -> None:
        self._db, self._namespace, self._on_events = db, namespace, on_events
        # Runs under a tenant's cap share its row, so they do not hold up the others.
        self._plain, self._budgeted = Batcher(self._together), Batcher(self._together)

    async def serve(self) -> None:
        await asyncio.gather(self._plain.serve(), self._budgeted.serve())

    async def commit(self, append: Append) -> str:
        """`landed`, `lost` or `unread`. A commit with no answer is looked up, never doubled."""
        failpoints.reach("commit.before")
        if append.changes.locks or append.changes.writes:
            [landed] = await self._together([append])
        else:
            landed = await (self._budgeted if append.changes.movements else self._plain).join(
                append
            )
        failpoints.reach("commit.after")
        return "landed" if landed else await self.commit_status(append)

    async def commit_status(self, append: Append) -> str:
        async def look() -> str:
            async with self._db.write() as connection:
                return await journal.commit_status(connection, append)

        return await self._db.retry_while_down(look)

    async def _together(self, appends: Sequence[Append]) -> list[bool]:
        if len({append.id for append in appends}) < len(appends):
            # A run that this worker lost and claimed again: each owner must meet its own fence.
            return [(await self._together([append]))[0] for append in appends]
        landed = await self._db.retry_while_down(partial(self._attempt, appends))
        return [append.id in landed for append in appends]

    async def _attempt(self, appends: Sequence[Append]) -> set[int]:
        changes = appends[0].changes
        several = changes.locks or changes.writes or changes.movements
        async with self._db.transaction() if several else self._db.write() as connection:
            landed, warned = await self.write(connection, appends)
        if warned:
            self._on_events()
        return landed

    async def write(
        self, connection: AsyncConnection, appends: Sequence[Append]
    ) -> tuple[set[int], bool]:
        """Locks are taken in one order everywhere: session, runs from the root down, budgets."""
        for append in appends:
            for lock in append.changes.locks:
                await lock(connection)
        landed = await journal.append(connection, appends)
        changes = [append.changes for append in appends if append.id in landed]
        for change in changes:
            for write in change.writes:
                await write(connection)
        movements = [movement for change in changes for movement in change.movements]
        return landed, await budgets.move(connection, movements, self._namespace)
