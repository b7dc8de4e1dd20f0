"""What `runkeel worker` serves while it has nothing to do but keep sleeping runs and schedules."""

from datetime import UTC, datetime, timedelta

from runkeel import Agent, Schedule, Sleep, tool
from tests.benchmarks.task import INSTRUCTIONS, MODEL, SCHEDULES, record


@tool(effect="read")
async def lookup(key: str) -> Sleep:
    """Return the record stored under a key, in three days."""
    return Sleep(timedelta(days=3), result=record(key))


sleeper = Agent(name="sleeper", model=MODEL, instructions=INSTRUCTIONS, tools=[lookup])

# Each ticks daily, at an hour that is far from now.
_HOUR = (datetime.now(UTC).hour + 12) % 24
schedules = [
    Schedule(f"daily-{number}", agent=sleeper, input="unused", cron=f"{number % 60} {_HOUR} * * *")
    for number in range(SCHEDULES)
]
