"""What the tests of schedules share."""

from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta

from sqlalchemy import text

from runkeel import Schedule, tool
from runkeel.core.times import SECOND, micros
from runkeel.definitions.deployment import Deployment
from runkeel.definitions.schedule_set import ScheduleSet
from runkeel.store.clock import Clock
from runkeel.testing import Call, Harness, ScriptedModel
from tests.support.agents import agent
from tests.support.databases import database_of

HOUR = timedelta(hours=1)
MINUTE = timedelta(minutes=1)
# Half past, so that no hourly tick is near.
START = datetime(2040, 1, 2, 8, 30, tzinfo=UTC)


@tool(effect="idempotent", approval=True)
def pay() -> str:
    """Pay."""
    return "paid"


CLERK = agent(pay, name="clerk")


def script(asked):
    """Ask for an approval if the input is "pay", and otherwise answer at once."""
    return Call("pay") if asked.input == "pay" and not asked.results else "Done."


def hourly(name="report", **options):
    timing = {} if "cron" in options else {"every": HOUR}
    return Schedule(name, **{"agent": "clerk", "input": "Report.", **timing, **options})


def tick(time, name="report", day="2040-01-02"):
    return f"runkeel:schedule/{name}/{day}T{time}:00Z"


async def run_ids(worker):
    async with database_of(worker).read() as connection:
        query = text("SELECT run_id FROM runkeel_runs WHERE status != 'expected' ORDER BY id")
        return list(await connection.scalars(query))


async def by_name(worker):
    return {schedule.name: schedule for schedule in await worker.schedules()}


def worker_of(url, schedules, agents=(CLERK,), *, version="v1", script=script, tenants=None):
    """Return a worker of a module with these schedules, whose source is `version`."""
    worker = Harness(agents, ScriptedModel(script), database_url=url)
    worker._deployment = Deployment(agents, tenants, schedules=ScheduleSet(schedules, version))
    return worker


class Fleet:
    """Workers on one SQLite file, each a `Harness`, with one clock that the test moves."""

    def __init__(self, url, patch):
        self.url = url
        self.clock = Clock()
        self.clock.advance(micros(START) - self.clock())
        patch.setattr("runkeel.store.database.Clock", lambda: self.clock)
        self._running = {}

    async def start(self, schedules, agents=(CLERK,), **options):
        worker = worker_of(self.url, schedules, agents, **options)
        stack = AsyncExitStack()
        self._running[await stack.enter_async_context(worker)] = stack
        return worker

    async def stop(self, *workers):
        for worker in workers or list(self._running):
            await worker._engine.stop(grace_seconds=0)
            await self._running.pop(worker).aclose()

    async def jump(self, span):
        """Move the clock in one step, which to a schedule is downtime."""
        self.clock.advance(int(span.total_seconds() * SECOND))
        for worker in self._running:
            await worker.schedules()

    async def live_through(self, span, step=MINUTE):
        for _ in range(span // step):
            await self.jump(step)
