"""A run's events as they are made again from the record, beside those that were published."""

from runkeel import Approval, Deferred, tool
from runkeel.reports.past_events import past_events
from runkeel.store import runs
from runkeel.store.snapshots import snapshot
from runkeel.testing import Call
from tests.integration.runs.test_stuck_runs import UNDECODABLE, damage
from tests.support.agents import agent
from tests.support.databases import database_of
from tests.support.desk import desk, orders, script

PAY = ["pay", {"to": "acme", "cents": 5}]


async def recorded(harness, run_id):
    async with snapshot(database_of(harness)) as connection:
        row = await runs.find(connection, "default", run_id)
        return await past_events(connection, row, "runkeel")


async def names_if_as_published(harness, run_id):
    events = await recorded(harness, run_id)
    assert events == [event for event in harness.events if event.subject == run_id]
    return [event.name for event in events]


async def test_they_equal_the_published_ones_with_those_of_a_child(start):
    harness = await start(desk, script)
    steps = orders(["ask", {"question": "Sure?"}], ["helper", {"task": orders(PAY)}])
    run = await harness.run(steps, run_id="r", progress=True, metadata={"ticket": 1})
    run = await harness.answer(run, "Yes.")
    assert (await names_if_as_published(harness, "r"))[-1] == "approval.requested"
    child = run.approvals[0].child_run_id
    await harness.approve(run)

    assert (await names_if_as_published(harness, "r"))[-1] == "run.finished"
    assert await names_if_as_published(harness, child) == ["run.finished"]


async def test_votes_and_deferred_calls_are_among_them(start_on_sqlite):
    @tool(approval=Approval(quorum=2))
    def export() -> Deferred:
        """Start an export."""
        return Deferred(timeout=60)

    harness = await start_on_sqlite(agent(export), [Call("export"), "Done."])
    run = await harness.run("go", run_id="r")
    for name in ("ann", "bob"):
        run = await harness.approve(run, by=name)
    await harness.complete(run, "ready")

    assert {"approval.voted", "call.settled"} < set(await names_if_as_published(harness, "r"))


async def test_a_retry_has_none_of_the_run_that_it_continues(start_on_sqlite):
    harness = await start_on_sqlite(desk, script)
    failed = await harness.run(orders(PAY, PAY), run_id="failed", limits={"max_steps": 1})
    await harness.approve(failed)
    await harness.client.retry("failed", "retry", limits={"max_steps": 5})
    await harness.get("retry")

    assert len(await names_if_as_published(harness, "failed")) == 3
    assert await names_if_as_published(harness, "retry") == ["approval.requested"]


async def test_an_outcome_that_is_resolved_late_follows_the_end(start_on_sqlite):
    harness = await start_on_sqlite(desk, script)
    run = await harness.run(orders(["send_mail", {"to": "x"}]), run_id="r")
    await harness.resolve(await harness.cancel(run), "done")

    names = await names_if_as_published(harness, "r")
    assert names == ["outcome.unknown", "run.finished", "outcome.resolved"]


async def test_a_wait_whose_page_is_damaged_is_still_there(start_on_sqlite):
    harness = await start_on_sqlite(desk, script)
    run = await harness.run(orders(PAY), run_id="r")
    await damage(harness, "r", -1, UNDECODABLE)
    await harness.cancel(run)

    names = await names_if_as_published(harness, "r")
    assert names == ["approval.requested", "approval.decided", "run.finished"]


async def test_an_erased_run_has_only_its_end(start_on_sqlite):
    harness = await start_on_sqlite(desk, script)
    await harness.approve(await harness.run(orders(PAY), run_id="r"))
    published = harness.events[-1]
    await harness.client.erase(run_id="r", wait=30)

    [end] = await recorded(harness, "r")
    assert (end.id, end.sequence, end.data["erased"]) == (published.id, published.sequence, True)
