"""The checker can fail: it catches workers that were broken on purpose."""

from tests.crash import sabotage
from tests.crash.checker import violations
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
