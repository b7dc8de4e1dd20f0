"""A commit hands its events to the relay, and no mishap on the way leaves one behind."""

import asyncio

import pytest
from sqlalchemy import select

from runkeel.core.times import SECOND
from runkeel.engine.worker import relay
from runkeel.store import outbox, tables
from tests.support.agents import agent
from tests.support.databases import database_of
from tests.support.workers import eventually


@pytest.fixture(autouse=True)
def no_polls(monkeypatch):
    monkeypatch.setattr(relay, "_POLL_SECONDS", 3600)


async def serving(start):
    """Return a harness that has been through one run, and whose leases on events never lapse."""
    harness = await start(agent(), lambda _: "done")
    await harness.run("first")
    harness._engine._relay._lease = 3600 * SECOND
    return harness


def results(harness):
    return [event.data["run_id"] for event in harness.events if event.name == "run.finished"]


async def test_a_result_is_published_without_being_taken_from_the_outbox(start, monkeypatch):
    harness = await serving(start)
    take, taken = outbox.take, []

    async def counting_take(connection, lease):
        taken.append(lease)
        return await take(connection, lease)

    monkeypatch.setattr(outbox, "take", counting_take)
    await harness.run("go", run_id="run")

    assert results(harness).count("run") == 1
    assert not taken


async def test_no_other_relay_takes_an_event_that_was_handed_over(start):
    harness = await serving(start)
    handed = []
    harness._engine._relay.hand_over = handed.extend
    await harness.client.submit("agent", "go", run_id="run")
    await eventually(lambda: handed)

    async with database_of(harness).write() as connection:
        assert await outbox.take(connection, SECOND) == []
        stored = (await connection.execute(select(tables.outbox))).one()
    assert (stored.id, stored.body) == (handed[0].id, handed[0].body)


async def test_the_events_of_a_commit_whose_answer_is_lost_do_not_wait_for_their_lease(start):
    harness = await serving(start)
    commits = harness._engine.worker.commits
    write = commits.write

    async def write_twice(connection, appends, event_lease):
        written = await write(connection, appends, event_lease)
        return await write(connection, appends, event_lease) if written.events else written

    commits.write = write_twice
    await harness.run("go", run_id="run")

    assert results(harness).count("run") == 1


async def test_a_stopping_worker_publishes_what_its_last_batch_hands_over(start_on_postgres):
    harness = await serving(start_on_postgres)
    engine = harness._engine
    write, committed = engine.worker.commits.write, asyncio.Event()
    wait_until_idle, stopping = engine.worker.commits.wait_until_idle, asyncio.Event()

    async def answer_late(connection, appends, event_lease):
        written = await write(connection, appends, event_lease)
        if written.events:
            committed.set()
            await stopping.wait()
        return written

    async def let_the_answer_come():
        stopping.set()
        await wait_until_idle()

    engine.worker.commits.write = answer_late
    engine.worker.commits.wait_until_idle = let_the_answer_come
    await harness.client.submit("agent", "go", run_id="run")
    await committed.wait()
    await engine.stop(grace_seconds=0)

    await eventually(lambda: "run" in results(harness))
