"""The owner's pen: adds entries to a run's state, and commits them to its journal."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel import failpoints
from runkeel.core import entries as e
from runkeel.core.run import Run
from runkeel.engine.lease import Lease, Lost
from runkeel.engine.observer import Before, Observed
from runkeel.engine.plant import Plant
from runkeel.store.changes import add_changes
from runkeel.store.journal import Append, Changes


class Recorder:
    def __init__(self, plant: Plant, lease: Lease, run: Run) -> None:
        self._plant, self.lease, self.run = plant, lease, run
        self.open = True  # Until the run is parked, finished or given back.
        self.changes = Changes()
        self._noted: list[Observed] = []
        self._lock = asyncio.Lock()
        self._background: asyncio.Task[None] | None = None

    def note(self, *entries: e.Entry) -> None:
        """The entries count at once, and are committed with whatever is committed next."""
        for entry in entries:
            self._noted.append(self._stamp(entry, self.run.at, self.changes))
            self.run.apply(entry)

    async def commit(self, *entries: e.Entry, also: Changes | None = None) -> bool:
        """Commit what is noted, then `entries`. If a signal is unread, do neither: return False."""
        return await self._commit(entries, also, guarded=True)

    async def flush(self) -> None:
        await self._commit((), None, guarded=False)

    def flush_soon(self) -> None:
        """Commit beside the work that is going on."""

        async def flush() -> None:
            with suppress(Exception, Lost):  # The run's next commit meets the same error.
                await self.flush()

        self._background = asyncio.create_task(flush())

    async def give_back(self) -> None:
        await self._commit((), None, guarded=False, give_back=True)

    async def _commit(
        self,
        entries: Sequence[e.Entry],
        also: Changes | None,
        *,
        guarded: bool,
        give_back: bool = False,
    ) -> bool:
        async with self._lock:
            if self.lease.lost:
                raise Lost
            if not (entries or self._noted or give_back):
                return True
            began = time.monotonic()
            noted, changes = self._noted, self.changes
            self._noted, self.changes = [], Changes()
            append, observed = self._page(noted, changes + (also or Changes()), entries, guarded)
            if give_back:
                append.status, append.wake_at = "queued", self._plant.db.clock()
            fate = "unread"
            try:
                fate = await self._plant.commits.commit(append)
            finally:
                if fate != "landed":
                    self._noted, self.changes = noted + self._noted, changes + self.changes
            if fate == "landed":
                self._landed(append, observed, entries)
            elif fate == "lost":
                self.lease.lose()
                raise Lost
            else:
                self.lease.signalled = True
            if self.open and self._plant.db.failed_at > began:
                self.note(e.Resumed(reason="delay"))  # An outage is not working time.
            return fate == "landed"

    async def transact(
        self, seconds: float, work: Callable[[AsyncConnection], Awaitable[e.Resulted]]
    ) -> None:
        """Commit the result of `work` in the transaction in which it worked, or raise."""
        await self.flush()
        plant, append = self._plant, None
        async with self._lock, plant.transactions:
            try:
                async with plant.db.transaction(may_idle=seconds) as connection:
                    result = await work(connection)
                    await plant.db.limit_idle(connection)
                    # The fence comes last, so that the run's row is not locked while a tool runs.
                    append, observed = self._page([], Changes(), [result], guarded=False)
                    if not (await plant.commits.write(connection, [append]))[0]:
                        raise Lost
                    failpoints.reach("transaction.before")
            except Exception:
                if append is None or await plant.commits.fate(append) != "landed":
                    raise
            failpoints.reach("transaction.after")
            self._landed(append, observed, [result])

    async def confirm_ownership(self) -> None:
        """A worker that was paused must not start a tool on the strength of an old lease."""
        plant, lease = self._plant, self.lease
        while not lease.lost and not lease.fresh:
            if await plant.db.persist(partial(plant.heartbeat.renew, plant.db, [lease])):
                lease.lose()
            elif not lease.fresh:
                await asyncio.sleep(0.05)
        if lease.lost:
            raise Lost

    def _stamp(self, entry: e.Entry, after: int, changes: Changes) -> Observed:
        entry.at = max(self._plant.db.clock(), after + 1)
        add_changes(changes, self.run, self.lease.row, entry, self._plant.namespace)
        return entry, Before(self.run, entry)

    def _page(
        self, noted: list[Observed], changes: Changes, entries: Sequence[e.Entry], guarded: bool
    ) -> tuple[Append, list[Observed]]:
        run, lease, observed, at = self.run, self.lease, noted.copy(), self.run.at
        for entry in entries:
            observed.append(self._stamp(entry, at, changes))
            at = entry.at
        page = [entry for entry, _ in observed]
        append = Append(
            *(lease.row, lease.epoch, lease.position, lease.signals if guarded else None),
            *(e.encode(page), changes, run.usage.steps, run.usage.cost),
            progress=any(isinstance(entry, e.Resulted | e.Asked) for entry in page),
        )
        match entries[-1] if entries else None:
            case e.Parked(reason=reason, until=until):
                append.status, append.waiting_on, append.wake_at = "waiting", reason, until
            case e.Finished(status=status):
                append.status, append.finished_at = status, at
                append.code = run.stop.code if run.stop else None
        return append, observed

    def _landed(self, append: Append, observed: list[Observed], entries: Sequence[e.Entry]) -> None:
        for entry in entries:
            self.run.apply(entry)
        self.lease.position += 1
        self.open = append.status == "running"
        if append.progress:
            self.lease.crashes = 0
        if append.changes.events:
            self._plant.wake_relay()
        if append.changes.writes:  # They may have queued a child, a parent or a session's next run.
            self._plant.wake_scheduler()
        for observer in self._plant.observers:
            observer.committed(self.run, observed)
