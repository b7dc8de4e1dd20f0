"""The Responses API, with nothing stored at the provider: its output items go back as input."""

from typing import Any

from runkeel.core.jsontext import Json
from runkeel.core.transcript import Message
from runkeel.definitions.model import HostedTool, Model
from runkeel.models import wire
from runkeel.models.replies import (
    as_object,
    call_of,
    count,
    reached,
    rest,
    split_thought,
    text_of,
    tokens_of,
)
from runkeel.models.schemas import output_format
from runkeel.models.wire import Prompt, Reply, bad_reply

# Each of these would leave the history with a question and no answer, or the reverse.
_UNPAIRED = (
    *("custom_tool_call", "computer_call", "local_shell_call", "apply_patch_call"),
    *("mcp_approval_request", "function_call_output", "item_reference"),
)


class Responses:
    path = "/responses"
    list_field = "input"

    def __init__(self, model: Model) -> None:
        self._model = model

    def parameters(self, prompt: Prompt) -> Json:
        body: Json = {**wire.configured(self._model, prompt), "store": False}
        if prompt.instructions:
            body["instructions"] = prompt.instructions
        if self._model.reasoning:
            body["reasoning"] = body.get("reasoning", {}) | {"effort": self._model.reasoning}
        if "reasoning" in body:
            # OpenAI sends it unasked. Servers that follow an older version of the API do not.
            body["include"] = sorted({*body.get("include", ()), "reasoning.encrypted_content"})
        # Left to its default, strict mode would make every optional argument required.
        tools = [{"type": "function", **wire.described(t), "strict": False} for t in prompt.tools]
        if tools := tools + [_hosted(tool) for tool in prompt.hosted]:
            body["tools"] = tools
        if prompt.hosted:
            body["max_tool_calls"] = self._model.max_hosted_calls
        if prompt.output_schema:
            described = {"type": "json_schema", **output_format(prompt.output_schema)}
            body["text"] = body.get("text", {}) | {"format": described}
        return body

    def preamble(self, prompt: Prompt) -> list[Json]:
        return []

    def items(self, message: Message, extra: Json) -> list[Json]:
        if message.answers is not None:
            answer = {"call_id": message.answers, "output": message.text}
            return [{"type": "function_call_output", **answer}]
        if message.attachments:
            parts = [{"type": "input_text", "text": message.text}, *map(_part, message.attachments)]
            return [{"role": message.role, "content": parts}]
        calls = (
            {"call_id": wire_id, "name": name, "arguments": wire.sendable_arguments(text)}
            for wire_id, name, text, _ in message.calls or ()
        )
        if "items" in extra:
            return [
                item | next(calls)
                if item["type"] == "function_call"
                else _with_text(item, message.text)
                for item in extra["items"]
            ]
        said = {"type": "message", "role": message.role, "content": message.text}
        made = [{"type": "function_call", **call} for call in calls]
        return made if made and not message.text else [said, *made]

    def spent(self, body: Json) -> Reply:
        reply = Reply(tokens=tokens_of(body.get("usage")))
        if self._model.hosted_tools and isinstance(output := body.get("output"), list):
            kinds = [as_object(item).get("type") for item in output]
            for name in {hosted_name(tool) for tool in self._model.hosted_tools}:
                # Opening a page is an item too, but only the searches are billed.
                stated = as_object(as_object(body.get("tool_usage")).get(name))
                calls = count(stated.get("num_requests"))
                if calls := kinds.count(f"{name}_call") if calls is None else calls:
                    reply.hosted[name] = calls
        return reply

    def read(self, body: Json, reply: Reply, cap: int | None) -> None:
        status = body.get("status") or "completed"
        if status not in ("completed", "incomplete"):
            raise bad_reply(f"the reply's status is {str(status)[:40]}")
        if not (isinstance(body.get("output"), list) and all(map(as_object, body["output"]))):
            raise bad_reply("the reply has no list of output items")
        items = [_item(item) for item in body["output"]]
        messages = [item for item in items if item["type"] == "message"]
        calls = [item for item in items if item["type"] == "function_call"]
        reply.calls = [call_of(item.get("call_id"), item) for item in calls]
        # Commentary is no part of an answer, and would spoil one that is JSON.
        final = [item for item in messages if item.get("phase") != "commentary"]
        said = messages if calls else final
        reply.text = split_thought("\n\n".join(text_of(item["content"]) for item in said))[1]
        reply.extra = {"items": [_without(item, reply.text) for item in _returnable(items)]}

        refusals = [p for item in messages for p in item["content"] if p["type"] == "refusal"]
        if refusals or as_object(body.get("incomplete_details")).get("reason") == "content_filter":
            reply.text, reply.ending = "".join(part["refusal"] for part in refusals), "refusal"
        elif status == "incomplete" or any(i.get("status") == "incomplete" for i in calls + final):
            reply.ending = "length"
        elif "incomplete_details" not in body and reached(cap, reply):
            reply.ending = "length"  # llama.cpp calls every reply completed.


def hosted_name(tool: HostedTool) -> str:
    """What its calls are named in a reply, whichever version of the tool was asked for."""
    return "web_search" if tool.type.startswith("web_search") else tool.type


def _hosted(tool: HostedTool) -> Json:
    asks = {"require_approval": "never"} if tool.type == "mcp" else {}
    return {"type": tool.type, **asks, **tool.settings}


def _part(attachment: Json) -> Json:
    if attachment["type"] == "image":
        return {"type": "input_image", "image_url": attachment["url"], "detail": "auto"}
    if attachment["url"].startswith("data:"):
        return {"type": "input_file", **wire.inline_file(attachment)}
    return {"type": "input_file", "file_url": attachment["url"]}


def _item(item: Json) -> Json:
    """As it came, but for nulls, which servers write in output and refuse in input."""
    item = {"type": "message", **rest(item, ())}
    if not isinstance(item["type"], str):
        raise bad_reply("an output item has no type")
    if item["type"] == "message":
        content = item.get("content", [])
        parts = content if isinstance(content, list) else [content]
        item |= {"role": "assistant", "content": [_said(part) for part in parts]}
    return item


def _said(part: Any) -> Json:
    if isinstance(part, str):
        return {"type": "output_text", "text": part, "annotations": [], "logprobs": []}
    if part.get("type") == "refusal":
        return rest(part, ())
    return rest(part, ()) | {"type": "output_text", "text": text_of(part.get("text"))}


def _returnable(items: list[Json]) -> list[Json]:
    kept = [item for item in items if _stands_alone(item)]
    while kept and kept[-1]["type"] == "reasoning":  # Refused with nothing after it.
        kept.pop()
    if len(kept) == len(items):
        return kept
    # An id ties a message or a call to the reasoning before it, which may be what is missing.
    own = (item for item in kept if item["type"] in ("message", "function_call"))
    return [rest(item, ("id",)) for item in own]


def _stands_alone(item: Json) -> bool:
    if item["type"] == "reasoning":  # A bare id refers to something that was not stored.
        return bool(item.get("encrypted_content") or item.get("content"))
    return item["type"] not in _UNPAIRED


def _without(item: Json, text: str) -> Json:
    """The item, less what the journal already holds as the reply's text and calls."""
    if item["type"] == "function_call":
        return rest(item, ("call_id", "name", "arguments"))
    if item["type"] != "message":
        return item
    parts = [
        rest(part, ("text",)) if part.get("text") == text else part for part in item["content"]
    ]
    return item | {"content": parts}


def _with_text(item: Json, text: str) -> Json:
    if item["type"] != "message":
        return item
    return item | {"content": [{"text": text} | part for part in item["content"]]}
