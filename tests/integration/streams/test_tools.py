"""The live messages about tools: their starts, their progress and their results."""

import asyncio
import threading

from runkeel import Agent, Retryable, ToolContext, tool
from runkeel.testing import Call, Harness, ScriptedModel
from tests.integration.models.helpers import local_model
from tests.integration.streams.helpers import STREAMED, until
from tests.support.replaying import replayed_difference


def about_tools(harness):
    """Return each such message as its name, with its tool and outcome or its text."""
    return [
        (each.name[len("tool.") :], *map(each.data.get, each.data.keys() & {"outcome", "text"}))
        for each in harness.live
        if each.name.startswith("tool.")
    ]


def agent_with(*tools):
    return Agent(name="desk", model=local_model(), tools=tools)


@tool(effect="read")
async def search(ctx: ToolContext) -> str:
    """Search."""
    ctx.progress("x" * 5000)
    return "found"


@tool(check=lambda ctx, args: ctx.progress("from a hook"))
def pay(ctx: ToolContext) -> str:
    """Pay."""
    ctx.progress("paying")
    return "paid"


async def test_sync_and_async_tools_report_in_order_under_one_id_each():
    agent, model = agent_with(search, pay), ScriptedModel([Call("search"), Call("pay"), "Done."])
    async with Harness(agent, model) as harness:
        run = await harness.run("go", **STREAMED)
        assert await replayed_difference(harness, run, agent) is None
    assert about_tools(harness) == [
        *(("started",), ("progress", "x" * 2000), ("finished", "done")),
        *(("started",), ("progress", "paying"), ("finished", "done")),
    ]
    reading, paying = harness.live[:3], harness.live[3:6]
    assert len({each.data["call_id"] for each in reading}) == 1
    assert {each.data["call_id"] for each in paying} == {run.effects[0].call_id}
    assert (paying[0].data["step"], paying[0].data["tool"]) == (2, "pay")


async def test_progress_does_nothing_where_nobody_listens():
    ToolContext(run_id="test").progress("working")
    async with Harness(agent_with(pay), ScriptedModel([Call("pay"), "Done."])) as harness:
        run = await harness.run("go")
    assert run.effects[0].outcome == "done" and not harness.live


async def test_a_quick_read_is_reported_while_a_slow_one_runs():
    go_on = asyncio.Event()

    @tool(effect="read")
    async def slow() -> str:
        """Take long."""
        await go_on.wait()
        return "at last"

    model = ScriptedModel([[Call("slow"), Call("search")], "Done."])
    async with Harness(agent_with(slow, search), model) as harness:
        run_id = await harness.client.submit("desk", "go", **STREAMED)
        await until(lambda: ("finished", "done") in about_tools(harness))
        go_on.set()
        await harness.get(run_id)
    assert about_tools(harness).count(("finished", "done")) == 2


async def test_each_attempt_starts_and_the_call_finishes_once():
    failures = [Retryable("busy")]

    @tool(effect="idempotent")
    async def book() -> str:
        """Book."""
        if failures:
            raise failures.pop()
        return "booked"

    async with Harness(agent_with(book), ScriptedModel([Call("book"), "Done."])) as harness:
        await harness.run("go", **STREAMED)
    assert about_tools(harness) == [("started",), ("started",), ("finished", "done")]
    assert len({each.data["call_id"] for each in harness.live[:3]}) == 1


async def test_a_call_that_never_runs_only_finishes(toolbox):
    model = ScriptedModel([Call("send", what="it"), "Done."])
    async with Harness(toolbox.agent(local_model()), model) as harness:
        waiting = await harness.run("go", **STREAMED)
        assert about_tools(harness) == []
        await harness.reject(waiting)
        await harness.run("go", dry_run=True, **STREAMED)
    assert about_tools(harness) == [("finished", "rejected"), ("finished", "simulated")]


async def test_a_thread_that_outlives_its_attempt_reports_no_more():
    go_on, has_reported = threading.Event(), threading.Event()

    @tool(effect="read", timeout=0.2, retries=0)
    def hang(ctx: ToolContext) -> str:
        """Hang."""
        go_on.wait()
        ctx.progress("late")
        has_reported.set()
        return "late"

    async with Harness(agent_with(hang), ScriptedModel([Call("hang"), "Done."])) as harness:
        run = await harness.run("go", **STREAMED)
        go_on.set()
        await until(has_reported.is_set)
        await harness.get(run)
    assert about_tools(harness) == [("started",), ("finished", "failed")]
