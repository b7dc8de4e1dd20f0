"""Instructions as a function of `ctx`: when it is asked, and what the model is then given."""

import asyncio
import itertools
import json
import sys
from dataclasses import replace

import pytest
from pydantic import BaseModel

from runkeel import Limits, Retryable, RunkeelError, ToolContext, ToolError, tool
from runkeel.engine.run import instructions as asking
from runkeel.reports.timeline import retell
from runkeel.testing import Call, Reply
from tests.support.agents import MODEL, agent, echo, paying
from tests.support.databases import entries_of
from tests.support.replaying import replayed_difference
from tests.support.workers import PATIENCE, eventually

SECRET = "Wintermute-7731"


def numbered(name="Text"):
    """Return a function that gives other instructions each time that it is asked."""
    numbers = itertools.count(1)
    return lambda ctx: f"{name} {next(numbers)}."


def given(harness):
    return [request.instructions for request in harness.model.requests]


def greeting(ctx):
    return f"Help {ctx.context['name']} of {ctx.tenant}."


async def async_greeting(ctx):
    return greeting(ctx)


async def test_each_run_gets_its_own_and_the_users_message_is_left_alone(start_on_sqlite):
    agents = [agent(name="plain", instructions=greeting), agent(instructions=async_greeting)]
    harness = await start_on_sqlite(agents, ["Yes."])
    await harness.run("Well?", agent="plain", tenant="acme", context={"name": "Ada"})
    await harness.run("Well?", agent="agent", tenant="zed", context={"name": "Bo"}, dry_run=True)
    assert given(harness) == ["Help Ada of acme.", "Help Bo of zed."]
    assert [request.input for request in harness.model.requests] == ["Well?", "Well?"]


@pytest.mark.parametrize("after_deploy", [numbered("New"), "Now fixed text."])
async def test_a_run_keeps_its_text_through_a_crash_a_deploy_and_a_replay(
    start_on_sqlite, after_deploy
):
    pay = paying([], approval=True)
    script = [Call("echo", text="hi"), Call("pay", cents=5), "Paid."]
    harness = await start_on_sqlite(agent(echo, pay, instructions=numbered()), script)
    run = await harness.run("Pay.")
    await harness.restart(agent(echo, pay, instructions=after_deploy))
    run = await harness.approve(run)
    assert (run.output, given(harness)) == ("Paid.", ["Text 1."] * 3)

    unreachable = agent(echo, pay, instructions=lambda ctx: 1 / 0)
    assert await replayed_difference(harness, run, unreachable) is None


@pytest.mark.slow
async def test_a_run_from_before_the_function_gets_its_text_at_the_next_step(start_on_sqlite):
    pay, script = paying([], approval=True), [Call("pay", cents=5), "Paid."]
    harness = await start_on_sqlite(agent(pay, instructions="Fixed."), script)
    run = await harness.run("Pay.")
    await harness.restart(agent(pay, instructions=numbered()))
    run = await harness.approve(run)
    assert given(harness) == ["Fixed.", "Text 1."]
    assert await replayed_difference(harness, run, agent(pay, instructions=numbered())) is None


async def test_it_is_asked_again_for_a_turn_and_a_retry(start_on_sqlite):
    desk = agent(echo, instructions=numbered())
    harness = await start_on_sqlite(desk, ["Hello.", Call("echo", text="hi"), "Done."])
    await harness.run("One.", session_id="s")
    failed = await harness.run("Two.", session_id="s", limits={"max_steps": 1})
    retried = await harness.client.retry(failed.run_id, limits={"max_steps": 5})
    assert (await harness.get(retried)).output == "Done."
    assert given(harness) == ["Text 1.", "Text 2.", "Text 3."]


async def test_a_child_and_each_agent_that_is_handed_over_to_get_their_own(start_on_sqlite):
    helper = agent(name="helper", instructions=lambda ctx: f"Help {ctx.context['name']}.")
    billing = agent(name="billing", instructions="Fixed.", handoffs=["triage"])
    triage = agent(helper, name="triage", instructions=numbered(), handoffs=[billing])
    replies = iter(
        [
            *(Call("helper", task="Look."), "Found."),
            *(Call("hand_over_to_billing"), Call("hand_over_to_triage"), "Done."),
        ]
    )
    harness = await start_on_sqlite(triage, lambda asked: next(replies))
    await harness.run("Go.", context={"name": "Ada"})
    assert given(harness) == ["Text 1.", "Help Ada.", "Text 1.", "Fixed.", "Text 2."]


@pytest.mark.slow
async def test_it_is_not_asked_for_input_that_a_guardrail_blocks(start_on_sqlite):
    asked = []
    guarded = agent(instructions=asked.append, input_guardrails=[lambda ctx, text: False])
    run = await (await start_on_sqlite(guarded, ["No."])).run("Well?")
    assert (run.error.code, asked) == ("guardrail", [])


class Answer(BaseModel):
    text: str


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_the_request_is_that_of_fixed_text_and_the_worker_keeps_none(start_on_sqlite, api):
    options = {
        "model": replace(MODEL, api=api, native_output=False),
        "plan": True,
        "output": Answer,
        "limits": Limits(max_steps=1),
    }
    texts = ["", f'{SECRET} "says" \\ \0 \ud800 é\n😀 twice']
    agents = [agent(echo, name="own", instructions=lambda ctx: texts[ctx.context["n"]], **options)]
    agents += [agent(echo, name=f"n{n}", instructions=texts[n], **options) for n in (0, 1)]
    harness = await start_on_sqlite(agents, ["No."])
    for n in (0, 1):
        await harness.run("Well?", agent="own", context={"n": n}, run_id=f"own{n}")
        await harness.run("Well?", agent=f"n{n}")
        own, fixed = harness.model.requests[-2:]
        assert own.body == fixed.body
    assert retell(await entries_of(harness, "own1"))[0].instructions.text == texts[1]
    assert SECRET not in repr(harness._engine.worker.agents["own"].endpoints[0]._heads)


async def test_the_text_counts_against_a_cap_before_anything_is_spent(start_on_sqlite):
    wordy = agent(instructions=lambda ctx: "x" * ctx.context["n"], limits=Limits(max_tokens=5000))
    harness = await start_on_sqlite(wordy, ["Yes."])
    assert (await harness.run("Well?", context={"n": 6000})).error.code == "max_tokens"
    assert harness.model.requests == []
    assert (await harness.run("Well?", context={"n": 60})).output == "Yes."


@pytest.mark.slow
async def test_the_text_counts_towards_compaction(start_on_sqlite):
    small = replace(MODEL, context_window=4000)
    desk = agent(model=small, instructions=lambda ctx: "x" * ctx.context["n"])
    harness = await start_on_sqlite(desk, lambda asked: Reply(text="y" * 1500))
    for n in (10, 10, 10, 10_000):
        await harness.run("Well?", session_id="s", context={"n": n})
    assert [text[:9] for text in given(harness)][3:] == ["Summarise", "x" * 9]


def raises(ctx):
    raise ConnectionError(SECRET)


def refuses(ctx):
    raise ToolError("there is no such customer")


async def hangs(ctx):
    await asyncio.Future()


async def exits(ctx):
    sys.exit(SECRET)


async def test_with_no_usable_text_the_run_fails_and_calls_no_model(start_on_sqlite, monkeypatch):
    outcomes = {
        raises: ("function failed (ConnectionError)", True),
        exits: ("function failed (Exited)", True),
        refuses: ("there is no such customer", False),
        lambda ctx: None: ("must return text, not NoneType", False),
        lambda ctx: "x" * 200_001: ("returned 200,001 characters, and the most is 200,000", False),
        hangs: ("function gave nothing within 0.05 s", True),
    }
    model = replace(MODEL, retries=0)
    agents = [agent(name=f"a{n}", model=model, instructions=f) for n, f in enumerate(outcomes)]
    harness = await start_on_sqlite(agents, ["No."])
    for desk, (cause, retryable) in zip(agents, outcomes.values(), strict=True):
        if desk.instructions is hangs:
            monkeypatch.setattr(asking, "_TIMEOUT_SECONDS", 0.05)
        run = await harness.run("Well?", agent=desk.name)
        assert (run.error.code, run.error.retryable) == ("instructions_failed", retryable)
        assert run.error.message.endswith(cause)
        assert (harness.model.requests, run.usage.cost_usd) == ([], "0")
        assert SECRET not in repr(await entries_of(harness, run.run_id))
    assert await replayed_difference(harness, run, desk) is None


@pytest.mark.slow
async def test_a_patient_run_waits_for_the_service_behind_the_function(start_on_sqlite):
    failures = [Retryable(after=60)] * 3

    def instructions(ctx):
        if failures:
            raise failures.pop()
        return f"Help {SECRET}."

    desk = agent(model=replace(MODEL, retries=0, patience=3600), instructions=instructions)
    harness = await start_on_sqlite(desk, ["Yes."])
    run = await harness.run("Well?")
    for _ in range(3):
        await harness.advance(61)
    assert (await harness.get(run)).output == "Yes."

    _, timeline = retell(await entries_of(harness, run.run_id))
    told = [moment.headline for moment in timeline if moment.kind == "instructions"]
    assert told == ["gets no instructions", "gets its instructions, of 21 characters"]
    assert SECRET not in repr(timeline)


async def test_a_cancel_does_not_wait_for_a_function_that_hangs(start_on_sqlite, monkeypatch):
    monkeypatch.setattr(asking, "_TIMEOUT_SECONDS", 3600)
    asked = []

    async def instructions(ctx):
        asked.append(ctx.run_id)
        await hangs(ctx)

    harness = await start_on_sqlite(agent(instructions=instructions), ["No."])
    run_id = await harness.client.submit("agent", "Well?")
    await eventually(lambda: asked)
    await harness.client.cancel(run_id)
    assert (await harness.get(run_id)).status == "cancelled"


class Profile(BaseModel):
    name: str = "a stranger"


@tool
def note_name(ctx: ToolContext) -> str:
    ctx.state.name = SECRET
    return "noted"


async def test_erasing_a_turn_takes_what_it_knew_out_of_later_instructions(start):
    def script(asked):
        replies = [Call("note_name"), "Noted.", Call("pay", cents=5), "Done."]
        return replies[len(harness.model.requests) - 1]

    pay = paying([], approval=True)
    desk = agent(note_name, pay, state=Profile, instructions=lambda ctx: f"For {ctx.state.name}.")
    harness = await start(desk, script)
    await harness.run("Name.", session_id="s", run_id="first")
    waiting = await harness.run("Pay.", session_id="s", run_id="second")
    assert given(harness)[-1] == f"For {SECRET}."

    await harness.client.erase(run_id="first", wait=PATIENCE)
    assert SECRET not in repr(await entries_of(harness, "second"))
    assert (await harness.approve(waiting)).output == "Done."
    assert given(harness)[-1] == "For a stranger."
    assert SECRET not in json.dumps(harness.model.requests[-1].body)


@pytest.mark.slow
async def test_the_definitions_hash_follows_the_functions_source(start_on_sqlite):
    functions = {"a": greeting, "same": greeting, "other": async_greeting, "none": ""}
    agents = [agent(name=name, instructions=function) for name, function in functions.items()]
    served = (await start_on_sqlite(agents, []))._engine.worker.agents
    assert served["a"].definition == served["same"].definition
    assert len({each.definition for each in served.values()}) == 3


@pytest.mark.parametrize("wrong", [lambda: "Hello.", lambda ctx, more: "Hello.", ["Hello."]])
def test_anything_but_text_or_a_function_of_ctx_is_refused_when_it_is_declared(wrong):
    with pytest.raises(RunkeelError, match="instructions must be text, or a function of ctx"):
        agent(instructions=wrong)
