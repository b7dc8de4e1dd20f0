"""Typed output, guardrails and plans."""

import pytest
from pydantic import BaseModel

from runkeel import Blocked, Repair
from runkeel.testing import Call, Reply
from tests.support.agents import agent, echo, events_named, tool_results


class Pick(BaseModel):
    id: str
    score: float


GOOD = {"id": "a", "score": 1}


async def test_a_bad_answer_goes_back_with_its_errors_and_a_good_one_is_typed(start):
    harness = await start(agent(output=Pick), ["no", {"id": "a"}, GOOD])
    finished = await harness.client.run("agent", "go", output=Pick)
    assert (finished.output, finished.usage.retries) == (Pick(**GOOD), 2)
    assert "score: required" in harness.model.requests[-1].input
    assert events_named(harness, "run.finished")[0]["output"] == GOOD


@pytest.mark.parametrize(
    ("options", "reply", "code", "steps"),
    [
        ({"output": Pick}, "no", "invalid_output", 3),
        ({}, Reply(text="The first half", finish_reason="length"), "invalid_output", 3),
        ({}, Reply(text="x", finish_reason="content_filter"), "refused", 1),
    ],
)
async def test_an_unusable_answer_never_completes(start_on_sqlite, options, reply, code, steps):
    harness = await start_on_sqlite(agent(**options), lambda conversation: reply)
    run = await harness.run("go")
    assert (run.status, run.error.code, run.usage.steps) == ("failed", code, steps)
    assert run.output is None


async def test_an_input_guardrail_spends_nothing_and_fails_closed(start_on_sqlite):
    def guard(ctx, text):
        if text == "rude":
            raise Blocked("be polite")
        return {"fine": None, "no": False}[text]

    harness = await start_on_sqlite(agent(input_guardrails=[guard]), ["done"])
    runs = [await harness.run(text, session_id="s") for text in ("rude", "no", "secret")]
    assert [run.error.code for run in runs] == ["guardrail"] * 3
    assert (runs[0].error.message, runs[2].error.message) == (
        "be polite",
        "guard failed (KeyError)",
    )
    assert not harness.model.requests
    await harness.run("fine", session_id="s")
    assert len(harness.model.requests[0].messages) == 1


async def test_an_output_guardrail_catches_an_invented_id(start_on_sqlite):
    async def known(ctx, pick):
        if pick.id not in [result.content for result in ctx.results]:
            raise Repair(f"no tool returned {pick.id}")

    def script(conversation):
        stubborn = "stubborn" in str(conversation.messages)
        answers = [GOOD | {"id": "z"}, GOOD | {"id": "z"} if stubborn else GOOD, GOOD | {"id": "z"}]
        return [Call("echo", text="a"), *answers][conversation.step]

    harness = await start_on_sqlite(agent(echo, output=Pick, output_guardrails=[known]), script)
    assert (await harness.run("go")).output == GOOD
    assert "no tool returned z" in harness.model.requests[-1].input
    assert (await harness.run("stubborn")).error.code == "guardrail"


def judge(number, status):
    return Call("judge_item", number=number, status=status, judgement=f"it is {status}")


async def test_a_replan_keeps_what_is_done(start):
    script = [
        Call("echo", text="too early"),
        Call("write_plan", items=["find", "fetch", "write"]),
        [judge(1, "done"), judge(2, "failed")],
        "an answer with an item still open",
        Call("write_plan", items=["use the copy"]),
        judge(3, "done"),
        "done",
    ]
    harness = await start(agent(echo, plan=True), script)
    run = await harness.run("go", progress=True)

    assert (run.output, harness.model.requests[1].results) == (
        "done",
        ["Error: call write_plan first"],
    )
    plan = [
        (item["title"], item["status"])
        for item in events_named(harness, "step.finished")[-1]["plan"]
    ]
    assert plan == [("find", "done"), ("fetch", "failed"), ("use the copy", "done")]


async def test_replans_are_bounded(start_on_sqlite):
    def script(conversation):
        return [Call("write_plan", items=[f"try {conversation.step}"]), judge(9, "done")]

    harness = await start_on_sqlite(agent(plan=True, max_replans=1), script)
    run = await harness.run("go")
    assert (run.error.code, run.usage.steps) == ("gave_up", 3)
    assert "item 9 is not open" in tool_results(harness)[1]
