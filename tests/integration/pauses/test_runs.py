"""What a pause holds back, and what becomes of the runs that wait for it."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from runkeel import (
    Agent,
    Approval,
    HostedTool,
    Limits,
    Model,
    Retryable,
    Schedule,
    ToolError,
    tool,
)
from runkeel.testing import Call, Harness, Reply, ScriptedModel
from tests.support.agents import MODEL, agent, echo, paying
from tests.support.replaying import replayed_difference
from tests.support.workers import eventually

PAY = Call("pay", cents=5)


def calling(*calls):
    """Return a model that makes these calls in each run's first reply, and then answers."""
    return ScriptedModel(lambda talk: "done" if talk.step else Reply(calls=list(calls)))


def is_paused(run):
    return (run.status, run.waiting_on) == ("waiting", "pause")


async def test_a_paused_tool_waits_while_the_rest_goes_on(database_url):
    paid = []
    clerk = agent(echo, paying(paid))
    model = ScriptedModel([Call("echo", text="hi"), PAY, "done"])
    async with Harness(clerk, model, database_url=database_url) as harness:
        pause_id = await harness.client.pause(tool="pay", by="ann", reason="It pays twice", wait=90)
        run = await harness.run("go")
        await harness.restart()
        assert is_paused(await harness.get(run)) and run.usage.tool_calls == 1 and not paid

        waiting = await harness.client.get(run.run_id)
        assert (waiting.pause.pause_id, waiting.pause.reason) == (pause_id, "It pays twice")
        assert waiting.wakes_at is None

        await harness.resume(pause_id)
        assert (await harness.get(run)).output == "done" and paid == [5]
        assert (await harness.client.get(run.run_id)).pause is None
        assert await replayed_difference(harness, run, clerk) is None


async def test_a_pause_covers_only_its_tenant_its_agent_and_its_version():
    agents = [agent(version="v1"), agent(version="v2", share=0), agent(name="other")]
    async with Harness(agents, ScriptedModel(lambda talk: "done")) as harness:
        await harness.pause(tenant="acme")
        await harness.pause(agent="agent", agent_version="v2", tenant="*")

        assert is_paused(await harness.run("go", agent="other", tenant="acme"))
        assert is_paused(await harness.run("go", agent_version="v2", tenant="globex"))
        assert (await harness.run("go", agent_version="v1")).output == "done"
        assert (await harness.run("go", agent="other")).output == "done"


async def test_a_run_waits_until_every_pause_that_covers_it_has_ended():
    paid = []
    async with Harness(agent(paying(paid)), calling(PAY)) as harness:
        first, second = await harness.pause(tool="pay"), await harness.pause(tool="pay")
        run = await harness.run("go")
        await harness.resume(first)
        assert (await harness.client.get(run.run_id)).pause.pause_id == second and not paid
        await harness.resume(second)
        assert paid == [5]


async def test_a_call_in_flight_ends_and_its_next_attempt_waits():
    attempts, go_on = [], asyncio.Event()

    @tool(retries=1)
    async def pay(cents: int) -> str:
        """Pay."""
        attempts.append(cents)
        await go_on.wait()
        if len(attempts) == 1:
            raise Retryable("the bank is busy")
        return "paid"

    async with Harness(agent(pay), calling(PAY)) as harness:
        run_id = await harness.client.submit("agent", "go")
        await eventually(lambda: attempts)
        pause_id = await harness.pause(agent="agent")
        go_on.set()
        assert is_paused(await harness.get(run_id)) and attempts == [5]
        await harness.resume(pause_id)
        assert [effect.outcome for effect in (await harness.get(run_id)).effects] == ["done"]


async def test_the_guards_of_an_approved_call_are_asked_after_the_resume():
    paid, account = [], {"is_frozen": False}

    def not_frozen(ctx, args):
        if account["is_frozen"]:
            raise ToolError("the account is frozen")

    pay = paying(paid, approval=True, check=not_frozen)
    async with Harness(agent(pay), calling(PAY)) as harness:
        pause_id = await harness.pause(tool="pay")
        allowed, refused = await harness.run("go"), await harness.run("go")
        account["is_frozen"] = True
        assert is_paused(await harness.approve(allowed))
        account["is_frozen"] = False
        await harness.resume(pause_id)
        assert paid == [5]

        pause_id = await harness.pause(tool="pay")
        await harness.approve(refused)
        account["is_frozen"] = True
        await harness.resume(pause_id)
        assert (await harness.get(refused)).status == "completed" and paid == [5]


async def test_an_open_approval_neither_hides_a_resume_nor_outlives_its_expiry():
    pay = paying([], approval=Approval(expires_in=timedelta(hours=1)))
    async with Harness(agent(echo, pay), calling(Call("echo", text="hi"), PAY)) as harness:
        pause_id = await harness.pause(tool="echo")
        early = await harness.run("go")
        assert is_paused(early) and early.approvals
        await harness.advance(timedelta(hours=2))
        early, late = await harness.get(early), await harness.run("go")
        assert is_paused(early) and not early.approvals

        await harness.resume(pause_id)
        late = await harness.get(late)
        assert (late.waiting_on, late.usage.tool_calls) == ("approval", 1)
        assert (await harness.get(early)).status == "completed"


async def test_a_pause_uses_no_working_time_and_delays_no_end():
    clerk = agent(paying([]), limits=Limits(max_seconds=60))
    async with Harness(clerk, calling(PAY)) as harness:
        pause_id = await harness.pause(tool="pay")
        patient, cancelled, erased = [await harness.run("go") for _ in range(3)]
        hurried = await harness.run("go", deadline=datetime.now(UTC) + timedelta(hours=1))
        interrupted = await harness.run("go", session_id="chat")

        assert (await harness.cancel(cancelled)).status == "cancelled"
        await harness.client.erase(run_id=erased.run_id, wait=90)
        assert (await harness.client.get(erased.run_id)).erased
        await harness.run("again", session_id="chat", on_busy="interrupt")
        assert (await harness.get(interrupted)).error.code == "interrupted"
        await harness.advance(timedelta(days=3))
        assert (await harness.get(hurried)).error.code == "deadline"

        await harness.resume(pause_id)
        assert (await harness.get(patient)).status == "completed"


async def test_a_long_pause_does_not_use_up_the_patience_with_an_outage():
    provider = {"is_down": True, "pause_id": None}

    async def reply(talk):
        if provider["is_down"]:
            provider["is_down"] = False
            provider["pause_id"] = provider["pause_id"] or await harness.pause(agent="agent")
            return Reply(status=503)
        return "done"

    clerk = agent(model=Model("m", patience=600, retries=0))
    async with Harness(clerk, ScriptedModel(reply)) as harness:
        run = await harness.run("go")
        assert is_paused(run)
        await harness.advance(timedelta(hours=5))
        provider["is_down"] = True
        await harness.resume(provider["pause_id"])
        assert (await harness.get(run)).output == "done"


async def test_an_agent_is_held_as_a_child_and_after_a_hand_over():
    helper = Agent(name="helper", model=MODEL, description="Helps.")
    lead, front = agent(helper, name="lead"), agent(name="front", handoffs=[helper])
    first_calls = {
        "delegate": Call("helper", task="help"),
        "hand over": Call("hand_over_to_helper"),
    }
    model = ScriptedModel(lambda talk: "done" if talk.step else first_calls.get(talk.input, "ok"))
    async with Harness([lead, front, helper], model) as harness:
        pause_id = await harness.pause(agent="helper")
        parent = await harness.run("delegate")
        handed_over = await harness.run("hand over", agent="front")
        assert parent.waiting_on == "children" and is_paused(handed_over)
        assert len(model.requests) == 2
        await harness.resume(pause_id)
        assert [(await harness.get(run)).output for run in (parent, handed_over)] == ["done"] * 2


async def test_a_hosted_tool_holds_back_the_model_calls_that_offer_it():
    model = ScriptedModel(["done"])
    searcher = agent(model=Model("m", hosted_tools=[HostedTool("web_search")]))
    async with Harness(searcher, model) as harness:
        await harness.pause(tool="web_search")
        assert is_paused(await harness.run("go")) and not model.requests


@pytest.mark.parametrize(("paused", "status"), [("pay", "completed"), ("echo", "waiting")])
async def test_a_dry_run_waits_only_for_a_tool_that_it_would_really_run(paused, status):
    async with Harness(agent(echo, paying([])), calling(Call("echo", text="hi"), PAY)) as harness:
        await harness.pause(tool=paused)
        assert (await harness.run("go", dry_run=True)).status == status


async def test_a_lost_outcome_is_still_looked_up_during_a_pause():
    @tool(reconcile=lambda ctx, args: "paid after all")
    async def pay(cents: int) -> str:
        """Pay."""
        await harness.pause(tool="pay")
        raise ConnectionResetError

    async with Harness(agent(pay), calling(PAY)) as harness:
        assert [effect.outcome for effect in (await harness.run("go")).effects] == ["done"]


async def test_a_paused_call_leaves_its_tools_line_to_other_tenants():
    paid = []
    async with Harness(agent(paying(paid, rate="1/h")), calling(PAY)) as harness:
        await harness.run("go", tenant="first")
        held, behind = [await harness.run("go", tenant=name) for name in ("held", "other")]
        pause_id = await harness.pause(tenant="held")
        await harness.advance(timedelta(minutes=61))
        assert is_paused(await harness.get(held))
        assert (await harness.get(behind)).status == "completed"

        await harness.resume(pause_id, tenant="held")
        await harness.advance(timedelta(minutes=61))
        assert (await harness.get(held)).status == "completed" and len(paid) == 3


async def test_a_schedule_of_a_paused_agent_leaves_one_run_waiting():
    clerk = agent()
    hourly = Schedule("hourly", agent=clerk, input="go", every=timedelta(hours=1))
    async with Harness(clerk, ScriptedModel(["done"]), schedules=[hourly]) as harness:
        await harness.pause(agent="agent")
        for _ in range(3):
            await harness.advance(timedelta(hours=1))
        assert [run.waiting_on for run in (await harness.client.runs()).items] == ["pause"]
