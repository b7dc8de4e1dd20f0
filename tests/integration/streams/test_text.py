"""What a reader of a streamed run is shown, and what the run is charged."""

import asyncio
from dataclasses import replace
from decimal import Decimal

import pytest
from aiohttp import web
from pydantic import BaseModel

from runkeel import Agent, Blocked, Limits, Repair
from runkeel.messages.reading import Rejected
from runkeel.store import journal, runs
from runkeel.testing import Call, Harness, Reply, ScriptedModel
from tests.integration.models.helpers import (
    chat_body,
    error_reply,
    local_model,
    raw_server,
    replying_in_turn,
)
from tests.integration.streams.helpers import STREAMED, attempts, deltas, on_screen, until
from tests.support.databases import database_of

ANSWER = "Your order ships on Monday. 😀 Bye."
LOOKING = Reply(text="Let me look.", calls=[Call("look")])
STALLING = Reply(text="It is late, sorry.", pause_after=8)


def plain_agent(model=None, **options):
    return Agent(name="desk", model=model or local_model(), **options)


async def stored_entries(harness, run):
    async with database_of(harness).read() as connection:
        row = await runs.find(connection, run.tenant, run.run_id)
        return row.position, await journal.read(connection, row.id)


async def test_each_steps_text_is_shown_and_the_record_is_that_of_any_run(api, toolbox):
    model = ScriptedModel([replace(LOOKING, input_tokens=50), Reply(text=ANSWER, input_tokens=70)])
    async with Harness(toolbox.agent(local_model(api)), model) as harness:
        plain = await harness.run("go", reply_to="reader")
        assert not harness.live and not any("stream" in each.body for each in model.requests)
        streamed = await harness.run("go", **STREAMED)
        assert attempts(harness) == {(1, 1): "Let me look.", (2, 1): ANSWER}
        records = [(await stored_entries(harness, run))[1] for run in (plain, streamed)]
    assert (streamed.output, streamed.usage.cost_usd) == (ANSWER, plain.usage.cost_usd)
    kinds = [[entry.kind for entry in each if entry.kind != "resumed"] for each in records]
    assert kinds[0] == kinds[1]
    assert streamed.usage.output_tokens == sum(bill.output_tokens for bill in model.bills[2:])


async def test_streaming_adds_no_commit():
    async with Harness(plain_agent(), ScriptedModel([ANSWER * 20])) as harness:
        plain, streamed = await harness.run("go"), await harness.run("go", **STREAMED)
        pages = [(await stored_entries(harness, run))[0] for run in (plain, streamed)]
    assert pages[0] == pages[1]


async def test_stream_needs_reply_to():
    async with Harness(plain_agent(), ScriptedModel([ANSWER])) as harness:
        with pytest.raises(Rejected, match="stream needs reply_to"):
            await harness.run("go", stream=True)


async def test_a_stream_that_breaks_is_replaced_and_charged_as_a_lost_call(api):
    model = replying_in_turn(Reply(text="It is late, sorry.", cut_after=8), ANSWER)
    with model.serve() as url:
        agent = plain_agent(model=local_model(api, base_url=url), limits=Limits(max_cost_usd=1))
        async with Harness(agent, None) as harness:
            run = await harness.run("go", **STREAMED)
            _, entries = await stored_entries(harness, run)
    assert attempts(harness) == {(1, 1): "It is la", (1, 2): ANSWER}
    lost, whole = model.bills
    reserved = next(entry for entry in entries if entry.kind == "reserved")
    assert not lost.is_whole and lost.output_tokens < reserved.output_tokens
    assert run.usage.estimated
    charged = reserved.cost + (whole.input_tokens + 2 * whole.output_tokens) * 1000
    assert Decimal(run.usage.cost_usd) == Decimal(charged) / 10**9


async def test_a_fallback_that_only_calls_a_tool_leaves_none_of_the_earlier_text(toolbox):
    model = replying_in_turn(Reply(text="It is late.", cut_after=4), Call("look"), ANSWER)
    first = local_model(retries=0, fallbacks=[replace(local_model(), name="other")])
    async with Harness(toolbox.agent(first), model) as harness:
        await harness.run("go", **STREAMED)
    assert attempts(harness) == {(1, 1): "It i", (1, 2): "", (2, 1): ANSWER}


async def test_another_worker_replaces_the_text_of_one_that_was_cut_off():
    async with Harness(plain_agent(), replying_in_turn(STALLING, ANSWER)) as harness:
        run_id = await harness.client.submit("desk", "go", **STREAMED)
        await until(lambda: on_screen(harness) == {1: "It is la"})
        await harness.restart()
        run = await harness.get(run_id)
    assert attempts(harness) == {(1, 1): "It is la", (1, 2): ANSWER}
    assert run.output == ANSWER and run.usage.estimated


async def test_a_cancel_ends_the_stream_and_withdraws_its_text():
    async with Harness(plain_agent(), replying_in_turn(STALLING)) as harness:
        run_id = await harness.client.submit("desk", "go", **STREAMED)
        await until(lambda: on_screen(harness))
        await harness.client.cancel(run_id)
        run = await harness.get(run_id)
    assert (run.status, run.usage.estimated, on_screen(harness)) == ("cancelled", True, {})


@pytest.mark.slow
async def test_a_retried_run_streams_under_its_new_id():
    model = replying_in_turn(Reply(text="It is late.", cut_after=4), ANSWER)
    async with Harness(plain_agent(model=local_model(retries=0)), model) as harness:
        failed = await harness.run("go", **STREAMED)
        await harness.client.send("retry", {"run_id": failed.run_id, "new_run_id": "again"})
        await harness.get("again")
    assert "".join(each["text"] for each in deltas(harness) if each["run_id"] == "again") == ANSWER


async def test_a_silent_stream_times_out():
    agent = plain_agent(model=local_model(timeout=1, retries=0))
    async with Harness(agent, replying_in_turn(STALLING)) as harness:
        run = await harness.run("go", **STREAMED)
    assert "fell silent for 1 s" in run.error.message
    assert run.usage.estimated and on_screen(harness) == {}


@pytest.mark.slow
async def test_keep_alives_are_silence():
    async def keep_alive(request):
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        while True:
            await response.write(b': wait\n\ndata: {"choices": [{"delta": {"content": ""}}]}\n\n')
            await asyncio.sleep(0.02)

    async with raw_server(keep_alive) as url:
        agent = plain_agent(model=local_model(base_url=url, timeout=0.3, retries=0))
        async with Harness(agent, None) as harness:
            run = await harness.run("go", **STREAMED)
    assert "no reply within 0.3 s" in run.error.message


@pytest.mark.slow
async def test_a_healthy_stream_outlasts_the_time_out_but_not_the_runs_limit():
    long_reply = Reply(text="word" * 50, pace=0.05)
    agent = plain_agent(model=local_model(timeout=2, retries=0))
    async with Harness(agent, replying_in_turn(long_reply)) as harness:
        whole, limited = await asyncio.gather(
            harness.run("go", **STREAMED), harness.run("go", limits={"max_seconds": 1}, **STREAMED)
        )
    assert (whole.output, whole.usage.retries) == (long_reply.text, 0)
    assert limited.error.code == "max_seconds"


@pytest.mark.parametrize(
    ("complaint", "left_out"),
    [
        ("Unrecognized request argument supplied: stream_options", "stream_options"),
        ("Your organization must be verified to stream this model.", "stream"),
        ("This model doesn't support tool use in streaming mode.", "stream"),
    ],
)
async def test_what_a_server_refuses_is_not_asked_for_again(complaint, left_out):
    model = ScriptedModel(lambda c: error_reply(400, complaint) if left_out in c.body else ANSWER)
    async with Harness(plain_agent(), model) as harness:
        first = await harness.run("go", **STREAMED)
        assert on_screen(harness) == {1: ANSWER}
        second = await harness.run("go", **STREAMED)
    assert (first.usage.retries, second.usage.retries, second.output) == (1, 0, ANSWER)


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        (["<think>Late?</think>\nIt is."], {(1, 1): "It is."}),
        (["Late?\n</think>\nIt is."], {(1, 1): "Late?\n", (1, 2): "It is."}),
        (["Write `<think>` first."], {(1, 1): "Write `<think>` first."}),
        (['Sure.\n<tool_call>{"name": "look"}', "It is."], {(1, 1): "Sure.\n", (1, 2): "It is."}),
        ([Reply(body=chat_body(content="It is."))], {(1, 1): "It is."}),
        ([Reply(text="It i", finish_reason="content_filter")], {(1, 1): "It i", (1, 2): ""}),
        (["Half \ud83d"], {(1, 1): "Half \ud83d"}),
    ],
)
async def test_readers_are_left_with_the_stored_text(toolbox, replies, expected):
    async with Harness(toolbox.agent(local_model()), replying_in_turn(*replies)) as harness:
        await harness.run("go", **STREAMED)
    assert attempts(harness) == expected


async def test_reasoning_with_no_opening_tag_is_expected_for_long_once_it_was_seen(toolbox):
    reasoned = "Late?\n</think>\nIt is."
    replies = [Reply(text=reasoned, finish_reason="content_filter"), reasoned, "It is.", reasoned]
    async with Harness(toolbox.agent(local_model()), replying_in_turn(*replies)) as harness:
        for number in range(len(replies)):
            await harness.run("go", run_id=f"r{number}", **STREAMED)
    assert {each["run_id"] for each in deltas(harness) if "Late" in each["text"]} == {"r0"}


def no_secrets(ctx, output):
    if "secret" in str(output):
        raise Repair("Leave that out.")


def blocks(ctx, value):
    raise Blocked("no")


SLIPS = [replace(LOOKING, text="The secret is near."), "The secret is 7.", ANSWER]


async def test_only_the_answer_that_passed_its_guardrail_is_shown(toolbox):
    agent = toolbox.agent(local_model(), output_guardrails=[no_secrets])
    async with Harness(agent, ScriptedModel(SLIPS)) as harness:
        await harness.run("go", **STREAMED)
    assert attempts(harness) == {(3, 1): ANSWER}


async def test_unchecked_text_is_shown_if_the_agent_says_so_and_withdrawn_if_refused(toolbox):
    agent = toolbox.agent(local_model(), output_guardrails=[no_secrets], stream_unchecked=True)
    async with Harness(agent, ScriptedModel(SLIPS)) as harness:
        await harness.run("go", **STREAMED)
    assert attempts(harness)[2, 1] == "The secret is 7."
    assert on_screen(harness) == {1: "The secret is near.", 3: ANSWER}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"input_guardrails": [blocks]}, {}),
        ({"output_guardrails": [blocks]}, {}),
        ({"output_guardrails": [blocks], "stream_unchecked": True}, {(1, 1): ANSWER, (1, 2): ""}),
    ],
)
async def test_a_blocked_run_leaves_no_text(options, expected):
    async with Harness(plain_agent(**options), ScriptedModel([ANSWER])) as harness:
        assert (await harness.run("go", **STREAMED)).error.code == "guardrail"
    assert attempts(harness) == expected


class Order(BaseModel):
    number: int


@pytest.mark.slow
@pytest.mark.parametrize("unchecked", [False, True])
async def test_a_typed_answer_is_shown_as_its_type_has_it_unless_unchecked(unchecked):
    written = '{"number": 7, "secret": 1}'
    agent = plain_agent(output=Order, stream_unchecked=unchecked)
    async with Harness(agent, ScriptedModel([written])) as harness:
        await harness.run("go", **STREAMED)
    assert attempts(harness) == {(1, 1): written if unchecked else '{"number": 7}'}


async def test_after_a_hand_over_the_new_agents_guardrails_apply():
    expert = Agent(name="expert", model=local_model(), output_guardrails=[no_secrets])
    handing_over = Reply(text="One moment.", calls=[Call("hand_over_to_expert")])
    model = ScriptedModel([handing_over, "The secret is 7.", ANSWER])
    async with Harness([plain_agent(handoffs=[expert]), expert], model) as harness:
        await harness.run("go", **STREAMED)
    assert attempts(harness) == {(1, 1): "One moment.", (3, 1): ANSWER}


async def test_a_childs_text_is_not_shown():
    child = Agent(name="expert", model=local_model())
    model = replying_in_turn(Call("expert", task="Find out."), "The secret is 7.", ANSWER)
    async with Harness(plain_agent(tools=[child]), model) as harness:
        run = await harness.run("go", **STREAMED)
    assert attempts(harness) == {(2, 1): ANSWER}
    assert {message.subject for message in harness.live} == {run.run_id}
    assert [message.name for message in harness.live][:2] == ["tool.started", "tool.finished"]


@pytest.mark.slow
async def test_a_summary_is_not_shown():
    def script(conversation):
        return "The summary." if conversation.instructions.startswith("Summarise") else ANSWER

    model = ScriptedModel(script)
    async with Harness(plain_agent(model=local_model(context_window=2000)), model) as harness:
        for _ in range(6):
            await harness.run("word " * 300, session_id="chat", **STREAMED)
    assert any(each.instructions.startswith("Summarise") for each in model.requests)
    assert "".join(delta["text"] for delta in deltas(harness)) == ANSWER * 6
