"""The provider's side of the Responses API, for `ScriptedModel`. Nothing is stored."""

from collections.abc import Iterator
from itertools import count
from typing import Any

from runkeel.core.jsontext import Json
from runkeel.testing.script import Conversation, Reply, with_ids
from runkeel.testing.streaming import Chunk, in_pieces

_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}
# How an item begins in a stream, by its type.
_UNWRITTEN: dict[str, Json] = {
    "message": {"status": "in_progress", "content": []},
    "function_call": {"status": "in_progress", "arguments": ""},
}


def messages_of(body: Json) -> list[Json]:
    """Return the input as Chat Completions has it. Raise `ValueError` where OpenAI would refuse."""
    instructions = body.get("instructions")
    messages: list[Json] = [{"role": "system", "content": instructions}] if instructions else []
    previous_kind = None
    for item in body["input"]:
        kind = item.get("type", "message")
        if kind == "function_call_output" or (kind == "message" and item["role"] != "assistant"):
            if previous_kind == "reasoning":
                raise ValueError("a reasoning item came without its required following item")
            messages.append(_caller_message(item))
        else:
            if not messages or messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": None})
            _add_to_assistant_message(messages[-1], kind, item)
        previous_kind = kind
    return messages


def _caller_message(item: Json) -> Json:
    if "role" in item:
        return {"role": item["role"], "content": item["content"]}
    return {"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]}


def _add_to_assistant_message(message: Json, kind: str, item: Json) -> None:
    if kind == "function_call":
        function = {"name": item["name"], "arguments": item["arguments"]}
        call = {"id": item["call_id"], "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(call)
    elif kind == "message":
        content = item["content"]
        text = content if isinstance(content, str) else "".join(part["text"] for part in content)
        message["content"] = (message["content"] or "") + text
    elif kind == "reasoning":
        if not (item.get("encrypted_content") or item.get("content")):
            raise ValueError(f"the item {item.get('id')!r} was not found: nothing is stored")
        message["reasoning_content"] = item.get("encrypted_content") or item["content"]


def answer(reply: Reply, conversation: Conversation) -> Json:
    """Return the body of the response that gives a reply."""
    output: list[Json] = []
    if reply.reasoning:
        output.append({"type": "reasoning", "summary": [], "encrypted_content": reply.reasoning})
    for name in reply.hosted[: conversation.body.get("max_tool_calls")]:
        if not any(tool["type"].startswith(name) for tool in conversation.body.get("tools", ())):
            raise ValueError(f"the hosted tool {name!r} was not offered")
        action = {"action": {"type": "search"}} if name == "web_search" else {}
        output.append({"type": f"{name}_call", "status": "completed", **action})
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}]
        message = {"role": "assistant", "status": "completed", "content": content}
        output.append({"type": "message", **message})
    output += [
        {"type": "function_call", "call_id": wire_id, "name": call.tool, "arguments": call.text}
        for wire_id, call in with_ids(reply, conversation)
    ]
    reason = _INCOMPLETE.get(reply.finish_reason or "")
    return {
        "id": "scripted",
        "object": "response",
        "created_at": 0,
        "model": conversation.body["model"],
        "status": "incomplete" if reason else "completed",
        "incomplete_details": {"reason": reason} if reason else None,
        "output": [
            {"id": f"item_{conversation.step}_{position}", **item}
            for position, item in enumerate(output)
        ],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": reply.input_tokens,
            "input_tokens_details": {"cached_tokens": reply.cached_tokens, "cache_write_tokens": 0},
            "output_tokens": reply.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": (reply.input_tokens or 0) + (reply.output_tokens or 0),
        },
    }


def chunks(body: Json, request: Json, size: int) -> Iterator[Chunk]:
    """Yield the stream that stands for a response's body, with so many characters in a chunk."""
    numbers = count()

    def event(name: str, **fields: Any) -> Json:
        return {"type": f"response.{name}", "sequence_number": next(numbers), **fields}

    begun: Json = body | {"status": "in_progress", "output": [], "usage": None}
    yield Chunk(event("created", response=begun))
    for index, item in enumerate(body["output"]):
        place = {"item_id": item.get("id"), "output_index": index}
        unwritten = item | _UNWRITTEN.get(item["type"], {})
        yield Chunk(event("output_item.added", output_index=index, item=unwritten))
        for position, part in enumerate(item["content"] if item["type"] == "message" else ()):
            in_part = place | {"content_index": position}
            yield Chunk(event("content_part.added", part=part | {"text": ""}, **in_part))
            for piece in in_pieces(part["text"], size):
                yield Chunk(event("output_text.delta", delta=piece, logprobs=[], **in_part), piece)
            yield Chunk(event("output_text.done", text=part["text"], logprobs=[], **in_part))
            yield Chunk(event("content_part.done", part=part, **in_part))
        for piece in in_pieces(item.get("arguments", ""), size):
            yield Chunk(event("function_call_arguments.delta", delta=piece, **place))
        yield Chunk(event("output_item.done", output_index=index, item=item))
    yield Chunk(event(body["status"], response=body), ends_reply=True)
