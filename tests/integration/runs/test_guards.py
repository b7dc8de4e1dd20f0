"""Guards are asked last: whatever they said earlier, they decide just before the first attempt."""

import pytest
from pydantic import BaseModel

from runkeel import Approval, ToolContext, tool
from runkeel.testing import Call
from tests.support.agents import agent, paying, tool_results


def at_most(limit, paid):
    return lambda ctx, args: sum(paid) + args["cents"] <= limit or "over the total"


def asks_over(limit, paid):
    return Approval(when=lambda ctx, args: sum(paid) + args["cents"] > limit)


async def test_a_yes_does_not_override_check(start):
    paid = []
    pay = paying(paid, approval=True, check=at_most(500, paid))
    harness = await start(agent(pay), [[Call("pay", cents=400), Call("pay", cents=300)], "ok"])
    run = await harness.run("")
    assert len(run.approvals) == 2
    run = await harness.approve(await harness.approve(run))
    assert paid == [400]
    assert tool_results(harness) == ["paid 400", "Error: over the total"]
    assert [effect.outcome for effect in run.effects] == ["done", "invalid"]


async def test_check_sees_what_other_runs_did_during_the_wait(start_on_sqlite):
    paid = []
    pay = paying(paid, approval=True, check=at_most(500, paid))
    harness = await start_on_sqlite(agent(pay), [Call("pay", cents=400), "ok"])
    for run in [await harness.run(""), await harness.run("")]:
        await harness.approve(run)
    assert paid == [400]


async def test_a_person_is_asked_after_a_child_that_paid_and_then_failed(start_on_sqlite):
    paid = []
    pay = paying(paid, approval=asks_over(1000, paid))

    def script(conversation):
        if conversation.input == "child":
            return Call("give_up", reason="no") if conversation.results else Call("pay", cents=700)
        return (
            "ok" if conversation.results else [Call("clerk", task="child"), Call("pay", cents=600)]
        )

    harness = await start_on_sqlite(agent(agent(pay, name="clerk", give_up=True), pay), script)
    run = await harness.run("")
    assert paid == [700]
    assert [approval.arguments for approval in run.approvals] == [{"cents": 600}]
    assert (await harness.approve(run)).status == "completed"
    assert paid == [700, 600]


async def test_a_call_that_waited_behind_another_meets_the_hooks_of_a_deploy(start_on_sqlite):
    paid = []

    def version(limit):
        return agent(paying(paid, approval=Approval(when=lambda ctx, args: args["cents"] > limit)))

    script = [[Call("pay", cents=900), Call("pay", cents=50)], "ok"]
    harness = await start_on_sqlite(version(100), script)
    run = await harness.run("")
    await harness.restart(version(10))
    run = await harness.reject(run)
    assert paid == []
    assert [approval.arguments for approval in run.approvals] == [{"cents": 50}]


@pytest.mark.parametrize(
    ("added", "expected"),
    [({"key": lambda ctx, args: "one"}, [5]), ({"check": lambda ctx, args: False}, [])],
    ids=["key", "check"],
)
async def test_an_approved_call_meets_a_guard_that_a_deploy_added(start_on_sqlite, added, expected):
    paid = []
    script = [Call("pay", cents=5), "ok"]
    harness = await start_on_sqlite(agent(paying(paid, approval=True)), script)
    runs = [await harness.run(""), await harness.run("")]
    await harness.restart(agent(paying(paid, approval=True, **added)))
    for run in runs:
        assert (await harness.approve(run)).status == "completed"
    assert paid == expected


async def test_an_approved_read_is_checked_again(start_on_sqlite):
    allowed = [True]
    read = paying(seen := [], effect="read", approval=True, check=lambda ctx, args: allowed[0])
    harness = await start_on_sqlite(agent(read), [Call("pay", cents=1), "ok"])
    run = await harness.run("")
    allowed[0] = False
    await harness.approve(run)
    assert seen == []


async def test_the_guards_of_a_lone_call_are_asked_once(start_on_sqlite):
    asked = []
    pay = paying([], check=lambda ctx, args: asked.append("check"), key=lambda ctx, args: "k")
    await (await start_on_sqlite(agent(pay), [Call("pay", cents=1), "ok"])).run("")
    assert asked == ["check"]


async def forgotten():
    return False


@pytest.mark.parametrize(
    "answer",
    [lambda: None, lambda: 0, lambda: "no", lambda: iter([])],
    ids=["None", "0", "text", "iterator"],
)
async def test_a_person_is_asked_unless_when_plainly_says_no(start_on_sqlite, answer):
    pay = paying(paid := [], approval=Approval(when=lambda ctx, args: answer()))
    run = await (await start_on_sqlite(agent(pay), [Call("pay", cents=1), "ok"])).run("")
    assert (paid, len(run.approvals)) == ([], 1)


class Trip(BaseModel):
    status: str = "new"

    def is_paid(self):
        return False


@pytest.mark.parametrize(
    ("available", "offered"),
    [
        (lambda trip: trip.status, True),
        (lambda trip: trip.is_paid, False),
        (lambda trip: forgotten(), False),
        (lambda trip: (each for each in ()), False),
    ],
    ids=["a true value", "a method", "a coroutine", "a generator"],
)
async def test_a_tool_is_not_offered_by_a_result_that_is_true_by_accident(
    start_on_sqlite, available, offered
):
    @tool(available=available)
    def book(ctx: ToolContext) -> str:
        """Book."""

    harness = await start_on_sqlite(agent(book, state=Trip), ["ok"])
    await harness.run("")
    assert ("book" in harness.model.requests[0].tools) == offered


@pytest.mark.parametrize(
    ("deployed", "outcome"),
    [
        ({}, "done"),
        ({"check": lambda ctx, args: False}, "invalid"),
        ({"key": lambda ctx, args: "another"}, "invalid"),
        ({"approval": Approval(when=lambda ctx, args: True)}, "invalid"),
    ],
    ids=["nothing", "check", "key", "when"],
)
async def test_guards_are_asked_again_after_an_unknown_outcome(start_on_sqlite, deployed, outcome):
    keys = []

    def pay(ctx: ToolContext):
        """Pay."""
        keys.append(ctx.idempotency_key)
        if len(keys) == 1:
            raise ConnectionResetError

    options = {"key": lambda ctx, args: "invoice", "approval": Approval(when=lambda *_: False)}
    harness = await start_on_sqlite(agent(tool(pay, **options)), [Call("pay"), "ok"])
    run = await harness.run("")
    await harness.restart(agent(tool(pay, **options | deployed)))
    run = await harness.resolve(run, "retry")
    assert [effect.outcome for effect in run.effects] == [outcome]
    assert keys == [keys[0]] * (2 if outcome == "done" else 1)


async def test_a_hook_cannot_change_the_arguments_of_an_earlier_call(start_on_sqlite):
    seen = []

    def meddle(ctx, args):
        for earlier in ctx.results:
            seen.append(list(earlier.arguments["items"]))
            earlier.arguments["items"].append("forged")

    @tool(check=meddle)
    def order(items: list[str]):
        """Order."""

    calls = [Call("order", items=[item]) for item in "abc"]
    await (await start_on_sqlite(agent(order), [*calls, "ok"])).run("")
    assert {tuple(items) for items in seen} == {("a",), ("b",)}


async def test_a_deploy_that_gates_every_call_gates_one_that_was_waiting_its_turn(start_on_sqlite):
    paid = []
    calls = [Call("pay", cents=2000), Call("pay", cents=5)]
    large_ones = Approval(when=lambda ctx, args: args["cents"] > 1000)
    harness = await start_on_sqlite(agent(paying(paid, approval=large_ones)), [calls, "ok"])
    run = await harness.run("")
    await harness.restart(agent(paying(paid, approval=True)))
    run = await harness.approve(run)
    assert paid == [2000]
    assert [approval.arguments for approval in run.approvals] == [{"cents": 5}]
