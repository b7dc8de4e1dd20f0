"""The provider's side of Chat Completions, for `ScriptedModel`."""

from collections.abc import Iterator

from runkeel.core.jsontext import Json
from runkeel.testing.script import Conversation, Reply, with_ids
from runkeel.testing.streaming import Chunk, in_pieces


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


def chunks(body: Json, request: Json, size: int) -> Iterator[Chunk]:
    """Yield the stream that stands for a response's body, with so many characters in a chunk."""
    envelope = {name: value for name, value in body.items() if name != "usage"}
    envelope["object"] = "chat.completion.chunk"

    def with_delta(delta: Json, ending: str | None = None) -> Json:
        return envelope | {"choices": [{"index": 0, "delta": delta, "finish_reason": ending}]}

    (choice,) = body["choices"]
    message = dict(choice["message"])
    reasoning = message.pop("reasoning_content", "")
    text = message.pop("content", None) or ""
    calls = message.pop("tool_calls", None) or []

    yield Chunk(with_delta(message))
    for piece in in_pieces(reasoning, size):
        yield Chunk(with_delta({"reasoning_content": piece}))
    for piece in in_pieces(text, size):
        yield Chunk(with_delta({"content": piece}), piece)
    for index, call in enumerate(calls):
        opening = call | {"index": index, "function": call["function"] | {"arguments": ""}}
        yield Chunk(with_delta({"tool_calls": [opening]}))
        for piece in in_pieces(call["function"]["arguments"], size):
            fragment = {"index": index, "function": {"arguments": piece}}
            yield Chunk(with_delta({"tool_calls": [fragment]}))
    yield Chunk(with_delta({}, choice["finish_reason"]), ends_reply=True)
    if request.get("stream_options", {}).get("include_usage"):
        yield Chunk(envelope | {"choices": [], "usage": body["usage"]})
    yield Chunk("[DONE]")
