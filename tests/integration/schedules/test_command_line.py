"""Schedules as an operator sees them: the command line, `doctor` and the metrics."""

import asyncio
from functools import partial

import pytest
from prometheus_client import CollectorRegistry

from runkeel.worker.gauges import Gauges
from runkeel.worker.metrics import Metrics
from tests.integration.schedules.helpers import HOUR, hourly, tick
from tests.support.cli import Cli
from tests.support.databases import database_of
from tests.support.forks import ForkedWorker

MODULE = """
from runkeel import Agent, Schedule
clerk = Agent(name="clerk", model="m")
yearly = Schedule("yearly", agent=clerk, input="Go.", cron="0 0 1 1 *", timezone="Asia/Tokyo")
"""


@pytest.mark.slow
def test_a_schedule_is_listed_paused_triggered_and_resumed(tmp_path):
    module, url = tmp_path / "yearly.py", f"sqlite:///{tmp_path / 'runkeel.db'}"
    module.write_text(MODULE)
    cli = Cli(database_url=url, by="ann")
    with ForkedWorker(module, database_url=url):
        assert "0 0 1 1 * Asia/Tokyo  active" in cli("schedules").out
        assert cli("schedule", "pause", "yearly", "--reason", "audit").out == "Paused.\n"
        assert "Started the run now." in cli("schedule", "trigger", "yearly", "--run-id=now").out
        [paused] = cli("schedules", "--json").json
        assert (paused["state"], paused["last_run_id"]) == ("paused", "now")
        cli("schedule", "resume", "yearly")
        assert "unknown_schedule" in cli("schedule", "pause", "daily", status=3).err

    shown = cli("schedules", "yearly").out
    assert "paused by ann: audit" in shown and "triggered by ann, as run now" in shown
    assert "-12-31 15:00:00 UTC" in shown
    assert "has no schedule 'daily'" in cli("schedules", "daily", status=2).err


async def test_a_schedule_that_skips_shows_in_doctor_the_metrics_and_its_record(fleet, tmp_path):
    worker = await fleet.start([hourly(input="pay")])
    registry, gauges = CollectorRegistry(), Gauges(database_of(worker))
    registry.register(gauges)
    worker._engine.worker.observers = [Metrics(registry)]
    await fleet.live_through(3 * HOUR, HOUR)

    await gauges.refresh()
    for name, labels, value in [
        ("schedules", {"state": "skipping"}, 1),
        ("schedule_late_seconds", {}, 0),
        ("schedule_ticks_total", {"outcome": "started"}, 1),
        ("schedule_ticks_total", {"outcome": "overlap"}, 2),
    ]:
        assert registry.get_sample_value(f"runkeel_{name}", {"agent": "clerk", **labels}) == value

    await fleet.stop()
    cli = partial(asyncio.to_thread, Cli(database_url=fleet.url))
    record = (await cli("schedules", "report")).out
    assert f"skipped while {tick('09:00')} was open, like each tick until" in record
    (tmp_path / "yearly.py").write_text(MODULE)
    report = (await cli("doctor", tmp_path / "yearly.py")).out
    assert "The last tick started no run for 1 schedule of 'clerk'" in report
    assert "that a deploy of it removes: report." in report

    await fleet.jump(HOUR)
    assert "Ticks are over a minute late for 1 schedule" in (await cli("doctor")).out
