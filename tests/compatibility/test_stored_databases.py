"""What a release stored opens in every later one."""

import pytest
from sqlalchemy import text

from runkeel.core.search import keywords_of_words
from runkeel.definitions.deployment import Deployment
from runkeel.evaluation.replay import replay
from runkeel.evaluation.stored import read_run
from runkeel.store import listings, runs, schema, search
from runkeel.store.database import Database
from tests.compatibility import program
from tests.compatibility.databases import STORED, engine_of, restore
from tests.compatibility.store import FINISHED, calls, harness_on
from tests.upgrade.releases import COMMITS

pytestmark = pytest.mark.blank_database

RELEASES = sorted(folder.name for folder in STORED.iterdir())


def test_every_release_has_stored_its_databases():
    assert set(COMMITS) <= set(RELEASES), "run python -m tests.compatibility.store"


@pytest.mark.parametrize("release", RELEASES)
async def test_a_stored_database_is_opened_and_carried_to_the_end(release, database_url):
    then = await restore(STORED / release / f"{engine_of(database_url)}.sql", database_url)
    world = program.World()
    async with harness_on(database_url, world) as harness:
        client = harness.client
        for run_id, approval_id in then["approvals"].items():
            await client.approve(run_id, approval_id, by="lead")
        await client.answer("turn-2", then["question_id"], "May")
        await client.retry("failed", "retried", limits={"max_steps": 3})
        await harness.resolve(await harness.get("in-write"), "done", result="mail W: seen")
        await harness.run(calls("refund", order="F"), run_id="same-key")
        repeated = await harness.run(FINISHED, run_id="finished")

        results = {
            "finished": ["refund F: done", "a.md now has 5 bytes."],
            "retried": ["mail L: done"],
            "turn-2": ["May"],
            "turn-3": [],
            "gated": ["mail G: done", "refund G: done"],
            "parent": ['{"results": ["refund C: done"], "turns": 1, "knows_oslo": false}'],
            "delayed": [],
            "in-model": ['{"order": "M", "cents": 1200}'],
            "in-write": ["mail W: seen"],
            "in-idempotent": ["charge I: done"],
            "same-key": ["refund F: done"],
        }
        ended = {run_id: await harness.get(run_id) for run_id in results}
        assert {
            name: run.output and run.output["results"] for name, run in ended.items()
        } == results
        assert ended["turn-3"].output == {"results": [], "turns": 3, "knows_oslo": True}
        assert ended["in-model"].usage.estimated
        assert repeated.usage.cost_usd == then["cost_usd"]
        assert await client.file("finished", "a.md") == "café".encode()

        # Only the idempotent call runs again, and under the key that its target has seen.
        [charge] = [effect for effect in then["effects"] if effect[0] == "charge"]
        assert sorted(world.effects) == [charge, ["refund", "C"], ["refund", "G"]]

        for run_id in ("gated", "parent", "in-model", "in-write", "in-idempotent"):
            async with harness._db.read() as connection:
                stored = await read_run(connection, await runs.find(connection, "default", run_id))
            assert (await replay(Deployment([program.shop]), stored)).difference is None


@pytest.mark.slow
async def test_every_step_that_the_first_release_stored_can_have_a_what_if(database_url):
    await restore(STORED / "0.1.0" / f"{engine_of(database_url)}.sql", database_url)
    world = program.World()
    async with harness_on(database_url, world) as harness:
        await harness.get("in-idempotent")  # The runs that were cut off go on first.
        effects = list(world.effects)
        stored = (await harness.client.runs(children=True)).items
        steps = [(run.run_id, step) for run in stored for step in range(1, run.steps + 1)]
        assert len(steps) > 15
        for run_id, step in steps:
            tried = await harness.get(await harness.client.what_if(run_id, step=step, wait=30))
            assert tried.status == "completed" or run_id == "failed", (run_id, step, tried.error)
        assert world.effects == effects


async def test_the_runs_that_the_first_release_stored_are_found_by_their_words(database_url):
    await restore(STORED / "0.1.0" / f"{engine_of(database_url)}.sql", database_url)
    damage = text(
        "UPDATE runkeel_journal SET page = '[{' "
        "WHERE run = (SELECT id FROM runkeel_runs WHERE run_id = 'failed')"
    )
    db = Database(database_url)
    try:
        async with db.transaction() as connection:
            await connection.execute(damage)
        await schema.migrate(db, "runkeel")
        async with db.read() as connection:
            found = await listings.runs(connection, None, keywords=keywords_of_words("Refund F"))
            previews = await search.previews(connection, [("default", "finished")])
    finally:
        await db.close()
    assert [run.run_id for run in found.items] == ["finished"]
    assert "refund" in previews["default", "finished"]


@pytest.mark.slow
async def test_migrating_counts_the_failed_tool_calls_that_the_first_release_stored(database_url):
    await restore(STORED / "0.1.0" / f"{engine_of(database_url)}.sql", database_url)
    make_them_fail = text(
        "UPDATE runkeel_journal SET page = replace(page, :done, :failed) "
        "WHERE run = (SELECT id FROM runkeel_runs WHERE run_id = 'finished')"
    ).bindparams(done='"outcome":"done"', failed='"outcome":"failed"')
    counts = text("SELECT run_id, failed_tool_calls FROM runkeel_runs WHERE failed_tool_calls > 0")
    db = Database(database_url)
    try:
        async with db.transaction() as connection:
            await connection.execute(make_them_fail)
        await schema.migrate(db, "runkeel")
        async with db.read() as connection:
            assert (await connection.execute(counts)).all() == [("finished", 2)]
    finally:
        await db.close()
