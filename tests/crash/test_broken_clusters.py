"""The counts that the cluster form adds can fail: each catches workers that were set up wrongly."""

from tests.crash import sabotage
from tests.crash.fleet import Fleet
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

    assert fleet.restarts_by_hand == [f"{worker.name} was not ready again after 0.2 s"]
