"""The Chat Completions API, as OpenAI and the servers that imitate it speak it."""

from runkeel.core.jsontext import Json
from runkeel.core.transcript import Message
from runkeel.definitions.model import Model
from runkeel.models import wire
from runkeel.models.faults import fault_of
from runkeel.models.replies import call_of, reached, rest, split_thought, text_of, tokens_of
from runkeel.models.schemas import output_format
from runkeel.models.wire import Prompt, Reply, bad_reply

# Fields that we keep in our own form, or that a request may not hold.
_NOT_EXTRA = ("role", "content", "tool_calls", "function_call", "refusal", "annotations", "audio")
_NOT_CALL_EXTRA = ("id", "type", "function", "index", "name", "arguments")

_CUT_OFF = ("length", "max_tokens", "model_length")
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource", "malformed_function_call")


class Chat:
    path = "/chat/completions"
    list_field = "messages"

    def __init__(self, model: Model) -> None:
        self._model = model

    def parameters(self, prompt: Prompt) -> Json:
        body = wire.configured(self._model, prompt)
        if self._model.reasoning:
            body["reasoning_effort"] = self._model.reasoning
        if prompt.tools:
            body["tools"] = [
                {"type": "function", "function": wire.described(tool)} for tool in prompt.tools
            ]
        if prompt.output_schema:
            described = output_format(prompt.output_schema)
            body["response_format"] = {"type": "json_schema", "json_schema": described}
        return body

    def preamble(self, prompt: Prompt) -> list[Json]:
        return [{"role": "system", "content": prompt.instructions}] if prompt.instructions else []

    def items(self, message: Message, extra: Json) -> list[Json]:
        text = extra.get("thought", "") + message.text
        item: Json = {"role": message.role, "content": text, **extra.get("message", {})}
        if message.answers is not None:
            item["tool_call_id"] = message.answers
        if message.attachments:
            item["content"] = [{"type": "text", "text": text}, *map(_part, message.attachments)]
        if message.calls:
            item["content"] = text or None
            item["tool_calls"] = [
                {
                    **extra.get("calls", {}).get(str(position), {}),
                    "id": wire_id,
                    "type": "function",
                    "function": {"name": name, "arguments": wire.sendable_arguments(arguments)},
                }
                for position, (wire_id, name, arguments, _) in enumerate(message.calls)
            ]
        return [item]

    def spent(self, body: Json) -> Reply:
        return Reply(tokens=tokens_of(body.get("usage")))

    def read(self, body: Json, reply: Reply, cap: int | None) -> None:
        if not (choices := body.get("choices")):
            raise bad_reply("the reply has no choices")
        # We ask for one choice. Some gateways put its text in one and each call in another.
        calls = [call for each in choices for call in _calls(each.get("message") or {})]
        choice, endings = choices[0], [str(each.get("finish_reason")).lower() for each in choices]
        if choice.get("error") or endings[0] in _BROKEN_OFF:
            raise fault_of(200, choice.get("error") or f"it ended with {endings[0]}", {})
        message = choice.get("message") or {}
        thought, reply.text = split_thought(text_of(message.get("content")))
        reply.calls = [call_of(call.get("id"), call.get("function") or call) for call in calls]
        extra = {
            "thought": thought,
            "message": rest(message, _NOT_EXTRA),
            "calls": {
                str(position): kept
                for position, call in enumerate(calls)
                if (kept := rest(call, _NOT_CALL_EXTRA))
            },
        }
        reply.extra = {name: value for name, value in extra.items() if value}
        if message.get("refusal") or "content_filter" in endings:
            reply.text, reply.ending = text_of(message.get("refusal")), "refusal"
        elif endings[-1] in _CUT_OFF or (endings[-1] == "none" and reached(cap, reply)):
            reply.ending = "length"


def can_send(attachment: Json) -> bool:
    """This API has no field for the address of a file."""
    return bool(attachment["type"] == "image" or attachment["url"].startswith("data:"))


def _part(attachment: Json) -> Json:
    if not can_send(attachment):
        return {"type": "text", "text": "[A file was attached here that you cannot read.]"}
    if attachment["type"] == "image":
        return {"type": "image_url", "image_url": {"url": attachment["url"]}}
    return {"type": "file", "file": wire.inline_file(attachment)}


def _calls(message: Json) -> list[Json]:
    calls = message.get("tool_calls") or message.get("function_call") or []
    return calls if isinstance(calls, list) else [calls]
