"""One installation: a database, a broker or none, workers, and a caller who hears every event."""

import asyncio
import contextlib
import os
import sqlite3
import subprocess
from dataclasses import replace
from pathlib import Path

from runkeel import Client
from runkeel.brokers.registry import open_broker
from runkeel.definitions.deployment import Deployment
from runkeel.definitions.schedule_set import ScheduleSet
from runkeel.store import schema
from runkeel.store.database import Database
from runkeel.testing import ScriptedModel
from runkeel.worker.settings import Settings
from runkeel_worker.service import running
from tests.integration.data import agents
from tests.support.forks import Command, ForkedWorker
from tests.support.programs import find
from tests.support.workers import PATIENCE, as_variables, eventually


class Site(contextlib.AsyncExitStack):
    """One installation of runkeel, with a scripted model. It closes all that it has opened.

    After `prepare`, `client` is an open `Client` and `heard` collects every event.
    """

    def __init__(self, folder, database_url, broker_url, namespace):
        super().__init__()
        self.folder, self.database_url = folder, database_url
        self.broker_url, self.namespace = broker_url, namespace
        self.settings = {
            "database_url": database_url,
            "broker_url": broker_url,
            "namespace": namespace,
        }
        self.ledger = folder / "ledger"
        self.ledger.touch()
        self.model = ScriptedModel(agents.script)
        self.model_url = self.enter_context(self.model.serve())
        self.env = {"OPENAI_BASE_URL": self.model_url, "TEST_LEDGER": str(self.ledger)}
        self.db = Database(database_url)
        self.push_async_callback(self.db.close)
        self.heard = []

    async def prepare(self):
        """Migrate the database and the broker, and start to listen for events."""
        await schema.migrate(self.db, self.namespace)
        if self.broker_url:
            async with contextlib.AsyncExitStack() as stack:
                broker = open_broker(self.broker_url, self.namespace)
                stack.push_async_callback(broker.close)
                await broker.connect()
                await broker.prepare()
        self.client = await self.enter_async_context(Client(**self.settings))
        events = await self.enter_async_context(self.client.events(tenant="*"))

        async def listen():
            async for event in events:
                self.heard.append(event)

        self.callback(asyncio.create_task(listen()).cancel)
        return self

    def serving(self, clerk=agents.clerk, tenants=None, schedules=(), **settings):
        """Return a context in which a worker runs in this process."""
        settings = Settings(**self.settings | {"http_port": 0, "grace_seconds": 0} | settings)
        # Several sites may share this process, each with a model of its own.
        model = replace(agents.MODEL, base_url=self.model_url)
        declared = ScheduleSet(schedules, version="")
        deployment = Deployment([replace(clerk, model=model)], tenants, schedules=declared)
        return running(deployment, settings)

    def worker(self, module=agents.__name__, *, env=None, **settings):
        """Return a worker process that is not yet started."""
        worker = ForkedWorker(module, env=self.env | (env or {}), **self.settings | settings)
        self.push(worker)
        return worker

    async def cli(self, *arguments, **settings):
        """Run a `runkeel` command to its end, with this site's settings."""
        return await runkeel(*arguments, env=self.env, **self.settings | settings)

    async def run(self, input, **options):
        return await self.client.run("clerk", input, timeout=PATIENCE, **options)

    async def erase(self, **target):
        return await self.client.erase(wait=PATIENCE, **target)

    def events(self, name, **fields):
        """Return the `data` of the events so far that have this name and these fields."""
        found = (event.data for event in self.heard if event.name == name)
        return [data for data in found if fields.items() <= data.items()]

    async def event(self, name, **fields):
        """Wait for such an event, and return the `data` of the latest."""
        return (await eventually(lambda: self.events(name, **fields)))[-1]

    @property
    def effects(self):
        """The lines that tools have written to the ledger."""
        return self.ledger.read_text().splitlines()

    def release(self):
        """Let the calls of the `hold` tool end."""
        (self.folder / "released").touch()

    async def sql(self, statement):
        async with self.db.write() as connection:
            result = await connection.exec_driver_sql(statement)
            return [tuple(row) for row in result] if result.returns_rows else None

    async def is_empty(self, table) -> bool:
        return not await self.sql(f"SELECT 1 FROM {table}")

    async def holds(self, text) -> bool:
        """Return whether a dump of the database, or on SQLite any of its files, has the text."""
        stored = await asyncio.to_thread(self._dump)
        return text.encode() in stored or text.encode().hex().encode() in stored.lower()

    def _dump(self):
        if not self.db.is_local_file:
            return subprocess.check_output([find("pg_dump"), self.database_url])
        path = Path(self.db.url.database)
        with contextlib.closing(sqlite3.connect(path)) as connection:
            dump = "\n".join(connection.iterdump()).encode()
        # Closing the file in this process would give up the locks that SQLite holds on it.
        return dump + subprocess.check_output(["cat", path, *path.parent.glob(f"{path.name}-wal")])


async def runkeel(*arguments, env=None, cwd=None, **settings):
    """Run the command line to its end. Each keyword is a setting."""
    command = Command(arguments, os.environ | (env or {}) | as_variables(settings), cwd)
    try:
        await eventually(lambda: command.process.poll() is not None)
    finally:
        command.process.kill()
    return command.end()
