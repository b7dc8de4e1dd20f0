"""Ways in which real servers depart from the API, each taken from a public report."""

import json

import pytest

from runkeel.testing import Harness, Reply, ScriptedModel
from tests.integration.models.helpers import (
    chat_body,
    error_reply,
    function_call,
    local_model,
    message_item,
    reasoning_item,
    replying_in_turn,
    responses_body,
    run_once,
    tool_call,
)

ARGUMENTS = '{"what": "it"}'
CALL = tool_call(ARGUMENTS)


def calling(*calls, finish_reason="tool_calls", **message):
    return chat_body(finish_reason, tool_calls=list(calls), **message)


CALLS = {
    "chat": {
        "finish reason stop": calling(CALL, finish_reason="stop"),
        "no finish reason": calling(CALL, finish_reason=None, content=""),
        "arguments as an object": calling(tool_call({"what": "it"})),
        "arguments encoded twice": calling(tool_call(json.dumps(ARGUMENTS))),
        "a channel in the name": calling(tool_call(ARGUMENTS, "look<|channel|>commentary")),
        "a namespace in the name": calling(tool_call(ARGUMENTS, "functions.look")),
        "no id and no type": calling({"function": CALL["function"]}),
        "a number for an id": calling(tool_call(ARGUMENTS, id=0)),
        "a signature in the id": calling(tool_call(ARGUMENTS, id="c__thought__" + "A+/" * 99)),
        "a flat call": calling({"id": "c1", **CALL["function"]}),
        "one call with no list": chat_body(tool_calls=CALL),
        "the old function_call": chat_body("function_call", function_call=CALL["function"]),
        "the call in a second choice": {
            "choices": [*chat_body(content="Looking.")["choices"], *calling(CALL)["choices"]]
        },
    },
    "responses": {
        "no item id": responses_body(function_call(ARGUMENTS, id=None)),
        "no call id": responses_body(function_call(ARGUMENTS, call_id=None)),
        "no status": responses_body(function_call({"what": "it"}), status=None, error=None),
        "reasoning that was not stored": responses_body(
            reasoning_item(None), function_call(ARGUMENTS)
        ),
        "reasoning that comes last": responses_body(function_call(ARGUMENTS), reasoning_item()),
        "an empty message": responses_body(message_item(""), function_call(ARGUMENTS)),
        "a call that only a caller can run": responses_body(
            {"type": "custom_tool_call", "call_id": "x"}, function_call(ARGUMENTS)
        ),
    },
}

ANSWERS = {
    "chat": {
        "an empty list of calls": calling(content="Yes."),
        "content in parts": chat_body(
            content=[{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Yes."}]
        ),
        "thinking in the content": chat_body(content="<think>\nNo?\n</think>\n\nYes."),
        "another vendor's finish reason": chat_body("end_turn", content="Yes."),
        "a null error": chat_body(content="Yes.") | {"error": None},
        "infinite log probabilities": chat_body(content="Yes.", logprob=float("-inf")),
        "a byte order mark": b"\xef\xbb\xbf" + json.dumps(chat_body(content="Yes.")).encode(),
        "blank lines that kept it alive": b"\n \n" + json.dumps(chat_body(content="Yes.")).encode(),
    },
    "responses": {
        "commentary first": responses_body(
            message_item("Let me see.", phase="commentary"),
            message_item("Yes.", phase="final_answer"),
        ),
        "content as text": responses_body({"role": "assistant", "content": "Yes."}),
        "an item of a new kind": responses_body(
            {"type": "novelty", "id": "n1"}, message_item("Yes.")
        ),
    },
}

UNUSABLE = {
    "chat": {
        "only an error": {"error": {"message": "upstream failed", "code": 502}},
        "no choices": {"choices": None},
        "a page": b"<html>Bad gateway</html>",
        "a stream": b'data: {"choices": []}\n\n',
        "half a body": json.dumps(chat_body(content="No")).encode()[:40],
        "nothing": chat_body(content=" \n"),
        "only thinking": chat_body(content=None, reasoning_content="Hm"),
        "an error in the choice": chat_body("error", content="No, wh"),
        "a call left as text": chat_body(content='<tool_call>{"name": "look"}</tool_call>'),
        "too many calls": calling(*[CALL] * 129),
        "too deep": b"[" * 100_000,
        "too large": chat_body(content="x" * (16 * 1024 * 1024)),
    },
    "responses": {
        "failed": responses_body(
            status="failed", error={"code": "server_error", "message": "Oops"}
        ),
        "unfinished": responses_body(message_item("No"), status="in_progress"),
        "only reasoning": responses_body(reasoning_item()),
        "only commentary": responses_body(message_item("Let me see.", phase="commentary")),
        "the other API's reply": chat_body(content="No"),
    },
}


async def run_with_each_body(bodies, api, toolbox):
    """Make a run for each body, which answers its first request. Later ones get "Again."."""
    waiting = dict(bodies[api])
    server = ScriptedModel(
        lambda asked: Reply(body=waiting.pop(asked.input)) if asked.input in waiting else "Again."
    )
    async with Harness(toolbox.agent(local_model(api)), server) as harness:
        for name in bodies[api]:
            await harness.client.submit(
                "desk", name, run_id=name.replace(" ", "_").replace("'", "")
            )
        return {
            name: await harness.get(name.replace(" ", "_").replace("'", "")) for name in bodies[api]
        }


async def test_a_call_whose_meaning_is_plain_runs(api, toolbox):
    for name, run in (await run_with_each_body(CALLS, api, toolbox)).items():
        assert (run.output, run.usage.tool_calls, run.usage.retries) == ("Again.", 1, 0), name
    assert toolbox.done == ["it"] * len(CALLS[api])


async def test_an_answer_whose_meaning_is_plain_is_taken(api, toolbox):
    for name, run in (await run_with_each_body(ANSWERS, api, toolbox)).items():
        assert (run.output, run.usage.retries) == ("Yes.", 0), name


async def test_an_unusable_reply_is_a_counted_retry(api, toolbox):
    for name, run in (await run_with_each_body(UNUSABLE, api, toolbox)).items():
        assert (run.output, run.usage.steps, run.usage.retries) == ("Again.", 1, 1), name
    assert toolbox.done == []


async def test_an_error_then_no_choices_then_success_is_charged_three_times(toolbox):
    server = replying_in_turn(
        Reply(body={"error": {"message": "upstream failed"}}),
        Reply(body={"choices": [], "usage": {"prompt_tokens": 5000, "completion_tokens": 0}}),
        Reply(text="Yes.", input_tokens=7000, output_tokens=1),
    )
    run = await run_once(toolbox.agent(local_model()), server)
    assert (run.output, run.usage.retries, run.usage.estimated) == ("Yes.", 2, True)
    assert run.usage.input_tokens > 12_000


@pytest.mark.parametrize("ending", ["length", "tool_calls"])
async def test_half_an_object_never_runs_and_the_model_is_told_why(api, toolbox, ending):
    half = '{"what": "i'
    body = {
        "chat": calling(tool_call(half), finish_reason=ending),
        "responses": responses_body(
            function_call(half), status="incomplete" if ending == "length" else "completed"
        ),
    }[api]
    server = replying_in_turn(Reply(body=body))
    run = await run_once(toolbox.agent(local_model(api)), server)
    assert toolbox.done == []
    assert "not valid JSON" in (result := server.requests[-1].results[0])
    assert ("output limit" in result) == (ending == "length")
    assert (run.error.code, run.usage.steps, run.usage.cost_usd) == ("loop_detected", 4, "0.00048")


async def test_empty_arguments_mean_the_defaults_unless_the_reply_was_cut_off(toolbox):
    cut, whole = (calling(tool_call(""), finish_reason=each) for each in ("length", "tool_calls"))
    server = replying_in_turn(Reply(body=cut), Reply(body=whole), "Done.")
    await run_once(toolbox.agent(local_model()), server)
    assert toolbox.done == ["everything"]
    assert "output limit" in server.requests[-1].results[0]


async def test_an_answer_that_fills_the_cap_is_cut_off_unless_the_server_says_otherwise(
    api, toolbox
):
    if api == "chat":
        silent, explicit = chat_body(None, content="Ye"), chat_body("stop", content="Yes.")
        usage = {"usage": {"prompt_tokens": 100, "completion_tokens": 16}}
    else:
        silent, explicit = (
            responses_body(message_item("Ye")),
            responses_body(message_item("Yes."), incomplete_details=None),
        )
        usage = {"usage": {"input_tokens": 100, "output_tokens": 16}}
    server = replying_in_turn(Reply(body=silent | usage), Reply(body=explicit | usage))
    run = await run_once(toolbox.agent(local_model(api, max_output_tokens=16)), server)
    assert run.output == "Yes." and "cut off" in server.requests[1].input


async def test_a_refusal_ends_the_run_and_its_calls_do_not_run(toolbox):
    refusal = message_item("") | {"content": [{"type": "refusal", "refusal": "I cannot."}]}
    filtered = {"status": "incomplete", "incomplete_details": {"reason": "content_filter"}}
    for api, reply in (
        ("chat", Reply(body=calling(CALL, refusal="I cannot."))),
        ("chat", Reply(body=calling(CALL, finish_reason="content_filter"))),
        ("chat", error_reply(400, "The prompt was filtered", code="content_filter")),
        ("responses", Reply(body=responses_body(refusal, function_call()))),
        ("responses", Reply(body=responses_body(function_call(), **filtered))),
    ):
        run = await run_once(toolbox.agent(local_model(api)), replying_in_turn(reply))
        assert (run.error.code, run.usage.retries, toolbox.done) == ("refused", 0, [])


async def test_usage_is_believed_only_where_it_makes_sense(toolbox):
    cases = [
        ({"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 400}, (100, 0, 300)),
        ({"input_tokens": 100.0, "output_tokens": 10, "input_tokens_details": None}, (100, 0, 10)),
        ({"prompt_tokens": 100, "completion_tokens": None, "total_tokens": 110}, (100, 0, 10)),
        (
            {
                "prompt_tokens": 100,
                "completion_tokens": 10,
                "prompt_tokens_details": {"cached_tokens": 900},
            },
            (100, 100, 10),
        ),
        (None, None),
        ({"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}, None),
        ({"prompt_tokens": -1, "completion_tokens": -1}, None),
        ({"prompt_tokens": 100}, None),
        ({"prompt_tokens": 100, "completion_tokens": None}, None),
        ({"prompt_tokens": 10**30, "completion_tokens": 1}, None),
    ]
    server = replying_in_turn(
        *(Reply(body=chat_body(content="Yes.") | {"usage": each}) for each, _ in cases)
    )
    async with Harness(toolbox.agent(local_model()), server) as harness:
        for given, expected in cases:
            usage = (await harness.run("go")).usage
            counts = (usage.input_tokens, usage.cached_tokens, usage.output_tokens)
            assert (None if usage.estimated else counts) == expected, given
            assert float(usage.cost_usd) > 0
