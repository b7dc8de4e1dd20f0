"""Children and hand-overs."""

import asyncio
from decimal import Decimal

from runkeel import Limits
from runkeel.core.times import SECOND
from runkeel.testing import Call, Reply
from tests.support.agents import agent, echo, events_named, paying, tool_results
from tests.support.databases import database_of


def team(*tools, child_options=None, **options):
    child = agent(*tools, name="child", instructions="child", **(child_options or {}))
    return agent(child, name="parent", **options)


def delegating(tasks, child_script):
    async def script(conversation):
        if conversation.instructions == "child":
            reply = child_script(conversation)
            return await reply if asyncio.iscoroutine(reply) else reply
        return "all done" if conversation.results else [Call("child", task=t) for t in tasks]

    return script


async def test_ten_children_finish_on_a_worker_with_one_slot(start):
    tasks = [str(n) for n in range(10)]
    harness = await start(team(), delegating(tasks, lambda c: f"did {c.input}"), concurrency=1)
    run = await harness.run("go")

    assert (run.output, tool_results(harness)) == ("all done", [f"did {task}" for task in tasks])
    children = [data for data in events_named(harness, "run.finished") if data.get("parent_run_id")]
    theirs = sum(Decimal(data["usage"]["cost_usd"]) for data in children)
    assert len(children) == 10 and Decimal(run.usage.cost_usd) > theirs > 0


async def test_children_run_side_by_side(start_on_sqlite):
    together = asyncio.Barrier(3)

    async def meet(conversation):
        await together.wait()
        return "met"

    harness = await start_on_sqlite(team(), delegating("abc", meet))
    await harness.run("go")
    assert tool_results(harness) == ["met"] * 3


async def test_a_childs_approval_is_decided_through_the_root(start):
    paid = []
    script = delegating(["pay"], lambda c: "paid" if c.results else Call("pay", cents=5))
    harness = await start(team(paying(paid, approval=True)), script)
    run = await harness.run("go", run_id="root", metadata={"ticket": 1})
    [asked] = run.approvals
    assert (asked.run_id, asked.metadata, asked.agent) == ("root", {"ticket": 1}, "child")
    await harness.restart()

    run = await harness.approve(run)

    assert (run.status, paid, [e.outcome for e in run.effects]) == ("completed", [5], ["done"])
    dry = await harness.run("go", dry_run=True)
    assert (paid, [e.outcome for e in dry.effects]) == ([5], ["simulated"])


async def test_children_are_cancelled_with_their_parent_and_end_before_it(start):
    script = delegating("ab", lambda c: Call("ask", question="Which?"))
    harness = await start(team(child_options={"ask": True}), script)
    run = await harness.run("go")
    assert len(run.questions) == 2

    assert (await harness.cancel(run)).questions == []
    ended = [(data["agent"], data["status"]) for data in events_named(harness, "run.finished")]
    assert ended == [("child", "cancelled")] * 2 + [("parent", "cancelled")]


async def test_children_together_stay_within_the_parents_budget(start):
    def spend(conversation):
        cap = conversation.output_cap
        return Reply(calls=[Call("echo", text=str(conversation.step))], output_tokens=cap)

    harness = await start(team(echo, limits=Limits(max_cost_usd="0.2")), delegating("abc", spend))
    run = await harness.run("go")
    assert Decimal("0.18") < Decimal(run.usage.cost_usd) <= Decimal("0.2")
    failures = [data["error"]["code"] for data in events_named(harness, "run.finished")[:3]]
    assert failures == ["max_cost"] * 3


async def test_a_childs_failure_and_the_limits_on_children_are_tool_errors(start_on_sqlite):
    script = delegating("ab", lambda c: Call("give_up", reason="too hard"))
    parent = team(child_options={"give_up": True}, limits=Limits(max_children=1))
    harness = await start_on_sqlite(parent, script)

    assert (await harness.run("go")).status == "completed"
    assert (
        "gave_up: too hard" in tool_results(harness)[0]
        and "used its 1 delegations" in tool_results(harness)[1]
    )
    await harness.run("go", limits={"max_depth": 0})
    assert "nested too deeply" in tool_results(harness)[0]


async def test_a_hand_over_keeps_the_conversation_and_the_tighter_limits(start):
    billing = agent(echo, name="billing", instructions="billing", limits=Limits(max_steps=50))
    front = agent(name="front", handoffs=[billing], limits=Limits(max_steps=3))

    def script(conversation):
        if conversation.instructions != "billing":
            return Call("hand_over_to_billing")
        return Call("echo", text=str(conversation.step))

    harness = await start(front, script)
    run = await harness.run("my invoice")

    assert (run.error.code, run.usage.steps) == ("max_steps", 3)
    assert (harness.model.requests[-1].input, harness.model.requests[-1].tools) == (
        "my invoice",
        ["echo"],
    )


async def test_a_parent_is_told_what_its_failed_child_had_done(start_on_sqlite):
    child_options = {"limits": Limits(max_steps=1)}
    script = delegating(["pay"], lambda conversation: Call("pay", cents=5))
    harness = await start_on_sqlite(team(paying([]), child_options=child_options), script)
    await harness.run("go")
    assert "max_steps" in tool_results(harness)[0] and "pay (done)" in tool_results(harness)[0]


async def test_an_approval_that_follows_the_roots_cancel_runs_nothing(start):
    paid = []
    grandchild = agent(paying(paid, approval=True), name="grandchild")

    def script(conversation):
        [name] = conversation.tools
        return Call("pay", cents=5) if name == "pay" else Call(name, task="pay")

    harness = await start(team(grandchild), script)
    run = await harness.run("go")
    await asyncio.gather(
        harness.client.cancel(run.run_id),
        harness.client.approve(run.run_id, run.approvals[0].approval_id, by="ops"),
    )
    assert ((await harness.get(run)).status, paid) == ("cancelled", [])


async def test_childrens_working_time_counts_for_their_parent(start_on_sqlite):
    def script(conversation):
        if conversation.instructions == "child":
            database_of(harness).clock.advance(400 * SECOND)
            return "done"
        return Call("child", task=str(conversation.step))

    harness = await start_on_sqlite(team(limits=Limits(max_seconds=1000)), script)
    run = await harness.run("go")
    assert (run.error.code, run.usage.steps) == ("max_seconds", 3)


def handing_over(conversation):
    if "hand_over_to_second" in conversation.tools:
        return Call("hand_over_to_second")
    call = Call("echo", text=str(conversation.step))
    return Reply(calls=[call], input_tokens=100, output_tokens=200)


async def test_a_cap_holds_after_a_hand_over_from_an_unpriced_model(start_on_sqlite):
    second = agent(echo, name="second", limits=Limits(max_cost_usd="0.005"))
    harness = await start_on_sqlite(agent(model="homemade", handoffs=[second]), handing_over)
    run = await harness.run("go")
    assert (run.error.code, run.usage.cost_usd) == ("max_cost", None)
    assert run.usage.steps <= 4


async def test_the_next_agents_input_guardrails_run_after_a_hand_over(start_on_sqlite):
    second = agent(name="second", input_guardrails=[lambda ctx, text: False])
    first = agent(handoffs=[second], input_guardrails=[lambda ctx, text: True])
    harness = await start_on_sqlite(first, handing_over)
    assert (await harness.run("go")).error.code == "guardrail"


async def test_a_retry_raises_the_limits_that_it_names_even_after_a_hand_over(start_on_sqlite):
    harness = await start_on_sqlite(agent(handoffs=[agent(echo, name="second")]), handing_over)
    run = await harness.run("go", limits={"max_steps": 2, "max_tool_calls": 4})
    again = await harness.get(await harness.client.retry(run.run_id, limits={"max_steps": 9}))
    assert (run.error.code, again.error.code) == ("max_steps", "max_tool_calls")
