"""Children and hand-overs."""

import asyncio
from decimal import Decimal

from runkeel import Limits
from runkeel.core.entries import SECOND
from runkeel.testing import Call, Reply
from tests.support.agents import agent, echo, named, paying, told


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
    h = await start(team(), delegating(tasks, lambda c: f"did {c.input}"), concurrency=1)
    run = await h.run("go")

    assert (run.output, told(h)) == ("all done", [f"did {task}" for task in tasks])
    children = [data for data in named(h, "run.finished") if data.get("parent_run_id")]
    theirs = sum(Decimal(data["usage"]["cost_usd"]) for data in children)
    assert len(children) == 10 and Decimal(run.usage.cost_usd) > theirs > 0


async def test_children_run_side_by_side(start_on_sqlite):
    together = asyncio.Barrier(3)

    async def meet(conversation):
        await together.wait()
        return "met"

    h = await start_on_sqlite(team(), delegating("abc", meet))
    await h.run("go")
    assert told(h) == ["met"] * 3


async def test_a_childs_approval_is_decided_through_the_root(start):
    paid = []
    script = delegating(["pay"], lambda c: "paid" if c.results else Call("pay", cents=5))
    h = await start(team(paying(paid, approval=True)), script)
    run = await h.run("go", run_id="root", metadata={"ticket": 1})
    [asked] = run.approvals
    assert (asked.run_id, asked.metadata, asked.agent) == ("root", {"ticket": 1}, "child")
    await h.restart()

    run = await h.approve(run)

    assert (run.status, paid, [e.outcome for e in run.effects]) == ("completed", [5], ["done"])
    dry = await h.run("go", dry_run=True)
    assert (paid, [e.outcome for e in dry.effects]) == ([5], ["simulated"])


async def test_children_are_cancelled_with_their_parent_and_end_before_it(start):
    script = delegating("ab", lambda c: Call("ask", question="Which?"))
    h = await start(team(child_options={"ask": True}), script)
    run = await h.run("go")
    assert len(run.questions) == 2

    assert (await h.cancel(run)).questions == []
    ended = [(data["agent"], data["status"]) for data in named(h, "run.finished")]
    assert ended == [("child", "cancelled")] * 2 + [("parent", "cancelled")]


async def test_children_together_stay_within_the_parents_budget(start):
    def spend(conversation):
        cap = conversation.output_cap
        return Reply(calls=[Call("echo", text=str(conversation.step))], output_tokens=cap)

    h = await start(team(echo, limits=Limits(max_cost_usd="0.2")), delegating("abc", spend))
    run = await h.run("go")
    assert Decimal("0.18") < Decimal(run.usage.cost_usd) <= Decimal("0.2")
    failures = [data["error"]["code"] for data in named(h, "run.finished")[:3]]
    assert failures == ["max_cost"] * 3


async def test_a_childs_failure_and_the_limits_on_children_are_tool_errors(start_on_sqlite):
    script = delegating("ab", lambda c: Call("give_up", reason="too hard"))
    parent = team(child_options={"give_up": True}, limits=Limits(max_children=1))
    h = await start_on_sqlite(parent, script)

    assert (await h.run("go")).status == "completed"
    assert "gave_up: too hard" in told(h)[0] and "used its 1 delegations" in told(h)[1]
    await h.run("go", limits={"max_depth": 0})
    assert "nested too deeply" in told(h)[0]


async def test_a_hand_over_keeps_the_conversation_and_the_tighter_limits(start):
    billing = agent(echo, name="billing", instructions="billing", limits=Limits(max_steps=50))
    front = agent(name="front", handoffs=[billing], limits=Limits(max_steps=3))

    def script(conversation):
        if conversation.instructions != "billing":
            return Call("hand_over_to_billing")
        return Call("echo", text=str(conversation.step))

    h = await start(front, script)
    run = await h.run("my invoice")

    assert (run.error.code, run.usage.steps) == ("max_steps", 3)
    assert (h.model.requests[-1].input, h.model.requests[-1].tools) == ("my invoice", ["echo"])


async def test_a_parent_is_told_what_its_failed_child_had_done(start_on_sqlite):
    child_options = {"limits": Limits(max_steps=1)}
    script = delegating(["pay"], lambda conversation: Call("pay", cents=5))
    h = await start_on_sqlite(team(paying([]), child_options=child_options), script)
    await h.run("go")
    assert "max_steps" in told(h)[0] and "pay (done)" in told(h)[0]


async def test_an_approval_that_follows_the_roots_cancel_runs_nothing(start):
    paid = []
    grandchild = agent(paying(paid, approval=True), name="grandchild")

    def script(conversation):
        [name] = conversation.tools
        return Call("pay", cents=5) if name == "pay" else Call(name, task="pay")

    h = await start(team(grandchild), script)
    run = await h.run("go")
    await asyncio.gather(
        h.client.cancel(run.run_id),
        h.client.approve(run.run_id, run.approvals[0].approval_id, by="ops"),
    )
    assert ((await h.get(run)).status, paid) == ("cancelled", [])


async def test_childrens_working_time_counts_for_their_parent(start_on_sqlite):
    def script(conversation):
        if conversation.instructions == "child":
            h._db.clock.advance(400 * SECOND)
            return "done"
        return Call("child", task=str(conversation.step))

    h = await start_on_sqlite(team(limits=Limits(max_seconds=1000)), script)
    run = await h.run("go")
    assert (run.error.code, run.usage.steps) == ("max_seconds", 3)


def handing_over(conversation):
    if "hand_over_to_second" in conversation.tools:
        return Call("hand_over_to_second")
    call = Call("echo", text=str(conversation.step))
    return Reply(calls=[call], input_tokens=100, output_tokens=200)


async def test_a_cap_holds_after_a_hand_over_from_an_unpriced_model(start_on_sqlite):
    second = agent(echo, name="second", limits=Limits(max_cost_usd="0.005"))
    h = await start_on_sqlite(agent(model="homemade", handoffs=[second]), handing_over)
    run = await h.run("go")
    assert (run.error.code, run.usage.cost_usd) == ("max_cost", None)
    assert run.usage.steps <= 4


async def test_the_next_agents_input_guardrails_run_after_a_hand_over(start_on_sqlite):
    second = agent(name="second", input_guardrails=[lambda ctx, text: False])
    first = agent(handoffs=[second], input_guardrails=[lambda ctx, text: True])
    h = await start_on_sqlite(first, handing_over)
    assert (await h.run("go")).error.code == "guardrail"


async def test_a_retry_raises_the_limits_that_it_names_even_after_a_hand_over(start_on_sqlite):
    h = await start_on_sqlite(agent(handoffs=[agent(echo, name="second")]), handing_over)
    run = await h.run("go", limits={"max_steps": 2, "max_tool_calls": 4})
    again = await h.get(await h.client.retry(run.run_id, limits={"max_steps": 9}))
    assert (run.error.code, again.error.code) == ("max_steps", "max_tool_calls")
