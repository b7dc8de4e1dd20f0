"""Who may write to a run, and start its tools, when workers are slow, paused or dying."""

import pytest
from sqlalchemy import text

from runkeel.store.database import Database
from tests.crash import people
from tests.crash.plans import Plan
from tests.crash.sabotage import pause_at
from tests.support.workers import eventually

TAKEN_OVER = "another worker has taken the run over"
PAGES = "SELECT run, position, epoch FROM runkeel_journal ORDER BY run, position"


async def test_a_tool_that_lasts_three_leases_keeps_its_run(cluster):
    lease = 1.5
    await cluster.wait_until_ready(
        cluster.start_worker(lease_seconds=lease), cluster.start_worker(lease_seconds=lease)
    )
    for tool in ("mail", "ship", "hog"):  # It awaits, blocks a thread, and blocks the loop.
        plan = Plan(tool)
        cluster.submit(plan.then(plan.call(tool, seconds=3 * lease)))
    evidence = await cluster.verify()

    assert sorted(line["tool"] for line in evidence.log) == ["hog", "mail", "ship"]
    assert await cluster.sql("SELECT DISTINCT epoch FROM runkeel_runs") == [(1,)]


@pytest.mark.parametrize(
    ("tool", "point", "nth"),
    [
        pytest.param("look", "commit.after", 1, id="before a model call"),
        pytest.param("look", "model.after", 1, id="with a reply"),
        pytest.param("mail", "commit.before", 2, id="before its intent"),
        pytest.param("mail", "commit.after", 2, id="after its intent"),
        pytest.param("book", "transaction.before", 1, id="with its run locked"),
    ],
)
async def test_a_paused_worker_that_wakes_writes_nothing_and_starts_no_tool(
    cluster, tool, point, nth
):
    cluster.people_respond = False
    paused_worker = cluster.start_worker(pause_at(point, nth), lease_seconds=0.5)
    cluster.submit(Plan("run").then(tool).then("charge"))
    await eventually(lambda: paused_worker.paused)
    cluster.start_worker()
    if (tool, point) == ("mail", "commit.after"):
        [unknown, *_] = await eventually(lambda: cluster.events_named("outcome.unknown"))
        cluster.send("resolve", people.resolution(unknown, log=[]))
    await eventually(lambda: cluster.finished)
    before, pages = await cluster.evidence(), await cluster.sql(PAGES)

    paused_worker.resume()
    await eventually(lambda: TAKEN_OVER in paused_worker.log.read_text())
    after = await cluster.verify()

    assert (after.log, after.ledger, after.bill) == (before.log, before.ledger, before.bill)
    assert await cluster.sql(PAGES) == pages


async def test_an_approval_near_its_expiry_has_one_verdict_across_a_pause(cluster):
    paused_worker = await cluster.wait_until_ready(cluster.start_worker(pause_at("tool.after")))
    for number in range(12):
        plan = Plan(f"run-{number}")
        # The read keeps the run on its worker while the approval is open.
        needs_approval = plan.call("hurry", wish="dither" if number else "ignore")
        cluster.submit(plan.then(needs_approval, plan.call("look", seconds=0.4)))
    await eventually(lambda: paused_worker.paused)
    cluster.start_worker()

    async def taken_over():
        return not await cluster.runs_held(paused_worker)

    await eventually(taken_over)
    await eventually(lambda: cluster.events_named("approval.decided"))
    paused_worker.resume()
    evidence = await cluster.verify()

    await eventually(lambda: TAKEN_OVER in paused_worker.log.read_text())
    verdicts = {data["run_id"]: data["verdict"] for data in evidence.data("approval.decided")}
    assert len(verdicts) == 12
    assert verdicts["run-0"] == "expired"
    assert sorted(line["run"] for line in evidence.log if line["tool"] == "hurry") == sorted(
        run for run, verdict in verdicts.items() if verdict != "expired"
    )


async def test_a_run_that_keeps_killing_its_worker_takes_no_healthy_run_with_it(cluster):
    cluster.hold_file.touch()
    worker = cluster.start_worker(lease_seconds=0.5)
    for number in range(8):
        plan = Plan(f"healthy-{number}")
        cluster.submit(plan.then(plan.call("charge", seconds=0.1)))
    await eventually(lambda: len(cluster.tool_calls("charge")) >= 8)
    cluster.submit(Plan("bad", may_fail_as=("too_many_crashes",)).then("poison"))

    def supervise():
        nonlocal worker
        if not worker.running:
            # After two deaths the healthy runs are under the same suspicion as the bad one.
            if len(cluster.workers) == 2:
                cluster.hold_file.unlink()
            worker = cluster.start_worker(lease_seconds=0.5)
        return len(cluster.finished) == 9

    await eventually(supervise)
    evidence = await cluster.verify()

    assert evidence.results["bad"]["error"]["code"] == "too_many_crashes"
    assert len(cluster.tool_calls("poison")) == len(cluster.workers) - 1 <= 4


async def test_a_run_that_waits_for_a_key_is_woken_even_while_its_row_is_locked(
    cluster, postgres_url
):
    """A repeated decision locks a run's row, and signals nothing."""
    cluster.hold_file.touch()
    cluster.start_worker(lease_seconds=15)
    first, second = Plan("first"), Plan("second")
    cluster.submit(first.then(first.call("checkout", ref="order")))
    await eventually(lambda: cluster.tool_calls("checkout"))
    cluster.submit(second.then(second.call("checkout", ref="order")))
    await eventually(lambda: cluster.sql("SELECT id FROM runkeel_runs WHERE status = 'waiting'"))

    async def settled_or_blocked():
        return cluster.finished or await cluster.sql("SELECT pid FROM pg_locks WHERE NOT granted")

    db = Database(postgres_url)
    async with db.transaction(may_idle=600) as connection:
        await connection.execute(
            text("SELECT FROM runkeel_runs WHERE run_id = 'second' FOR UPDATE")
        )
        cluster.hold_file.unlink()
        await eventually(settled_or_blocked)
    await db.close()
    evidence = await cluster.verify()

    assert [effect["outcome"] for effect in evidence.results["second"]["effects"]] == ["reused"]
