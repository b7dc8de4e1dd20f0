"""Adding entries to a run's state, and committing them to its journal."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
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
    page_version,
)
from runkeel.core.run import Run
from runkeel.core.status import Status
from runkeel.core.versions import pin_of
from runkeel.engine import completions
from runkeel.engine.context import WorkerContext
from runkeel.engine.lease import Lease, Lost
from runkeel.engine.observer import Observed, StateBefore
from runkeel.engine.run.live import RunReporter
from runkeel.store import signals
from runkeel.store.changes import add_changes
from runkeel.store.journal import CommitStatus
from runkeel.store.writes import Append, Changes

_RENEW_AGAIN_SECONDS = 0.05


@dataclass(slots=True)
class _Page:
    """Entries that have their times, with what they change in the other tables."""

    observed: list[Observed] = field(default_factory=list)
    changes: Changes = field(default_factory=Changes)

    def __add__(self, later: "_Page") -> "_Page":
        return _Page(self.observed + later.observed, self.changes + later.changes)


class Recorder:
    """The only writer of a run's journal, for as long as its lease holds.

    An entry gets there in one of two ways:

    - `note` is for something that has happened. The entry counts at once, and is stored with the
      next commit. If the worker dies first, the next owner works it out or does it again.
    - `commit` is for something that must be durable before it happens, such as a model call, an
      effect, a wait or the end. The entry counts only once it is stored, and it is refused if the
      run has a signal that its owner has not read, such as a cancel.
    """

    def __init__(self, worker: WorkerContext, lease: Lease, run: Run) -> None:
        self._worker = worker
        self.lease = lease
        self.run = run
        self.reporter = RunReporter(worker, run, is_on=run.streams)
        self.holds_run = True  # Until the run waits, ends or is given back.
        self._noted = _Page()
        self._one_commit_at_a_time = asyncio.Lock()
        self._background_flush: asyncio.Task[None] | None = None

    def note(self, *entries: Entry) -> None:
        for entry in entries:
            self._add_to(self._noted, entry, after=self.run.times.now)
            self.run.apply(entry)

    def note_changes(self, changes: Changes) -> None:
        """Have other tables changed by the commit that stores the entries noted so far."""
        self._noted.changes += changes

    def note_signal_read(self, number: int) -> None:
        """Have a signal deleted by the commit that stores the entries which were noted for it."""
        forget = partial(signals.forget, run=self.lease.row, through=number)
        self._noted.changes.writes.append(forget)
        self.lease.signals = max(self.lease.signals, number)

    def note_any_outage(self, since: float) -> bool:
        """Keep a wait for the database out of the run's working time. Return whether there was one.

        `since` is on the monotonic clock.
        """
        was_delayed = self.holds_run and self._worker.db.failed_at > since
        if was_delayed:
            self.note(RunResumed(reason="delay"))
        return was_delayed

    async def commit(self, *entries: Entry, also: Changes | None = None) -> bool:
        """Commit what was noted, then `entries`. If a signal is unread, do neither."""
        return await self._commit(entries, also, unless_signalled=True)

    async def flush(self) -> None:
        await self._commit()

    def flush_soon(self) -> None:
        async def flush() -> None:
            with suppress(Exception, Lost):  # The run's next commit meets the same error.
                await self.flush()

        self._background_flush = asyncio.create_task(flush())

    async def flush_writes(self) -> None:
        if self._noted.changes.writes:
            await self.flush()

    async def give_back(self) -> None:
        """Commit what was noted, and queue the run for another worker."""
        await self._commit(give_back=True)

    async def transact(
        self, seconds: float, work: Callable[[AsyncConnection], Awaitable[list[Entry]]]
    ) -> None:
        """Commit the entries from `work` in the transaction in which it worked, or raise."""
        await self.flush()
        worker, append = self._worker, None
        async with self._one_commit_at_a_time, worker.transaction_slots:
            try:
                async with worker.db.transaction(may_idle=seconds) as connection:
                    entries = await work(connection)
                    await worker.db.limit_idle(connection)
                    # The fence comes last, so that the run's row is not locked while a tool runs.
                    page = self._page_of(entries)
                    append = self._append_for(page, unless_signalled=False)
                    if not (await worker.commits.write(connection, [append])).landed:
                        raise Lost
                    failpoints.reach("transaction.before")
            except Exception:
                # The commit itself may have gone through, with only its answer lost.
                if not append or await worker.commits.commit_status(append) != CommitStatus.LANDED:
                    raise
            failpoints.reach("transaction.after")
            if append.changes.events:
                worker.wake_relay()
            self._after_landing(append, page, entries)

    async def confirm_ownership(self) -> None:
        """Return once the lease is known to hold, or raise `Lost`.

        A worker that was paused must not start a tool on the strength of an old lease.
        """
        worker, lease = self._worker, self.lease
        while not lease.lost and not lease.fresh:
            renew = partial(worker.heartbeat.renew, worker.db, [lease])
            if await worker.db.retry_while_down(renew):
                lease.lose()
            elif not lease.fresh:  # The run's row was locked, so the renewal skipped it.
                await asyncio.sleep(_RENEW_AGAIN_SECONDS)
        if lease.lost:
            raise Lost

    async def _commit(
        self,
        entries: Sequence[Entry] = (),
        also: Changes | None = None,
        *,
        unless_signalled: bool = False,
        give_back: bool = False,
    ) -> bool:
        async with self._one_commit_at_a_time:
            if self.lease.lost:
                raise Lost
            if not (entries or self._noted.observed or give_back):
                return True
            began = time.monotonic()
            # More may be noted while this commit is under way, by reads that run side by side.
            noted, self._noted = self._noted, _Page()
            page = noted + self._page_of(entries, also)
            append = self._append_for(page, unless_signalled)
            if give_back:
                append.status = Status.QUEUED
                append.wake_at = self._worker.db.clock()
            status = None
            try:
                status = await self._worker.commits.commit(append)
            finally:
                if status != CommitStatus.LANDED:
                    self._noted = noted + self._noted

            if status == CommitStatus.LOST:
                self.lease.lose()
                raise Lost
            if status == CommitStatus.LANDED:
                self._after_landing(append, page, entries)
            else:
                self.lease.signalled = True
            self.note_any_outage(since=began)
            return status == CommitStatus.LANDED

    def _add_to(self, page: _Page, entry: Entry, after: int) -> None:
        entry.at = max(self._worker.db.clock(), after + 1)
        row, namespace = self.lease.row, self._worker.namespace
        add_changes(page.changes, self.run, row, entry, namespace)
        page.changes.writes += completions.writes_for(self.run, row, entry, namespace)
        page.observed.append(Observed(entry, StateBefore(self.run, entry)))

    def _page_of(self, entries: Sequence[Entry], also: Changes | None = None) -> _Page:
        """Return the page for entries that are not applied to the run until they have landed."""
        page = _Page(changes=also or Changes())
        latest = self.run.times.now
        for entry in entries:
            self._add_to(page, entry, after=latest)
            latest = entry.at
        return page

    def _append_for(self, page: _Page, unless_signalled: bool) -> Append:
        run, lease = self.run, self.lease
        entries = [observed.entry for observed in page.observed]
        append = Append(
            id=lease.row,
            epoch=lease.epoch,
            position=lease.position,
            signals=lease.signals if unless_signalled else None,
            page=encode_page(entries),
            version=page_version(entries),
            changes=page.changes,
            steps=run.usage.steps,
            cost=run.usage.cost,
            failed_tool_calls=run.calls.failed,
            agent_version=run.agent_version,
            pin=pin_of(run.agent, run.current_version),
            progress=any(isinstance(entry, ToolFinished | WaitOpened) for entry in entries),
        )
        match entries[-1] if entries else None:
            case RunWaiting() as waiting:
                append.status = Status.WAITING
                append.waiting_on = waiting.reason
                append.wake_at = waiting.until
            case RunEnded() as ended:
                append.status = Status(ended.status)
                append.finished_at = ended.at
                append.code = run.ending.stop.code if run.ending.stop else None
        return append

    def _after_landing(self, append: Append, page: _Page, unapplied: Sequence[Entry]) -> None:
        for entry in unapplied:
            self.run.apply(entry)
        self.lease.position += 1
        self.holds_run = append.status == Status.RUNNING
        if append.progress:
            self.lease.crashes = 0
        self.reporter.committed(page.observed)
        if append.changes.writes:  # They may have queued a child, a parent or a session's next run.
            self._worker.wake_scheduler_for(self.run.tenant, self.run.times.requested_at)
        if append.waiting_on:
            self._worker.lines.run_is_waiting(append.waiting_on)
            if any(call.attempts.in_line for call in self.run.calls.open.values()):
                self._worker.tool_lines.look_again()
        for observer in self._worker.observers:
            observer.committed(self.run, page.observed)
