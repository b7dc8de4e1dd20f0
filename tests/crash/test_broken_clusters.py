"""The counts that the cluster form adds can fail: each catches workers that were set up wrongly."""

import shutil

import pytest

from tests.crash import sabotage
from tests.crash.chaos import ChaosRun
from tests.crash.fleet import Fleet
from tests.crash.forms import CLUSTER
from tests.crash.outcome import MOVE_SECONDS, RESTARTS_BY_HAND, SLOW_MOVES
from tests.crash.plans import mixture
from tests.support.network import Proxy
from tests.support.workers import eventually


async def test_a_worker_that_fails_healthz_or_ends_by_itself_is_restarted_by_hand(cluster):
    async with Fleet(cluster, [{"sabotage": sabotage.fail_healthz}, {}, {}]) as fleet:
        unhealthy, ended, well = fleet.workers
        ended.kill()
        await fleet.inspect()

    assert fleet.restarts_by_hand == [
        f"{unhealthy.name} failed /healthz with 503: sabotaged",
        f"{ended.name} ended by itself, with status -9",
    ]
    assert set(fleet.workers) & {unhealthy, ended, well} == {well}


async def test_a_worker_that_is_not_ready_again_is_restarted_by_hand(cluster):
    with Proxy(cluster.settings["broker_url"]) as proxy:
        async with Fleet(cluster, [{"broker_url": proxy.url}], ready_seconds=0.2) as fleet:
            [worker] = fleet.workers
            proxy.refuse()
            await eventually(lambda: not worker.ready)
            await fleet.inspect()

    [reason] = fleet.restarts_by_hand
    assert reason.startswith(f"{worker.name} was not ready again after 0.2 s, and failed /readyz")


@pytest.mark.slow
async def test_a_model_with_no_patience_is_caught_and_the_logs_are_kept():
    plans = mixture(60, seed=1, has_steady_provider=True)
    settings = {"sabotage": sabotage.no_patience}
    with CLUSTER.start_servers(fsync=False) as servers:
        chaos = ChaosRun(CLUSTER, servers, seed=1, worker_settings=settings, outage_seconds=20)
        outcome = await chaos.run(plans, ["provider_unavailable"])
    kept = [path.name for path in outcome.logs.iterdir() if path.stat().st_size]
    shutil.rmtree(outcome.logs)

    assert "model_error" in outcome.problems["Runs failed by an outage"][0]
    assert {"faults.log", "events.jsonl", "database.sql"} <= set(kept)
    assert sum(name.startswith("worker-") for name in kept) == 3


@pytest.mark.slow
@pytest.mark.timeout(400)
async def test_workers_that_stay_with_the_old_primary_are_caught():
    plans = mixture(60, seed=1, has_steady_provider=True)
    with CLUSTER.start_servers(fsync=False) as servers:
        settings = {"sabotage": sabotage.know_only_the_present_primary}
        chaos = ChaosRun(
            CLUSTER, servers, seed=1, worker_settings=settings, stuck_seconds=MOVE_SECONDS + 1
        )
        outcome = await chaos.run(plans, ["demote"])
    shutil.rmtree(outcome.logs)

    assert len(outcome.problems[SLOW_MOVES]) == len(outcome.problems[RESTARTS_BY_HAND]) == 3
