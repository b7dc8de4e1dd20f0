"""The Responses API, used with nothing stored at the provider.

Each reply's output items are therefore kept, and sent back as input in later steps.
"""

from typing import Any

from runkeel.core.jsontext import Json
from runkeel.core.request import InputAttachment
from runkeel.core.transcript import Message
from runkeel.definitions.model import HostedTool, Model
from runkeel.models import wire
from runkeel.models.providers.needs import Needs
from runkeel.models.replies import (
    as_object,
    fills_output_cap,
    other_fields,
    read_call,
    read_count,
    read_text,
    read_tokens,
)
from runkeel.models.schemas import describe_tool, output_format
from runkeel.models.text_reasoning import separate_reasoning
from runkeel.models.wire import Prompt, Reply, bad_reply

# Each of these would leave the history with a question and no answer, or the reverse.
_UNPAIRED_ITEMS = (
    "custom_tool_call",
    "computer_call",
    "local_shell_call",
    "apply_patch_call",
    "mcp_approval_request",
    "function_call_output",
    "item_reference",
)


class ResponsesApi:
    """The `wire.Api` for Responses."""

    path = "/responses"
    list_field = "input"
    cap_field = "max_output_tokens"

    def __init__(self, model: Model, needs: Needs) -> None:
        self._model = model
        self._needs = needs

    def parameters(self, prompt: Prompt) -> Json:
        body: Json = {**wire.common_parameters(self._model, prompt), "store": False}
        if prompt.instructions.strip():
            body["instructions"] = prompt.instructions
        if self._model.reasoning:
            body["reasoning"] = body.get("reasoning", {}) | {"effort": self._model.reasoning}
        if "reasoning" in body:
            # OpenAI sends it unasked. Servers that follow an older version of the API do not.
            body["include"] = sorted({*body.get("include", ()), "reasoning.encrypted_content"})
        # Left to its default, strict mode would make every optional argument required.
        tools = [
            {"type": "function", **describe_tool(tool, self._needs), "strict": False}
            for tool in prompt.tools
        ]
        tools += [_describe_hosted_tool(tool) for tool in prompt.hosted]
        if tools:
            body["tools"] = tools
        if prompt.hosted:
            body["max_tool_calls"] = self._model.max_hosted_calls
        if prompt.output_schema:
            described: Json = {"type": self._needs.output_format}
            if self._needs.output_format == "json_schema":
                described |= output_format(prompt.output_schema, self._needs)
            body["text"] = body.get("text", {}) | {"format": described}
        return body

    def preamble(self, prompt: Prompt) -> list[Json]:
        return []

    def items(self, message: Message, extra: Json) -> list[Json]:
        if message.answers is not None:
            return [
                {"type": "function_call_output", "call_id": message.answers, "output": message.text}
            ]
        if message.attachments:
            attached = [_attachment_part(attachment) for attachment in message.attachments]
            parts = [{"type": "input_text", "text": message.text}, *attached]
            return [{"role": message.role, "content": parts}]
        calls = [
            {
                "call_id": call.wire_id,
                "name": call.tool,
                "arguments": wire.sendable_arguments(call.arguments_text),
            }
            for call in message.calls or ()
        ]
        if "items" in extra:
            return _restore_items(extra["items"], message.text, calls)
        call_items = [{"type": "function_call", **call} for call in calls]
        if call_items and not message.text:
            return call_items
        return [{"type": "message", "role": message.role, "content": message.text}, *call_items]

    def read_usage(self, body: Json) -> Reply:
        reply = Reply(tokens=read_tokens(body.get("usage")))
        if isinstance(body.get("output"), list):
            for name in {hosted_name(tool) for tool in self._model.hosted_tools}:
                if calls := _count_hosted_calls(body, name):
                    reply.hosted[name] = calls
        return reply

    def read_content(self, body: Json, reply: Reply, prompt: Prompt, cap: int | None) -> None:
        status = body.get("status") or "completed"
        if status not in ("completed", "incomplete"):
            raise bad_reply(f"the reply's status is {str(status)[:40]}")
        output = body.get("output")
        if not (isinstance(output, list) and all(map(as_object, output))):
            raise bad_reply("the reply has no list of output items")

        items = [_read_item(item) for item in output]
        messages = [item for item in items if item["type"] == "message"]
        calls = [item for item in items if item["type"] == "function_call"]
        reply.calls = [read_call(item.get("call_id"), item) for item in calls]
        # Commentary is no part of an answer, and would spoil one that is JSON.
        final = [item for item in messages if item.get("phase") != "commentary"]
        texts = [read_text(item["content"]) for item in (messages if calls else final)]
        written = "\n\n".join(texts)
        thought, reply.text = separate_reasoning(written, prompt)
        if thought + reply.text == written:  # Otherwise the items hold what cannot go back.
            sendable = _sendable_items(items)
            reply.extra = {"items": [_shrink_item(item, reply.text) for item in sendable]}

        parts = [part for item in messages for part in item["content"]]
        refusals = [part["refusal"] for part in parts if part["type"] == "refusal"]
        if refusals or as_object(body.get("incomplete_details")).get("reason") == "content_filter":
            reply.text = "".join(refusals)
            reply.ending = "refusal"
        elif "incomplete" in (status, *(item.get("status") for item in calls + final)):
            reply.ending = "length"
        elif "incomplete_details" not in body and fills_output_cap(reply, cap):
            reply.ending = "length"  # llama.cpp calls every reply completed.


def hosted_name(tool: HostedTool) -> str:
    """Return the name that replies give a hosted tool, whichever version of it was asked for."""
    return "web_search" if tool.type.startswith("web_search") else tool.type


def _describe_hosted_tool(tool: HostedTool) -> Json:
    defaults = {"require_approval": "never"} if tool.type == "mcp" else {}
    return {"type": tool.type, **defaults, **tool.settings}


def _count_hosted_calls(body: Json, name: str) -> int:
    """Return the provider's own count if it gives one, and otherwise count the output items.

    Its own is better: opening a page is an item too, but only the searches are billed.
    """
    usage = as_object(as_object(body.get("tool_usage")).get(name))
    stated = read_count(usage.get("num_requests"))
    if stated is not None:
        return stated
    return sum(as_object(item).get("type") == f"{name}_call" for item in body["output"])


def _attachment_part(attachment: InputAttachment) -> Json:
    if attachment.type == "image":
        return {"type": "input_image", "image_url": attachment.url, "detail": "auto"}
    if attachment.url.startswith("data:"):
        return {"type": "input_file", **wire.inline_file(attachment)}
    return {"type": "input_file", "file_url": attachment.url}


def _read_item(item: Json) -> Json:
    """Return an output item without its nulls, which servers write but refuse to take back."""
    item = {"type": "message", **other_fields(item, ())}
    if not isinstance(item["type"], str):
        raise bad_reply("an output item has no type")
    if item["type"] == "message":
        content = item.get("content", [])
        parts = content if isinstance(content, list) else [content]
        item |= {"role": "assistant", "content": [_read_part(part) for part in parts]}
    return item


def _read_part(part: Any) -> Json:
    if isinstance(part, str):
        return {"type": "output_text", "text": part, "annotations": [], "logprobs": []}
    if part.get("type") == "refusal":
        return other_fields(part, ())
    return other_fields(part, ()) | {"type": "output_text", "text": read_text(part.get("text"))}


def _sendable_items(items: list[Json]) -> list[Json]:
    """Return the output items that the server will take back as input."""
    kept = [item for item in items if _stands_alone(item)]
    while kept and kept[-1]["type"] == "reasoning":  # Refused with nothing after it.
        kept.pop()
    if len(kept) == len(items):
        return kept
    # An id ties a message or a call to the reasoning before it, which may be what is missing.
    return [
        other_fields(item, ("id",)) for item in kept if item["type"] in ("message", "function_call")
    ]


def _stands_alone(item: Json) -> bool:
    if item["type"] == "reasoning":  # A bare id refers to something that was not stored.
        return bool(item.get("encrypted_content") or item.get("content"))
    return item["type"] not in _UNPAIRED_ITEMS


def _shrink_item(item: Json, text: str) -> Json:
    """Return an item without what the journal already holds as the reply's text and calls."""
    if item["type"] == "function_call":
        return other_fields(item, ("call_id", "name", "arguments"))
    if item["type"] != "message":
        return item
    parts = [
        other_fields(part, ("text",)) if part.get("text") == text else part
        for part in item["content"]
    ]
    return item | {"content": parts}


def _restore_items(shrunk: list[Json], text: str, calls: list[Json]) -> list[Json]:
    """Put back what `_shrink_item` took out."""
    calls_left = iter(calls)
    items = []
    for item in shrunk:
        if item["type"] == "function_call":
            item = item | next(calls_left)
        elif item["type"] == "message":
            item = item | {"content": [{"text": text} | part for part in item["content"]]}
        items.append(item)
    return items
