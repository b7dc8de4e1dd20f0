"""A worker dies at each named failure point in turn, and another carries on."""

import itertools
import re
from collections import Counter
from pathlib import Path

import pytest

import runkeel
from tests.crash import ticks
from tests.crash.cluster import Cluster
from tests.crash.plans import Plan
from tests.crash.sabotage import REACHED, declare_ticks, die_at, together
from tests.support.workers import eventually

CALLS = ("look", "charge", "book", "checkout", "pay")
# These are reached by the worker's background tasks, and not in the course of one run.
SHARED_POINTS = (
    *("intake.before", "intake.after", "ack.before", "ack.after"),
    *("claim.after", "publish.before", "publish.after"),
)
TESTED_APART = {"erase.after", "tick.before", "tick.after"}


def named_points():
    """Return the name of every failure point in the source."""
    sources = (path.read_text() for path in Path(runkeel.__file__).parent.rglob("*.py"))
    return {name for text in sources for name in re.findall(r'failpoints\.reach\("(.+)"\)', text)}


async def dies(cluster, name, sabotage):
    """Start a run on a sabotaged worker, and return whether it died before the run ended."""
    # No lease lapses by itself, so the next victim leaves this one's run as it is.
    victim = cluster.start_worker(sabotage, lease_seconds=3600)
    # A session's run is never claimed at intake, so it is sure to meet the scheduler.
    cluster.submit(Plan(name, session=name if name == "claim.after" else None).then(*CALLS))
    await eventually(lambda: not victim.running or name in cluster.finished)
    victim.kill()
    return REACHED in victim.log.read_text()


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    "database_url", ["postgres", pytest.param("sqlite", marks=pytest.mark.slow)], indirect=True
)
async def test_dying_at_any_failure_point_keeps_the_promise(database_url, nats, namespace):
    broker_url = None if database_url.startswith("sqlite") else nats.url
    points, deaths = named_points() - TESTED_APART, Counter()
    async with Cluster(database_url, broker_url, namespace) as cluster:
        for point in SHARED_POINTS:
            deaths[point] += await dies(cluster, point, die_at(point))
        for point in sorted(points - set(SHARED_POINTS)):
            for nth in itertools.count(1):
                name = f"{point}-{nth}"
                if not await dies(cluster, name, die_at(point, nth, run=name)):
                    break
                deaths[point] += 1

        await cluster.sql("UPDATE runkeel_runs SET wake_at = 0 WHERE status = 'running'")
        await cluster.sql("UPDATE runkeel_outbox SET due_at = 0")
        cluster.start_worker(lease_seconds=15)
        await cluster.verify()

    assert {point for point, count in deaths.items() if count} == points
    assert min(deaths["tool.before"], deaths["tool.after"]) >= len(CALLS)
    assert {data["tool"] for data in cluster.events_named("outcome.unknown")} == {"checkout", "pay"}
    assert {body["outcome"] for name, body in cluster.commands if name == "resolve"} == {
        "done",
        "retry",
    }


async def test_an_erasure_that_a_death_cuts_off_is_carried_on(cluster):
    victim = cluster.start_worker(die_at("erase.after"))
    cluster.submit(Plan("run").then("mail"))
    await cluster.verify()
    cluster.send("erase", {"run_id": "run", "command_id": "once"})
    await eventually(lambda: not victim.running)
    cluster.start_worker()
    await eventually(lambda: cluster.events_named("data.erased"))

    assert len((await cluster.evidence()).data("data.erased")) == 1
    assert not await cluster.sql("SELECT run FROM runkeel_journal")


@pytest.mark.slow
async def test_a_death_on_either_side_of_a_ticks_commit_neither_loses_nor_repeats_it(cluster):
    async def next_tick_after_a_death_at(point):
        victim = cluster.start_worker(together(declare_ticks(), die_at(point)))
        await eventually(lambda: not victim.running)
        assert REACHED in victim.log.read_text()
        [(next_at,)] = await cluster.sql("SELECT next_at FROM runkeel_schedules")
        return next_at / 1e6

    first = await next_tick_after_a_death_at("tick.before")
    assert await next_tick_after_a_death_at("tick.after") == first + ticks.EVERY_SECONDS
    cluster.start_worker(declare_ticks())

    owed = await ticks.finish(cluster, since=first)

    await cluster.verify()
    assert owed and cluster.finished.issuperset(owed)
    assert not cluster.events_named("schedule.skipped")
