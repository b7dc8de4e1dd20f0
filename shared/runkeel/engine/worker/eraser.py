"""`erase`: recorded before its ack, then carried on by any worker until its runs are gone."""

import json
import uuid
from collections import Counter
from functools import partial
from typing import Any

import structlog
from sqlalchemy import ColumnElement, Row
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel import failpoints
from runkeel.core.jsontext import Json, digest, dumps
from runkeel.engine.context import WorkerContext
from runkeel.engine.worker.alarm import Alarm
from runkeel.errors import error_location
from runkeel.messages.reading import Received, Rejected
from runkeel.messages.signatures import ApproverKeys
from runkeel.messages.writing import EventDraft
from runkeel.store import erasures, journal, outbox, redaction, runs, tables

log = structlog.get_logger()

_TARGETS = ("run_id", "session_id", "data_subject")
# The data subject is left out: the id is often personal data itself.
_ECHOED = ("tenant", "command_id", "run_id", "session_id")
_QUICKEST, _SLOWEST = 0.01, 1.0


class Eraser:
    def __init__(self, worker: WorkerContext, keys: ApproverKeys | None) -> None:
        self._worker, self._db, self._keys = worker, worker.db, keys
        self._alarm = Alarm()
        self._pause = _SLOWEST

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
                await self._announce(connection, earlier, ids, earlier.finished_at)
            return "duplicate"
        await erasures.include(connection, erasure, await _runs_of(connection, tenant, target))
        refused = await erasures.drop_dead_letters(connection, tenant, target)
        if "run_id" in target and not (refused or await erasures.has_runs(connection, erasure)):
            raise Rejected("unknown_run", f"run_id: there is no run {body['run_id']!r}")
        # A command that follows this one finds the runs stopped, and as a rule their content gone.
        counts = await erasures.advance(connection, erasure) + Counter(dead_letters=len(refused))
        echo = dumps({"ids": ids, "refused": sorted(set(refused))})
        await erasures.save(connection, erasure, echo=echo, counts=dumps(counts))
        self._pause = _QUICKEST
        self._alarm.ring()
        return "accepted"

    async def serve(self) -> None:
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
            pause, self._pause = self._pause, min(self._pause * 1.5, _SLOWEST)
            await self._alarm.wait(pause)

    async def _unfinished(self) -> list[int]:
        async with self._db.read() as connection:
            return list(await erasures.unfinished(connection))

    async def _carry_on(self, erasure: int) -> None:
        done = await self._db.retry_while_down(partial(self._step, erasure))
        failpoints.reach("erase.after")
        if done and await self._db.retry_while_down(self._db.empty_log):
            await self._db.retry_while_down(partial(self._finish, erasure))
            self._worker.wake_relay()

    async def _step(self, erasure: int) -> bool:
        """Whether nothing is left to erase."""
        async with self._db.transaction() as connection:
            if (row := await erasures.take(connection, erasure)) is None:
                return False
            counts = await erasures.advance(connection, erasure)
            refused = json.loads(row.echo)["refused"]
            done = not (
                await erasures.has_runs(connection, erasure)
                or await redaction.in_flight(connection, refused)
            )
            if done:
                counts["events"] += await redaction.redact(connection, refused, "command.rejected")
            if counts.total():
                self._pause = _QUICKEST
                total = counts + Counter(json.loads(row.counts))
                await erasures.save(connection, erasure, counts=dumps(total))
        return done

    async def _finish(self, erasure: int) -> None:
        async with self._db.transaction() as connection:
            if row := await erasures.take(connection, erasure):
                now = self._db.clock()
                await self._announce(connection, row, json.loads(row.echo)["ids"], now)
                await erasures.save(connection, erasure, echo=None, finished_at=now)
                log.info("an erasure is done", erasure=erasure, counts=json.loads(row.counts))

    async def _announce(
        self, connection: AsyncConnection, row: Row[Any], ids: Json, at: int
    ) -> None:
        counts = dict.fromkeys(erasures.COUNTED, 0) | json.loads(row.counts)
        draft = EventDraft("data.erased", ids | {"counts": counts}, at, row.identity)
        event = outbox.stored(draft, self._worker.namespace)
        await outbox.add(connection, event._replace(created_at=self._db.clock()))


async def _runs_of(connection: AsyncConnection, tenant: str, target: Json) -> ColumnElement[bool]:
    [(field, value)] = target.items()
    ours = (tables.runs.c.tenant == tenant) & (tables.runs.c.status != "expected")
    names = [value]
    if field == "run_id" and (run := await runs.find(connection, tenant, value)):
        first = await journal.first_entry(connection, run.id)
        if first and first.parent:
            root = first.parent["root_run_id"]
            raise Rejected("not_allowed", f"run_id: a child is erased with its root run, {root!r}")
        if first:  # A retry began as a copy of the run that failed.
            names.append(first.request["run_id"])
    return ours & tables.runs.c[field].in_(names)
