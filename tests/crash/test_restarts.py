"""Workers that are killed or told to stop, and requests that come again."""

import asyncio

from runkeel.brokers.adapter import REDELIVER_SECONDS
from tests.crash import people
from tests.crash.plans import Plan
from tests.crash.rig import Rig
from tests.crash.sabotage import die_at, pause_at
from tests.support.servers import Postgres
from tests.support.workers import eventually


async def test_a_kill_while_a_child_waits_for_approval_repeats_nothing(rig):
    rig.attended = False
    worker, plan = rig.start(), Plan("run")
    rig.submit(plan.then(plan.child(plan.call("mail"), plan.call("pay"))))
    [asked] = await eventually(lambda: rig.seen("approval.requested"))
    worker.kill()
    rig.start()
    rig.send("decide", *people.decisions(plan, asked))
    seen = await rig.verify()

    assert [line["tool"] for line in seen.log] == ["mail", "pay"]
    assert list(rig.provider.asked.values()) == [1] * 5
    assert {data["approval_id"] for data in rig.seen("approval.requested")} == {
        asked["approval_id"]
    }


async def test_a_second_call_with_the_same_key_gets_the_result_that_a_person_gave(rig):
    victim, plan = rig.start(die_at("tool.after")), Plan("run")
    rig.submit(plan.then(*(plan.call("checkout", ref="order") for _ in range(2))))
    await eventually(lambda: not victim.running)
    rig.start()
    seen = await rig.verify()

    assert [effect["outcome"] for effect in seen.results["run"]["effects"]] == ["done", "reused"]


async def test_a_request_that_comes_again_during_and_after_a_long_run_starts_nothing(rig):
    worker, plan = rig.start(lease_seconds=15), Plan("run")
    rig.submit(plan.then(plan.call("mail", seconds=REDELIVER_SECONDS + 0.5)))
    await eventually(lambda: rig.lines("mail"))
    rig.submit(plan)
    await rig.settle()
    worker.kill()
    rig.start()
    rig.submit(plan)
    await eventually(lambda: len(rig.seen("run.finished")) >= 2)
    seen = await rig.verify()

    assert len(seen.log) == len(seen.data("run.finished")) == 1
    assert list(rig.provider.asked.values()) == [1, 1]


async def test_runs_finish_when_postgres_restarts_during_their_takeover(nats, namespace):
    with Postgres(fsync=False) as postgres:
        async with Rig(postgres.url, nats.url, namespace) as rig:
            rig.attended = False
            rig.hold.touch()
            first = rig.start()
            rig.submit(*(Plan(f"run-{n}").then("charge").then("book") for n in range(50)))
            await eventually(lambda: len({line["run"] for line in rig.lines("charge")}) == 50)
            first.kill()
            rig.hold.unlink()

            second = rig.start(pause_at("claim.after"))
            await eventually(lambda: second.paused)
            await asyncio.to_thread(postgres.kill)
            second.resume()
            await asyncio.to_thread(postgres.start)
            seen = await rig.verify()

    assert len(seen.results) == len(seen.ledger) == 50


async def test_an_approval_sent_twice_with_no_worker_up_runs_the_tool_once(rig):
    rig.attended = False
    worker, plan = rig.start(), Plan("run").then("pay")
    rig.submit(plan)
    [asked] = await eventually(lambda: rig.seen("approval.requested"))
    assert await asyncio.to_thread(worker.stop) == 0
    approval, *_ = people.decisions(plan, asked)
    rig.send("decide", approval, approval)
    await rig.confirmed()
    rig.start()
    seen = await rig.verify()

    # The tool knows its run, and where the log is, only from the request's context.
    assert [(line["tool"], line["run"]) for line in seen.log] == [("pay", "run")]
    assert [data["command"] for data in rig.seen("command.rejected")].count("decide") == 0


async def test_sigterm_in_a_burst_lets_calls_end_and_hands_the_rest_over_at_once(rig):
    rig.hold.touch()
    rig.provider.stalled.add("slow")
    # The leases outlast the test, so the runs can move only by being given back.
    worker = rig.start(lease_seconds=3600, grace_seconds=4, concurrency=30)
    rig.submit(Plan("slow").then("mail"))
    await eventually(lambda: rig.provider.asked)
    rig.submit(*(Plan(f"run-{n}").then("mail").then("mail") for n in range(99)))
    await eventually(lambda: rig.lines("mail"))

    stopped = asyncio.create_task(asyncio.to_thread(worker.stop))
    await eventually(lambda: not worker.ready)
    rig.hold.unlink()
    assert await stopped == 0
    assert not rig.finished
    rig.provider.stalled.clear()
    rig.start(lease_seconds=15)
    seen = await rig.verify()

    assert len(seen.results) == 100
    assert not rig.seen("outcome.unknown")
    assert [call for call, times in rig.provider.asked.items() if times > 1] == [("slow", 0)]
