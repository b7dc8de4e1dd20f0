"""A tool's limits with real workers, some of which die while they hold places."""

import pytest

from tests.crash.agents import FAXES_A_SECOND
from tests.crash.plans import Plan
from tests.support.targets import most_in_any_window
from tests.support.workers import eventually

pytestmark = pytest.mark.slow


async def test_three_workers_share_one_rate_and_wake_each_waiting_run_about_once(cluster):
    workers = [cluster.start_worker(lease_seconds=15) for _ in range(3)]
    await cluster.wait_until_ready(*workers)
    cluster.submit(*(Plan(f"run-{number}").then("fax") for number in range(40)))
    evidence = await cluster.verify()

    assert most_in_any_window([line["at"] for line in evidence.log], 1) <= FAXES_A_SECOND
    assert len({line["pid"] for line in evidence.log}) > 1
    [(claims,)] = await cluster.sql("SELECT sum(epoch) FROM runkeel_runs")
    assert claims <= 2 * 40 + FAXES_A_SECOND


async def test_places_outlast_many_leases_and_are_freed_by_their_workers_death(cluster):
    cluster.hold_file.touch()
    victim = cluster.start_worker()
    cluster.submit(*(Plan(f"run-{number}").then("fax") for number in range(6)))
    await eventually(lambda: len(cluster.tool_calls("fax")) == 4)
    await cluster.wait_until_ready(cluster.start_worker())

    [(first_lapse,)] = await cluster.sql("SELECT max(held_until) FROM runkeel_tool_places")
    renewed = "SELECT 1 FROM runkeel_tool_places WHERE held_until > :time"
    await eventually(lambda: cluster.sql(renewed, time=first_lapse + 3_000_000))
    assert len(cluster.tool_calls("fax")) == 4

    victim.kill()
    cluster.hold_file.unlink()
    assert len((await cluster.verify()).log) == 6
    assert await cluster.sql("SELECT * FROM runkeel_tool_lines") == []
