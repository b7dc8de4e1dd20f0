"""What one run that kills its workers costs the healthy runs beside it."""

import os
import signal
import time
from dataclasses import dataclass
from itertools import pairwise
from unittest.mock import patch

import pytest

from runkeel.engine.agents import PreparedAgent
from runkeel.store.suspicion import Suspicion
from tests.crash.plans import Plan
from tests.crash.sabotage import die_at
from tests.support.workers import eventually


@dataclass
class Harm:
    """What the healthy runs suffered."""

    deaths: int
    bystanders: int  # Healthy runs that had to ask a person what became of a write.
    cut_off_by_later_deaths: int  # Writes that were cut off by any death but the first.
    longest_stop: float  # The most seconds between the ends of two healthy runs.
    all_ended_after: float  # Seconds.


class Fleet:
    """Workers that are started again when they die, as a supervisor would have it."""

    def __init__(self, cluster, size, lease_seconds):
        self._cluster, self._lease_seconds = cluster, lease_seconds
        self.living = [cluster.start_worker(lease_seconds=lease_seconds) for _ in range(size)]

    def replace_the_dead(self):
        self.living = [
            worker
            if worker.running
            else self._cluster.start_worker(lease_seconds=self._lease_seconds)
            for worker in self.living
        ]


async def harm_of_one_killer(cluster, *, runs, workers, lease_seconds):
    """Send healthy runs at a steady rate, with one killer among them, and see all to the end."""
    fleet = Fleet(cluster, workers, lease_seconds)
    await cluster.wait_until_ready(*fleet.living)
    unsent = []
    for number in range(runs):
        plan = Plan(f"healthy-{number}", delay=1)
        for _ in range(2):
            plan.then(plan.call("mail", seconds=0.5))
        unsent.append(plan)
    unsent.insert(runs // 3, Plan("killer", may_fail_as=("too_many_crashes",)).then("poison"))
    began = time.monotonic()
    ended_at = {}

    def supervise():
        fleet.replace_the_dead()
        now = time.monotonic() - began
        while unsent and len(cluster.plans) < now * 25:
            cluster.submit(unsent.pop(0))
        for run_id in cluster.finished - {"killer"}:
            ended_at.setdefault(run_id, now)
        return len(cluster.finished) == runs + 1

    await eventually(supervise, seconds=600)
    evidence = await cluster.verify()

    assert evidence.results["killer"]["error"]["code"] == "too_many_crashes"
    killed = [line["pid"] for line in cluster.tool_calls("poison")]
    unknown = evidence.data("outcome.unknown")
    # The operator finds the receipt of each write that was cut off after it had acted.
    found = {body.get("result") for command, body in cluster.commands if command == "resolve"}
    cut_off_in = [line["pid"] for line in evidence.log if line["receipt"] in found]
    return Harm(
        deaths=len(killed),
        bystanders=len({data["run_id"] for data in unknown}),
        cut_off_by_later_deaths=sum(pid != killed[0] for pid in cut_off_in if pid in killed),
        longest_stop=max(later - earlier for earlier, later in pairwise(ended_at.values())),
        all_ended_after=max(ended_at.values()),
    )


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("workers", [1, 3])
async def test_only_the_first_death_sends_any_of_200_healthy_runs_to_a_person(cluster, workers):
    harm = await harm_of_one_killer(cluster, runs=200, workers=workers, lease_seconds=3)

    print(harm)
    assert harm.deaths == 4
    assert harm.cut_off_by_later_deaths == 0


async def suspicion_on(cluster, run_id):
    query = "SELECT crashes FROM runkeel_runs WHERE run_id = :run_id"
    [(suspicion,)] = await cluster.sql(query, run_id=run_id)
    return suspicion


async def make_a_suspect(cluster):
    """Start a run whose read does not return while it is held, and kill its first worker."""
    cluster.hold_file.touch()
    worker = cluster.start_worker(lease_seconds=0.5)
    cluster.submit(Plan("suspect").then("look"))
    await eventually(lambda: cluster.tool_calls("look"))
    worker.kill()


async def start_a_trial(cluster):
    """Start a worker, and return it once it is in the suspect's read."""
    worker = cluster.start_worker(lease_seconds=0.5)
    await eventually(lambda: cluster.tool_calls("look")[-1]["pid"] == worker.process.pid)
    return worker


async def test_a_worker_that_wakes_from_a_pause_takes_its_crash_back(cluster):
    await make_a_suspect(cluster)
    paused_worker = await start_a_trial(cluster)
    paused_worker.pause()
    await start_a_trial(cluster)
    assert await suspicion_on(cluster, "suspect") == Suspicion.ONE_CRASH

    paused_worker.resume()

    async def is_taken_back():
        return await suspicion_on(cluster, "suspect") < Suspicion.ONE_CRASH

    await eventually(is_taken_back)


async def kill_as_a_deploy_does(cluster, worker):
    worker.process.terminate()
    await eventually(lambda: cluster.sql("SELECT id FROM runkeel_runs WHERE NOT alone"))
    worker.kill()


async def test_the_sigkill_of_a_deploy_is_no_crash(cluster):
    await make_a_suspect(cluster)
    await kill_as_a_deploy_does(cluster, await start_a_trial(cluster))
    await start_a_trial(cluster)

    assert await suspicion_on(cluster, "suspect") == Suspicion.TWO_LAPSES


@pytest.mark.slow
async def test_no_number_of_deploys_and_pauses_fails_a_healthy_run(cluster):
    await make_a_suspect(cluster)
    worker = await start_a_trial(cluster)
    for _ in range(Suspicion.PROVEN):
        worker.pause()
        successor = await start_a_trial(cluster)
        worker.resume()
        worker.stop()
        await kill_as_a_deploy_does(cluster, successor)
        worker = await start_a_trial(cluster)
    cluster.hold_file.unlink()

    assert (await cluster.verify()).results["suspect"]["status"] == "completed"


@pytest.mark.slow
async def test_no_number_of_kills_during_a_model_call_fails_a_run(cluster):
    cluster.submit(Plan("run").then("look"))
    for _ in range(Suspicion.PROVEN + 1):
        worker = cluster.start_worker(die_at("model.after"), lease_seconds=0.5)
        await eventually(lambda worker=worker: not worker.running)
    cluster.start_worker()

    assert (await cluster.verify()).results["run"]["status"] == "completed"


def die_while_building_a_prompt():
    """A sabotage that stands for a `Memory.summary` which kills, and does so outside any tool."""

    def reminder(self, run):
        os.kill(os.getpid(), signal.SIGKILL)

    patch.object(PreparedAgent, "reminder", reminder).start()


@pytest.mark.slow
async def test_a_run_that_kills_outside_its_tools_is_found_out_too(cluster):
    cluster.submit(Plan("killer", may_fail_as=("too_many_crashes",)).then("look"))

    def supervise():
        if not any(worker.running for worker in cluster.workers):
            cluster.start_worker(die_while_building_a_prompt, lease_seconds=0.5)
        return cluster.finished

    await eventually(supervise, seconds=150)
    assert (await cluster.verify()).results["killer"]["error"]["code"] == "too_many_crashes"
