"""Carrying erasures on until their runs are gone."""

from functools import partial

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel import failpoints
from runkeel.backoff import Backoff
from runkeel.core.jsontext import Json
from runkeel.engine.context import WorkerContext
from runkeel.engine.worker.alarm import Alarm
from runkeel.logs import error_fields, log
from runkeel.messages.envelopes import EventDraft
from runkeel.messages.events import DataErased
from runkeel.store import erasures, outbox, redaction
from runkeel.store.rows import ErasureRow


class Eraser:
    """The task that finishes erasures.

    An `erase` is recorded before its ack, but it may have many runs, and open ones have to stop
    first. Any worker's eraser carries it on, a batch at a time, and sends `data.erased` at the end.
    """

    def __init__(self, worker: WorkerContext) -> None:
        self._worker = worker
        self._db = worker.db
        self._alarm = Alarm()
        # It looks again soon while an erasure makes progress, and ever less often otherwise.
        self._backoff = Backoff(first=0.01, longest=1)

    def wake(self) -> None:
        """Look for erasures now, and again soon, because one has just been accepted."""
        self._backoff.reset()
        self._alarm.ring()

    async def serve(self) -> None:
        """Carry erasures on until cancelled."""
        while True:
            for erasure in await self._db.read_when_up(erasures.unfinished):
                try:
                    await self._carry_on(erasure)
                except Exception as error:
                    # One that cannot go on must stop neither the worker nor the others.
                    log.error(
                        "an erasure failed, and is kept",
                        erasure=erasure,
                        **error_fields(error),
                    )
            await self._alarm.wait(self._backoff.next_pause())

    async def _carry_on(self, erasure: int) -> None:
        """Erase one more batch, and finish the erasure if that was the last."""
        nothing_left = await self._db.retry_while_down(partial(self._erase_batch, erasure))
        failpoints.reach("erase.after")
        # The content is not gone while SQLite's log has old pages that hold it.
        if nothing_left and await self._db.retry_while_down(self._db.empty_log):
            await self._db.retry_while_down(partial(self._finish, erasure))
            self._worker.wake_relay()

    async def _erase_batch(self, erasure: int) -> bool:
        """Erase what can be erased in one transaction, and return whether nothing is left."""
        async with self._db.transaction() as connection:
            record = await erasures.take(connection, erasure)
            if record is None:
                return False
            counts = await erasures.advance(connection, erasure)
            if await erasures.stop_open(connection, erasure):
                self._backoff.reset()
            echo = erasures.echo_of(record)
            nothing_left = not (
                await erasures.has_runs(connection, erasure)
                or await redaction.in_flight(connection, echo.refused)
            )
            if nothing_left:
                counts["events"] += await redaction.redact(
                    connection, echo.ids["tenant"], echo.refused, "command.rejected"
                )
            if counts.total():
                self._backoff.reset()
                total = counts + erasures.counts_of(record)
                await erasures.save_progress(connection, erasure, total)
        return nothing_left

    async def _finish(self, erasure: int) -> None:
        async with self._db.transaction() as connection:
            record = await erasures.take(connection, erasure)
            if record is None:
                return
            now = self._db.clock()
            await announce(connection, self._worker, record, erasures.echo_of(record).ids, now)
            await erasures.finish(connection, erasure, now)
            log.info("an erasure is done", erasure=erasure, counts=dict(erasures.counts_of(record)))


async def announce(
    connection: AsyncConnection, worker: WorkerContext, erasure: ErasureRow, ids: Json, at: int
) -> None:
    """Put `data.erased` in the outbox, with the command's `ids`, for an erasure that ended `at`."""
    removed = erasures.counts_of(erasure)
    counts = {name: removed[name] for name in erasures.COUNTED}
    draft = EventDraft(DataErased(**ids, counts=counts), at, about=erasure.identity)
    event = outbox.stored(draft, worker.namespace, created_at=worker.db.clock())
    await outbox.add(connection, event)
