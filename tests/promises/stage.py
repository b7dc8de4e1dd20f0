"""One `Harness` and one database, on which many histories are played, each as a new tenant."""

import asyncio
import itertools
import os
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta

from runkeel import RunkeelError, Tenant
from runkeel.testing import Conversation, Harness, Reply, ScriptedModel
from tests.promises import ticks
from tests.promises.databases import new_database, shift_postgres_clock
from tests.promises.designs import ANNEX, APPROVER, Design, TenantDesign
from tests.promises.program import agents_for
from tests.promises.records import Deployed, Heard, Json, Paused, Rested, Resumed, Sent, TimePassed
from tests.promises.world import Deps, World, read_task

# A harness keeps every event and request, so it is replaced before those slow it down.
_HISTORIES_PER_DATABASE = 200
_PATIENCE_SECONDS = 60
# The harness of this release waits for ever for a run whose agent the worker does not have.
_HANGS_WITHOUT_AGENT = os.environ.get("TEST_RELEASE") == "0.1.0"
_PATIENCE_FOR_A_HANG_SECONDS = 0.5


class Stage:
    """The worker, as its callers and its operator see it. It writes what they see in the log.

    `postgres` is the URL of a server to make databases on. With None they are SQLite files.
    """

    def __init__(self, postgres: str | None) -> None:
        self._postgres = postgres
        self._tenants = (f"tenant{number}" for number in itertools.count())
        self._stack = AsyncExitStack()
        self._harness: Harness | None = None
        self._worlds: dict[str, World] = {}
        self.world: World
        self.design: Design

    @property
    def now(self) -> datetime:
        return datetime.now(UTC) + self._ahead

    async def begin(self, design: Design, limits: TenantDesign) -> None:
        """Start a history."""
        if len(self._worlds) >= _HISTORIES_PER_DATABASE:
            await self.close()
        # Only on SQLite does the harness skip the pauses that an outage brings.
        self.world = World(next(self._tenants), limits, has_outages=self._postgres is None)
        self._worlds[self.world.tenant] = self.world
        if self._harness is None:
            await self._open(design)
        await self.deploy(design)

    async def close(self) -> None:
        """Drop the worker and its database. The next history gets new ones."""
        if self._harness:
            await self._end_threads()
        await self._stack.aclose()
        self._harness = None
        self._worlds.clear()

    async def deploy(self, design: Design) -> None:
        """Cut off the worker, with all that it is doing, and start one that has this design."""
        await self._end_threads()
        await self._harness.restart(agents_for(design))
        self.design = design
        self.world.log.append(Deployed(design, self.world.limits))

    async def deploy_schedules(self, schedules) -> None:
        """Deploy the same agents with other schedules, which later deploys keep."""
        await self._end_threads()
        await self._harness.restart(schedules=schedules)
        self.world.log.append(Deployed(self.design, self.world.limits))

    async def wake_slow_threads(self, *, go_on: bool) -> None:
        while self.world.slow_threads:
            await self.world.slow_threads.pop().wake(goes_on=go_on)

    async def _end_threads(self) -> None:
        self._deps.is_gone = True
        await self.wake_slow_threads(go_on=False)

    async def send(self, command: str, **fields) -> None:
        fields["command_id"] = f"{self.world.tenant}-{len(self.world.log)}"
        sent, log = Sent(command, fields), self.world.log
        # Its effects may come before it returns, but it is certain to hold only afterwards.
        stops_runs = command in ("cancel", "erase")
        if not stops_runs:
            log.append(sent)
        await self._harness.client.send(command, fields, tenant=self.world.tenant)
        if stops_runs:
            log.append(sent)
        if command == "erase":
            self._erasures.add(fields["command_id"])

    async def pause(self, **target: str) -> None:
        pause_id = await self._harness.pause(tenant=self.world.tenant, **target)
        self.world.log.append(Paused(pause_id, **target))

    async def resume(self, pause_id: str) -> None:
        self.world.log.append(Resumed(pause_id))
        await self.send("resume", pause_id=pause_id, by=APPROVER)

    async def pass_time(self, duration: timedelta) -> None:
        self._ahead += duration
        self.world.log.append(TimePassed(duration))
        if self._postgres is None:
            await self._within_patience(self._harness.advance(duration))
            return
        self._shifted += duration
        await shift_postgres_clock(self._url, self._shifted)
        await self.deploy(self.design)  # A worker reads the database's clock when it starts.

    async def rest(self) -> None:
        """Wait until nothing can go further, or until a call is held for a mishap."""
        in_time = await self._within_patience(self._run_until_idle())
        self._listen()
        if not self.world.held.done():
            self.world.log.append(Rested(self.now, in_time))

    async def _within_patience(self, work) -> bool | None:
        task = asyncio.ensure_future(work)
        may_hang = _HANGS_WITHOUT_AGENT and ANNEX not in self.design.agents
        patience = _PATIENCE_FOR_A_HANG_SECONDS if may_hang else _PATIENCE_SECONDS
        await asyncio.wait(
            [task, self.world.held], timeout=patience, return_when=asyncio.FIRST_COMPLETED
        )
        if task.done():
            task.result()
            return True
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
        return None if may_hang else False

    async def _run_until_idle(self) -> None:
        """Wait for the harness, and for erasures and threads' late results, which it does not."""
        has_threads = any(tool.kind == "slow" for tool in self.design.tools)
        while True:
            was_erasing, heard_before = bool(self._erasures), self._events_heard
            try:
                await self._harness.get("none")
            except RunkeelError as error:
                if "there is no run" not in str(error):
                    raise
            self._listen()
            if self._erasures:
                await asyncio.sleep(0.01)
            elif not was_erasing and not (has_threads and self._events_heard > heard_before):
                return

    def _listen(self) -> None:
        live = getattr(self._harness, "live", [])  # Release 0.1.0 has none.
        for message in live[self._live_heard :]:
            if message.name == "text.delta":
                heard = Heard(message.name, message.id, message.data)
                self._worlds[message.data["tenant"]].log.append(heard)
        self._live_heard = len(live)
        events = self._harness.events
        for event in events[self._events_heard :]:
            data: Json = event.data
            self._worlds[data["tenant"]].log.append(Heard(event.name, event.id, data))
            if event.name in ("data.erased", "command.rejected"):
                self._erasures.discard(data.get("command_id"))
            # The harness also moves the clock on by itself, past the pause before a retry.
            self._ahead = max(self._ahead, datetime.fromisoformat(event.time) - datetime.now(UTC))
        self._events_heard = len(events)

    async def _open(self, design: Design) -> None:
        self._events_heard = self._live_heard = 0
        self._erasures: set[str] = set()
        self._ahead = self._shifted = timedelta()
        self._url = await self._stack.enter_async_context(new_database(self._postgres))
        harness = Harness(
            agents_for(design),
            ScriptedModel(self._reply),
            tenants=self._tenant,
            lifespan=self._lifespan,
            database_url=self._url,
        )
        self._harness = await self._stack.enter_async_context(harness)

    @asynccontextmanager
    async def _lifespan(self):
        self._deps = Deps(self._worlds)
        yield self._deps

    def _tenant(self, name: str) -> Tenant:
        limits = self._worlds[name].limits
        return Tenant(budget_usd=limits.budget_usd, max_concurrency=limits.max_concurrency)

    async def _reply(self, conversation: Conversation):
        if conversation.input == ticks.INPUT:
            return Reply(text="Done.", input_tokens=1, output_tokens=1)
        tenant, job, task, step = read_task(conversation)
        return await self._worlds[tenant].provider.reply(conversation, job, task, step)
