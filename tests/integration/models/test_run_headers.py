"""A model's `headers` as a function of `ctx`, which tells a gateway whose call each one is."""

import asyncio
import json

import pytest

from runkeel import Agent, RunkeelError
from runkeel.testing import Call, Harness, ScriptedModel
from tests.integration.models.helpers import local_model
from tests.support.workers import eventually

ODD_ID = "a_.:/@+=|#~,'!$%-z"  # Every mark that an id may hold.


def whose_call(ctx):
    return {"x-customer": ctx.tenant, "x-metadata": json.dumps({"run_id": ctx.run_id})}


def told(request):
    return request.headers["x-customer"], json.loads(request.headers["x-metadata"])["run_id"]


def agent_with(name="a", tools=(), **options):
    return Agent(name=name, model=local_model(**options), tools=tools)


async def test_nothing_of_the_run_is_sent_unless_it_is_asked_for():
    async with Harness(agent_with(), server := ScriptedModel(["Yes."])) as harness:
        await harness.run("Well?", tenant="tenant-7", run_id="run-7")
    sent = json.dumps([server.requests[0].headers, server.requests[0].body])
    assert "tenant-7" not in sent and "run-7" not in sent


async def test_ids_arrive_as_they_are_and_a_child_sends_its_own():
    helper = agent_with("helper", headers=whose_call, api="responses")
    server = ScriptedModel(
        lambda asked: Call("helper", task="Look.") if asked.tools and not asked.results else "Yes."
    )
    async with Harness(agent_with(tools=[helper], headers=whose_call), server) as harness:
        await harness.run("Well?", tenant=ODD_ID, run_id=ODD_ID)
    (child,) = (
        event.data["run_id"]
        for event in harness.events
        if event.name == "run.finished" and event.data.get("parent_run_id")
    )
    assert [told(each) for each in server.requests] == [
        (ODD_ID, run_id) for run_id in (ODD_ID, child, ODD_ID)
    ]


async def test_calls_at_the_same_moment_each_send_their_own():
    both_ask = asyncio.Barrier(2)

    async def headers(ctx):
        await both_ask.wait()
        return whose_call(ctx)

    async with Harness(agent_with(headers=headers), server := ScriptedModel(["Yes."])) as harness:
        for name in ("acme", "zed"):
            await harness.client.submit("a", name, tenant=name, run_id=f"{name}-1")
        await eventually(lambda: len(server.requests) == 2)
    assert {each.input: told(each) for each in server.requests} == {
        "acme": ("acme", "acme-1"),
        "zed": ("zed", "zed-1"),
    }


async def test_a_run_whose_headers_cannot_be_had_or_sent_fails_alone_and_costs_nothing():
    agent = agent_with(headers=lambda ctx: {"x-name": ctx.context["name"]}, retries=0)
    async with Harness(agent, server := ScriptedModel(["Yes."])) as harness:
        unnamed = await harness.run("Well?")
        two_lines = await harness.run("Well?", context={"name": "Ada\r\nX-Role: admin"})
        plain = await harness.run("Well?", context={"name": "Ada"})
    assert "headers function failed (KeyError)" in unnamed.error.message
    assert (two_lines.error.code, two_lines.usage.cost_usd) == ("invalid_key", "0")
    assert (plain.output, [each.headers["x-name"] for each in server.requests]) == ("Yes.", ["Ada"])


def test_a_function_that_wants_more_than_the_context_is_refused_when_it_is_declared():
    with pytest.raises(RunkeelError, match="a function of ctx or of nothing"):
        local_model(headers=lambda ctx, arguments: {})
