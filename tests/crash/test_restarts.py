"""Workers that are killed or told to stop, and requests that come again."""

import asyncio

from runkeel.brokers.adapter import REDELIVER_SECONDS
from tests.crash import people
from tests.crash.cluster import Cluster
from tests.crash.plans import Plan
from tests.crash.sabotage import die_at, pause_at
from tests.support.servers import Postgres
from tests.support.workers import eventually


async def test_a_kill_while_a_child_waits_for_approval_repeats_nothing(cluster):
    cluster.people_respond = False
    worker, plan = cluster.start_worker(), Plan("run")
    cluster.submit(plan.then(plan.child(plan.call("mail"), plan.call("pay"))))
    [asked] = await eventually(lambda: cluster.events_named("approval.requested"))
    worker.kill()
    cluster.start_worker()
    cluster.send("decide", *people.decisions(plan, asked))
    evidence = await cluster.verify()

    assert [line["tool"] for line in evidence.log] == ["mail", "pay"]
    assert list(cluster.provider.asked.values()) == [1] * 5
    assert {data["approval_id"] for data in cluster.events_named("approval.requested")} == {
        asked["approval_id"]
    }


async def test_a_second_call_with_the_same_key_gets_the_result_that_a_person_gave(cluster):
    victim, plan = cluster.start_worker(die_at("tool.after")), Plan("run")
    cluster.submit(plan.then(*(plan.call("checkout", ref="order") for _ in range(2))))
    await eventually(lambda: not victim.running)
    cluster.start_worker()
    evidence = await cluster.verify()

    assert [effect["outcome"] for effect in evidence.results["run"]["effects"]] == [
        "done",
        "reused",
    ]


async def test_a_request_that_comes_again_during_and_after_a_long_run_starts_nothing(cluster):
    worker, plan = cluster.start_worker(lease_seconds=15), Plan("run")
    cluster.submit(plan.then(plan.call("mail", seconds=REDELIVER_SECONDS + 0.5)))
    await eventually(lambda: cluster.tool_calls("mail"))
    cluster.submit(plan)
    await cluster.wait_until_quiet()
    worker.kill()
    cluster.start_worker()
    cluster.submit(plan)
    await eventually(lambda: len(cluster.events_named("run.finished")) >= 2)
    evidence = await cluster.verify()

    assert len(evidence.log) == len(evidence.data("run.finished")) == 1
    assert list(cluster.provider.asked.values()) == [1, 1]


async def test_runs_finish_when_postgres_restarts_during_their_takeover(nats, namespace):
    with Postgres(fsync=False) as postgres:
        async with Cluster(postgres.url, nats.url, namespace) as cluster:
            cluster.people_respond = False
            cluster.hold_file.touch()
            first = cluster.start_worker()
            cluster.submit(*(Plan(f"run-{n}").then("charge").then("book") for n in range(50)))
            await eventually(
                lambda: len({line["run"] for line in cluster.tool_calls("charge")}) == 50
            )
            first.kill()
            cluster.hold_file.unlink()

            second = cluster.start_worker(pause_at("claim.after"))
            await eventually(lambda: second.paused)
            await asyncio.to_thread(postgres.kill)
            second.resume()
            await asyncio.to_thread(postgres.start)
            evidence = await cluster.verify()

    assert len(evidence.results) == len(evidence.ledger) == 50


async def test_an_approval_sent_twice_with_no_worker_up_runs_the_tool_once(cluster):
    cluster.people_respond = False
    worker, plan = cluster.start_worker(), Plan("run").then("pay")
    cluster.submit(plan)
    [asked] = await eventually(lambda: cluster.events_named("approval.requested"))
    assert await asyncio.to_thread(worker.stop) == 0
    approval, *_ = people.decisions(plan, asked)
    cluster.send("decide", approval, approval)
    await cluster.wait_until_sent()
    cluster.start_worker()
    evidence = await cluster.verify()

    # The tool knows its run, and where the log is, only from the request's context.
    assert [(line["tool"], line["run"]) for line in evidence.log] == [("pay", "run")]
    assert [data["command"] for data in cluster.events_named("command.rejected")].count(
        "decide"
    ) == 0


async def test_sigterm_in_a_burst_lets_calls_end_and_hands_the_rest_over_at_once(cluster):
    cluster.hold_file.touch()
    cluster.provider.stalled.add("slow")
    # The leases outlast the test, so the runs can move only by being given back.
    worker = cluster.start_worker(lease_seconds=3600, grace_seconds=4, concurrency=30)
    cluster.submit(Plan("slow").then("mail"))
    await eventually(lambda: cluster.provider.asked)
    cluster.submit(*(Plan(f"run-{n}").then("mail").then("mail") for n in range(99)))
    await eventually(lambda: cluster.tool_calls("mail"))

    stopped = asyncio.create_task(asyncio.to_thread(worker.stop))
    await eventually(lambda: not worker.ready)
    cluster.hold_file.unlink()
    assert await stopped == 0
    assert not cluster.finished
    cluster.provider.stalled.clear()
    cluster.start_worker(lease_seconds=15)
    evidence = await cluster.verify()

    assert len(evidence.results) == 100
    assert not cluster.events_named("outcome.unknown")
    assert [call for call, times in cluster.provider.asked.items() if times > 1] == [("slow", 0)]
