"""What the pause of one version does to a rollout."""

from tests.integration.versions.shop import script, support


async def test_what_a_paused_canary_would_have_drawn_goes_to_the_default(start_on_sqlite):
    clerks = [support("c1", name="clerk"), support("c2", 1, name="clerk")]
    front = support("v1", tools=[clerks[0]], handoffs=["clerk"])
    harness = await start_on_sqlite([front, *clerks], script)
    await harness.run("hello", agent="clerk", session_id="begun")
    pause_id = await harness.pause(agent="clerk", agent_version="c2")

    assert (await harness.run("hello", agent="clerk", session_id="new")).output == "I am c1."
    assert (await harness.run("call hand_over_to_clerk")).output == "I am c1."
    assert (await harness.run("call clerk")).status == "completed"
    assert (await harness.run("hello", agent="clerk", tenant="acme")).output == "I am c2."
    for keeps_it in ({"session_id": "begun"}, {"agent_version": "c2"}):
        assert (await harness.run("hello", agent="clerk", **keeps_it)).waiting_on == "pause"

    await harness.resume(pause_id)
    assert (await harness.run("hello", agent="clerk")).output == "I am c2."
    assert (await harness.run("hello", agent="clerk", session_id="new")).output == "I am c1."


async def test_a_paused_default_holds_its_own_share_and_leaves_the_canarys_alone(start_on_sqlite):
    harness = await start_on_sqlite([support("v1"), support("v2", 0.5)], script)
    await harness.pause(agent="support", agent_version="v1")

    runs = [await harness.run("hello", run_id=f"run-{number}") for number in range(6)]
    assert {(run.waiting_on, run.output) for run in runs} == {("pause", None), (None, "I am v2.")}


async def test_a_paused_default_holds_the_runs_with_no_version_that_use_its_code(start_on_sqlite):
    harness = await start_on_sqlite(support(None), script)
    run = await harness.run("call refund")
    await harness.restart(support("v2"))
    pause_id = await harness.pause(agent="support", agent_version="v2")

    run = await harness.approve(run)
    assert (run.waiting_on, run.effects) == ("pause", [])
    await harness.resume(pause_id)
    assert (await harness.get(run)).output == "I am v2."
