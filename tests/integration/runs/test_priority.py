"""Who gets the next slot. Each test counts the runs that go first, and none is timed."""

import asyncio
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import select

from runkeel import Tenant
from runkeel.messages.reading import Rejected, read_command
from runkeel.store import runs, tables
from runkeel.testing import Call
from tests.support.agents import agent, events_named, paying
from tests.support.databases import database_of
from tests.support.workers import eventually


class Desk:
    """A worker with one slot, and the inputs of its model calls, in order.

    The input `hold` keeps the slot until `finish`. One that names a tool calls it.
    """

    def __init__(self):
        self.order = []
        self._is_held = asyncio.Event()
        self._may_go_on = asyncio.Event()

    async def open(self, start, **options):
        clerk = agent(paying([], approval=True), name="clerk")
        agents = [agent(clerk, name="boss"), clerk, agent(name="other")]
        self.harness = await start(agents, self._reply, **{"concurrency": 1} | options)
        return self

    async def _reply(self, conversation):
        if conversation.input == "hold":
            self._is_held.set()
            await self._may_go_on.wait()
            return "done"
        self.order.append(conversation.input)
        if conversation.step == 0 and conversation.input == "delegate":
            return Call("clerk", task="child")
        if conversation.step == 0 and conversation.input == "pay":
            return Call("pay", cents=1)
        return "done"

    async def hold(self, **options):
        await self.submit("hold", **options)
        await self._is_held.wait()

    async def submit(self, text, agent="clerk", *, times=1, **options):
        send = self.harness.client.submit
        await asyncio.gather(*(send(agent, text, **options) for _ in range(times)))

    async def finish(self):
        """Free the slot, and return the order once nothing is left to do."""
        self._may_go_on.set()
        await self.harness._run_until_idle()
        return self.order

    async def column(self, column):
        async with database_of(self.harness).read() as connection:
            return list(await connection.scalars(select(column).order_by(tables.runs.c.id)))


async def test_priority_goes_first_across_a_tenants_agents_and_then_the_agents_take_turns(start):
    desk = await Desk().open(start)
    await desk.hold()
    await desk.submit("idle", priority=-1)
    await desk.submit("batch", times=4)
    await desk.submit("other", "other", times=2)
    await desk.submit("urgent", priority=5)
    await desk.submit("most urgent", "other", priority=100, session_id="chat")

    order = await desk.finish()

    assert order[:2] == ["most urgent", "urgent"]
    assert order[2:] == ["batch", "other", "batch", "other", "batch", "batch", "idle"]


@pytest.mark.parametrize("limit", [None, 1])
async def test_priority_takes_no_turn_from_another_tenant(start, limit):
    desk = await Desk().open(start, tenants=lambda name: Tenant(max_concurrency=limit))
    await desk.hold()
    await desk.submit("loud", tenant="loud", priority=100, times=3)
    await desk.submit("quiet", tenant="quiet", priority=-100, times=3)
    assert await desk.finish() in (["quiet", "loud"] * 3, ["loud", "quiet"] * 3)


async def test_a_child_and_then_its_parent_go_ahead_of_an_older_batch(start):
    desk = await Desk().open(start)
    await desk.hold()
    await desk.submit("batch", times=5)
    await desk.submit("delegate", "boss")
    order = await desk.finish()
    assert order[:5] == ["batch", "delegate", "child", "batch", "delegate"]


async def test_an_approved_run_goes_ahead_of_an_older_batch_whose_time_has_come(start_on_sqlite):
    desk = await Desk().open(start_on_sqlite)
    await desk.submit("batch", times=4, not_before=datetime.now(UTC) + timedelta(hours=1))
    waiting = await desk.harness.run("pay", agent="clerk")
    await desk.hold(tenant="another")
    database_of(desk.harness).clock.advance(3601 * 10**6)
    desk.harness._engine.scheduler.poll()

    async def the_batch_is_queued():
        return (await desk.column(tables.runs.c.status)).count("queued") == 4

    await eventually(the_batch_is_queued)
    await desk.harness.client.approve(waiting.run_id, waiting.approvals[0].approval_id, by="lead")
    assert await desk.finish() == ["pay", "pay", *["batch"] * 4]


async def test_a_new_tenant_does_not_wait_for_all_the_others(start_on_sqlite):
    desk = await Desk().open(start_on_sqlite)
    await desk.hold()
    await asyncio.gather(*(desk.submit("old", tenant=f"t{number}") for number in range(20)))
    await desk.submit("new", tenant="new")
    assert (await desk.finish()).index("new") <= 1


async def test_the_order_outlives_a_deploy_and_a_cancel(start_on_sqlite):
    desk = await Desk().open(start_on_sqlite)
    await desk.hold(priority=100)
    await desk.submit("batch", times=2)
    await desk.submit("cancelled", priority=9, run_id="cancelled")
    await desk.submit("urgent", priority=5, dry_run=True)
    await desk.harness.client.cancel("cancelled")
    await desk.harness.restart()
    assert await desk.finish() == ["urgent", "batch", "batch"]


async def test_children_and_retries_inherit_the_priority(start):
    desk = await Desk().open(start)
    failed = await desk.harness.run("delegate", priority=7, limits={"max_steps": 1})
    retried = await desk.harness.client.retry(failed.run_id, limits={"max_steps": 5})
    assert (failed.status, (await desk.harness.get(retried)).status) == ("failed", "completed")
    assert await desk.column(tables.runs.c.priority) == [7, 7, 7]


async def test_a_run_with_a_priority_can_be_erased_and_its_request_is_still_known(start_on_sqlite):
    desk = await Desk().open(start_on_sqlite)
    await desk.harness.run("secret", run_id="r", priority=7)
    await desk.harness.client.erase(run_id="r", wait=60)
    await desk.harness.run("secret", run_id="r", priority=7)
    assert events_named(desk.harness, "run.finished")[-1]["erased"]
    with pytest.raises(Rejected, match="a different request"):
        await desk.harness.run("secret", run_id="r", priority=8)


async def test_a_locked_run_holds_up_neither_the_runs_behind_it_nor_itself(start_on_postgres):
    desk = await Desk().open(start_on_postgres)
    await desk.hold()
    await desk.submit("locked", run_id="locked", priority=9)
    await desk.submit("behind")
    await desk.submit("other", "other")
    async with database_of(desk.harness).transaction(may_idle=600) as connection:
        await runs.lock_by_name(connection, "default", "locked")
        finishing = asyncio.create_task(desk.finish())
        await eventually(lambda: len(desk.order) == 2)
    assert await finishing == ["behind", "other", "locked"]


async def test_an_urgent_run_passes_those_that_wait_for_a_tools_rate(start_on_sqlite):
    def pay_the_input(conversation):
        return "ok" if conversation.results else Call("pay", cents=int(conversation.input))

    paid = []
    harness = await start_on_sqlite(agent(paying(paid, rate="1/h")), pay_the_input)
    for cents, priority in enumerate([0, 0, 0, 1]):
        await harness.run(str(cents), priority=priority)
    await harness.advance(timedelta(minutes=61))
    assert paid == [0, 3]


@pytest.mark.slow
async def test_workers_that_contend_for_the_same_queues_start_each_run_once(start_on_postgres):
    def tenants(name):
        return Tenant(max_concurrency=2 if name.endswith(("1", "2")) else None)

    desks = [await Desk().open(start_on_postgres, concurrency=3, tenants=tenants) for _ in range(3)]
    requests = (
        desks[number % 3].submit("delegate", "boss", tenant=f"t{number % 7}", priority=number % 4)
        for number in range(42)
    )
    await asyncio.gather(*requests)
    await desks[0].finish()

    assert Counter(text for desk in desks for text in desk.order) == {"delegate": 84, "child": 42}
    assert await desks[0].column(tables.runs.c.status) == ["completed"] * 84


def command_with(priority):
    body = f'{{"run_id": "r", "agent": "a", "input": "x"{priority}}}'
    return read_command("run", body.encode()).command


@pytest.mark.parametrize("priority", ["101", "-101", "1.5", "true", '"5"', "[]"])
def test_a_bad_priority_is_rejected_by_name(priority):
    with pytest.raises(Rejected, match="priority: "):
        command_with(f', "priority": {priority}')


def test_a_priority_of_zero_is_the_same_request_as_none():
    assert command_with(', "priority": 0').request_hash == command_with("").request_hash
