"""A schedule that ticks throughout a chaos run, and the runs that it owes."""

import math
import os
import time
from contextlib import suppress
from datetime import UTC, datetime

from runkeel import Schedule
from tests.support.workers import eventually

NAME = "beat"
EVERY_SECONDS = 2
# A worker that is started with this variable declares the schedule.
SWITCH = "TEST_TICKS"


def schedules_of(agent):
    """Return a module's schedules. Every tick is to run, however late."""
    if SWITCH not in os.environ:
        return []
    script = {"name": NAME, "run": NAME, "delay": 0.05, "steps": []}
    policy = {"missed": "all", "overlap": "allow"}
    return [Schedule(NAME, agent=agent, input=script, every=EVERY_SECONDS, **policy)]


async def finish(cluster, since):
    """Return the run ids of the ticks from `since` to now, and pause once they have had time."""
    first = math.ceil(since / EVERY_SECONDS) * EVERY_SECONDS
    owed = [
        f"runkeel:schedule/{NAME}/{datetime.fromtimestamp(tick, UTC):%Y-%m-%dT%H:%M:%SZ}"
        for tick in range(first, int(time.time()) + 1, EVERY_SECONDS)
    ]
    with suppress(AssertionError):  # The checker names those that are lost.
        await eventually(lambda: cluster.finished.issuperset(owed))
    cluster.send("schedule", {"schedule": NAME, "action": "pause"})
    return owed
