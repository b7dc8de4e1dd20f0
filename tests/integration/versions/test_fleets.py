"""Real workers that have different versions, as they do in a rolling deploy."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
from sqlalchemy import update

from runkeel import Client, Worker
from runkeel.store import runs, tables
from runkeel.store.database import Database
from runkeel.testing import ScriptedModel
from tests.integration.versions.shop import refund, script, support
from tests.support.databases import migrate
from tests.support.workers import PATIENCE, eventually


@pytest.fixture(scope="module", autouse=True)
def model():
    with ScriptedModel(script).serve() as url, pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", url)
        yield


class Fleet:
    """Starts workers on one database and broker, and acts as their caller."""

    def __init__(self, client, db, settings):
        self.client, self.db = client, db
        self.worker = partial(Worker, **settings)

    async def run(self, input="hello", **options):
        return await self.client.run("support", input, timeout=PATIENCE, **options)

    async def until_approval(self, input="call refund", **options):
        run_id = await self.client.submit("support", input, **options)

        async def open_waits():
            return (await self.client.waits(run_id=run_id)).items

        return (await eventually(open_waits))[0]

    async def approve(self, wait):
        await self.client.approve(wait.run_id, wait.id, by="ann")

    async def result(self, run_id):
        return await self.client.result(run_id, timeout=PATIENCE)

    async def row(self, run_id):
        async with self.db.read() as connection:
            return await runs.find(connection, "default", run_id)

    async def until_left_in_the_queue(self, run_id, pin):
        """Wait until a run is queued for a version, and later runs have been served past it."""

        async def is_queued():
            row = await self.row(run_id)
            return row if row and (row.status, row.pin) == ("queued", pin) else None

        before = await eventually(is_queued)
        soon = datetime.now(UTC) + timedelta(seconds=0.6)  # So that it passes through a queue too.
        assert (await self.run(not_before=soon)).status == "completed"
        assert await self.row(run_id) == before


@pytest.fixture
async def fleet(postgres_url, nats, namespace):
    await migrate(postgres_url, namespace)
    settings = {"database_url": postgres_url, "broker_url": nats.url, "namespace": namespace}
    db = Database(postgres_url, size=1)
    async with Client(**settings) as client:
        yield Fleet(client, db, settings)
    await db.close()


async def test_runs_sessions_and_hand_overs_wait_out_a_gap_in_their_versions_workers(fleet):
    def team(version, billing_version):
        billing = support(billing_version, name="billing")
        return [support(version, handoffs=["billing"]), billing]

    async with fleet.worker(team("v1", "b1")):
        await fleet.run(session_id="chat")
        waiting = await fleet.until_approval()
        handed_over = await fleet.until_approval("call hand_over_to_billing refund")

    async with fleet.worker(team("v2", "b2")):
        await fleet.approve(waiting)
        await fleet.approve(handed_over)
        turn = await fleet.client.submit("support", "hello", session_id="chat")
        named = await fleet.client.submit("support", "hello", agent_version="v1")
        await fleet.until_left_in_the_queue(handed_over.run_id, "billing@b1")
        await fleet.until_left_in_the_queue(turn, "support@v1")

        async with fleet.worker(team("v1", "b1")):
            for run_id in (waiting.run_id, turn, named):
                assert (await fleet.result(run_id)).output == "I am v1."
            assert (await fleet.result(handed_over.run_id)).output == "I am b1."


async def test_a_run_moves_once_its_version_has_been_gone_for_the_grace(fleet):
    async with fleet.worker(support("v1"), version_grace_seconds=1):
        waiting = await fleet.until_approval()

    async with fleet.worker(support("v2"), version_grace_seconds=1) as worker:
        await fleet.approve(waiting)
        result = await fleet.result(waiting.run_id)
        metrics = (await worker.metrics()).decode()

    assert (result.output, result.agent_version) == ("I am v2.", "v2")
    assert [effect.outcome for effect in result.effects] == ["done"]
    for line in (
        'runkeel_version_moves_total{agent="support",version="v2"} 1.0',
        'runkeel_version_runs_total{agent="support",status="completed",version="v2"} 1.0',
        'runkeel_version_steps_total{agent="support",version="v2"} 2.0',
        'runkeel_version_approvals_total{agent="support",verdict="approve",version="v2"} 1.0',
    ):
        assert line in metrics


async def test_the_first_worker_back_from_an_outage_gives_the_others_their_grace(fleet):
    async with fleet.worker(support("v1")):
        waiting = await fleet.until_approval()
    async with fleet.db.write() as connection:
        await connection.execute(update(tables.served_versions).values(served_until=0))

    async with fleet.worker(support("v2")):
        await fleet.approve(waiting)
        await fleet.until_left_in_the_queue(waiting.run_id, "support@v1")


async def test_a_worker_that_lacks_the_version_still_ends_an_overdue_run(fleet):
    async with fleet.worker(support("v1"), version_grace_seconds=3600):
        pass
    async with fleet.worker(support("v2")):
        result = await fleet.run(agent_version="v1", deadline=datetime.now(UTC))
    assert (result.error.code, result.agent_version) == ("deadline", "v1")


async def test_a_dead_workers_run_is_taken_over_only_to_be_left_to_its_version(fleet):
    async with fleet.worker(support("v1")):
        waiting = await fleet.until_approval()
    lapsed = {"status": "running", "waiting_on": None, "wake_at": 0, "owner": "dead@9999"}
    async with fleet.db.write() as connection:
        await connection.execute(update(tables.runs).values(lapsed))

    async with fleet.worker(support("v2"), lease_seconds=1):
        await fleet.approve(waiting)
        await fleet.until_left_in_the_queue(waiting.run_id, "support@v1")
        async with fleet.worker(support("v1")):
            assert (await fleet.result(waiting.run_id)).output == "I am v1."


async def test_a_worker_whose_version_has_no_limit_on_a_tool_leaves_anothers_line_alone(fleet):
    hourly = support("v1", tools=[replace(refund, approval=False, rate="1/h")])

    async def in_line():
        row = await fleet.row("second")
        return row if row and row.status == "waiting" else None

    async with fleet.worker(hourly):
        await fleet.run("call refund")
        await fleet.client.submit("support", "call refund", run_id="second")
        before = await eventually(in_line)
    async with fleet.worker(support("v2")):
        await fleet.run()
        assert await fleet.row("second") == before


async def test_workers_that_disagree_about_shares_each_keep_a_session_on_its_version(fleet):
    async def conversation(session_id):
        return {(await fleet.run(session_id=session_id)).output for _ in range(3)}

    async with (
        fleet.worker([support("v1"), support("v2", 0)]),
        fleet.worker([support("v1"), support("v2", 1)]),
    ):
        answers = await asyncio.gather(*(conversation(f"chat-{number}") for number in range(4)))
    assert [len(each) for each in answers] == [1] * 4
