"""The Chat Completions API, as OpenAI and the servers that imitate it speak it."""

from runkeel.core.jsontext import Json
from runkeel.core.request import InputAttachment
from runkeel.core.transcript import Message
from runkeel.definitions.model import Model
from runkeel.models import wire
from runkeel.models.provider_errors import classify_error
from runkeel.models.providers.needs import Needs
from runkeel.models.providers.phrases import BROKEN_OFF_ENDINGS, CUT_OFF_ENDINGS, REFUSED_ENDINGS
from runkeel.models.replies import (
    fills_output_cap,
    other_fields,
    read_call,
    read_text,
    read_tokens,
)
from runkeel.models.schemas import describe_tool, output_format
from runkeel.models.text_reasoning import separate_reasoning
from runkeel.models.wire import Prompt, Reply, bad_reply

# Fields that we keep in our own form, or that a request may not hold.
_NOT_EXTRA = ("role", "content", "tool_calls", "function_call", "refusal", "annotations", "audio")
_NOT_CALL_EXTRA = ("id", "type", "function", "index", "name", "arguments")


class ChatApi:
    """The `wire.Api` for Chat Completions."""

    path = "/chat/completions"
    list_field = "messages"

    def __init__(self, model: Model, needs: Needs) -> None:
        self._model = model
        self._needs = needs
        self.cap_field: str = needs.cap_field

    def parameters(self, prompt: Prompt) -> Json:
        body = wire.common_parameters(self._model, prompt)
        if self._model.reasoning:
            body["reasoning_effort"] = self._model.reasoning
        if prompt.tools:
            functions = (describe_tool(tool, self._needs) for tool in prompt.tools)
            body["tools"] = [{"type": "function", "function": each} for each in functions]
        if prompt.output_schema and self._needs.output_format == "json_object":
            body["response_format"] = {"type": "json_object"}
        elif prompt.output_schema:
            described = output_format(prompt.output_schema, self._needs)
            body["response_format"] = {"type": "json_schema", "json_schema": described}
        return body

    def preamble(self, prompt: Prompt) -> list[Json]:
        system = {"role": "system", "content": prompt.instructions}
        return [system] if prompt.instructions.strip() else []

    def items(self, message: Message, extra: Json) -> list[Json]:
        text = extra.get("thought", "") + message.text
        item: Json = {"role": message.role, "content": text, **extra.get("message", {})}
        if message.answers is not None:
            item["tool_call_id"] = message.answers
        if message.attachments:
            attached = [_attachment_part(attachment) for attachment in message.attachments]
            item["content"] = [{"type": "text", "text": text}, *attached]
        if message.calls:
            item["content"] = text or None
            item["tool_calls"] = [
                {
                    **extra.get("calls", {}).get(str(position), {}),
                    "id": call.wire_id,
                    "type": "function",
                    "function": {
                        "name": call.tool,
                        "arguments": wire.sendable_arguments(call.arguments_text),
                    },
                }
                for position, call in enumerate(message.calls)
            ]
        return [item]

    def read_usage(self, body: Json) -> Reply:
        return Reply(tokens=read_tokens(body.get("usage")))

    def read_content(self, body: Json, reply: Reply, prompt: Prompt, cap: int | None) -> None:
        choices = body.get("choices")
        if not choices:
            raise bad_reply("the reply has no choices")
        # We ask for one choice. Some gateways put its text in one and each call in another.
        calls = [call for choice in choices for call in _calls_in(choice)]
        endings = [str(choice.get("finish_reason")).lower() for choice in choices]
        error = choices[0].get("error")
        if error or BROKEN_OFF_ENDINGS.search(endings[0]):
            raise classify_error(200, error or f"it ended with {endings[0]}", {})

        message = choices[0].get("message") or {}
        thought, reply.text = separate_reasoning(read_text(message.get("content")), prompt)
        reply.calls = [read_call(call.get("id"), call.get("function") or call) for call in calls]
        reply.extra = _extra(thought, message, calls)

        seems_cut_off = endings[-1] == "none" and fills_output_cap(reply, cap)
        if message.get("refusal") or any(map(REFUSED_ENDINGS.search, endings)):
            reply.text = read_text(message.get("refusal"))
            reply.ending = "refusal"
        elif CUT_OFF_ENDINGS.search(endings[-1]) or seems_cut_off:
            reply.ending = "length"


def can_send(attachment: InputAttachment) -> bool:
    """Return whether this API can carry an attachment. It has no field for a file's address."""
    return attachment.type == "image" or attachment.url.startswith("data:")


def _attachment_part(attachment: InputAttachment) -> Json:
    if not can_send(attachment):
        return {"type": "text", "text": "[A file was attached here that you cannot read.]"}
    if attachment.type == "image":
        return {"type": "image_url", "image_url": {"url": attachment.url}}
    return {"type": "file", "file": wire.inline_file(attachment)}


def _calls_in(choice: Json) -> list[Json]:
    message = choice.get("message") or {}
    calls = message.get("tool_calls") or message.get("function_call") or []
    return calls if isinstance(calls, list) else [calls]


def _extra(thought: str, message: Json, calls: list[Json]) -> Json:
    """Return what the server may want back with this message, such as a thought signature."""
    call_extras = {}
    for position, call in enumerate(calls):
        if fields := other_fields(call, _NOT_CALL_EXTRA):
            call_extras[str(position)] = fields
    extra = {"thought": thought, "message": other_fields(message, _NOT_EXTRA), "calls": call_extras}
    return {name: value for name, value in extra.items() if value}
