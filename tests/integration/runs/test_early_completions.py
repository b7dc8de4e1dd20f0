"""A `complete` that comes before its call is known to be deferred, or that no call claims."""

import asyncio
import random

import pytest
from sqlalchemy import select

from runkeel import Rejected, Retryable
from runkeel.store import tables
from tests.support.agents import events_named, tool_results
from tests.support.databases import database_of
from tests.support.jobs import (
    NO_SUCH_KEY,
    Service,
    export_once,
    never_returns,
    rejections,
)
from tests.support.replaying import replayed_difference
from tests.support.workers import eventually


@pytest.mark.parametrize("effect", ["write", "read"])
@pytest.mark.slow
async def test_a_completion_may_come_before_the_tool_returns(start, effect):
    async def complete_at_once(ctx):
        for result in ("early", "early", "other"):
            await harness.client.complete(ctx.idempotency_key, result)

    harness = await start(Service(complete_at_once).agent(effect=effect), export_once)
    run = await harness.run("go")
    assert (run.status, tool_results(harness)) == ("completed", ["early"])
    assert rejections(harness) == ["too_late"]


@pytest.mark.parametrize("comes", ["before the crash", "after the crash"])
async def test_a_completion_settles_a_call_that_was_cut_off(start, comes):
    service = Service(never_returns)
    exporter = service.agent()
    harness = await start(exporter, export_once)
    run_id = await harness.client.submit("agent", "go")
    await eventually(lambda: service.jobs)
    if comes == "before the crash":
        await harness.client.complete(service.jobs[0], "file")
    await harness.restart()
    run = await harness.complete(await harness.get(run_id), "file", idempotency_key=service.jobs[0])
    assert (run.status, run.state["files"], len(service.jobs)) == ("completed", ["file"], 1)
    assert len(events_named(harness, "outcome.unknown")) == (comes == "after the crash")
    assert await replayed_difference(harness, run, exporter) is None


@pytest.mark.slow
async def test_an_early_completion_settles_a_call_whose_run_ends_meanwhile(start):
    async def complete_cancel_and_break(ctx):
        await harness.client.complete(ctx.idempotency_key, "file")
        await harness.client.cancel(ctx.run_id)
        raise ConnectionResetError

    harness = await start(Service(complete_cancel_and_break).agent(), export_once)
    run = await harness.run("go", session_id="s")
    assert (run.status, run.unknowns) == ("cancelled", [])
    assert (await harness.run("hi", session_id="s")).state["files"] == ["file"]


@pytest.mark.slow
async def test_a_completion_spares_a_call_its_next_attempt(start_on_sqlite):
    async def lose_the_answer_and_then_be_busy(ctx):
        raise ConnectionResetError if len(service.jobs) == 1 else Retryable("busy", after=600)

    async def is_waiting():
        async with database_of(harness).read() as connection:
            return await connection.scalar(select(tables.runs.c.waiting_on))

    service = Service(lose_the_answer_and_then_be_busy)
    exporter = service.agent(effect="idempotent")
    harness = await start_on_sqlite(exporter, export_once)
    run_id = await harness.client.submit("agent", "go")
    await eventually(is_waiting)
    await harness.client.complete(service.jobs[0], "file", wait=20)
    run = await harness.get(run_id)
    assert (run.state["files"], len(service.jobs)) == (["file"], 2)
    assert await replayed_difference(harness, run, exporter) is None


async def test_an_unknown_key_or_another_tenants_is_refused(start):
    service = Service()
    harness = await start(service.agent(), export_once)
    run = await harness.run("go", tenant="acme")
    for key, tenant in [(NO_SUCH_KEY, "acme"), (service.jobs[0], "other")]:
        with pytest.raises(Rejected, match="no call of this tenant") as refusal:
            await harness.client.complete(key, "file", tenant=tenant, wait=20)
        assert refusal.value.code == "unknown_call"
    assert len((await harness.get(run)).deferred) == 1


async def test_a_completion_for_a_call_that_never_defers_is_refused_in_the_end(start_on_sqlite):
    async def complete_and_answer(ctx):
        await harness.client.complete(ctx.idempotency_key, "from the service")
        return "from the tool"

    harness = await start_on_sqlite(Service(complete_and_answer).agent(), export_once)
    await harness.run("go")
    await harness.advance(60)
    assert (tool_results(harness), rejections(harness)) == (["from the tool"], ["unknown_call"])


@pytest.mark.parametrize("rejected_first", [False, True])
async def test_an_erasure_removes_a_completion_that_no_call_claimed(
    start_on_sqlite, rejected_first
):
    async def complete_and_answer(ctx):
        await harness.client.complete(ctx.idempotency_key, "12 Elm Street")
        return "from the tool"

    async def stored():
        async with database_of(harness).read() as connection:
            kept = (select(tables.completions), select(tables.dead_letters))
            return repr([(await connection.execute(query)).all() for query in kept])

    harness = await start_on_sqlite(Service(complete_and_answer).agent(), export_once)
    await harness.run("go", data_subject="ann")
    if rejected_first:
        await harness.advance(60)
    assert "12 Elm Street" in await stored()
    assert (await harness.client.erase(data_subject="ann", wait=20))["dead_letters"] == 1
    assert "12 Elm Street" not in await stored()


@pytest.mark.slow
async def test_completions_that_race_with_their_calls_each_settle_their_own(start):
    chance, senders = random.Random(15), []

    async def complete_soon(key):
        await asyncio.sleep(chance.uniform(0, 0.02))
        sends = (harness.client.complete(key, key) for _ in range(chance.randint(1, 2)))
        await asyncio.gather(*sends)

    async def start_the_job(ctx):
        senders.append(asyncio.create_task(complete_soon(ctx.idempotency_key)))
        await asyncio.sleep(chance.uniform(0, 0.02))

    service = Service(start_the_job)
    harness = await start(service.agent(), export_once)
    run_ids = [await harness.client.submit("agent", "go") for _ in range(12)]
    await eventually(lambda: len(senders) == len(run_ids))
    await asyncio.gather(*senders)
    files = [file for each in run_ids for file in (await harness.get(each)).state["files"]]
    assert (sorted(files), rejections(harness)) == (sorted(service.jobs), [])
