"""The owner's pen: adds entries to a run's state, and commits them to its journal."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel import failpoints
from runkeel.core.entries import (
    Entry,
    RunEnded,
    RunResumed,
    RunWaiting,
    ToolFinished,
    WaitOpened,
    encode_page,
)
from runkeel.core.run import Run
from runkeel.core.status import Status
from runkeel.engine.context import WorkerContext
from runkeel.engine.lease import Lease, Lost
from runkeel.engine.observer import Observed, StateBefore
from runkeel.store.changes import add_changes
from runkeel.store.journal import CommitStatus
from runkeel.store.writes import Append, Changes


class Recorder:
    def __init__(self, worker: WorkerContext, lease: Lease, run: Run) -> None:
        self._worker, self.lease, self.run = worker, lease, run
        self.open = True  # Until the run is parked, finished or given back.
        self.changes = Changes()
        self._noted: list[Observed] = []
        self._lock = asyncio.Lock()
        self._background: asyncio.Task[None] | None = None

    def note(self, *entries: Entry) -> None:
        """The entries count at once, and are committed with whatever is committed next."""
        for entry in entries:
            self._noted.append(self._stamp(entry, self.run.at, self.changes))
            self.run.apply(entry)

    async def commit(self, *entries: Entry, also: Changes | None = None) -> bool:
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
        entries: Sequence[Entry],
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
                append.status, append.wake_at = Status.QUEUED, self._worker.db.clock()
            status = CommitStatus.UNREAD_SIGNAL
            try:
                status = await self._worker.commits.commit(append)
            finally:
                if status != CommitStatus.LANDED:
                    self._noted, self.changes = noted + self._noted, changes + self.changes
            if status == CommitStatus.LANDED:
                self._landed(append, observed, entries)
            elif status == CommitStatus.LOST:
                self.lease.lose()
                raise Lost
            else:
                self.lease.signalled = True
            if self.open and self._worker.db.failed_at > began:
                self.note(RunResumed(reason="delay"))  # An outage is not working time.
            return status == CommitStatus.LANDED

    async def transact(
        self, seconds: float, work: Callable[[AsyncConnection], Awaitable[ToolFinished]]
    ) -> None:
        """Commit the result of `work` in the transaction in which it worked, or raise."""
        await self.flush()
        worker, append = self._worker, None
        async with self._lock, worker.transactions:
            try:
                async with worker.db.transaction(may_idle=seconds) as connection:
                    result = await work(connection)
                    await worker.db.limit_idle(connection)
                    # The fence comes last, so that the run's row is not locked while a tool runs.
                    append, observed = self._page([], Changes(), [result], guarded=False)
                    if not (await worker.commits.write(connection, [append])).landed:
                        raise Lost
                    failpoints.reach("transaction.before")
            except Exception:
                if (
                    append is None
                    or await worker.commits.commit_status(append) != CommitStatus.LANDED
                ):
                    raise
            failpoints.reach("transaction.after")
            self._landed(append, observed, [result])

    async def confirm_ownership(self) -> None:
        """A worker that was paused must not start a tool on the strength of an old lease."""
        worker, lease = self._worker, self.lease
        while not lease.lost and not lease.fresh:
            if await worker.db.retry_while_down(
                partial(worker.heartbeat.renew, worker.db, [lease])
            ):
                lease.lose()
            elif not lease.fresh:
                await asyncio.sleep(0.05)
        if lease.lost:
            raise Lost

    def _stamp(self, entry: Entry, after: int, changes: Changes) -> Observed:
        entry.at = max(self._worker.db.clock(), after + 1)
        add_changes(changes, self.run, self.lease.row, entry, self._worker.namespace)
        return entry, StateBefore(self.run, entry)

    def _page(
        self, noted: list[Observed], changes: Changes, entries: Sequence[Entry], guarded: bool
    ) -> tuple[Append, list[Observed]]:
        run, lease, observed, at = self.run, self.lease, noted.copy(), self.run.at
        for entry in entries:
            observed.append(self._stamp(entry, at, changes))
            at = entry.at
        page = [entry for entry, _ in observed]
        append = Append(
            *(lease.row, lease.epoch, lease.position, lease.signals if guarded else None),
            *(encode_page(page), changes, run.usage.steps, run.usage.cost),
            progress=any(isinstance(entry, ToolFinished | WaitOpened) for entry in page),
        )
        match entries[-1] if entries else None:
            case RunWaiting(reason=reason, until=until):
                append.status, append.waiting_on, append.wake_at = Status.WAITING, reason, until
            case RunEnded(status=status):
                append.status, append.finished_at = Status(status), at
                append.code = run.stop.code if run.stop else None
        return append, observed

    def _landed(self, append: Append, observed: list[Observed], entries: Sequence[Entry]) -> None:
        for entry in entries:
            self.run.apply(entry)
        self.lease.position += 1
        self.open = append.status == Status.RUNNING
        if append.progress:
            self.lease.crashes = 0
        if append.changes.events:
            self._worker.wake_relay()
        if append.changes.writes:  # They may have queued a child, a parent or a session's next run.
            self._worker.wake_scheduler()
        for observer in self._worker.observers:
            observer.committed(self.run, observed)
