"""The upgrade of a SQLite file from 0.1.0, which a new worker or client makes by itself."""

import asyncio

import pytest

from runkeel import Client, RunkeelError
from runkeel_migrations import HEAD
from tests.support.workers import PATIENCE, eventually
from tests.upgrade import shop
from tests.upgrade.shop import call


@pytest.mark.timeout(600)  # It starts many processes, one after another.
async def test_a_file_is_upgraded_once_its_old_worker_is_dead(
    set_up_old_release, tmp_path, namespace
):
    url = f"sqlite:///{tmp_path / 'runkeel.db'}"
    site = await set_up_old_release(url, None)
    old_worker = await site.start_worker(old=True, lease_seconds=5)
    await site.submit("waiting", call("refund", order="waiting"))
    asked = await site.event("approval.requested")

    async def open_new_client():
        async with Client(database_url=url, namespace=namespace):
            pass

    # The old worker is idle, and holds no lease.
    refused = await site.runkeel("worker", shop.__name__, "--http-port=0")
    assert refused.returncode == 2
    assert "a worker of runkeel 0.1.0 is still running" in refused.stderr

    # A tool blocks its event loop, so that only its heartbeat shows.
    await site.submit("blocked", call("block", order="blocked"))
    await eventually(lambda: site.effects("blocked"))
    with pytest.raises(RunkeelError, match=r"0\.1\.0 is still renewing its leases"):
        await open_new_client()
    assert await site.revision() == "0001"

    # It is killed, and leaves a live lease. The old client stays open, which is no hindrance.
    old_worker.kill()
    site.let_tools_go()
    await site.client.call("approve", "waiting", asked["approval_id"], by="lead")
    await asyncio.gather(open_new_client(), site.start_worker())
    assert await site.revision() == HEAD
    await site.answer("waiting")
    await site.answer("blocked")
    assert site.effects("waiting") == ["refund waiting new"]

    new_old_client, old_worker = await asyncio.gather(
        site.open_old_client(), site.runkeel("worker", shop.__name__, "--http-port=0", old=True)
    )
    assert old_worker.returncode != 0
    assert "a runkeel 0.1.0 worker cannot use this database: upgrade it" in old_worker.stderr
    calls = [call("pay", order="later")]
    finished = await new_old_client.call("run", "shop", calls, timeout=PATIENCE)
    assert finished["status"] == "completed"
    assert site.effects("later") == ["pay later new"]


async def test_keys_that_were_hashed_by_their_spelling_still_hold(set_up_old_release, tmp_path):
    site = await set_up_old_release(f"sqlite:///{tmp_path / 'runkeel.db'}", None)
    old_worker = await site.start_worker(old=True, lease_seconds=2)
    await site.submit("done", call("transfer", order="done", amount="100.00"))
    await site.answer("done")
    await site.submit("held", call("transfer", order="held", amount="100.00"))
    await eventually(lambda: site.effects("held"))
    old_worker.kill()

    site.let_tools_go()
    await site.start_worker()
    await site.answer("held")
    idempotency_key = site.effects("held")[0].split()[0]
    assert site.effects("held") == [f"{idempotency_key} held {each}" for each in ("0.1.0", "new")]

    for order in ("done", "held"):
        before = site.effects(order)
        await site.submit(f"{order}-again", call("transfer", order=order, amount="100.00"))
        assert (await site.answer(f"{order}-again")) == (await site.answer(order))
        assert site.effects(order) == before
