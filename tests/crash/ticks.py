"""A schedule that ticks throughout a chaos run, and the runs that it owes."""

import math
import time
from contextlib import suppress
from datetime import UTC, datetime
from importlib import import_module

from runkeel import Schedule
from tests.support.workers import eventually

NAME = "beat"
EVERY_SECONDS = 2


def declare(module_name, agent_name):
    """Give a module of agents the schedule. Every tick is to run, however late."""
    module = import_module(module_name)
    agent = getattr(module, agent_name)
    script = {"name": NAME, "run": NAME, "delay": 0.05, "steps": []}
    policy = {"missed": "all", "overlap": "allow"}
    module.schedules = [Schedule(NAME, agent=agent, input=script, every=EVERY_SECONDS, **policy)]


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
