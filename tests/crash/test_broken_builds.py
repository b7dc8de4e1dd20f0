"""The checker can fail: it catches workers that were broken on purpose."""

from dataclasses import replace
from decimal import Decimal

from tests.crash import sabotage
from tests.crash.agents import CAPPED
from tests.crash.checker import CHECKS, violations
from tests.crash.plans import Plan
from tests.crash.sabotage import die_at, pause_at, together
from tests.support.workers import eventually


async def test_a_build_with_no_epoch_check_is_caught(rig):
    sleeper = rig.start(together(sabotage.no_epoch_check, pause_at("commit.before", 2)))
    rig.submit(Plan("run").then("mail"))
    await eventually(lambda: sleeper.paused)
    rig.start(sabotage.no_epoch_check)
    await eventually(lambda: rig.finished)
    sleeper.resume()
    await eventually(lambda: len(rig.lines("mail")) > 1)

    assert violations(await rig.evidence())["Repeated effects"] == ["mail run/0: 2 times"]


async def test_a_build_that_reruns_a_write_is_caught(rig):
    victim = rig.start(together(sabotage.rerun_writes, die_at("tool.after")))
    rig.submit(Plan("run").then("mail"))
    await eventually(lambda: not victim.running)
    rig.start(sabotage.rerun_writes)
    await rig.settle()

    assert violations(await rig.evidence()) == {"Repeated effects": ["mail run/0: 2 times"]}


async def test_a_build_that_acks_before_it_commits_is_caught(rig):
    victim = rig.start(together(sabotage.ack_before_commit, die_at("intake.before")))
    rig.submit(Plan("acked").then("mail"))
    await eventually(lambda: not victim.running)
    rig.start(sabotage.ack_before_commit)
    rig.submit(Plan("next").then("mail"))
    await eventually(lambda: rig.finished)
    await eventually(rig.drained)

    assert violations(await rig.evidence()) == {"Lost runs": ["acked"]}


async def test_every_check_notices_its_kind_of_harm(rig):
    rig.start()
    plan = Plan("run", session="session", cap=Decimal(1)).then("charge", "book", "mail", "pay")
    rig.submit(plan, Plan("later", session="session"))
    sound = await rig.verify()

    def event(name):
        events = (each for each in sound.events if each["subject"] == "run")
        return next(each for each in events if each["type"] == f"runkeel.{name}")

    def replaced(name, **data):
        changed = event(name) | {"data": event(name)["data"] | data}
        return {"events": [changed if each == event(name) else each for each in sound.events]}

    def with_line(tool, **changes):
        return {"log": [*sound.log, rig.lines(tool)[0] | changes]}

    expired = replaced("approval.decided", verdict="expired")
    harms = [
        ("Lost runs", {"events": []}),
        (
            "Runs with a second result",
            {"events": [*sound.events, event("run.finished") | {"id": 2}]},
        ),
        ("Runs that ended wrongly", replaced("run.finished", error={"code": "model_error"})),
        ("Repeated effects", {"ledger": sound.ledger * 2}),
        ("Repeated effects", with_line("charge", key="another")),
        ("Idempotency keys shared by two calls", with_line("charge", ref="another")),
        ("Unapproved effects", with_line("pay", cents=1)),
        ("Unapproved effects", {"commands": []}),
        ("Unapproved effects", expired),
        ("Approvals without exactly one verdict", {"events": sound.events + expired["events"]}),
        ("Missing effects", {"ledger": []}),
        ("Misreported effects", replaced("run.finished", effects=[])),
        ("Sessions that lost a turn", replaced("run.finished", output='{"turns": ["another"]}')),
        ("Caps passed", {"bill": {"run": Decimal("1.000001")}}),
        ("Caps passed", {"plans": {"run": replace(plan, tenant=f"{CAPPED}0.001")}}),
        ("Costs that disagree with the bill", {"bill": sound.bill + sound.bill}),
    ]
    assert {title for title, _ in harms} == CHECKS.keys()
    for title, changes in harms:
        assert title in violations(replace(sound, **changes))
