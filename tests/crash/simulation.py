"""The real intake, executor and store, with nothing running by itself.

Each claim is a worker of its own that halts before and after every commit, so a test chooses the
whole order of events. A worker that is left halted is a paused one. The clock stands still.
"""

import asyncio
import json
import sqlite3
from contextlib import AsyncExitStack, closing
from dataclasses import replace
from types import SimpleNamespace
from unittest.mock import patch

import httpx2

from runkeel.brokers.base import Delivery
from runkeel.core import actions
from runkeel.core.times import SECOND
from runkeel.definitions.deployment import Deployment
from runkeel.engine.engine import Options, open_engine
from runkeel.engine.lease import Lease
from runkeel.engine.run import executor
from runkeel.engine.worker.heartbeat import Heartbeat
from runkeel.engine.worker.quarantine import CrashQuarantine
from runkeel.store import leases, schema, tables
from runkeel.store.clock import NOW, Clock
from runkeel.store.database import Database
from runkeel.testing.direct import Direct
from tests.crash import agents
from tests.crash.checker import Evidence
from tests.crash.provider import Provider

LEASE_SECONDS = 3600
_NEW_YEAR_2030 = 1_893_456_000 * SECOND


class StillClock(Clock):
    now = _NEW_YEAR_2030

    def __call__(self):
        return self.now


class Owner:
    def __init__(self, worker, name, row, taken_over):
        self.lease = Lease(
            row.id, row.epoch, row.position, float("inf"), row.signals, row.crashes, taken_over
        )
        self.loses_answers = False
        self._commits, self._go, self._halted = worker.commits, None, asyncio.Event()
        ours = SimpleNamespace(
            commit=self._commit,
            commit_status=worker.commits.commit_status,
            write=worker.commits.write,
        )
        heartbeat = Heartbeat(worker.db, name, LEASE_SECONDS)
        worker = replace(
            worker, name=name, heartbeat=heartbeat, quarantine=CrashQuarantine(), commits=ours
        )
        self.task = asyncio.create_task(self._work(worker))
        self.task.add_done_callback(lambda _: self._halted.set())

    async def step(self):
        """Let it go on to its next halt, or to its end."""
        await self._halted.wait()
        if not self.task.done():
            self._halted.clear()
            self._go.set_result(None)
            await self._halted.wait()

    async def crash(self):
        self.task.cancel()
        await asyncio.wait([self.task])

    async def _work(self, worker):
        await self._halt()
        await executor.execute(worker, self.lease)

    async def _commit(self, append):
        await self._halt()
        status = await self._commits.commit(append)
        await self._halt()
        return await self._commits.commit(append) if self.loses_answers else status

    async def _halt(self):
        self._go = asyncio.get_running_loop().create_future()
        self._halted.set()
        await self._go


class Simulation:
    def __init__(self, folder):
        self._file, self.log = folder / "runkeel.db", folder / "effects.jsonl"
        self._stack, self._owners = AsyncExitStack(), []

    async def open(self):
        # Neither timer may act on real time: nothing is committed unasked, and back-offs park.
        self._stack.enter_context(patch.object(executor, "_OVERLAP_SECONDS", 3600))
        self._stack.enter_context(patch.object(actions, "LONG_WAIT", 0))
        self._db = Database(f"sqlite:///{self._file}", clock=StillClock())
        self._stack.push_async_callback(self._db.close)
        await schema.migrate(self._db, "runkeel")
        self._plain = self._stack.enter_context(closing(sqlite3.connect(self._file)))
        self._plain.row_factory = lambda cursor, row: SimpleNamespace(
            **{column[0]: value for column, value in zip(cursor.description, row, strict=True)}
        )
        self.sql(agents.LEDGER)
        http = httpx2.AsyncClient(transport=httpx2.MockTransport(self._ask_model))
        options = Options(lease_seconds=LEASE_SECONDS, http=http)
        deployment = Deployment([agents.clerk], agents.tenants)
        self._engine = await self._stack.enter_async_context(
            open_engine(self._db, Direct(), deployment, options)
        )
        self._engine.add_task("commits", self._engine.worker.commits.serve)
        self._engine.add_task("intake", self._engine._intake.serve)

    async def close(self):
        await self.reset()
        await self._stack.aclose()

    async def reset(self):
        for owner in self.owners:
            await owner.crash()
        for table in ("ledger", "sqlite_sequence", *tables.metadata.tables):
            self.sql(f"DELETE FROM {table}")
        self.log.write_text("")
        self._db.clock.now = _NEW_YEAR_2030
        self.provider, self.plans, self.commands, self._owners = Provider(), {}, [], []

    @property
    def owners(self):
        return [owner for owner in self._owners if not owner.task.done()]

    def sql(self, statement):
        with self._plain:
            return self._plain.execute(statement).fetchall()

    def evidence(self):
        events = [json.loads(row.body) for row in self.sql("SELECT body FROM runkeel_outbox")]
        ledger = [(row.run, row.ref) for row in self.sql("SELECT * FROM ledger")]
        log = agents.read_log(self.log)
        return Evidence(self.plans, self.commands, events, log, ledger, self.provider.bill)

    async def send(self, command, body):
        self.commands.append((command, body))
        await self._engine._intake.take(Delivery(command, json.dumps(body).encode()))

    def advance(self, seconds):
        self._db.clock.now += seconds * SECOND
        for owner in self.owners:  # Each sees on its own clock that it has slept.
            owner.lease.good_until = 0

    async def claim(self):
        """Give every run that is due, or whose lease has lapsed, a new owner."""
        name, lease = f"worker-{len(self._owners)}", LEASE_SECONDS * SECOND
        running = [row.id for row in self.sql("SELECT id FROM runkeel_runs")]
        async with self._db.transaction() as connection:
            await leases.wake(connection, tables.runs.c.wake_at <= NOW)
            lapsed = await leases.take_over(connection, name, lease, running)
            rows = list(lapsed)
            for lane in await leases.queue_heads(connection):
                rows += await leases.claim(connection, name, lease, lane.tenant, lane.agent, 100)
        self._owners += [Owner(self._engine.worker, name, row, row in lapsed) for row in rows]
        return lapsed

    async def _ask_model(self, request):
        asked = (request.url.path, request.content, request.headers)
        status, headers, body = await self.provider.model._respond(*asked)
        return httpx2.Response(status, headers=headers, content=body)
