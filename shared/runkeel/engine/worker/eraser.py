"""Carrying erasures on until their runs are gone."""

import uuid
from collections import Counter
from collections.abc import Sequence
from functools import partial

import structlog
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel import failpoints
from runkeel.backoff import Backoff
from runkeel.core.jsontext import Json, digest
from runkeel.engine.context import WorkerContext
from runkeel.engine.worker.alarm import Alarm
from runkeel.errors import error_location
from runkeel.messages.reading import Received, Rejected
from runkeel.messages.signatures import ApproverKeys
from runkeel.messages.writing import EventDraft
from runkeel.store import erasures, journal, outbox, redaction, runs
from runkeel.store.rows import ErasureRow

log = structlog.get_logger()

_TARGETS = ("run_id", "session_id", "data_subject")
# The data subject is left out: the id is often personal data itself.
_ECHOED = ("tenant", "command_id", "run_id", "session_id")


class Eraser:
    """The task that finishes erasures.

    An `erase` is recorded before its ack, but it may have many runs, and open ones have to stop
    first. Any worker's eraser carries it on, a batch at a time, and sends `data.erased` at the end.
    """

    def __init__(self, worker: WorkerContext, keys: ApproverKeys | None) -> None:
        self._worker = worker
        self._db = worker.db
        self._keys = keys
        self._alarm = Alarm()
        # It looks again soon while an erasure makes progress, and ever less often otherwise.
        self._backoff = Backoff(first=0.01, longest=1)

    async def accept(self, connection: AsyncConnection, command: Received) -> str:
        body = command.body
        if self._keys:
            self._keys.verify(self._worker.namespace, command.name, body, None)
        tenant, target = body["tenant"], {name: body[name] for name in _TARGETS if name in body}
        ids = {name: body[name] for name in _ECHOED if name in body}
        # Only a `command_id` can tell a repeat from a wish to erase what has come since.
        identity = digest([tenant, target, body.get("command_id") or uuid.uuid4().hex])[:32]
        erasure = await erasures.create(connection, identity, body.get("by"))
        if erasure is None:
            earlier = await erasures.find(connection, identity)
            if earlier.finished_at is not None:
                await announce(connection, self._worker, earlier, ids, earlier.finished_at)
            return "duplicate"
        [(field, value)] = target.items()
        values = await _runs_of(connection, tenant, field, value)
        await erasures.include(connection, erasure, tenant, field, values)
        refused = await erasures.drop_dead_letters(connection, tenant, field, value)
        if "run_id" in target and not (refused or await erasures.has_runs(connection, erasure)):
            raise Rejected("unknown_run", f"run_id: there is no run {body['run_id']!r}")
        # A command that follows this one finds the runs stopped, and as a rule their content gone.
        counts = await erasures.advance(connection, erasure) + Counter(dead_letters=len(refused))
        echo = erasures.Echo(ids=ids, refused=sorted(set(refused)))
        await erasures.save_progress(connection, erasure, counts, echo)
        self.wake()
        return "accepted"

    def wake(self) -> None:
        """Look for erasures now, and again soon, because one has just been accepted."""
        self._backoff.reset()
        self._alarm.ring()

    async def serve(self) -> None:
        """Carry erasures on until cancelled."""
        while True:
            for erasure in await self._db.retry_while_down(self._unfinished):
                try:
                    await self._carry_on(erasure)
                except Exception as error:
                    # One that cannot go on must stop neither the worker nor the others.
                    log.error(
                        "an erasure failed, and is kept",
                        erasure=erasure,
                        error=error_location(error),
                    )
            await self._alarm.wait(self._backoff.next_pause())

    async def _unfinished(self) -> Sequence[int]:
        async with self._db.read() as connection:
            return await erasures.unfinished(connection)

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
            refused = erasures.echo_of(record).refused
            nothing_left = not (
                await erasures.has_runs(connection, erasure)
                or await redaction.in_flight(connection, refused)
            )
            if nothing_left:
                counts["events"] += await redaction.redact(connection, refused, "command.rejected")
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
    draft = EventDraft("data.erased", ids | {"counts": counts}, at, erasure.identity)
    event = outbox.stored(draft, worker.namespace, created_at=worker.db.clock())
    await outbox.add(connection, event)


async def _runs_of(connection: AsyncConnection, tenant: str, field: str, value: str) -> list[str]:
    """Return the values of the field that the runs to erase have."""
    names = [value]
    if field == "run_id" and (run := await runs.find(connection, tenant, value)):
        first = await journal.first_entry(connection, run.id)
        if first and first.parent:
            root = first.parent["root_run_id"]
            raise Rejected("not_allowed", f"run_id: a child is erased with its root run, {root!r}")
        if first:  # A retry began as a copy of the run that failed.
            names.append(first.request["run_id"])
    return names
