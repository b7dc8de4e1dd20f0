"""The real intake, executor and store, with nothing running by itself.

Each claim is a worker of its own that halts before and after every commit, so a test chooses the
whole order of events. A worker that is left halted is a paused one. The clock stands still.
"""

import asyncio
import json
import shutil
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
from runkeel.engine.run import executor, perform
from runkeel.engine.worker.heartbeat import Heartbeat
from runkeel.engine.worker.quarantine import CrashQuarantine
from runkeel.store import leases, queues, tables, timers
from runkeel.store.clock import Clock
from runkeel.store.database import Database
from runkeel.store.scratch import empty_database
from runkeel.store.writes import QueueShare
from runkeel.testing.direct import Direct
from tests.crash import agents
from tests.crash.checker import Evidence
from tests.crash.provider import Provider

LEASE_SECONDS = 3600
_NEW_YEAR_2030 = 1_893_456_000 * SECOND


def _row_with_attributes(cursor, values):
    names = [name for name, *_ in cursor.description]
    return SimpleNamespace(**dict(zip(names, values, strict=True)))


class StillClock(Clock):
    """A clock that moves only when a test sets `now`."""

    now = _NEW_YEAR_2030

    def __call__(self):
        return self.now


class Owner:
    """A worker that executes one claimed run, and halts before and after each of its commits."""

    def __init__(self, worker, name, claimed, taken_over):
        self.lease = Lease.for_claim(claimed, good_until=float("inf"), taken_over=taken_over)
        self.loses_answers = False  # If set, it sends each commit twice, as after a lost answer.
        self._commits = worker.commits
        self._halted = asyncio.Event()
        self._resume = None
        halting_commits = SimpleNamespace(
            commit=self._commit,
            commit_status=worker.commits.commit_status,
            write=worker.commits.write,
        )
        heartbeat = Heartbeat(worker.db, name, LEASE_SECONDS)
        worker = replace(
            worker,
            name=name,
            heartbeat=heartbeat,
            quarantine=CrashQuarantine(),
            commits=halting_commits,
        )
        self.task = asyncio.create_task(self._work(worker))
        self.task.add_done_callback(lambda _: self._halted.set())

    async def step(self):
        """Let it go on to its next halt, or to its end."""
        await self._halted.wait()
        if not self.task.done():
            self._halted.clear()
            self._resume.set_result(None)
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
        self._resume = asyncio.get_running_loop().create_future()
        self._halted.set()
        await self._resume


class Simulation:
    """One database, its model, and the owners of its runs, all moved by a test."""

    def __init__(self, folder):
        self._file = folder / "runkeel.db"
        self.log = folder / "effects.jsonl"
        self._stack = AsyncExitStack()
        self._owners = []

    async def open(self):
        # Neither timer may act on real time: nothing is committed unasked, and no task sleeps.
        self._stack.enter_context(patch.object(perform, "_OVERLAP_SECONDS", 3600))
        self._stack.enter_context(patch.object(actions, "LONG_WAIT", 0))
        async with empty_database() as url:
            shutil.copy(url.removeprefix("sqlite:///"), self._file)
        self._db = Database(f"sqlite:///{self._file}", clock=StillClock())
        self._stack.push_async_callback(self._db.close)
        self._sqlite = self._stack.enter_context(closing(sqlite3.connect(self._file)))
        self._sqlite.row_factory = _row_with_attributes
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
        """Empty everything, which is much quicker than opening a new simulation."""
        for owner in self.owners:
            await owner.crash()
        for table in ("ledger", "sqlite_sequence", *tables.metadata.tables):
            self.sql(f"DELETE FROM {table}")
        self.log.write_text("")
        self._db.clock.now = _NEW_YEAR_2030
        self.provider = Provider()
        self.plans = {}
        self.commands = []
        self._owners = []

    @property
    def owners(self):
        """The owners that have neither ended nor crashed. Some may have lost their run."""
        return [owner for owner in self._owners if not owner.task.done()]

    def sql(self, statement):
        with self._sqlite:
            return self._sqlite.execute(statement).fetchall()

    def evidence(self):
        """Return all that was asked for and all that happened, for the checker to compare."""
        events = [json.loads(row.body) for row in self.sql("SELECT body FROM runkeel_outbox")]
        ledger = [(row.run, row.ref) for row in self.sql("SELECT * FROM ledger")]
        log = agents.read_log(self.log)
        return Evidence(self.plans, self.commands, events, log, ledger, self.provider.bill)

    async def send(self, command, body):
        self.commands.append((command, body))
        await self._engine._intake.take(Delivery(command, json.dumps(body).encode()))

    def advance(self, seconds):
        """Let time pass, with no lease renewed."""
        self._db.clock.now += seconds * SECOND
        for owner in self.owners:  # Each sees on its own clock that it has slept.
            owner.lease.good_until = 0

    async def claim(self):
        """Give every run that is due, or whose lease has lapsed, a new owner.

        Return the runs that were taken over.
        """
        name = f"worker-{len(self._owners)}"
        lease = LEASE_SECONDS * SECOND
        every_run = [row.id for row in self.sql("SELECT id FROM runkeel_runs")]
        async with self._db.transaction() as connection:
            await timers.wake(connection, every_run)
            taken_over = await leases.take_over(connection, name, lease, every_run)
            claimed = list(taken_over)
            heads = await queues.heads(connection)
            shares = [QueueShare(head.tenant, head.agent, 100, head.pin) for head in heads]
            claimed += await queues.claim(connection, name, lease, shares)
        for run in claimed:
            self._owners.append(Owner(self._engine.worker, name, run, run in taken_over))
        return taken_over

    async def _ask_model(self, request):
        status, headers, body = await self.provider.model._respond(
            request.url.path, request.content, request.headers
        )
        return httpx2.Response(status, headers=headers, content=body)
