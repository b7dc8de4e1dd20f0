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


async def test_a_tool_that_lasts_three_leases_keeps_its_run(rig):
    lease = 1.5
    await rig.ready(rig.start(lease_seconds=lease), rig.start(lease_seconds=lease))
    for tool in ("mail", "ship", "hog"):  # It awaits, blocks a thread, and blocks the loop.
        plan = Plan(tool)
        rig.submit(plan.then(plan.call(tool, seconds=3 * lease)))
    seen = await rig.verify()

    assert sorted(line["tool"] for line in seen.log) == ["hog", "mail", "ship"]
    assert await rig.sql("SELECT DISTINCT epoch FROM runkeel_runs") == [(1,)]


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
async def test_a_paused_worker_that_wakes_writes_nothing_and_starts_no_tool(rig, tool, point, nth):
    rig.attended = False
    sleeper = rig.start(pause_at(point, nth), lease_seconds=0.5)
    rig.submit(Plan("run").then(tool).then("charge"))
    await eventually(lambda: sleeper.paused)
    rig.start()
    if (tool, point) == ("mail", "commit.after"):
        [unknown, *_] = await eventually(lambda: rig.seen("outcome.unknown"))
        rig.send("resolve", people.resolution(unknown, log=[]))
    await eventually(lambda: rig.finished)
    before, pages = await rig.evidence(), await rig.sql(PAGES)

    sleeper.resume()
    await eventually(lambda: TAKEN_OVER in sleeper.log.read_text())
    after = await rig.verify()

    assert (after.log, after.ledger, after.bill) == (before.log, before.ledger, before.bill)
    assert await rig.sql(PAGES) == pages


async def test_an_approval_near_its_expiry_has_one_verdict_across_a_pause(rig):
    sleeper = await rig.ready(rig.start(pause_at("tool.after")))
    for number in range(12):
        plan = Plan(f"run-{number}")
        # The read keeps the run on its worker while the approval is open.
        gated = plan.call("hurry", wish="dither" if number else "ignore")
        rig.submit(plan.then(gated, plan.call("look", seconds=0.4)))
    await eventually(lambda: sleeper.paused)
    rig.start()

    async def taken_over():
        return not await rig.held(sleeper)

    await eventually(taken_over)
    await eventually(lambda: rig.seen("approval.decided"))
    sleeper.resume()
    seen = await rig.verify()

    await eventually(lambda: TAKEN_OVER in sleeper.log.read_text())
    verdicts = {data["run_id"]: data["verdict"] for data in seen.data("approval.decided")}
    assert len(verdicts) == 12
    assert verdicts["run-0"] == "expired"
    assert sorted(line["run"] for line in seen.log if line["tool"] == "hurry") == sorted(
        run for run, verdict in verdicts.items() if verdict != "expired"
    )


async def test_a_run_that_keeps_killing_its_worker_takes_no_healthy_run_with_it(rig):
    rig.hold.touch()
    worker = rig.start(lease_seconds=0.5)
    for number in range(8):
        plan = Plan(f"healthy-{number}")
        rig.submit(plan.then(plan.call("charge", seconds=0.1)))
    await eventually(lambda: len(rig.lines("charge")) >= 8)
    rig.submit(Plan("bad", may_fail_as=("too_many_crashes",)).then("poison"))

    def supervise():
        nonlocal worker
        if not worker.running:
            # After two deaths the healthy runs are under the same suspicion as the bad one.
            if len(rig.workers) == 2:
                rig.hold.unlink()
            worker = rig.start(lease_seconds=0.5)
        return len(rig.finished) == 9

    await eventually(supervise)
    seen = await rig.verify()

    assert seen.results["bad"]["error"]["code"] == "too_many_crashes"
    assert len(rig.lines("poison")) == len(rig.workers) - 1 <= 4


async def test_a_run_that_waits_for_a_key_is_woken_even_while_its_row_is_locked(rig, postgres_url):
    """A repeated decision locks a run's row, and signals nothing."""
    rig.hold.touch()
    rig.start(lease_seconds=15)
    first, second = Plan("first"), Plan("second")
    rig.submit(first.then(first.call("checkout", ref="order")))
    await eventually(lambda: rig.lines("checkout"))
    rig.submit(second.then(second.call("checkout", ref="order")))
    await eventually(lambda: rig.sql("SELECT id FROM runkeel_runs WHERE status = 'waiting'"))

    async def settled_or_blocked():
        return rig.finished or await rig.sql("SELECT pid FROM pg_locks WHERE NOT granted")

    db = Database(postgres_url)
    async with db.transaction(may_idle=600) as connection:
        await connection.execute(
            text("SELECT FROM runkeel_runs WHERE run_id = 'second' FOR UPDATE")
        )
        rig.hold.unlink()
        await eventually(settled_or_blocked)
    await db.close()
    seen = await rig.verify()

    assert [effect["outcome"] for effect in seen.results["second"]["effects"]] == ["reused"]
