"""Whose schedules hold while workers of several versions and fleets share a database."""

import asyncio
from collections import Counter
from contextlib import AsyncExitStack
from datetime import timedelta

import pytest
from sqlalchemy import text

from runkeel.testing import Harness, ScriptedModel
from tests.integration.schedules.helpers import (
    CLERK,
    HOUR,
    MINUTE,
    by_name,
    hourly,
    run_ids,
    script,
    tick,
    worker_of,
)
from tests.support.agents import agent, events_named
from tests.support.databases import database_of

OTHER = agent(name="other")
OLD = [hourly("kept"), hourly("dropped"), hourly("moved", input="Old.")]
NEW = [hourly("kept"), hourly("moved", cron="15 * * * *", input="New.")]


async def test_an_old_worker_brings_nothing_back_even_if_it_restarts(fleet):
    old = await fleet.start(OLD)
    new = await fleet.start(NEW, version="v2")
    await fleet.stop(old)
    await fleet.start(OLD)

    await fleet.live_through(10 * MINUTE, step=timedelta(seconds=100))
    await fleet.jump(40 * MINUTE)

    assert await run_ids(new) == [tick("09:00", "kept"), tick("09:15", "moved")]
    assert set(await by_name(new)) == {"kept", "moved"}


async def test_an_old_worker_that_is_first_back_after_downtime_runs_only_what_is_unchanged(fleet):
    await fleet.start(OLD)
    await fleet.start(NEW, version="v2")
    await fleet.stop()
    await fleet.jump(HOUR)

    old = await fleet.start(OLD)
    await fleet.live_through(4 * MINUTE)
    assert await run_ids(old) == [tick("09:00", "kept")]
    assert (await by_name(old))["moved"].state == "late"

    await fleet.start(NEW, version="v2")
    await fleet.live_through(3 * MINUTE)
    assert await run_ids(old) == [tick("09:00", "kept"), tick("09:15", "moved")]


async def test_an_outage_of_the_whole_fleet_is_not_taken_for_a_rollback(fleet):
    old = await fleet.start(OLD)
    await fleet.stop(await fleet.start(NEW, version="v2"))

    await fleet.jump(10 * MINUTE)

    assert "dropped" not in await by_name(old)


async def test_a_rollback_holds_once_the_newer_workers_are_gone_and_loses_no_tick(fleet):
    await fleet.start(OLD)
    await fleet.start(NEW, version="v2")
    await fleet.jump(28 * MINUTE)
    await fleet.stop()

    old = await fleet.start(OLD)
    await fleet.live_through(6 * MINUTE)

    assert set(await run_ids(old)) == {tick("09:00", name) for name in ("kept", "dropped", "moved")}


async def test_a_new_version_removes_and_adds_again_at_once_and_repeats_no_tick(fleet):
    await fleet.start([], version="before")
    worker = await fleet.start([hourly()], version="added")
    await fleet.jump(31 * MINUTE)

    await fleet.start([], version="removed")
    assert await worker.schedules() == []
    await fleet.start([hourly()], version="added again")

    assert (await by_name(worker))["report"].next_tick == "2040-01-02T10:00:00Z"
    assert await run_ids(worker) == [tick("09:00")]


@pytest.mark.slow
async def test_workers_that_start_together_apply_a_deploy_once(database_url):
    def worker(schedules, version):
        return worker_of(database_url, schedules, version=version)

    names = [f"yearly-{number:03}" for number in range(120)]
    schedules = [hourly(name, cron="0 0 1 1 *") for name in names]
    async with AsyncExitStack() as stack:
        old = await stack.enter_async_context(worker(schedules[:2], "v1"))
        new = [worker(schedules[1:], "v2") for _ in range(2)]
        await asyncio.gather(*map(stack.enter_async_context, new))
        await old.restart()

        assert list(await by_name(old)) == names[1:]
        async with database_of(old).read() as connection:
            kinds = await connection.scalars(text("SELECT kind FROM runkeel_schedule_records"))
            assert Counter(kinds) == {"added": 120, "removed": 1}


async def test_a_deploy_after_downtime_still_runs_the_missed_tick(fleet):
    await fleet.stop(await fleet.start(OLD))
    await fleet.jump(HOUR)

    new = await fleet.start([hourly("kept", input="New."), NEW[1]], version="v2")

    await new.schedules()
    assert await run_ids(new) == [tick("09:00", "kept"), tick("09:15", "moved")]


async def test_fleets_with_different_agents_keep_their_own_schedules(fleet):
    ours = await fleet.start([hourly()])
    theirs = await fleet.start([hourly("sweep", agent="other")], [OTHER])
    await fleet.start([], [agent(name="third")])
    async with Harness(CLERK, ScriptedModel(script), database_url=fleet.url):
        await fleet.jump(HOUR)

    assert set(await run_ids(ours)) == {tick("09:00"), tick("09:00", "sweep")}
    await theirs.client.trigger_schedule("report", "by-hand")
    assert (await ours.get("by-hand")).status == "completed"
    assert events_named(ours, "schedule.skipped") == []


async def test_a_name_passes_to_another_agent_only_when_its_own_has_no_worker(fleet):
    first = await fleet.start([hourly()])
    renamed = await fleet.start([hourly(agent="other")], [OTHER])
    await fleet.live_through(6 * MINUTE)
    assert (await by_name(renamed))["report"].agent == "clerk"

    await fleet.stop(first)
    await fleet.live_through(6 * MINUTE)

    assert (await by_name(renamed))["report"].agent == "other"


async def test_the_schedules_of_a_retired_agent_are_removed_and_come_back_with_it(fleet):
    await fleet.stop(await fleet.start([hourly()]))
    other = await fleet.start([], [OTHER])
    await fleet.jump(timedelta(days=13))
    assert (await by_name(other))["report"].state == "late"

    await fleet.jump(timedelta(days=2))
    await fleet.jump(MINUTE)
    assert await other.schedules() == []

    await fleet.start([hourly()])
    assert (await by_name(other))["report"].state == "active"
