"""What happens when a server refuses a history all the same. A session always goes on."""

import itertools

import pytest
from pydantic import BaseModel

from runkeel import Agent, Blocked, Limits, Model, tool
from runkeel.core.refused_history import LEFT_OUT
from runkeel.testing import Call, Harness, Reply, ScriptedModel
from tests.integration.models.helpers import error_reply, local_model, replying_in_turn, run_once
from tests.integration.models.strict_rules import Refusal, calls_in
from tests.integration.models.strict_servers import SERVERS

POISON = "<|endoftext|>"
SERVER_NAMED = {server.model: server for server in SERVERS}


@tool(effect="read")
async def fetch(page: str) -> str:
    """Fetch a page."""
    return {"bad": POISON, "empty": ""}.get(page, "a good page")


class Trip(BaseModel):
    stage: str = "new"


def reader(model=None, **options):
    return Agent(name="reader", model=model or local_model(retries=0), tools=[fetch], **options)


def fetching(asked):
    """Fetch the page that the input names, and then answer."""
    is_fetched = asked.results or not asked.input.startswith("fetch ")
    return "Done." if is_fetched else Call("fetch", page=asked.input.removeprefix("fetch "))


@pytest.mark.parametrize(
    ("refusal", "code"),
    [
        (error_reply(400, "A special token is not allowed"), "bad_request"),
        (error_reply(400, "The prompt was filtered", code="content_filter"), "refused"),
    ],
)
async def test_a_result_that_ended_one_turn_is_left_out_of_the_next(api, refusal, code):
    server = ScriptedModel(lambda asked: refusal if POISON in str(asked.body) else fetching(asked))
    async with Harness(reader(local_model(api, retries=0)), server) as harness:
        turns = ("fetch good", "fetch bad", "Thanks.", "fetch more")
        runs = [await harness.run(turn, session_id="s") for turn in turns]
    assert [run.error.code if run.error else run.output for run in runs] == [
        *("Done.", code, "Done.", "Done.")
    ]
    last = str(server.requests[-1].body)
    assert (last.count("a good page"), last.count(LEFT_OUT)) == (2, 1)


async def test_an_answered_turn_that_is_refused_later_is_left_out_but_its_calls_are_named():
    def script(asked):
        is_refused = asked.input == "Thanks." and "fetch good" in str(asked.body)
        return error_reply(422, "Unprocessable") if is_refused else fetching(asked)

    async with Harness(reader(), server := ScriptedModel(script)) as harness:
        await harness.run("fetch good", session_id="s")
        assert (await harness.run("Thanks.", session_id="s")).output == "Done."
        sent = str(server.requests[-1].messages)
        assert "good" not in sent and '"called": "fetch"' in sent
        await harness.run("Again.", session_id="s")
    assert "a good page" in server.requests[-1].messages[2]["content"]


async def test_a_filter_that_refuses_the_request_itself_is_asked_once():
    filtered = error_reply(400, code="content_filter")
    server = ScriptedModel(lambda asked: filtered if asked.input == "Bad." else fetching(asked))
    async with Harness(reader(), server) as harness:
        await harness.run("fetch good", session_id="s")
        run = await harness.run("Bad.", session_id="s")
    assert (run.error.code, run.usage.retries) == ("refused", 0)


async def test_calls_in_a_form_that_a_server_refuses_are_told_as_text_and_not_made_again():
    def script(asked):
        if calls_in(asked.messages):
            return error_reply(400, "Unknown role: tool")
        return "Done." if "a good page" in str(asked.messages) else Call("fetch", page="good")

    run = await run_once(reader(state=Trip), server := ScriptedModel(script))
    assert (run.output, run.usage.tool_calls) == ("Done.", 1)
    roles = [message["role"] for message in server.requests[-1].messages]
    assert roles == ["user", "assistant", "user"]


async def test_a_refused_parameter_leaves_the_history_alone():
    server = replying_in_turn("Done.", error_reply(400, "Unsupported parameter: 'temperature'"))
    async with Harness(reader(), server) as harness:
        runs = [await harness.run("go", session_id="s") for _ in range(2)]
    assert (runs[1].error.code, len(server.requests)) == ("bad_request", 2)


async def test_a_retry_and_a_fallback_are_offered_the_whole_history_again():
    refused, no_quota = error_reply(400, "No"), error_reply(402)
    replies = ["First.", refused, refused, refused, refused, refused, no_quota, "Second."]
    server = replying_in_turn(*replies)
    async with Harness(reader(local_model(fallbacks=["spare"])), server) as harness:
        await harness.run("one", session_id="s")
        failed = await harness.run("two", session_id="s")
        retried = await harness.get(await harness.client.retry(failed.run_id))
    assert (failed.error.code, retried.output) == ("bad_request", "Second.")
    has_history = ["First." in str(request.body) for request in server.requests[1:]]
    assert has_history == [True, True, False, True, True, False, True]


@pytest.mark.parametrize(
    "name", ["mistral-small-latest", "gemini-3-flash-preview", "deepseek-v4-flash"]
)
async def test_a_model_behind_another_name_is_known_by_its_complaint(name):
    strict, serial = SERVER_NAMED[name], itertools.count()

    def script(asked):
        if asked.body["model"] == "first":
            return error_reply(402) if asked.results else Call("fetch", page="good")
        try:
            strict.check(asked)
        except Refusal as refusal:
            return error_reply(400, str(refusal))
        return strict.reply(asked.results[0], [], serial)

    model = Model("first", fallbacks=["fast"])
    async with Harness(reader(model), server := ScriptedModel(script)) as harness:
        first, second = [await harness.run("go") for _ in range(2)]
    assert (first.output, second.output) == ("a good page", "a good page")
    assert first.usage.retries > second.usage.retries == 1  # That one is the fallback.
    assert calls_in(server.requests[-1].messages)


async def test_a_script_sees_the_same_conversation_whatever_was_added_for_a_strict_server():
    async def seen_by(name):
        server = ScriptedModel([Call("fetch", page="empty"), Call("fetch", page="good"), "Done."])
        agent = reader(Model(name), state=Trip, limits=Limits(max_steps=1))
        async with Harness(agent, server) as harness:
            await harness.run("", session_id="s")
            await harness.run("Next.", session_id="s", limits={"max_steps": 1})
            await harness.restart(reader(Model(name), state=Trip))
            await harness.run("Last.", session_id="s")
        return [(each.step, each.input, each.results, each.notes) for each in server.requests]

    assert await seen_by("mistral-large") == await seen_by("local")


async def test_an_empty_result_is_sent_as_a_word_and_read_by_a_script_as_it_was(api):
    server = ScriptedModel([Call("fetch", page="empty"), "Done."])
    await run_once(reader(local_model(api)), server)
    asked = server.requests[-1]
    assert (asked.messages[-1]["content"], asked.results) == ("[empty]", [""])


async def test_a_retry_after_a_blocked_answer_does_not_end_with_the_models_own_message():
    def polite(ctx, answer):
        if answer == "Rude.":
            raise Blocked("It is rude.")

    server = ScriptedModel(["Rude.", "Kind.", "Again."])
    async with Harness(reader(output_guardrails=[polite]), server) as harness:
        failed = await harness.run("go", session_id="s")
        retried = await harness.get(await harness.client.retry(failed.run_id))
        await harness.run("more", session_id="s")
    asked_again, next_turn = (request.messages for request in server.requests[1:])
    assert retried.output == "Kind." and asked_again[-1]["role"] == "user"
    assert next_turn[: len(asked_again)] == asked_again


async def test_a_model_that_takes_tools_only_on_responses_says_what_to_set():
    problem = "Function tools with reasoning_effort are not supported. Please use /v1/responses."
    run = await run_once(reader(), replying_in_turn(Reply(status=400, text=problem)))
    assert run.error.code == "bad_request" and "Model(api='responses')" in run.error.message
