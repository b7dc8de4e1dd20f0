"""Knowing which pauses are in force, confirming new ones, and waking the runs of ended ones.

A worker goes by a list of pauses only for `TRUSTED_SECONDS` from when it began to read it. So that
long after any worker has seen a pause, none can start a call without knowing of it, and the pause
is *confirmed*. No worker has to answer for that, so one that is dead or stalled delays nothing.
"""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.pauses import ALL_TENANTS, TRUSTED_SECONDS
from runkeel.engine import pause_events
from runkeel.engine.worker.alarm import Alarm
from runkeel.store import outbox, pauses
from runkeel.store.database import Database
from runkeel.store.pauses import PauseRow

_LOOK_SECONDS = 1
_NEVER = float("-inf")


class Pauses:
    """The task that keeps a worker's list of pauses current. Every worker runs one."""

    def __init__(
        self,
        db: Database,
        namespace: str,
        *,
        confirms_after: float,
        wake_relay: Callable[[], None],
        wake_scheduler: Callable[[], None],
    ) -> None:
        self._db = db
        self._namespace = namespace
        self._confirms_after = confirms_after
        self._wake_relay = wake_relay
        self._wake_scheduler = wake_scheduler
        self._by_tenant: dict[str, list[PauseRow]] = {}
        self._lines: set[str] = set()  # Of the pauses in force.
        self._alarm = Alarm()
        self._one_read_at_a_time = asyncio.Lock()

        # On the monotonic clock.
        self._read_at = _NEVER  # When the read of the list began.
        self._changed_at = time.monotonic()  # When this worker last took a pause or a resume.
        self._settled_at = _NEVER  # When the last look that left nothing to do began.
        self._confirm_at: dict[int, float] = {}  # By row, for the pauses that are not confirmed.

    @property
    def are_current(self) -> bool:
        """Whether the list is sure to have every pause that is confirmed at this moment."""
        is_recent = time.monotonic() - self._read_at < TRUSTED_SECONDS
        return is_recent and self._read_at >= self._changed_at

    @property
    def are_settled(self) -> bool:
        """Whether all is done that follows from the commands which this worker has taken."""
        return self._settled_at >= self._changed_at

    def of_tenant(self, tenant: str) -> list[PauseRow]:
        """Return the pauses that may concern a tenant's runs, as they were last read."""
        return self._by_tenant.get(ALL_TENANTS, []) + self._by_tenant.get(tenant, [])

    def note_change(self) -> None:
        """Go by a pause or a resume at once, which this worker has just committed."""
        self._changed_at = time.monotonic()
        self._alarm.ring()

    async def catch_up(self) -> None:
        """Return once the list is current, however long the database is away."""
        while not self.are_current:
            await self._db.retry_while_down(partial(self._read, even_if_current=False))

    async def catch_up_on(self, connection: AsyncConnection) -> None:
        """Do the same for a caller that holds a connection, which may be the pool's last.

        It waits for no other read, since that one may be waiting for this very connection.
        """
        while not self.are_current:
            await self._read_on(connection)

    async def serve(self) -> None:
        """Look after pauses until cancelled."""
        while True:
            if not await self._db.retry_while_down(self._look):
                until_due = [due - time.monotonic() for due in self._confirm_at.values()]
                await self._alarm.wait(min([_LOOK_SECONDS, *until_due]))

    async def _look(self) -> bool:
        """Do what is due. Return whether runs were woken, in which case there may be more."""
        began = time.monotonic()
        # Lines are read first, so the list has any pause that a run waits for, unless it has ended.
        # This goes on for ever, and so finds a run whose commit came just after the resume.
        async with self._db.read() as connection:
            occupied = await pauses.occupied_lines(connection)
        await self._read(even_if_current=True)
        await self._confirm_those_due()
        woken = [await self._wake_some(line) for line in occupied if line not in self._lines]
        if not any(woken) and not self._confirm_at:
            self._settled_at = began
        return any(woken)

    async def _read(self, *, even_if_current: bool) -> None:
        async with self._one_read_at_a_time:
            if self.are_current and not even_if_current:
                return
            async with self._db.read() as connection:
                await self._read_on(connection)

    async def _read_on(self, connection: AsyncConnection) -> None:
        began = time.monotonic()
        in_force = await pauses.in_force(connection)
        if began >= self._read_at:  # A read that began later may have ended sooner.
            self._take(in_force)
            self._read_at = began

    def _take(self, in_force: list[PauseRow]) -> None:
        self._by_tenant = {}
        for pause in in_force:
            self._by_tenant.setdefault(pause.tenant, []).append(pause)
        self._lines = {pauses.line_of(pause.id) for pause in in_force}
        due = time.monotonic() + self._confirms_after
        self._confirm_at = {
            pause.id: self._confirm_at.get(pause.id, due)
            for pause in in_force
            if pause.confirmed_at is None
        }

    async def _confirm_those_due(self) -> None:
        now = time.monotonic()
        for row in [row for row, due in self._confirm_at.items() if due <= now]:
            async with self._db.transaction() as connection:
                if pause := await pauses.confirm(connection, row):
                    event = outbox.stored(pause_events.confirmed(pause), self._namespace)
                    await outbox.add(connection, event)
            self._confirm_at.pop(row, None)
            self._wake_relay()

    async def _wake_some(self, line: str) -> bool:
        async with self._db.transaction() as connection:
            any_woken = await pauses.wake_some(connection, line)
        self._wake_scheduler()
        return any_woken
