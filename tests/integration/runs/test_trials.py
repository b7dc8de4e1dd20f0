"""What goes on in a worker while a run that is suspected of killing workers is on trial."""

import asyncio
from dataclasses import replace
from unittest.mock import AsyncMock

import pytest
from sqlalchemy import select, update

from runkeel import Agent, Limits, ToolContext, tool
from runkeel.core.actions import RunReads
from runkeel.core.times import SECOND
from runkeel.engine.run import trials
from runkeel.engine.worker import quarantine
from runkeel.engine.worker.scheduler import Scheduler
from runkeel.store import suspicion, tables
from runkeel.store.suspicion import Suspicion
from runkeel.testing import Call
from tests.support.databases import database_of
from tests.support.workers import eventually

runs = tables.runs.c


class Shop:
    """An agent that calls the tool which its input names. `suspicious` waits to be released."""

    def __init__(self):
        self.log = []
        self.released = asyncio.Event()

        @tool(effect="read")
        async def suspicious() -> str:
            self.log.append("suspicious")
            await self.released.wait()
            return "harmless"

        @tool(effect="read")
        async def look() -> str:
            return "seen"

        async def check(ctx: ToolContext, args):
            self.log.append("check")

        @tool(check=check)
        async def mail() -> str:
            self.log.append("mail")
            return "sent"

        self.agent = Agent(name="shop", model="gpt-5.4-mini", tools=[suspicious, look, mail])

    @staticmethod
    def script(request):
        return "Done." if request.results else Call(request.input)


async def set_columns(harness, **values):
    async with database_of(harness).write() as connection:
        await connection.execute(update(tables.runs).values(**values))


async def select_one(harness, column, run_id="suspect"):
    async with database_of(harness).read() as connection:
        return await connection.scalar(select(column).where(runs.run_id == run_id))


@pytest.fixture
async def in_trial(start_on_sqlite, monkeypatch):
    """A harness and its shop, with the run `suspect` in the middle of a trial."""
    monkeypatch.setattr(quarantine, "_BRIEF_SECONDS", 3600)
    shop = Shop()
    harness = await start_on_sqlite(shop.agent, shop.script)
    await harness.client.submit("shop", "suspicious", run_id="suspect")
    await eventually(lambda: shop.log)
    await set_columns(harness, crashes=Suspicion.ONE_LAPSE)
    await harness.restart()
    await eventually(lambda: len(shop.log) == 2)
    return harness, shop


async def test_only_writes_wait_for_a_trial_and_their_guards_are_still_asked_last(in_trial):
    harness, shop = in_trial
    assert await select_one(harness, runs.alone)

    await harness.client.submit("shop", "mail", run_id="writer")
    await eventually(lambda: harness._engine.worker.quarantine._waiting)
    reader = await harness.client.run("shop", "look")
    assert reader.status == "completed"
    assert "mail" not in shop.log

    shop.log.clear()
    shop.released.set()
    assert (await harness.client.result("writer")).status == "completed"
    assert shop.log == ["check", "mail"]
    await harness.client.result("suspect")
    assert await select_one(harness, runs.crashes) == Suspicion.NONE


async def test_a_write_that_waits_for_a_trial_can_be_cancelled(in_trial):
    harness, shop = in_trial
    await harness.client.submit("shop", "mail", run_id="writer")
    await eventually(lambda: harness._engine.worker.quarantine._waiting)

    await harness.client.cancel("writer", wait=60)
    assert "mail" not in shop.log


async def test_a_run_that_waited_for_its_turn_is_given_back_in_a_drain(
    start_on_sqlite, monkeypatch
):
    """Two that each went to the back of the line would pass the turn to and fro for ever."""
    activity_of = trials.activity_of
    monkeypatch.setattr(
        trials,
        "activity_of",
        lambda action, rules, _: activity_of(action, rules, Suspicion.ONE_CRASH),
    )
    shop = Shop()
    harness = await start_on_sqlite(shop.agent, shop.script)
    engine = harness._engine
    line = engine.worker.quarantine
    with line.turn(quarantine.Activity.LAST_TRIAL):
        for run_id in ("one", "two"):
            await harness.client.submit("shop", "look", run_id=run_id)
        await eventually(lambda: len(line._waiting) == 2)
        engine.worker.draining = True

    await eventually(lambda: not engine.scheduler.tasks)
    assert await select_one(harness, runs.status, "one") == "queued"


@pytest.mark.parametrize("at_its_start", [True, False])
async def test_an_outage_around_a_trial_is_not_working_time(
    start_on_sqlite, monkeypatch, at_its_start
):
    shop = Shop()
    harness = await start_on_sqlite(
        replace(shop.agent, limits=Limits(max_seconds=600)), shop.script
    )
    set_on_trial, outages = suspicion.set_on_trial, []

    async def after_an_outage(connection, run, epoch, on_trial):
        if on_trial is at_its_start and not outages:
            outages.append(run)
            database_of(harness).clock.advance(3600 * SECOND)
            raise ConnectionError
        return await set_on_trial(connection, run, epoch, on_trial)

    def reads_on_trial(action, rules, suspected):
        return quarantine.Activity.SHARED_TRIAL if isinstance(action, RunReads) else None

    monkeypatch.setattr(suspicion, "set_on_trial", after_an_outage)
    monkeypatch.setattr(trials, "activity_of", reads_on_trial)
    monkeypatch.setattr(Scheduler, "_take_over", AsyncMock())  # The clock's leap lapses the lease.
    assert (await harness.client.run("shop", "look")).status == "completed"
    assert outages


async def test_only_a_lapse_during_a_trial_leads_towards_a_verdict(start):
    shop = Shop()
    harness = await start(shop.agent, shop.script)
    await harness.run("look", run_id="suspect")

    after = {}
    for on_trial in (False, True):
        after[on_trial] = []
        for before in Suspicion:
            await set_columns(harness, crashes=before, alone=on_trial)
            after[on_trial].append(await select_one(harness, suspicion.AFTER_A_LAPSE))
    assert after == {False: [1, 2, 3, 3, 4, 5, 6], True: [4, 4, 4, 4, 5, 6, 6]}
