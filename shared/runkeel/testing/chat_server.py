"""The provider's side of Chat Completions, for `ScriptedModel`."""

from runkeel.core.jsontext import Json
from runkeel.testing.script import Conversation, Reply, with_ids


def messages_of(body: Json) -> list[Json]:
    """Return a request's messages."""
    return list(body["messages"])


def answer(reply: Reply, conversation: Conversation) -> Json:
    """Return the body of the response that gives a reply."""
    calls = [
        {"id": wire_id, "type": "function", "function": {"name": call.tool, "arguments": call.text}}
        for wire_id, call in with_ids(reply, conversation)
    ]
    message = {"role": "assistant", "content": reply.text or None, "tool_calls": calls or None}
    if reply.reasoning:
        message["reasoning_content"] = reply.reasoning
    ending = reply.finish_reason or ("tool_calls" if calls else "stop")
    return {
        "id": "scripted",
        "object": "chat.completion",
        "created": 0,
        "model": conversation.body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": ending}],
        "usage": {
            "prompt_tokens": reply.input_tokens,
            "completion_tokens": reply.output_tokens,
            "total_tokens": (reply.input_tokens or 0) + (reply.output_tokens or 0),
            "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
        },
    }
