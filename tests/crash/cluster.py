"""Workers, a model, a caller and people, around one database and one broker."""

import asyncio
import json
import logging
import random
import tempfile
import time
from collections import defaultdict
from contextlib import AsyncExitStack, suppress
from datetime import datetime
from pathlib import Path

from sqlalchemy import text

from runkeel.brokers.registry import open_broker
from runkeel.store import schema
from runkeel.store.database import Database
from tests.crash import agents, people
from tests.crash.callers import CALLERS
from tests.crash.checker import Evidence, violations
from tests.crash.forks import ForkedWorker
from tests.crash.jobs import complete_jobs
from tests.crash.provider import Provider
from tests.support.workers import PATIENCE, eventually

# Every held run has a `wake_at`. Naming it lets the query use an index.
_RUNS_HELD = """
SELECT id, run_id, epoch FROM runkeel_runs
WHERE status = 'running' AND wake_at IS NOT NULL AND owner LIKE :owner
"""
# All of them are sent again if one is not confirmed.
_COMMANDS_IN_ONE_TRY = 50

# The caller's libraries would report every fault that is caused on purpose.
for library in ("nats", "aio_pika", "aiormq"):
    logging.getLogger(library).setLevel(logging.CRITICAL)


class Cluster:
    """Everything that a crash test runs, and the record of what its caller sent and heard.

    While `people_respond` is true, approvers decide as each plan wishes, and an operator resolves
    unknown outcomes.
    """

    def __init__(self, database_url, broker_url, namespace, *, lease_seconds=1):
        self.settings = {
            "database_url": database_url,
            "broker_url": broker_url,
            "namespace": namespace,
            "lease_seconds": lease_seconds,
        }
        url = broker_url or database_url
        self.caller = CALLERS[url.partition(":")[0]](url, namespace)
        self.provider = Provider()
        self.steady_provider = Provider()  # Only the cluster form's agents call it.
        self.providers = (self.provider, self.steady_provider)
        self.people_respond = True
        self.workers = []  # Every one that was started, dead or alive.
        self.plans = {}  # By run id.
        self.finished = set()  # Run ids.
        self.events = []  # As they were heard, repeats included.
        self.commands = []  # As (name, body), repeats included.
        self._unsent = defaultdict(list)
        self._answered = set()
        self._interrupted = set()  # Run ids.
        self._tasks = set()

    async def __aenter__(self):
        async with AsyncExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="runkeel-crash-"))
            self.log = Path(folder, "effects.jsonl")
            self.log.touch()
            self.hold_file = Path(folder, agents.HOLD)
            self._db = Database(self.settings["database_url"], size=2)
            stack.push_async_callback(lambda: self._db.close())  # `read_from` may replace it.
            await self._migrate()
            self.settings["model_url"] = stack.enter_context(self.provider).url
            steady_url = stack.enter_context(self.steady_provider).url
            self.settings["env"] = {agents.STEADY_URL: steady_url}
            self._spawn(self._listen())
            self._spawn(self._send())
            self._spawn(complete_jobs(self.log, self.send))
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, kind, error, traceback):
        for worker in self.workers:
            worker.kill()
        for worker in self.workers[-3:] if error else ():
            error.add_note(f"The log of {worker.name} ends:\n{worker.log.read_text()[-1500:]}")
        # Client libraries swallow a cancellation that lands in the wrong place.
        while tasks := [task for task in self._tasks if task.cancel()]:
            await asyncio.wait(tasks, timeout=0.2)
        await self._stack.aclose()

    def start_worker(self, sabotage=None, **settings):
        """Start a worker without waiting for it. `sabotage` is called first, in its process."""
        self.workers.append(ForkedWorker(sabotage, **self.settings | settings).start())
        return self.workers[-1]

    async def wait_until_ready(self, *workers):
        """Wait for these workers to be ready, and return the first."""
        for worker in workers:
            await eventually(lambda worker=worker: asyncio.to_thread(lambda: worker.ready))
        return workers[0]

    def submit(self, *plans):
        for plan in plans:
            self.plans[plan.id] = plan
            self.send("run", plan.request(self.log))

    def send(self, command, *bodies):
        """Queue commands. Each is published again and again until the broker confirms it."""
        self._unsent[command] += (json.dumps(body).encode() for body in bodies)
        self.commands += [(command, body) for body in bodies]

    async def wait_until_sent(self):
        await eventually(lambda: not any(self._unsent.values()))

    def events_named(self, name):
        """Return the `data` of each event of that name so far, repeats included."""
        return [event["data"] for event in self.events if event["type"] == f"runkeel.{name}"]

    def tool_calls(self, tool):
        """Return the lines that one tool has written to the log, one for each attempt."""
        return [line for line in agents.read_log(self.log) if line["tool"] == tool]

    async def sql(self, statement, **values):
        async def execute():
            async with self._db.write() as connection:
                result = await connection.execute(text(statement), values)
                return result.all() if result.returns_rows else None

        return await self._db.retry_while_down(execute)

    async def read_from(self, database_url):
        """Send `sql` to this server from now on. A demoted primary would give old answers."""
        previous, self._db = self._db, Database(database_url, size=2)
        await previous.close()

    async def runs_held(self, worker=None):
        """Return the ids and epoch of the runs that one worker holds, or that any does."""
        return await self.sql(_RUNS_HELD, owner=f"{worker.name if worker else ''}%")

    async def wait_until_quiet(self, silent_seconds=PATIENCE):
        """Wait until every run has ended and nothing is on its way, or until nothing moves."""
        events_heard, last_heard_at = -1, 0
        while not (self.plans.keys() <= self.finished and await self.is_drained()):
            if len(self.events) > events_heard:
                events_heard, last_heard_at = len(self.events), time.monotonic()
            elif time.monotonic() - last_heard_at > silent_seconds:
                return
            await asyncio.sleep(0.05)
        # The refusal of one more command comes after every event that is already published.
        last = {"run_id": "none", "new_run_id": "none", "command_id": str(len(self.events))}
        self.send("retry", last)

        def is_refused():
            refusals = self.events_named("command.rejected")
            return any(data.get("command_id") == last["command_id"] for data in refusals)

        await eventually(is_refused)

    async def evidence(self):
        """Return what has happened outside runkeel so far, for the checker."""
        for task in self._tasks:
            if task.done():
                task.result()
        ledger = await self.sql("SELECT run, ref FROM ledger")
        log = agents.read_log(self.log)
        bill = self.provider.bill + self.steady_provider.bill
        return Evidence(self.plans, self.commands, list(self.events), log, ledger, bill)

    async def verify(self):
        """Wait until all is quiet, assert that no guarantee was broken, and return the evidence."""
        await self.wait_until_quiet()
        evidence = await self.evidence()
        found = violations(evidence)
        assert not found, json.dumps(found, indent=1)[:5000]
        return evidence

    async def _migrate(self):
        await schema.migrate(self._db, self.settings["namespace"])
        await self.sql(agents.LEDGER)
        if self.settings["broker_url"]:
            broker = open_broker(self.settings["broker_url"], self.settings["namespace"])
            await broker.prepare()
            await broker.close()

    async def is_drained(self):
        """Return whether no command or event is still on its way."""
        if any(self._unsent.values()) or await self.caller.backlog():
            return False
        return not await self.sql("SELECT id FROM runkeel_outbox LIMIT 1")

    def _spawn(self, work):
        self._tasks.add(asyncio.create_task(work))

    async def _send(self):
        while True:
            for command, bodies in list(self._unsent.items()):
                with suppress(Exception):
                    if batch := bodies[:_COMMANDS_IN_ONE_TRY]:
                        await asyncio.wait_for(self.caller.publish(command, *batch), 10)
                        del bodies[: len(batch)]
            await asyncio.sleep(0.05)

    async def _listen(self):
        while True:
            with suppress(Exception):
                await self.caller.follow(self._on_event)
            await asyncio.sleep(0.1)

    def _on_event(self, body):
        self.events.append(event := json.loads(body))
        if event["type"] == "runkeel.run.finished":
            self.finished.add(event["subject"])
            if "interrupted_by" in event["data"]:
                self._resolve_after_interrupt(event["subject"])
        elif self.people_respond and event["id"] not in self._answered:
            self._answered.add(event["id"])
            if event["type"] == "runkeel.approval.requested":
                self._spawn(self._decide(event["data"]))
            elif event["type"] == "runkeel.outcome.unknown":
                self._spawn(self._resolve(event["data"]))

    async def _decide(self, asked):
        plan, ref = self.plans[asked["run_id"]], asked["arguments"]["ref"]
        if plan.wishes[ref] == "dither":
            left = datetime.fromisoformat(asked["expires_at"]).timestamp() - time.time()
            await asyncio.sleep(left + random.Random(ref).uniform(-0.2, 0.05))
        self.send("decide", *people.decisions(plan, asked))

    def _resolve_after_interrupt(self, run_id):
        """Look at a run's unknown outcomes again, since it may have ended before their `retry`."""
        self._interrupted.add(run_id)
        for unknown in self.events_named("outcome.unknown"):
            if unknown["run_id"] == run_id:
                self._spawn(self._resolve(unknown))

    async def _resolve(self, unknown):
        # A paused worker may yet act, so the log says nothing until it has been awake a while.
        while any(worker.paused for worker in self.workers):
            await asyncio.sleep(0.5)
        await asyncio.sleep(0.1)
        resolution = people.resolution(unknown, agents.read_log(self.log))
        if resolution["outcome"] == "retry" and unknown["run_id"] in self._interrupted:
            resolution["outcome"] = "failed"
        self.send("resolve", resolution, resolution)
        if unknown["quorum"] > 1 and resolution["outcome"] == "retry":
            self.send("resolve", resolution | {"by": "another operator"})
