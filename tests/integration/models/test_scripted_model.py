"""Other tests rely on the scripted model to refuse what a provider would."""

import json

import openai
import pytest

from runkeel.testing import Call, Reply
from tests.integration.models.helpers import (
    function_call,
    reasoning_item,
    replying_in_turn,
    tool_call,
)

USER = {"role": "user", "content": "go"}
OUTPUT = {"type": "function_call_output", "call_id": "c1", "output": "seen"}
RESULT = {"role": "tool", "tool_call_id": "c1", "content": "seen"}


def calling(*calls):
    return {"role": "assistant", "tool_calls": list(calls)}


@pytest.mark.parametrize(
    ("field", "history", "complaint"),
    [
        ("messages", [calling(tool_call()), USER], "has no result"),
        ("messages", [calling(tool_call()), RESULT, RESULT], "answers no open call"),
        ("messages", [calling(tool_call(), tool_call()), RESULT], "used twice"),
        ("messages", [calling(tool_call("{")), RESULT], "JSONDecodeError"),
        ("input", [function_call(), USER], "has no result"),
        ("input", [OUTPUT], "answers no open call"),
        ("input", [function_call(call_id=""), OUTPUT], "empty"),
        ("input", [function_call("[]"), OUTPUT], "not an object"),
        ("input", [reasoning_item(), USER], "required following item"),
        ("input", [reasoning_item(None), function_call(), OUTPUT], "nothing is stored"),
    ],
)
async def test_invalid_history_gets_a_400(field, history, complaint):
    path = "/v1/responses" if field == "input" else "/v1/chat/completions"
    body = json.dumps({"model": "m", field: [USER, *history]}).encode()
    status, _, answer = await replying_in_turn("Yes.")._respond(path, body, {})
    assert status == 400 and complaint in answer.decode()


async def test_the_stock_client_reads_its_streams():
    model = replying_in_turn(Reply(text="Let me look.", calls=[Call("look", what="the sky")]))
    with model.serve() as url:
        async with openai.AsyncOpenAI(base_url=url, api_key="none") as client:
            async with client.chat.completions.stream(model="m", messages=[USER]) as stream:
                message = (await stream.get_final_completion()).choices[0].message
            async with client.responses.stream(model="m", input=[USER]) as stream:
                events = [event async for event in stream]
    assert message.content == "Let me look."
    assert message.tool_calls[0].function.arguments == '{"what": "the sky"}'
    deltas = [event.delta for event in events if event.type == "response.output_text.delta"]
    assert deltas == ["Let ", "me l", "ook."]
    assert [bill.is_whole for bill in model.bills] == [True, True]
