"""A harness goes by the database's time from the moment that its worker has started."""

import math
from datetime import timedelta

from runkeel import Schedule
from runkeel.engine.worker import scheduler
from runkeel.testing import Harness, ScriptedModel
from tests.promises.databases import new_database, shift_postgres_clock
from tests.support.agents import agent, events_named


async def test_a_tick_that_fell_due_before_a_restart_is_waited_for(postgres_url, monkeypatch):
    # As if the new worker's scheduler had not yet got round to reading the time.
    monkeypatch.setattr(scheduler, "_SET_CLOCK_SECONDS", math.inf)
    daily = Schedule("daily", agent="agent", input="go", every=timedelta(days=1))
    model = ScriptedModel(lambda _: "done")
    async with (
        new_database(postgres_url) as url,
        Harness(agent(), model, schedules=[daily], database_url=url) as harness,
    ):
        await shift_postgres_clock(url, timedelta(days=1))
        await harness.restart()
        await harness.schedules()
        assert events_named(harness, "run.finished")
