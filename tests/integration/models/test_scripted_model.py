"""Other tests rely on the scripted model to refuse what a provider would."""

import json

import pytest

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
