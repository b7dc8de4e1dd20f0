"""A worker dies at each named failure point in turn, and another carries on."""

import itertools
import re
from collections import Counter
from pathlib import Path

import pytest

import runkeel
from tests.crash.plans import Plan
from tests.crash.rig import Rig
from tests.crash.sabotage import REACHED, die_at
from tests.support.workers import eventually

CALLS = ("look", "charge", "book", "checkout", "pay")
# These are reached by the worker's background tasks, and not in the course of one run.
SHARED_POINTS = (
    *("intake.before", "intake.after", "ack.before", "ack.after"),
    *("claim.after", "publish.before", "publish.after"),
)


def named_points():
    sources = (path.read_text() for path in Path(runkeel.__file__).parent.rglob("*.py"))
    return {name for text in sources for name in re.findall(r'failpoints\.reach\("(.+)"\)', text)}


async def dies(rig, name, sabotage):
    """False if the worker's run ends first."""
    # No lease lapses by itself, so the next victim leaves this one's run as it is.
    victim = rig.start(sabotage, lease_seconds=3600)
    # A session's run is never claimed at intake, so it is sure to meet the scheduler.
    rig.submit(Plan(name, session=name if name == "claim.after" else None).then(*CALLS))
    await eventually(lambda: not victim.running or name in rig.finished)
    victim.kill()
    return REACHED in victim.log.read_text()


@pytest.mark.timeout(600)
async def test_dying_at_any_failure_point_keeps_the_promise(database_url, nats, namespace):
    broker_url = None if database_url.startswith("sqlite") else nats.url
    points, deaths = named_points() - {"erase.after"}, Counter()
    async with Rig(database_url, broker_url, namespace) as rig:
        for point in SHARED_POINTS:
            deaths[point] += await dies(rig, point, die_at(point))
        for point in sorted(points - set(SHARED_POINTS)):
            for nth in itertools.count(1):
                name = f"{point}-{nth}"
                if not await dies(rig, name, die_at(point, nth, run=name)):
                    break
                deaths[point] += 1

        await rig.sql("UPDATE runkeel_runs SET wake_at = 0 WHERE status = 'running'")
        await rig.sql("UPDATE runkeel_outbox SET due_at = 0")
        rig.start(lease_seconds=15)
        await rig.verify()

    assert {point for point, count in deaths.items() if count} == points
    assert min(deaths["tool.before"], deaths["tool.after"]) >= len(CALLS)
    assert {data["tool"] for data in rig.seen("outcome.unknown")} == {"checkout", "pay"}
    assert {body["outcome"] for name, body in rig.commands if name == "resolve"} == {
        "done",
        "retry",
    }


async def test_an_erasure_that_a_death_cuts_off_is_carried_on(rig):
    victim = rig.start(die_at("erase.after"))
    rig.submit(Plan("run").then("mail"))
    await rig.verify()
    rig.send("erase", {"run_id": "run", "command_id": "once"})
    await eventually(lambda: not victim.running)
    rig.start()
    await eventually(lambda: rig.seen("data.erased"))

    assert len((await rig.evidence()).data("data.erased")) == 1
    assert not await rig.sql("SELECT run FROM runkeel_journal")
