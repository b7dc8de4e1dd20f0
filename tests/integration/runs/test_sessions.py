"""Sessions, typed state and compaction."""

import asyncio
import json
import uuid
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from runkeel import Limits, Memory, Model, ToolContext, ToolError, tool
from runkeel.testing import Call, Reply
from tests.support.agents import agent, echo, paying, tool_results
from tests.support.workers import eventually


class Trip(BaseModel):
    city: str | None = None
    nights: int | None = None
    passport: str | None = None
    status: Literal["new", "chosen", "booked"] = "new"


MEMORY = Memory(
    writable=["city", "nights"],
    hidden=["passport"],
    transitions={"status": {"new": ["chosen"], "chosen": ["booked"]}},
    max_bytes=500,
)


@tool(effect="transactional")
async def change(ctx: ToolContext, field: str, value: str, fail: bool = False) -> str:
    setattr(ctx.state, field, value)
    if fail:
        raise ToolError("it failed")
    return "changed"


def obeying(conversation):
    """Makes the calls that the input lists, then answers."""
    calls = [Call(name, **arguments) for name, arguments in json.loads(conversation.input)]
    return calls if calls and not conversation.results else "done"


def user_turns(harness):
    return [m["content"] for m in harness.model.requests[-1].messages if m["role"] == "user"]


async def test_requests_that_arrive_together_take_turns_in_order(start):
    harness = await start(agent(), lambda conversation: Reply(text="ok", delay=0.01))
    turns = [str(n) for n in range(5)]
    ids = await asyncio.gather(*(harness.client.submit("agent", n, session_id="s") for n in turns))
    await harness.get(ids[-1])
    assert (user_turns(harness), harness.model.requests[-1].step) == (turns, 4)
    await harness.run("mine", session_id="s", tenant="other")
    assert user_turns(harness) == ["mine"]


async def test_a_waiting_turn_holds_the_next_and_a_cancelled_one_lets_it_go(start):
    paid = []
    script = lambda c: Call("pay", cents=1) if c.input == "pay" else "ok"  # noqa: E731
    harness = await start(agent(paying(paid, approval=True)), script)
    first, second, third = [await harness.run(text, session_id="s") for text in ("pay", "2", "3")]

    await harness.cancel(second)
    assert (await harness.get(third)).status == "waiting"
    await harness.cancel(first)

    assert (await harness.get(third)).status == "completed"
    assert user_turns(harness) == ["pay", "2", "3"]


async def test_a_cancel_between_a_fast_and_a_slow_call_leaves_valid_history(start):
    began = []

    @tool(effect="read")
    async def slow() -> None:
        began.append(1)
        await asyncio.Future()

    harness = await start(agent(echo, slow), [[Call("echo", text="fast"), Call("slow")], "ok"])
    run_id = await harness.client.submit("agent", "go", session_id="s")
    await eventually(lambda: began)
    await harness.client.cancel(run_id)

    assert (await harness.run("and now?", session_id="s")).status == "completed"
    results = [m["content"] for m in harness.model.requests[-1].messages if m["role"] == "tool"]
    assert results[0] == "fast" and results[1].startswith("Interrupted")


async def test_state_is_validated_summarised_and_kept_across_runs(start):
    harness = await start(agent(change, state=Trip, memory=MEMORY), obeying)
    calls = [
        ("remember", {"city": "Oslo"}),
        ("change", {"field": "passport", "value": "X123"}),
        ("remember", {"nights": "many"}),
        ("remember", {"passport": "mine"}),
        ("change", {"field": "city", "value": "Rome", "fail": True}),
        ("change", {"field": "nights", "value": "few"}),
        ("change", {"field": "status", "value": "booked"}),
        ("change", {"field": "city", "value": "x" * 600}),
    ]
    await harness.run(calls, session_id="s")
    causes = [
        "nights: ",
        "cannot be set",
        "it failed",
        "nights: ",
        "cannot go from",
        "limit of 500",
    ]
    for result, cause in zip(tool_results(harness)[2:], causes, strict=True):
        assert cause in result
    await harness.run([("remember", {"city": "Bern"})], session_id="s", dry_run=True)
    await harness.restart()

    run = await harness.run([], session_id="s")

    assert run.state == {"city": "Oslo", "nights": None, "passport": "X123", "status": "new"}
    last = harness.model.requests[-1]
    assert last.notes.endswith("- city: Oslo\n- status: new")
    assert "Bern" not in str(last.messages)


async def test_a_tool_is_offered_and_run_only_in_its_legal_states(start_on_sqlite):
    paid = []
    pay = paying(paid, available=lambda trip: trip.status == "chosen")
    harness = await start_on_sqlite(agent(change, pay, state=Trip, memory=MEMORY), obeying)

    await harness.run([("pay", {"cents": 1})], session_id="s")
    assert (
        "pay" not in harness.model.requests[-1].tools
        and "not available" in tool_results(harness)[0]
    )
    await harness.run([("change", {"field": "status", "value": "chosen"})], session_id="s")
    assert "pay" in harness.model.requests[-1].tools
    book = ("change", {"field": "status", "value": "booked"})
    await harness.run([("pay", {"cents": 2}), book, ("pay", {"cents": 3})], session_id="s")
    assert paid == [2]


async def test_old_state_opens_under_a_new_schema_or_fails_and_is_kept(start):
    class Later(BaseModel):
        city: list[str] = []
        guests: int = 1

    harness = await start(agent(state=Trip, memory=MEMORY), obeying)
    await harness.run([("remember", {"city": "Oslo"})], session_id="s")

    await harness.restart(agent(state=Later))
    failed = await harness.run([], session_id="s")
    assert (failed.error.code, "city: " in failed.error.message) == ("invalid_state", True)

    upgrade = Memory(upgrade=lambda old: old | {"city": [old["city"]]})
    await harness.restart(agent(state=Later, memory=upgrade))
    for _ in range(2):
        state = (await harness.run([], session_id="s")).state
        assert (state["city"], state["guests"]) == (["Oslo"], 1)


def chatty(conversation):
    if conversation.instructions.startswith("Summarise"):
        return "the gist"
    if conversation.messages[-1]["role"] == "tool":
        return "answer " * 60
    return [Call("echo", text=f"{n} {conversation.input} " + "x" * 300) for n in range(3)]


@pytest.mark.parametrize("window", range(400, 2000, 160))
async def test_history_stays_valid_wherever_compaction_falls(start_on_sqlite, window):
    model = Model("m", context_window=window)
    harness = await start_on_sqlite(agent(echo, model=model), chatty)

    runs = [await harness.run(f"turn {n}", session_id="s") for n in range(6)]

    assert {run.status for run in runs} == {"completed"}
    assert sum(run.usage.steps for run in runs) == len(harness.model.requests), (
        "summaries are charged"
    )
    assert "the gist" in str(harness.model.requests[-1].messages)
    assert harness.model.requests[-1].input == "turn 5"


async def test_a_reported_overflow_clears_old_results_then_summarises(start_on_sqlite):
    def script(conversation):
        summary = conversation.instructions.startswith("Summarise")
        if len(str(conversation.messages)) > 5000 and not summary:
            return Reply(status=400, text="This model's maximum context length is 1000 tokens")
        return chatty(conversation)

    harness = await start_on_sqlite(agent(echo, limits=Limits(max_steps=5)), script)
    runs = [await harness.run(f"turn {n}", session_id="s") for n in range(5)]

    assert {run.status for run in runs} == {"completed"}
    prompts = [str(request.messages) for request in harness.model.requests]
    first = lambda mark: next(n for n, text in enumerate(prompts) if mark in text)  # noqa: E731
    assert first("old result was removed") < first("the gist")
    assert (await harness.run("y" * 6000)).error.code == "context_overflow"


async def test_reading_a_set_is_no_change_and_a_made_up_default_stays(start_on_sqlite):
    class Seen(BaseModel):
        ids: set[int] = set()
        ticket: uuid.UUID = Field(default_factory=uuid.uuid4)

    @tool
    async def see(ctx: ToolContext) -> None:
        ctx.state.ids |= {7, 15}

    @tool(effect="read")
    async def count(ctx: ToolContext) -> int:
        return len(ctx.state.ids)

    harness = await start_on_sqlite(agent(see, count, state=Seen), obeying)
    runs = [
        await harness.run(calls, session_id="s") for calls in ([], [("see", {})], [("count", {})])
    ]
    assert (tool_results(harness), len({run.state["ticket"] for run in runs})) == (["2"], 1)
