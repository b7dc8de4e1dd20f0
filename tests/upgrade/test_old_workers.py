"""A 0.1.0 worker that `migrate` could not see does no work afterwards."""

import asyncio
import json

import pytest

from runkeel import RunkeelError
from runkeel.store import old_workers, schema
from tests.compatibility.databases import STORED, engine_of, restore
from tests.support.servers import PgBouncer
from tests.support.workers import eventually
from tests.upgrade import releases
from tests.upgrade.installation import Installation
from tests.upgrade.shop import call

pytestmark = pytest.mark.blank_database


@pytest.fixture
async def stored_site(old_release, database_url, tmp_path, monkeypatch):
    """The database that 0.1.0 stored, with runs in flight whose leases have lapsed."""
    monkeypatch.setattr(old_workers, "_PROBE_SECONDS", 0)  # There is no worker to find.
    await restore(STORED / "0.1.0" / f"{engine_of(database_url)}.sql", database_url)
    async with Installation(old_release, tmp_path, database_url, None, "runkeel") as site:
        yield site


async def test_a_worker_that_was_cut_off_exits_and_leaves_its_work_to_new_ones(
    set_up_old_release, postgres, postgres_url, nats, namespace
):
    site = await set_up_old_release(postgres_url, nats.url)
    with PgBouncer(postgres) as pooler:
        old_worker = await site.start_worker(
            old=True, database_url=pooler.through(postgres_url), lease_seconds=2
        )
        await site.submit("waiting", call("refund", order="waiting"))
        asked = await site.event("approval.requested")
        # It is seen behind a pooler, and with no lease.
        with pytest.raises(RunkeelError, match=r"0\.1\.0 is still running"):
            await schema.migrate(site.db, namespace)

        # It loses the database and keeps the broker, so it takes these and cannot commit them.
        await asyncio.to_thread(pooler.kill)
        await site.client.call("approve", "waiting", asked["approval_id"], by="lead")
        await site.client.call("retry", "no-such-run")
        await site.submit("arrived", call("pay", order="arrived"))
        assert await schema.migrate(site.db, namespace)

        await asyncio.to_thread(pooler.start)
        await eventually(lambda: not old_worker.running)
    assert old_worker.process.returncode != 0
    assert site.effects() == []
    assert await site.sql("SELECT run FROM runkeel_signals") == []
    assert await site.sql("SELECT code FROM runkeel_dead_letters") == []

    await site.start_worker()
    await site.answer("waiting")
    await site.answer("arrived")
    assert (await site.event("command.rejected"))["error"]["code"] == "unknown_run"
    assert sorted(site.effects()) == ["pay arrived new", "refund waiting new"]


async def test_the_database_refuses_the_writes_of_an_old_worker(stored_site):
    columns = ("id", "owner", "epoch", "position")
    [row] = await stored_site.sql(
        f"SELECT {', '.join(columns)} FROM runkeel_runs WHERE run_id = 'in-write'"
    )
    held = json.dumps(dict(zip(columns, row, strict=True)))
    await schema.migrate(stored_site.db, "runkeel")

    tried = await stored_site.python("-m", "tests.upgrade.old_statements", held, old=True)
    assert tried.returncode == 0, tried.stderr
    assert json.loads(tried.stdout) == {
        "register": "refused",
        "claim": "refused",
        "claim at intake": "refused",
        "take over": "refused",
        "renew": "changed nothing",
        "append": "changed nothing",
        "signal": "refused",
        "keep an early cancel": "refused",
        "reject": "refused",
        "erase": "refused",
        "look for erasures": "refused",
        "purge": "refused",
    }


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
async def test_a_lease_that_is_too_long_to_wait_for_is_reported(stored_site):
    two_hours = 2 * 3600 * 10**6
    async with stored_site.db.write() as connection:
        await connection.exec_driver_sql(
            f"UPDATE runkeel_runs SET wake_at = wake_at + {two_hours} WHERE status = 'running'"
        )
    with pytest.raises(RunkeelError, match=r"holds a lease for another 3\d\d\d seconds"):
        await schema.migrate(stored_site.db, "runkeel")
    assert await stored_site.revision() == "0001"
    assert await stored_site.sql("SELECT id FROM runkeel_runs WHERE status = 'expected'") == []


def test_a_missing_commit_is_explained(monkeypatch, tmp_path):
    monkeypatch.setitem(releases.COMMITS, "0.0.1", "0" * 40)
    with pytest.raises(RuntimeError, match="git fetch --unshallow"):
        releases.install("0.0.1", tmp_path)
