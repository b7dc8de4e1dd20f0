"""Two workers are replaced one at a time, under load, by workers with other agent code."""

import asyncio
import itertools

import pytest

from runkeel import Rejected
from tests.integration.data.agents import do
from tests.support.workers import PATIENCE, eventually


async def test_a_rolling_deploy_loses_and_repeats_nothing(postgres_url, nats, new_site):
    site = await new_site(postgres_url, nats.url).prepare()
    client, submitted, orders = site.client, [], []

    def start(version):
        worker = site.worker("tests.integration.data.versions", env={"TEST_VERSION": version})
        return asyncio.to_thread(worker.start)

    async def submit(run_id, *steps, agent="clerk"):
        submitted.append(run_id)
        orders.extend(order for _, order in steps)
        await client.submit(agent, [do(tool, order=order) for tool, order in steps], run_id=run_id)

    def finished():
        return {data["run_id"] for data in site.events("run.finished")}

    async def load():
        for number in itertools.count():
            await eventually(lambda: len(set(submitted) - finished()) < 9 or deployed.is_set())
            if deployed.is_set():
                return
            await submit(f"r{number}", ("pay", f"{number}a"), ("pay", f"{number}b"))

    async def some_more_runs_finish():
        count = len(finished())
        await eventually(lambda: len(finished()) > count + 10)

    old = await asyncio.gather(start("old"), start("old"))
    for run_id in ("refund1", "refund2", "credit1"):
        await submit(run_id, (run_id[:-1], run_id))
    await eventually(lambda: len(site.events("approval.requested")) == 3)
    asked = {data["run_id"]: data["approval_id"] for data in site.events("approval.requested")}
    deployed = asyncio.Event()
    loading = asyncio.create_task(load())
    await some_more_runs_finish()

    await start("new")
    await client.approve("refund1", asked["refund1"], by="finance")
    for number in range(4):
        await submit(f"n{number}", ("pay", f"n{number}"), agent="newcomer")
    await some_more_runs_finish()
    assert await asyncio.to_thread(old[0].stop) == 0
    await start("new")
    assert await asyncio.to_thread(old[1].stop) == 0
    await some_more_runs_finish()
    deployed.set()
    await loading

    # An approval outlives a deploy, unless its tool has changed: then it is asked for again.
    await client.approve("refund2", asked["refund2"], by="finance")
    with pytest.raises(Rejected) as refused:
        await client.approve("credit1", asked["credit1"], by="finance", wait=PATIENCE)
    assert refused.value.code == "too_late"
    await site.event("approval.decided", approval_id=asked["credit1"], verdict="withdrawn")
    again = await site.event(
        "approval.requested", arguments={"order": "credit1", "currency": "EUR"}
    )
    await client.approve("credit1", again["approval_id"], by="finance")
    await eventually(lambda: finished() == set(submitted))

    assert {data["status"] for data in site.events("run.finished")} == {"completed"}
    ends = {event.id for event in site.heard if event.name == "run.finished"}
    assert len(ends) == len(submitted)
    assert sorted(line.split()[1] for line in site.effects) == sorted(orders)
    assert {"refund refund2 new", "credit credit1 new", "pay 0a old", "pay n0 new"} < set(
        site.effects
    )
    assert not site.events("outcome.unknown")
