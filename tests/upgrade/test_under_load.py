"""The upgrade from 0.1.0 on PostgreSQL and NATS, by the steps in docs/how-to/upgrade-runkeel.md."""

import asyncio
from collections import Counter

import pytest

from runkeel_migrations import HEAD
from tests.support.workers import PATIENCE, eventually
from tests.upgrade import shop
from tests.upgrade.installation import Installation
from tests.upgrade.shop import call
from tests.upgrade.stories import Story

pytestmark = pytest.mark.blank_database

OPEN_RUNS = 8


class Load:
    """Keeps a few runs of two payments each under way, until it is stopped."""

    def __init__(self, site: Installation):
        self._site = site
        self._stopping = False
        self.run_ids: list[str] = []
        self._task = asyncio.create_task(self._keep_submitting())
        site.callback(self._task.cancel)

    def finished(self) -> int:
        ended = {data["run_id"] for data in self._site.events("run.finished")}
        return len(ended.intersection(self.run_ids))

    async def some_more_runs_finish(self) -> None:
        before = self.finished()
        await eventually(lambda: self.finished() > before + OPEN_RUNS)

    async def stop(self) -> None:
        self._stopping = True
        await self._task
        await eventually(lambda: self.finished() == len(self.run_ids))

    async def _keep_submitting(self) -> None:
        while not self._stopping:
            if len(self.run_ids) - self.finished() < OPEN_RUNS:
                run_id = f"load-{len(self.run_ids)}"
                self.run_ids.append(run_id)
                payments = [call("pay", order=f"{run_id}{part}") for part in "ab"]
                await self._site.submit(run_id, *payments)
            else:
                await asyncio.sleep(0.02)


async def assert_migrate_is_refused(site: Installation) -> None:
    refused = await site.runkeel("migrate")
    assert refused.returncode == 2
    assert "a worker of runkeel 0.1.0 is still" in refused.stderr
    assert "Stop every 0.1.0 worker with SIGTERM" in refused.stderr
    assert await site.revision() == "0001"


@pytest.mark.slow
@pytest.mark.timeout(600)  # Its stories start some dozens of processes.
async def test_an_upgrade_under_load_loses_and_repeats_nothing(
    set_up_old_release, postgres_url, nats
):
    site = await set_up_old_release(postgres_url, nats.url)
    stories = [story(site) for story in Story.__subclasses__()]
    old_workers = await asyncio.gather(site.start_worker(old=True), site.start_worker(old=True))
    load = Load(site)
    await asyncio.gather(*(story.on_old_workers() for story in stories))
    await load.some_more_runs_finish()
    await assert_migrate_is_refused(site)
    await load.some_more_runs_finish()

    # Step 1: stop the old workers. One of them still has a call in flight.
    exit_statuses = asyncio.gather(*(asyncio.to_thread(worker.stop) for worker in old_workers))
    await assert_migrate_is_refused(site)
    site.let_tools_go()
    assert await exit_statuses == [0, 0]
    await asyncio.gather(*(story.with_no_workers() for story in stories))

    # Step 2: migrate.
    migrated = await site.runkeel("migrate")
    assert (migrated.returncode, migrated.stderr) == (0, "")
    assert await site.revision() == HEAD

    # Step 3: start the new workers.
    await asyncio.gather(site.start_worker(), site.start_worker())
    await asyncio.gather(*(story.on_new_workers() for story in stories))
    await load.some_more_runs_finish()
    await load.stop()

    ends = Counter(data["run_id"] for data in site.events("run.finished"))
    assert set(ends) >= set(site.submitted)
    assert set(ends.values()) == {1}
    assert await site.sql("SELECT run_id FROM runkeel_runs WHERE finished_at IS NULL") == []
    assert site.events("outcome.unknown") == site.events("command.rejected") == []
    payments = [line.split() for line in site.effects() if line.startswith("pay load-")]
    expected_orders = [f"{run_id}{part}" for run_id in load.run_ids for part in "ab"]
    assert sorted(order for _, order, _ in payments) == sorted(expected_orders)
    assert {release for _, _, release in payments} == {"0.1.0", "new"}

    new_old_client, old_worker, repeated = await asyncio.gather(
        site.open_old_client(),
        site.runkeel("worker", shop.__name__, "--http-port=0", old=True),
        site.runkeel("migrate"),
    )
    assert old_worker.returncode != 0
    assert "a runkeel 0.1.0 worker cannot use this database: upgrade it" in old_worker.stderr
    assert "already up to date" in repeated.stdout

    # This client heard none of the events, so it has to read what the new workers stored.
    for run_id in site.submitted:
        stored = await new_old_client.call("result", run_id, timeout=PATIENCE)
        announced = await site.event("run.finished", run_id=run_id)
        for field in ("status", "output"):
            assert stored[field] == announced[field]
        assert stored["usage"]["steps"] == announced["usage"]["steps"]
