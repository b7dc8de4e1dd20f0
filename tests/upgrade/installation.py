"""An installation that an old release set up, and that a test upgrades to the checkout."""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

from runkeel import Client
from runkeel.store.database import Database
from runkeel.testing import ScriptedModel
from tests.support.workers import PATIENCE, Worker, as_variables, eventually
from tests.upgrade import shop
from tests.upgrade.old_client import OldClient
from tests.upgrade.releases import Release


class Installation(contextlib.AsyncExitStack):
    """A database, a broker or none, a scripted model, and a caller who stays on the old release.

    Every worker and command is a process. `old=True` runs it under the old release.
    """

    def __init__(
        self,
        old_release: Release,
        folder: Path,
        database_url: str,
        broker_url: str | None,
        namespace: str,
    ):
        super().__init__()
        self._old_release = old_release
        self._ledger = folder / "ledger"
        self._ledger.touch()
        self._env = {
            "RUNKEEL_DATABASE_URL": database_url,
            "RUNKEEL_NAMESPACE": namespace,
            "OPENAI_BASE_URL": self.enter_context(ScriptedModel(shop.script).serve()),
            "TEST_LEDGER": str(self._ledger),
            "TEST_RELEASE": "new",
        }
        if broker_url:
            self._env["RUNKEEL_BROKER_URL"] = broker_url
        self.db = Database(database_url)
        self.push_async_callback(self.db.close)
        self.submitted: list[str] = []

    async def prepare(self) -> None:
        migrated = await self.runkeel("migrate", old=True)
        assert migrated.returncode == 0, migrated.stderr
        self.client = await self.open_old_client()

    def set_variable(self, name: str, value: str) -> None:
        """Give a variable to every process that starts from now on."""
        self._env[name] = value

    def _variables(self, old: bool) -> dict[str, str]:
        return self._env | (self._old_release.env if old else {})

    async def open_old_client(self) -> OldClient:
        return await self.enter_async_context(OldClient(os.environ | self._variables(old=True)))

    def new_client(self) -> Client:
        names = ("RUNKEEL_BROKER_URL", "RUNKEEL_DATABASE_URL")
        return Client(*map(self._env.get, names), namespace=self._env["RUNKEEL_NAMESPACE"])

    async def start_worker(self, *, old: bool = False, **settings) -> Worker:
        """Start a worker, and return it once it is ready. Each other keyword is a setting."""
        worker = Worker(shop.__name__, env=self._variables(old) | as_variables(settings))
        self.push(worker)
        return await asyncio.to_thread(worker.start)

    async def python(self, *arguments: str, old: bool = False) -> subprocess.CompletedProcess:
        """Run Python to its end, with the installation's settings."""
        return await asyncio.to_thread(
            subprocess.run,
            [sys.executable, *arguments],
            env=os.environ | self._variables(old),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )

    async def runkeel(self, *arguments: str, old: bool = False) -> subprocess.CompletedProcess:
        return await self.python("-m", "runkeel_cli", *arguments, old=old)

    async def sql(self, query: str) -> list[tuple]:
        async with self.db.read() as connection:
            return [tuple(row) for row in await connection.exec_driver_sql(query)]

    async def revision(self) -> str:
        [(revision,)] = await self.sql("SELECT version_num FROM runkeel_version")
        return revision

    async def submit(self, run_id: str, *calls: dict, **options) -> None:
        """Start a run in which the model makes these calls."""
        self.submitted.append(run_id)
        await self.client.call("submit", "shop", list(calls), run_id=run_id, **options)

    def events(self, name: str, **fields) -> list[dict]:
        """Return the `data` of the events so far that have this name and these fields."""
        heard = {event["id"]: event for event in self.client.events}  # An event may come twice.
        named = [event["data"] for event in heard.values() if event["name"] == name]
        return [data for data in named if fields.items() <= data.items()]

    async def event(self, name: str, **fields) -> dict:
        """Wait for an event, and return its `data`."""
        return (await eventually(lambda: self.events(name, **fields)))[0]

    async def answer(self, run_id: str) -> dict:
        """Wait for a run to complete, and return its answer, which has `results` and `turns`."""
        finished = await self.event("run.finished", run_id=run_id)
        assert finished["status"] == "completed", finished
        return json.loads(finished["output"])

    def effects(self, order: str | None = None) -> list[str]:
        """Return the ledger's lines, such as `pay A 0.1.0`, for one order or for all."""
        lines = self._ledger.read_text().splitlines()
        return [line for line in lines if order in (None, line.split()[1])]

    def let_tools_go(self) -> None:
        """Let the calls of `hold` and `block` end."""
        self._ledger.with_name("let-go").touch()
