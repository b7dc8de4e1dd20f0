"""The checker can fail: it catches workers that were broken on purpose."""

from dataclasses import replace
from decimal import Decimal

from tests.crash import sabotage
from tests.crash.agents import CAPPED
from tests.crash.checker import CHECKS, violations
from tests.crash.plans import Plan
from tests.crash.sabotage import die_at, pause_at, together
from tests.crash.streams import Viewing
from tests.support.workers import eventually


async def test_a_build_with_no_epoch_check_is_caught(cluster):
    paused_worker = cluster.start_worker(
        together(sabotage.no_epoch_check, pause_at("commit.before", 2))
    )
    cluster.submit(Plan("run").then("mail"))
    await eventually(lambda: paused_worker.paused)
    cluster.start_worker(sabotage.no_epoch_check)
    await eventually(lambda: cluster.finished)
    paused_worker.resume()
    await eventually(lambda: len(cluster.tool_calls("mail")) > 1)

    assert violations(await cluster.evidence())["Repeated effects"] == ["mail run/0: 2 times"]


async def test_a_build_that_reruns_a_write_is_caught(cluster):
    victim = cluster.start_worker(together(sabotage.rerun_writes, die_at("tool.after")))
    cluster.submit(Plan("run").then("mail"))
    await eventually(lambda: not victim.running)
    cluster.start_worker(sabotage.rerun_writes)
    await cluster.wait_until_quiet()

    assert violations(await cluster.evidence()) == {"Repeated effects": ["mail run/0: 2 times"]}


async def test_a_build_that_acks_before_it_commits_is_caught(cluster):
    victim = cluster.start_worker(together(sabotage.ack_before_commit, die_at("intake.before")))
    cluster.submit(Plan("acked").then("mail"))
    await eventually(lambda: not victim.running)
    cluster.start_worker(sabotage.ack_before_commit)
    cluster.submit(Plan("next").then("mail"))
    await eventually(lambda: cluster.finished)
    await eventually(cluster.is_drained)

    assert violations(await cluster.evidence()) == {"Lost runs": ["acked"]}


async def test_every_check_notices_its_kind_of_harm(cluster):
    cluster.start_worker()
    plan = Plan("run", session="session", cap=Decimal(1)).then("charge", "book", "mail", "pay")
    cluster.submit(plan, Plan("later", session="session"))
    unharmed = await cluster.verify()

    def event(name):
        events = (each for each in unharmed.events if each["subject"] == "run")
        return next(each for each in events if each["type"] == f"runkeel.{name}")

    def replaced(name, **data):
        changed = event(name) | {"data": event(name)["data"] | data}
        return {"events": [changed if each == event(name) else each for each in unharmed.events]}

    def with_line(tool, **changes):
        return {"log": [*unharmed.log, cluster.tool_calls(tool)[0] | changes]}

    def viewed(**changes):
        return {"viewings": {"run": replace(Viewing([answer], [], answer, True), **changes)}}

    answer = unharmed.results["run"]["output"]
    assert not violations(replace(unharmed, **viewed()))
    expired = replaced("approval.decided", verdict="expired")
    cap_spent_on_lost_calls = {"code": "model_error", "message": "9 calls were charged in full"}
    harms = [
        ("Lost runs", {"events": []}),
        (
            "Runs with a second result",
            {"events": [*unharmed.events, event("run.finished") | {"id": 2}]},
        ),
        ("Runs that ended wrongly", replaced("run.finished", error={"code": "model_error"})),
        ("Runs failed by an outage", replaced("run.finished", error={"code": "model_error"})),
        ("Runs failed by an outage", replaced("run.finished", error=cap_spent_on_lost_calls)),
        ("Repeated effects", {"ledger": unharmed.ledger * 2}),
        ("Repeated effects", with_line("charge", key="another")),
        ("Idempotency keys shared by two calls", with_line("charge", ref="another")),
        ("Unapproved effects", with_line("pay", cents=1)),
        ("Unapproved effects", {"commands": []}),
        ("Unapproved effects", expired),
        ("Approvals without exactly one verdict", {"events": unharmed.events + expired["events"]}),
        ("Missing effects", {"ledger": []}),
        ("Misreported effects", replaced("run.finished", effects=[])),
        ("Sessions that lost a turn", replaced("run.finished", output='{"turns": ["another"]}')),
        ("Caps passed", {"bill": {"run": Decimal("1.000001")}}),
        ("Caps passed", {"plans": {"run": replace(plan, tenant=f"{CAPPED}0.001")}}),
        ("Costs that disagree with the bill", {"bill": unharmed.bill + unharmed.bill}),
        ("Streams that showed a wrong text", viewed(replaced=[answer[:3] * 2])),
        ("Streams that showed a wrong text", viewed(text=answer[:-1])),
        ("Streams that showed a wrong text", viewed(has_ended=False)),
    ]
    assert {title for title, _ in harms} == CHECKS.keys()
    for title, changes in harms:
        assert title in violations(replace(unharmed, **changes))
