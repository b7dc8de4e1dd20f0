"""An erasure reaches the what-ifs that hold a copy of what it erases."""

import pytest

from runkeel.store import tombstones
from tests.integration.versions.what_ifs import (
    PATIENCE,
    Shop,
    rows_of,
    script,
    what_if,
)
from tests.support.databases import database_of


@pytest.mark.parametrize(
    "target",
    [{"run_id": "second"}, {"run_id": "first"}, {"session_id": "s"}, {"data_subject": "p"}],
)
async def test_an_erasure_reaches_every_what_if_that_may_hold_a_copy(start_on_postgres, target):
    harness = await start_on_postgres(Shop().agents(), script)
    await harness.approve(await harness.run("refund", run_id="first", session_id="s"))
    await harness.run("look", run_id="second", session_id="s", data_subject="p")
    await harness.run("look", run_id="apart")
    for run_id in ("second", "apart"):
        await what_if(harness, run_id, f"tried-{run_id}")

    await harness.client.erase(**target, wait=PATIENCE)

    assert (await harness.client.get("tried-second")).erased
    assert not (await harness.client.get("tried-apart")).erased
    assert not any(row.what_if_session for row in (await rows_of(harness, "runs"))["runs"])


async def test_erasing_a_session_finds_a_what_if_that_has_outlived_all_its_turns(start_on_sqlite):
    harness = await start_on_sqlite(Shop().agents(), script)
    run = await harness.run("look", session_id="s")
    await harness.advance(3600)
    tried = await what_if(harness, run.run_id)
    async with database_of(harness).transaction() as connection:
        assert await tombstones.bury_older(connection, age=1800 * 10**6) == 1

    assert (await harness.client.erase(session_id="s", wait=PATIENCE))["runs"] == 1
    assert (await harness.client.get(tried.run_id)).erased


async def test_an_erasure_cancels_a_what_if_that_is_still_open(start):
    harness = await start(Shop().agents(), script)
    run = await harness.run("look")
    await harness.pause(agent="support")
    held = await what_if(harness, run.run_id)

    assert (await harness.client.erase(run_id=run.run_id, wait=PATIENCE))["runs"] == 2

    erased = await harness.client.get(held.run_id)
    assert (erased.status, erased.erased) == ("cancelled", True)


async def test_erasing_a_what_if_leaves_its_original(start_on_sqlite):
    harness = await start_on_sqlite(Shop().agents(), script)
    run = await harness.run("look", session_id="s")
    tried = await what_if(harness, run.run_id)
    assert (await harness.client.erase(run_id=tried.run_id, wait=PATIENCE))["runs"] == 1
    assert not (await harness.client.get(run.run_id)).erased
