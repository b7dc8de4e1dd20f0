"""A pause or a resume that comes at the worst moment, and a resume of many runs."""

import asyncio
import threading

import pytest
from sqlalchemy import func, insert, select

from runkeel import Model, Price, Retryable, Tenant, ToolContext, failpoints, tool
from runkeel.engine.engine import Options
from runkeel.store import keys, pauses, tables, timers
from runkeel.testing import Call, Harness, Reply, ScriptedModel
from tests.support.agents import agent, paying
from tests.support.databases import database_of
from tests.support.replaying import replayed_difference
from tests.support.workers import PATIENCE, eventually


def paying_once():
    return ScriptedModel(lambda talk: "done" if talk.step else Call("pay", cents=5))


def before_the_commit_of(name, harness, step):
    """Take a step just before the first commit of an entry with a kind or a field of this name."""
    commits, done = harness._engine.worker.commits, []
    commit = commits.commit

    async def held_up(append):
        if f'"{name}"' in append.page and not done:
            done.append(None)
            done[0] = await step()
        return await commit(append)

    commits.commit = held_up
    return done


@pytest.mark.parametrize("effect", ["write", "transactional"])
async def test_an_effect_whose_start_is_being_committed_does_not_begin(effect):
    used_keys = []

    @tool(effect=effect, retries=0, key=lambda ctx, args: "invoice 7")
    async def pay(ctx: ToolContext, cents: int) -> str:
        """Pay."""
        used_keys.append(ctx.idempotency_key)
        return "paid"

    async with Harness(agent(pay), paying_once()) as harness:
        pause_ids = before_the_commit_of("began", harness, lambda: harness.pause(tool="pay"))
        run = await harness.run("go")
        assert run.waiting_on == "pause" and not used_keys
        async with database_of(harness).read() as connection:
            assert await keys.pending(connection, run=1) == []

        await harness.resume(pause_ids[0])
        run = await harness.get(run)
        assert [effect.outcome for effect in run.effects] == ["done"] and run.usage.retries == 0
        assert await replayed_difference(harness, run, agent(pay)) is None

    async with Harness(agent(pay), paying_once()) as harness:
        await harness.run("go")
    assert used_keys[0] == used_keys[1]


async def test_a_transactional_tool_that_queues_for_a_connection_does_not_begin():
    paid = []
    async with Harness(agent(paying(paid, effect="transactional")), paying_once()) as harness:
        slots = harness._engine.worker.transaction_slots = asyncio.Semaphore(0)
        run_id = await harness.client.submit("agent", "go")
        await eventually(lambda: slots._waiters)
        await harness.pause(tool="pay")
        slots.release()
        assert (await harness.get(run_id)).waiting_on == "pause" and not paid


async def test_a_transactional_tool_learns_of_pauses_while_no_other_read_can_end():
    paid = []
    async with Harness(agent(paying(paid, effect="transactional")), paying_once()) as harness:
        worker = harness._engine.worker
        slots = worker.transaction_slots = asyncio.Semaphore(0)
        await harness.client.submit("agent", "go")
        await eventually(lambda: slots._waiters)
        # This is held by a read that waits for a connection, when tools have taken the last.
        async with worker.pauses._one_read_at_a_time:
            worker.pauses.note_change()
            slots.release()
            await eventually(lambda: paid)


async def test_a_read_that_queues_for_its_place_does_not_begin():
    paid = []
    async with Harness(agent(paying(paid, effect="read", rate="9/s")), paying_once()) as harness:
        async with (turn := harness._engine.worker.places._one_at_a_time["pay"]):
            run_id = await harness.client.submit("agent", "go")
            await eventually(lambda: turn._waiters)
            await harness.pause(tool="pay")
        assert (await harness.get(run_id)).waiting_on == "pause" and not paid


async def test_a_model_call_that_is_being_reserved_is_not_sent_and_costs_nothing():
    model, tenants = ScriptedModel(["done"]), {"default": Tenant(budget_usd=5)}
    async with Harness(agent(), model, tenants=tenants) as harness:
        pause_ids = before_the_commit_of("reserved", harness, harness.pause)
        run = await harness.run("go")
        assert run.waiting_on == "pause" and not model.requests
        async with database_of(harness).read() as connection:
            budget = (await connection.execute(select(tables.budgets))).one()
        assert (budget.reserved, budget.spent) == (0, 0)

        await harness.resume(pause_ids[0])
        assert (await harness.get(run)).output == "done"
        assert await replayed_difference(harness, run, agent()) is None


@pytest.mark.parametrize("failing", ["model", "tool"])
async def test_a_retry_that_is_withdrawn_and_made_later_counts_once(failing):
    attempts = []

    @tool(effect="write")
    async def pay(cents: int) -> str:
        """Pay."""
        attempts.append(cents)
        if len(attempts) == 1:
            raise Retryable("The bank is busy.")
        return "paid"

    clerk = agent(pay, model=Model("m", price=Price(input=1, output=1), retries=1))
    replies = [Reply(status=500) if failing == "model" else Call("pay", cents=5), "done"]
    async with Harness(clerk, ScriptedModel(lambda talk: replies.pop(0))) as harness:
        pause_ids = before_the_commit_of("retry", harness, harness.pause)
        run = await harness.run("go")
        assert run.waiting_on == "pause"

        await harness.resume(pause_ids[0])
        run = await harness.get(run)
        assert (run.output, run.usage.retries) == ("done", 1)
        assert await replayed_difference(harness, run, clerk) is None


async def test_a_stalled_worker_begins_nothing_once_another_has_confirmed(postgres_url):
    paid, checked, stalled, go_on = [], [], threading.Event(), threading.Event()
    pay = paying(paid, check=lambda ctx, args: checked.append(args))

    def stall_after_the_start(name):
        if name == "commit.after" and checked and not stalled.is_set():
            stalled.set()
            go_on.wait(PATIENCE)  # Its whole event loop stands still.

    async def work():
        async with Harness(agent(pay), paying_once(), database_url=postgres_url) as harness:
            return await harness.run("go")

    async with Harness(agent(name="other"), None, database_url=postgres_url) as other:
        other._engine.worker.pauses._confirms_after = Options().confirms_pauses_after
        failpoints.hook = stall_after_the_start
        working = asyncio.create_task(asyncio.to_thread(asyncio.run, work()))
        try:
            await eventually(stalled.is_set)
            await other.pause(tool="pay")
        finally:
            failpoints.hook = None
            go_on.set()
        assert (await working).waiting_on == "pause" and not paid


async def test_a_run_that_begins_to_wait_just_after_the_resume_is_woken():
    paid = []
    async with Harness(agent(paying(paid)), paying_once()) as harness:
        pause_id = await harness.pause(tool="pay")

        async def resume():
            await harness.client.resume(pause_id, by="ann", wait=PATIENCE)
            await eventually(lambda: harness._engine.worker.pauses.are_settled)

        before_the_commit_of("parked", harness, resume)
        await harness.client.submit("agent", "go")
        await eventually(lambda: paid)


async def test_a_resume_wakes_any_number_of_runs_and_no_others(database_url):
    runs, many = tables.runs, 2 * timers.BATCH + 1
    reasons = [pauses.line_of(2)] * many + [
        pauses.line_of(1),
        pauses.line_of(3),
        "question",
        "key:a",
    ]
    fields = {"tenant": "t", "agent": "elsewhere", "request_hash": "", "version": 2}
    rows = [
        {**fields, "run_id": f"r{at}", "status": "waiting", "waiting_on": reason, "created_at": 0}
        for at, reason in enumerate(reasons)
    ]
    async with Harness(agent(), None, database_url=database_url) as harness:
        pause_ids = [await harness.pause(tenant="*") for _ in range(3)]
        async with database_of(harness).transaction() as connection:
            await connection.execute(insert(runs), rows)
        await harness.resume(pause_ids[1], tenant="*")
        async with database_of(harness).read() as connection:
            by_status = select(runs.c.status, func.count()).group_by(runs.c.status)
            counts = dict((await connection.execute(by_status)).all())
    assert counts == {"queued": many, "waiting": 4}
