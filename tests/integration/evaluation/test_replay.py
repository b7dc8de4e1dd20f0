"""A stored run against today's code."""

import asyncio
from dataclasses import replace

import pytest
from pydantic import BaseModel

from runkeel import Agent, Limits, Memory, Model, Repair, Retryable, RunkeelError, tool
from runkeel.definitions.deployment import Deployment
from runkeel.evaluation.cases import Case
from runkeel.evaluation.replay import replay
from runkeel.evaluation.running import EvalOptions, evaluate
from runkeel.evaluation.stored import as_case, read_run
from runkeel.store import runs
from runkeel.testing import Call, Harness, Reply, ScriptedModel
from tests.integration.evaluation.shop import get_order, refund, refunds, script, shop
from tests.support.databases import database_of


async def stored(harness, run):
    async with database_of(harness).read() as connection:
        return await read_run(connection, await runs.find(connection, run.tenant, run.run_id))


async def difference(harness, run, *agents):
    return (await replay(Deployment(agents), await stored(harness, run))).difference


def with_refund(**changes):
    return replace(shop, tools=[get_order, replace(refund, **changes)])


def too_much(ctx, args):
    return "at most 1000 cents" if args["cents"] > 1000 else None


def no_kettles(ctx, output):
    raise Repair("leave the kettle out")


async def test_unchanged_code_repeats_a_run_with_no_model_call_and_no_effect(database_url):
    model = ScriptedModel(script)
    async with Harness(shop, model, database_url=database_url) as harness:
        waiting = await harness.run("Refund A-1")
        so_far = await replay(Deployment([shop]), await stored(harness, waiting))
        run = await harness.approve(waiting, by="lead")
        with model.serve() as url:
            reachable = replace(shop, model=Model("gpt-5.4-mini", base_url=url))
            whole = await replay(Deployment([reachable]), await stored(harness, run))
    assert (so_far.difference, so_far.finished, so_far.steps) == (None, False, 2)
    assert (whole.difference, whole.finished, whole.definition_changed) == (None, True, False)
    assert (len(model.requests), refunds) == (3, [("A-1", 1200)])


async def test_the_first_difference_is_named_with_both_sides():
    changes = [
        (with_refund(approval=None), 2, "asks lead to approve refund", "runs refund"),
        (with_refund(approval=True), 2, "asks lead", "asks anyone to approve refund"),
        (with_refund(check=too_much), 2, "asks lead", "at most 1000 cents"),
        (with_refund(key=lambda ctx, args: args), 2, "business key", "business key"),
        (with_refund(effect="idempotent"), 2, "as write", "as idempotent"),
        (replace(shop, tools=[refund]), 1, "runs get_order", "no tool named 'get_order'"),
        (replace(shop, limits=Limits(max_steps=2)), 2, "calls the model", "stops as max_steps"),
        (replace(shop, limits=Limits(max_tokens=100)), 0, "calls the model", "as max_tokens"),
        (replace(shop, input_guardrails=[lambda ctx, text: False]), 0, "calls", "as guardrail"),
        (replace(shop, output_guardrails=[no_kettles]), 3, "ends as completed", "kettle out"),
    ]
    async with Harness(shop, ScriptedModel(script)) as harness:
        run = await harness.approve(await harness.run("Refund A-1"), by="lead")
        for agent, step, recorded, today in changes:
            found = await difference(harness, run, agent)
            assert found, today
            assert (found.step, recorded in found.recorded, today in found.today) == (
                (step, True, True)
            ), found
    assert refunds == [("A-1", 1200)]


async def test_checks_that_pass_and_new_wording_are_no_difference():
    def passes(ctx, value):
        return True

    careful = replace(
        shop,
        instructions="Be brief.",
        tools=[replace(get_order, check=passes), refund],
        input_guardrails=[passes],
        output_guardrails=[passes],
    )
    for then, today in ((shop, careful), (careful, shop)):
        async with Harness(then, ScriptedModel(script)) as harness:
            run = await harness.approve(await harness.run("Refund A-1"), by="lead")
            replayed = await replay(Deployment([today]), await stored(harness, run))
        assert (replayed.difference, replayed.definition_changed) == (None, True)


async def test_every_way_in_which_a_gated_call_ends_replays_and_exports():
    async with Harness(shop, ScriptedModel(script)) as harness:
        rejected = await harness.reject(await harness.run("a"), by="lead", comment="no")
        cancelled = await harness.cancel(await harness.run("b"))
        expired = await harness.run("c")
        await harness.advance(2 * 86400)
        edit = {"order_id": "A-1", "cents": 1100}
        edited = await harness.approve(await harness.run("d"), by="lead", arguments=edit)
        key_taken, dry = await harness.run("e"), await harness.run("f", dry_run=True)
        for run in (rejected, cancelled, expired, edited, key_taken, dry):
            assert await difference(harness, run, shop) is None
        unasked = [Case(**as_case(await stored(harness, run))) for run in (key_taken, dry, expired)]
        assert (await evaluate("m", Deployment([shop]), unasked, EvalOptions(script=script))).passed
        picky = with_refund(check=lambda ctx, args: args["cents"] != 1100)
        assert "refuses the approver's edit" in (await difference(harness, edited, picky)).today


async def test_retries_crashes_and_side_by_side_reads_replay():
    tries, began = [], asyncio.Event()

    @tool(effect="read")
    async def flaky(name: str) -> str:
        tries.append(name)
        if name == "first" and tries.count(name) < 2:
            raise Retryable("busy")
        return name

    @tool
    async def hang() -> None:
        began.set()
        await asyncio.Event().wait()

    def play(conversation):
        if len(model.requests) == 1:
            return Reply(status=500)
        reads = [Call("flaky", name="first"), Call("flaky", name="second"), Call("flaky", "{")]
        return [reads, Call("hang"), "Done."][conversation.step]

    agent, model = Agent(name="a", model="m", tools=[flaky, hang]), ScriptedModel(play)
    async with Harness(agent, model) as harness:
        run_id = await harness.client.submit("a", "go")
        await began.wait()
        await harness.restart()
        run = await harness.resolve(await harness.get(run_id), "done")
        assert (run.status, run.usage.retries) == ("completed", 2)
        assert await difference(harness, run, agent) is None
        impatient = replace(agent, tools=[replace(flaky, retries=0), hang])
        found = await difference(harness, run, impatient)
        assert "tries again" in found.recorded
        assert "closes flaky (call 1.1) as failed" in found.today
        found = await difference(harness, run, replace(agent, model=Model("m", retries=0)))
        assert "stops as model_error" in found.today
    assert len(tries) == 3


async def test_a_retried_run_replays_through_its_failure():
    async with Harness(shop, ScriptedModel([script[0], "Found it."])) as harness:
        failed = await harness.run("Find A-1", limits={"max_steps": 1})
        await harness.client.retry(failed.run_id, "again", limits={"max_steps": 5})
        run = await harness.get("again")
        assert (failed.status, run.status) == ("failed", "completed")
        assert await difference(harness, run, shop) is None


async def test_a_difference_in_a_child_is_found_from_its_parent():
    parent = Agent(name="desk", model="gpt-5.4-mini", instructions="desk", tools=[shop])

    def play(conversation):
        mine = [Call("shop", task="Refund A-1"), "Done."]
        return (mine if conversation.instructions else script)[conversation.step]

    async with Harness(parent, ScriptedModel(play)) as harness:
        run = await harness.approve(await harness.run("Help"), by="lead")
        assert await difference(harness, run, parent) is None
        found = await difference(harness, run, replace(parent, tools=[with_refund(approval=None)]))
    assert (found.agent, found.step) == ("shop", 2)


class Notes(BaseModel):
    city: str | None = None


class Stricter(BaseModel):
    city: int | None = None


TRAVEL = Agent(
    name="travel", model="gpt-5.4-mini", state=Notes, memory=Memory(writable=["city"]), ask=True
)
TRIP = [Call("remember", city="Oslo"), "Noted.", Call("ask", question="When?"), "Oslo in May."]


async def test_a_later_turn_replays_with_its_session():
    async with Harness(TRAVEL, ScriptedModel(TRIP)) as harness:
        await harness.run("From Oslo", session_id="s")
        run = await harness.answer(await harness.run("Book it", session_id="s"), "May")
        assert await difference(harness, run, TRAVEL) is None
        found = await difference(harness, run, replace(TRAVEL, state=Stricter))
        assert "stops as invalid_state" in found.today
        case = as_case(await stored(harness, run))
    assert (case["earlier"], case["answers"]) == (["From Oslo"], ["May"])
    report = await evaluate("m", Deployment([TRAVEL]), [Case(**case)], EvalOptions(script=TRIP))
    assert report.cases[0].trials[0].failures == []


async def test_an_exported_run_passes_as_a_case_until_the_agent_changes():
    edit = {"order_id": "A-1", "cents": 1100}
    async with Harness(shop, ScriptedModel(script)) as harness:
        run = await harness.approve(await harness.run("Refund A-1"), by="lead", arguments=edit)
        case = Case(**as_case(await stored(harness, run)))
    same = await evaluate("m", Deployment([shop]), [case], EvalOptions(script=script))
    ungated = Deployment([with_refund(approval=None)])
    changed = await evaluate("m", ungated, [case], EvalOptions(script=script))
    call = same.cases[0].trials[0].calls[1]
    assert (same.passed, call.edit, call.result) == (True, edit, "refund R-1")
    assert changed.cases[0].trials[0].failures == [
        "approvals: expected refund(), but it asked for none"
    ]
    assert len(refunds) == 1


async def test_a_run_that_cannot_be_replayed_is_refused_with_the_cause():
    async with Harness(shop, ScriptedModel(["Hello."])) as harness:
        run = await harness.run("Hello")
        with pytest.raises(RunkeelError, match="agent 'shop', which the module does not define"):
            await difference(harness, run, TRAVEL)
        await harness.client.erase(run_id=run.run_id, wait=60)
        with pytest.raises(RunkeelError, match="was erased"):
            await stored(harness, run)
