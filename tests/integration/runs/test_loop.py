"""The tool-calling loop and its limits."""

import asyncio
import threading
from contextlib import asynccontextmanager

import pytest
from cloudevents.core.formats.json import JSONFormat
from pydantic import BaseModel

from runkeel import Limits, Retryable, ToolContext, ToolError, tool
from runkeel.testing import Call, Reply
from tests.support.agents import agent, echo, events_named, tool_results


def endless(conversation):
    return Call("echo", text=str(conversation.step))


async def test_a_run_sends_every_role_and_adds_up_its_usage(start):
    usage = {"input_tokens": 100, "output_tokens": 10}
    calls = [Call("echo", text="a"), Call("echo", text="b")]
    script = [Reply(calls=calls, **usage), Reply(text="done", **usage)]
    harness = await start(agent(echo, instructions="Be brief."), script)

    run = await harness.run({"order": 7})

    assert (run.status, run.output) == ("completed", "done")
    assert (run.usage.steps, run.usage.tool_calls, run.usage.cost_usd) == (2, 2, "0.0004")
    last = harness.model.requests[-1]
    assert [m["role"] for m in last.messages] == ["system", "user", "assistant", "tool", "tool"]
    assert (last.input, last.results) == ('{"order": 7}', ["a", "b"])


async def test_tools_get_the_context_and_the_model_never_does(start_on_sqlite):
    @asynccontextmanager
    async def lifespan():
        yield "the pool"

    seen = []

    @tool(effect="read")
    def look(ctx: ToolContext) -> str:
        seen.append((ctx.run_id, ctx.tenant, ctx.context, ctx.deps))
        return "ok"

    harness = await start_on_sqlite(agent(look), [Call("look"), "done"], lifespan=lifespan)
    await harness.run("go", run_id="r", tenant="t", context={"user": "hush"})

    assert seen == [("r", "t", {"user": "hush"}, "the pool")]
    assert "hush" not in str([request.body for request in harness.model.requests]) + str(
        harness.events
    )
    assert harness.model.requests[0].body["tools"][0]["function"]["parameters"]["properties"] == {}


async def test_progress_events_rise_in_sequence_and_are_cloudevents(start):
    harness = await start(agent(echo), [Call("echo", text="a"), "done"])
    await harness.run("go", progress=True, metadata={"ticket": 4})
    await harness.run("quiet")

    names = ["run.started", "step.finished", "step.finished", "run.finished", "run.finished"]
    assert [event.name for event in harness.events] == names
    sequences = [event.sequence for event in harness.events[:4]]
    assert sequences == sorted(set(sequences))
    assert all(event.data["metadata"] == {"ticket": 4} for event in harness.events[:4])
    assert [(t["tool"], t["outcome"]) for t in harness.events[1].data["tools"]] == [
        ("echo", "done")
    ]
    for event in harness.events:
        assert JSONFormat().read(None, event.model_dump_json()).get_id() == event.id


async def test_sync_reads_run_side_by_side_off_the_loop(start_on_sqlite):
    together = threading.Barrier(3, timeout=30)

    @tool(effect="read")
    def meet(n: int) -> int:
        together.wait()
        return n

    harness = await start_on_sqlite(agent(meet), [[Call("meet", n=n) for n in range(3)], "done"])
    await harness.run("go")
    assert tool_results(harness) == ["0", "1", "2"]


class Order(BaseModel):
    id: int


async def test_each_kind_of_bad_call_goes_back_to_the_model(start_on_sqlite):
    @tool(effect="read", retries=0)
    def find(order: Order) -> Order:
        if order.id == 1:
            raise ToolError("no such order")
        if order.id == 2:
            raise ConnectionError("password=hunter2")
        if order.id == 3:
            raise SystemExit
        return order

    calls = [Call("nope"), Call("find", order={"id": "x"}), Call("find", "[]")]
    calls += [Call("find", order={"id": 4}, more=1)]
    calls += [Call("find", order={"id": n}) for n in range(1, 5)]
    harness = await start_on_sqlite(agent(find), [calls, "done"])

    assert (await harness.run("go")).status == "completed"
    expected = ["The tools are: find", "order.id: ", "JSON object", "more: unknown field"]
    expected += ["no such order", "(ConnectionError)", "failed unexpectedly", '{"id": 4}']
    for result, part in zip(tool_results(harness), expected, strict=True):
        assert part in result
    assert "hunter2" not in str(tool_results(harness))


async def test_a_retryable_tool_is_tried_again_a_counted_number_of_times(start_on_sqlite):
    attempts = []

    @tool(retries=1)
    def send() -> str:
        attempts.append(1)
        raise Retryable("the mail server is busy")

    harness = await start_on_sqlite(agent(send), [Call("send"), "done"])
    run = await harness.run("go")
    assert (len(attempts), run.usage.retries) == (2, 1)
    assert tool_results(harness) == ["Error: the mail server is busy"]


@pytest.mark.parametrize(
    ("limits", "code", "model_calls", "tool_calls"),
    [
        ({}, "max_steps", 10, 10),
        ({"max_steps": 3}, "max_steps", 3, 3),
        ({"max_tool_calls": 2}, "max_tool_calls", 3, 2),
    ],
)
async def test_a_count_stops_a_model_that_would_go_on(
    start_on_sqlite, limits, code, model_calls, tool_calls
):
    harness = await start_on_sqlite(agent(echo, limits=Limits(**limits)), endless)
    run = await harness.run("go")
    assert (run.status, run.error.code) == ("failed", code)
    assert (len(harness.model.requests), run.usage.tool_calls) == (model_calls, tool_calls)


async def test_working_time_cuts_a_slow_model_call_short(start_on_sqlite):
    harness = await start_on_sqlite(
        agent(limits=Limits(max_seconds=0.5)), [Reply(text="x", delay=600)]
    )
    run = await harness.run("go")
    assert run.error.code == "max_seconds"
    assert len(harness.model.requests) <= 1


async def test_a_request_tightens_limits_and_never_loosens_them(start_on_sqlite):
    harness = await start_on_sqlite(agent(echo, limits=Limits(max_steps=3)), endless)
    assert (await harness.run("go", limits={"max_steps": 2})).usage.steps == 2
    assert (await harness.run("go", limits={"max_steps": 50})).usage.steps == 3
    assert (await harness.run("go", limits={"max_tool_calls": 1})).error.code == "max_tool_calls"


async def test_a_repeated_failing_call_is_a_loop_and_a_changing_poll_is_not(start_on_sqlite):
    polls = iter(range(100))

    @tool(effect="read")
    def poll(job: str) -> int:
        if job == "gone":
            raise ToolError("no such job")
        return next(polls)

    def script(conversation):
        return "done" if conversation.step == 8 else Call("poll", job=conversation.input)

    harness = await start_on_sqlite(agent(poll), script)
    stuck = await harness.run("gone")
    assert (stuck.error.code, stuck.usage.tool_calls) == ("loop_detected", 3)
    assert (await harness.run("moving")).status == "completed"


async def test_a_read_that_hangs_times_out(start_on_sqlite):
    @tool(effect="read", timeout=0.05, retries=0)
    async def hang() -> None:
        await asyncio.Future()

    harness = await start_on_sqlite(agent(hang), [Call("hang"), "done"])
    await harness.run("go")
    assert "timed out" in tool_results(harness)[0]


@pytest.mark.parametrize("odd", ["\0", "\ud800"])
async def test_odd_text_anywhere_ends_normally(start, odd):
    ran = []

    @tool(approval=True, key=lambda ctx, args: odd)
    def store(data: dict[str, str]) -> dict:
        ran.append(data)
        return {odd: odd}

    @tool(effect="read")
    def fail() -> None:
        raise ToolError(odd)

    arguments = {"k\0": "v\0"}
    script = [Reply(text=odd, calls=[Call("store", data=arguments), Call("fail")]), f"end{odd}"]
    harness = await start(agent(store, fail), script)

    run = await harness.run({odd: odd}, metadata={odd: odd}, context={odd: odd}, session_id="s")
    await harness.restart()
    run = await harness.approve(run)

    assert (run.status, run.output, ran) == ("completed", f"end{odd}", [arguments])
    assert events_named(harness, "run.finished")[0]["metadata"] == {odd: odd}


async def test_huge_values_are_cut_or_sent_by_reference(start):
    ran = []

    @tool(max_result_chars=1000)
    def dump() -> str:
        ran.append(1)
        return "x" * 5_000_000

    answer = "y" * 2_000_000
    harness = await start(
        agent(dump), lambda c: [Call("dump"), answer][c.step] if c.input else "small"
    )

    finished = await harness.client.run("agent", "go")

    assert (finished.output == answer, ran) == (True, [1])
    assert tool_results(harness) == [
        "x" * 1000 + "\n[Cut: 4999000 of 5000000 characters are left out.]"
    ]
    assert (await harness.run("")).output == "small"
    large, small = events_named(harness, "run.finished")
    assert "output" not in large and large["output_ref"].endswith("/output")
    assert small["output"] == "small"
