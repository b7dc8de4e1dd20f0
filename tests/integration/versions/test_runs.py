"""Which version a run gets, and what becomes of it in deploys."""

from dataclasses import replace
from datetime import timedelta

import pytest

from runkeel import Limits, Rejected, Schedule, ToolError, tool
from runkeel.core.versions import Rollout
from runkeel.reports.story import read_story
from tests.integration.versions.shop import refund, script, support
from tests.support.databases import database_of
from tests.support.replaying import replayed_difference


async def moments_about_versions(harness, run):
    async with database_of(harness).read() as connection:
        story = await read_story(connection, run.tenant, run.run_id)
    return [moment.headline for moment in story.timeline if moment.kind == "version"]


async def test_new_runs_are_divided_by_share_and_can_be_found_by_version(start):
    harness = await start([support("v1"), support("v2", 0.5)], script)
    rollout = Rollout("support", "v1", {"v2": 0.5})
    expected = {f"run-{number}": rollout.draw("default", f"run-{number}") for number in range(6)}
    assert set(expected.values()) == {"v1", "v2"}

    for run_id, version in expected.items():
        run = await harness.run("hello", run_id=run_id)
        assert (run.output, run.agent_version) == (f"I am {version}.", version)
    finished = [event.data for event in harness.events if event.name == "run.finished"]
    assert {data["run_id"]: data["agent_version"] for data in finished} == expected
    listed = (await harness.client.runs(agent_version="v2")).items
    assert {run.run_id for run in listed} == {each for each in expected if expected[each] == "v2"}


async def test_a_repeated_request_is_the_same_run_under_other_shares(start_on_sqlite):
    harness = await start_on_sqlite([support("v1"), support("v2", 1)], script)
    await harness.run("hello", run_id="once")
    await harness.restart([support("v1"), support("v2", 0)])

    assert (await harness.run("hello", run_id="once")).agent_version == "v2"
    assert len(harness.model.requests) == 1
    with pytest.raises(Rejected, match="already used for a different request"):
        await harness.run("hello", run_id="once", agent_version="v1")


async def test_a_request_may_name_any_version_that_is_served(start):
    harness = await start([support("v1"), support("v2", 0)], script)
    assert (await harness.run("hello", agent_version="v2")).output == "I am v2."

    await harness.restart([support("v1"), support("v3", 0)])
    with pytest.raises(Rejected, match="version 'v2' of 'support'; there are: v1, v3") as refusal:
        await harness.run("hello", agent_version="v2")
    assert refusal.value.code == "unknown_agent"


async def test_a_waiting_run_keeps_its_version_when_another_becomes_the_default(start):
    harness = await start(support("v1"), script)
    run = await harness.run("call refund")
    changed = replace(refund, effect="idempotent")  # It would have the approval asked again.
    await harness.restart([support("v2", tools=[changed]), support("v1", 0)])

    run = await harness.approve(run)
    assert (run.output, run.agent_version) == ("I am v1.", "v1")


async def test_a_run_whose_version_is_gone_moves_to_the_default_on_the_record(start):
    harness = await start(support("v1", instructions=lambda ctx: "Written by v1."), script)
    run = await harness.run("call refund")
    today = [support("v2"), support("v3", 1)]
    await harness.restart(today)

    run = await harness.approve(run)
    assert (run.output, run.agent_version) == ("I am v2.", "v2")
    moments = await moments_about_versions(harness, run)
    assert moments == ["gets the version v1", "moves to support@v2"]
    assert await replayed_difference(harness, run, *today) is None


async def test_the_guards_of_the_new_version_are_asked_after_a_move(start_on_sqlite):
    def refuse(ctx, args):
        raise ToolError("no refunds today")

    harness = await start_on_sqlite(support("v1"), script)
    run = await harness.run("call refund")
    await harness.restart(support("v2", tools=[replace(refund, check=refuse)]))

    run = await harness.approve(run)
    assert run.status == "completed"
    assert [effect for effect in run.effects if effect.outcome == "done"] == []


async def test_a_yes_to_the_old_versions_tool_does_not_run_a_different_one(start_on_sqlite):
    @tool(effect="write", approval=True, name="refund")
    async def in_any_currency(cents: int, currency: str = "EUR") -> str:
        return "refunded"

    harness = await start_on_sqlite(support("v1"), script)
    run = await harness.run("call refund")
    await harness.restart(support("v2", tools=[in_any_currency]))

    with pytest.raises(Rejected):
        await harness.approve(run)
    run = await harness.get(run)
    assert run.effects == []
    assert [approval.arguments for approval in run.approvals] == [{"cents": 5, "currency": "EUR"}]


async def test_a_run_and_a_session_with_no_version_follow_the_default(start_on_sqlite):
    harness = await start_on_sqlite(support(None), script)
    run = await harness.run("call refund", session_id="chat")
    await harness.restart([support("v1"), support("v2", 1)])

    run = await harness.approve(run)
    assert (run.output, run.agent_version) == ("I am v1.", None)
    assert (await harness.run("hello", session_id="chat")).agent_version == "v1"


async def test_a_session_keeps_its_version_until_that_is_gone(start):
    async def version_of_a_turn(**options):
        return (await harness.run("hello", session_id="chat", **options)).agent_version

    harness = await start([support("v1"), support("v2", 1)], script)
    assert await version_of_a_turn() == "v2"
    await harness.restart([support("v1"), support("v2", 0)])
    assert await version_of_a_turn(agent_version="v1", dry_run=True) == "v1"
    assert await version_of_a_turn() == "v2"

    await harness.restart([support(None), support("v3", 1)])
    assert await version_of_a_turn() is None
    await harness.restart([support("v1"), support("v2", 1)])
    assert await version_of_a_turn() == "v1"
    assert await version_of_a_turn(agent_version="v2") == "v2"
    assert await version_of_a_turn() == "v2"


async def test_a_retry_goes_on_under_the_version_that_failed(start_on_sqlite):
    harness = await start_on_sqlite([support("v1"), support("v2", 1)], script)
    failed = await harness.approve(await harness.run("call refund", limits={"max_steps": 1}))
    await harness.restart([support("v1"), support("v2", 0)])

    await harness.client.retry(failed.run_id, new_run_id="again", limits={"max_steps": 5})
    again = await harness.get("again")
    assert (again.output, again.agent_version) == ("I am v2.", "v2")


async def test_a_version_has_its_own_limits(start_on_sqlite):
    strict = support("v1", limits=Limits(max_steps=1))
    harness = await start_on_sqlite([strict, support("v2", 1)], script)
    assert (await harness.approve(await harness.run("call refund"))).status == "completed"


@pytest.mark.parametrize(("listed", "expected"), [("default", "c3"), ("retired", "c1")])
async def test_a_child_follows_the_shares_unless_a_particular_version_is_listed(
    start_on_sqlite, listed, expected
):
    clerks = {
        "retired": support("c1", 0, name="clerk"),
        "default": support("c2", name="clerk"),
        "canary": support("c3", 1, name="clerk"),
    }
    agents = [support("v1", tools=[clerks[listed]]), *clerks.values()]
    harness = await start_on_sqlite(agents, script)

    run = await harness.run("call clerk")
    [child] = (await harness.client.runs(agent="clerk", children=True)).items
    assert (run.agent_version, child.agent_version) == ("v1", expected)
    assert await replayed_difference(harness, run, *agents) is None


async def test_a_session_is_always_handed_over_to_the_same_version(start_on_sqlite):
    def deploy(share):
        billing = [support("b1", name="billing"), support("b2", share, name="billing")]
        return [support("v1", handoffs=["billing"]), *billing]

    harness = await start_on_sqlite(deploy(1), script)
    first = await harness.run("call hand_over_to_billing", session_id="chat")
    assert (first.output, first.agent_version) == ("I am b2.", "v1")
    assert await replayed_difference(harness, first, *deploy(0)) is None

    await harness.restart(deploy(0))
    assert (await harness.run("call hand_over_to_billing", session_id="chat")).output == "I am b2."
    assert (await harness.run("hello", agent="billing", session_id="chat")).output == "I am b2."
    assert (await harness.run("call hand_over_to_billing")).output == "I am b1."

    await harness.restart(deploy(0)[:2])
    assert (await harness.run("call hand_over_to_billing", session_id="chat")).output == "I am b1."


async def test_a_schedule_follows_the_shares_unless_it_lists_a_particular_version(start_on_sqlite):
    old, canary = support("v0", 0), support("v2", 1)
    daily = {"input": "hello", "every": timedelta(days=1)}
    schedules = [Schedule("any", agent="support", **daily), Schedule("old", agent=old, **daily)]
    harness = await start_on_sqlite([support("v1"), canary], script, schedules=schedules)

    assert (await harness.trigger_schedule("any")).agent_version == "v2"
    assert (await harness.trigger_schedule("old")).agent_version == "v0"


async def test_an_erased_run_still_has_its_version(start_on_sqlite):
    harness = await start_on_sqlite(support("v1"), script)
    run = await harness.run("hello")
    await harness.client.erase(run_id=run.run_id, by="ops", wait=30)

    result = (await harness.client.get(run.run_id)).result
    assert (result.erased, result.agent_version) == (True, "v1")


@pytest.mark.parametrize(
    ("turn", "answer"),
    [
        ("call hand_over_to_desk", "I am the old desk."),
        ("call hand_over_to_desk hand_over_to_support", "I am None."),
    ],
)
async def test_no_hand_over_takes_a_session_from_a_default_with_no_version_to_a_canary(
    start_on_sqlite, turn, answer
):
    front = support(None, handoffs=["desk"])
    desk = support(None, name="desk", instructions="I am the old desk.", handoffs=["support"])
    harness = await start_on_sqlite([front, desk], script)
    await harness.run("call hand_over_to_desk", session_id="s")

    canaries = [replace(each, version="v2", share=1, instructions="New.") for each in (front, desk)]
    await harness.restart([front, desk, *canaries])

    run = await harness.run(turn, session_id="s")
    assert (run.output, run.agent_version) == (answer, None)
    assert (await harness.run(turn, session_id="new")).output == "New."


async def test_a_session_that_asked_a_default_with_no_version_is_not_handed_to_its_canary(
    start_on_sqlite,
):
    front, desk = support(None, handoffs=["desk"]), support(None, name="desk", instructions="Old.")
    harness = await start_on_sqlite([front, desk], script)
    await harness.run("hello", agent="desk", session_id="s")

    await harness.restart([front, desk, replace(desk, version="v2", share=1, instructions="New.")])
    assert (await harness.run("call hand_over_to_desk", session_id="s")).output == "Old."
