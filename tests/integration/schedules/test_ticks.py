"""What a schedule's ticks start, and what people can do to a schedule."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise

import pytest

from runkeel import Rejected, Tenant, ToolContext, tool
from runkeel.core.schedules import ScheduleKey
from runkeel.engine.worker import retention
from runkeel.store import schedule_listings
from runkeel.testing import Call, Harness, ScriptedModel
from tests.integration.schedules.helpers import (
    CLERK,
    HOUR,
    MINUTE,
    by_name,
    hourly,
    run_ids,
    script,
    tick,
)
from tests.support.agents import agent, events_named
from tests.support.databases import database_of
from tests.support.replaying import replayed_difference
from tests.support.workers import PATIENCE, eventually


async def record_of(worker, name="report"):
    async with database_of(worker).read() as connection:
        return await schedule_listings.history(connection, ScheduleKey("default", name))


async def test_a_tick_starts_an_ordinary_run_with_the_schedules_fields(fleet):
    seen = []

    @tool(effect="read")
    def look(ctx: ToolContext) -> str:
        """Look."""
        seen.append((ctx.run_id, ctx.tenant, ctx.context))
        return "ok"

    clerk = agent(look, name="clerk")
    fields = {"tenant": "acme", "context": {"shop": 7}, "metadata": {"team": "ap"}}
    morning = hourly(cron="0 10 * * MON", timezone="Europe/Berlin", batch="b", priority=5, **fields)
    worker = await fleet.start([morning], [clerk], script=[Call("look"), "Done."])
    assert (await by_name(worker))["report"].next_tick == "2040-01-02T09:00:00Z"

    await fleet.jump(HOUR)

    assert seen == [(tick("09:00"), "acme", {"shop": 7})]
    [finished] = events_named(worker, "run.finished")
    assert (finished["output"], finished["metadata"]) == ("Done.", {"team": "ap"})
    assert finished["batch"] == "b"
    listed = (await by_name(worker))["report"]
    assert (listed.next_tick, listed.last_run_status) == ("2040-01-09T09:00:00Z", "completed")
    run = await worker.get(tick("09:00"), tenant="acme")
    assert await replayed_difference(worker, run, clerk) is None


async def test_workers_that_race_start_one_run_for_each_tick(database_url):
    often = hourly(every=timedelta(seconds=1), missed="all", overlap="allow")
    async with AsyncExitStack() as stack:
        for _ in range(3):
            worker = Harness(
                CLERK, ScriptedModel(script), schedules=[often], database_url=database_url
            )
            await stack.enter_async_context(worker)

        async def three_ticks():
            return len(ids := await run_ids(worker)) >= 3 and ids

        ids = await eventually(three_ticks)
        assert [entry.kind for entry in await record_of(worker)] == ["added"]

    times = [datetime.fromisoformat(run_id.rpartition("/")[2]) for run_id in ids]
    assert {later - earlier for earlier, later in pairwise(times)} == {timedelta(seconds=1)}


@pytest.mark.parametrize(
    ("missed", "started", "dropped_until"),
    [
        ("latest", ["11:00"], "10:00"),
        ("all", ["09:00", "10:00", "11:00"], None),
        ("skip", [], "11:00"),
    ],
)
async def test_the_ticks_that_run_after_downtime(fleet, missed, started, dropped_until):
    await fleet.stop(await fleet.start([hourly(missed=missed)]))
    await fleet.jump(3 * HOUR)

    worker = await fleet.start([hourly(missed=missed)])

    assert (await by_name(worker))["report"].next_tick == "2040-01-02T12:00:00Z"
    assert await run_ids(worker) == [tick(time) for time in started]
    dropped = [
        (event["reason"], event["first_tick"][11:16], event["last_tick"][11:16])
        for event in events_named(worker, "schedule.skipped")
    ]
    assert dropped == ([("missed", "09:00", dropped_until)] if dropped_until else [])
    await fleet.jump(30 * MINUTE)
    assert (await run_ids(worker))[-1] == tick("12:00")


async def test_ticks_are_skipped_while_the_last_run_is_open(fleet):
    worker = await fleet.start([hourly(input="pay"), hourly("free", input="pay", overlap="allow")])

    await fleet.live_through(3 * HOUR, HOUR)

    assert [each for each in await run_ids(worker) if "report" in each] == [tick("09:00")]
    assert len([each for each in await run_ids(worker) if "free" in each]) == 3
    assert (await by_name(worker))["report"].state == "skipping"
    _, skipped = await record_of(worker)
    assert (skipped.at[11:16], skipped.until[11:16]) == ("10:00", "11:00")
    assert (skipped.kind, skipped.run_id) == ("overlap", tick("09:00"))
    with pytest.raises(Rejected, match="is still open"):
        await worker.trigger_schedule("report")

    await worker.cancel(await worker.get(tick("09:00")))
    await fleet.jump(HOUR)
    assert (await by_name(worker))["report"].last_run_id == tick("12:00")
    assert (await by_name(worker))["report"].state == "active"


async def test_missed_ticks_that_are_all_made_up_for_run_one_at_a_time(fleet):
    worker = await fleet.start([hourly(input="pay", missed="all")])

    await fleet.jump(2 * HOUR)
    assert await run_ids(worker) == [tick("09:00")]
    await worker.approve(await worker.get(tick("09:00")))

    assert await run_ids(worker) == [tick("09:00"), tick("10:00")]


async def test_a_retry_of_the_last_run_counts_as_open(fleet):
    worker = await fleet.start(
        [hourly(limits={"max_steps": 1})], script=[Call("nothing"), Call("pay")]
    )
    await fleet.jump(HOUR)
    await worker.client.retry(tick("09:00"), "again", limits={"max_steps": 5})
    assert (await worker.get("again")).status == "waiting"

    await fleet.jump(HOUR)

    assert [event["open_run_id"] for event in events_named(worker, "schedule.skipped")] == ["again"]


async def test_a_deadline_keeps_one_stuck_run_from_holding_up_the_rest(fleet):
    worker = await fleet.start([hourly(input="pay", deadline=20 * MINUTE)])

    await fleet.live_through(90 * MINUTE, 30 * MINUTE)

    assert (await worker.get(tick("09:00"))).error.code == "deadline"
    assert (await worker.get(tick("10:00"))).status == "waiting"


async def test_a_tick_is_not_repeated_once_its_run_is_erased_or_purged(fleet):
    worker = await fleet.start([hourly(data_subject="ann", session_id="s")])
    await fleet.jump(HOUR)
    counts = await worker.client.erase(data_subject="ann", wait=PATIENCE)
    await fleet.jump(HOUR)
    await fleet.jump(MINUTE)
    assert counts["runs"] == await retention.purge(database_of(worker), seconds=1) == 1

    await worker.restart()
    await fleet.jump(HOUR)

    assert await run_ids(worker) == [tick("09:00"), tick("10:00"), tick("11:00")]


async def test_a_cancel_that_comes_before_a_tick_stops_only_that_run(fleet):
    worker = await fleet.start([hourly()])
    await worker.client.cancel(tick("09:00"))

    await fleet.live_through(90 * MINUTE, 30 * MINUTE)

    assert [each["status"] for each in events_named(worker, "run.finished")] == [
        "cancelled",
        "completed",
    ]


async def test_limits_budgets_and_dry_runs_hold_for_ticks(fleet):
    schedules = [
        hourly("capped", limits={"max_cost_usd": "0.000001"}),
        hourly("poor", tenant="poor"),
        hourly("dry", input="pay", dry_run=True),
    ]
    tenants = {"default": Tenant(), "poor": Tenant(budget_usd=0)}
    worker = await fleet.start(schedules, tenants=tenants)

    await fleet.jump(HOUR)

    assert (await worker.get(tick("09:00", "capped"))).error.code == "max_cost"
    assert (await worker.get(tick("09:00", "poor"), tenant="poor")).error.code == "tenant_budget"
    [effect] = (await worker.get(tick("09:00", "dry"))).effects
    assert effect.outcome != "done"


async def test_whoever_requested_a_schedule_cannot_approve_its_runs(fleet):
    worker = await fleet.start([hourly(input="pay", requested_by="ann")])
    await fleet.jump(HOUR)
    run = await worker.get(tick("09:00"))

    with pytest.raises(Rejected):
        await worker.approve(run, by="ann")
    assert (await worker.approve(run, by="bo")).status == "completed"


async def test_a_refused_tick_is_seen_and_does_not_stop_later_ones(fleet):
    tenants = {}
    worker = await fleet.start([hourly()], tenants=tenants.get)

    await fleet.jump(HOUR)

    [event] = events_named(worker, "schedule.skipped")
    assert (event["reason"], event["error"]["code"]) == ("refused", "unknown_tenant")
    assert (await by_name(worker))["report"].state == "refused"
    assert (await record_of(worker))[-1].reason.startswith("unknown_tenant: ")
    tenants["default"] = Tenant()
    await fleet.jump(HOUR)
    assert await run_ids(worker) == [tick("10:00")]


async def test_a_pause_outlasts_a_deploy_and_its_ticks_are_not_made_up_for(fleet):
    worker = await fleet.start([hourly(missed="all")])
    await worker.pause_schedule("report")
    await worker.restart(schedules=[hourly(missed="all", every=HOUR / 2)])
    await fleet.jump(2 * HOUR + MINUTE)
    listed = (await by_name(worker))["report"]
    assert (listed.state, listed.next_tick) == ("paused", None)

    await worker.resume_schedule("report")
    await fleet.jump(HOUR / 2)

    assert await run_ids(worker) == [tick("11:00")]


async def test_commands_are_on_the_record_and_a_repeat_changes_nothing(database_url):
    yearly = hourly(cron="0 0 1 1 *")
    async with Harness(
        CLERK, ScriptedModel(script), schedules=[yearly], database_url=database_url
    ) as worker:
        client = worker.client
        pause = {"schedule": "report", "action": "pause", "command_id": "c1", "by": "ann"}
        await client.send("schedule", pause | {"reason": "audit\x00"}, wait=PATIENCE)
        trigger = {"by": "bo", "wait": PATIENCE}
        await asyncio.gather(*(client.trigger_schedule("report", "now", **trigger) for _ in "ab"))
        await worker.resume_schedule("report")
        await client.send("schedule", pause, wait=PATIENCE)

        assert (await worker.get("now")).output == "Done."
        assert await run_ids(worker) == ["now"]
        assert (await by_name(worker))["report"].state == "active"
        assert [(each.kind, each.by, each.reason) for each in await record_of(worker)] == [
            ("added", None, None),
            ("paused", "ann", "audit\x00"),
            ("triggered", "bo", None),
            ("resumed", "tester", None),
        ]
        async with database_of(worker).read() as connection:
            [counted] = await schedule_listings.counts(connection)
        assert (counted.agent, counted.state, counted.number) == ("clerk", "active", 1)
        await worker.run("Hello.", run_id="taken")
        for code, refused in {
            "unknown_schedule": lambda: worker.pause_schedule("report", tenant="other"),
            "run_id_conflict": lambda: client.trigger_schedule("report", "taken", **trigger),
            "invalid_command": lambda: client.trigger_schedule("report", tick("09:00")),
        }.items():
            with pytest.raises(Rejected) as raised:
                await refused()
            assert raised.value.code == code


async def test_a_harness_keeps_its_schedules_through_a_restart_with_new_agents():
    daily = hourly(agent=CLERK, every=24 * HOUR)
    async with Harness(CLERK, ScriptedModel(script), schedules=[daily]) as worker:
        await worker.restart(replace(CLERK, instructions="Be brief."))
        await worker.advance(24 * HOUR)

        assert (await by_name(worker))["report"].last_run_status == "completed"
