"""The Chat Completions API, as OpenAI and the servers that imitate it speak it."""

import json
from typing import Any

from runkeel.core.jsontext import Json
from runkeel.core.transcript import Message
from runkeel.definitions.model import Model
from runkeel.models.wire import Fault, Prompt, Reply, Tokens, count, sendable_arguments

# Fields of a reply's message that we keep in our own form, or that a request may not hold.
_NOT_EXTRA = ("role", "content", "tool_calls", "function_call", "refusal", "annotations", "audio")


class Chat:
    path = "/chat/completions"
    list_field = "messages"
    cap_field = "max_completion_tokens"

    def __init__(self, model: Model) -> None:
        self._model = model

    def parameters(self, prompt: Prompt) -> Json:
        body: Json = {"model": self._model.name, **self._model.settings}
        if self._model.temperature is not None:
            body["temperature"] = self._model.temperature
        if prompt.tools:
            body["tools"] = [
                {
                    "type": "function",
                    "function": {
                        "name": tool.name,
                        "description": tool.description,
                        "parameters": tool.schema,
                    },
                }
                for tool in prompt.tools
            ]
        if prompt.output_schema:
            described = {"name": "answer", "schema": prompt.output_schema}
            body["response_format"] = {"type": "json_schema", "json_schema": described}
        return body

    def preamble(self, prompt: Prompt) -> list[Json]:
        return [{"role": "system", "content": prompt.instructions}] if prompt.instructions else []

    def items(self, message: Message) -> list[Json]:
        item: Json = {"role": message.role, "content": message.text}
        if message.answers is not None:
            item["tool_call_id"] = message.answers
        extra = (message.extra or {}) if message.model == self._model.name else {}
        item |= extra.get("message", {})
        if message.calls:
            item["content"] = message.text or None
            item["tool_calls"] = [
                {
                    **extra.get("calls", {}).get(str(position), {}),
                    "id": wire_id,
                    "type": "function",
                    "function": {"name": name, "arguments": sendable_arguments(text)},
                }
                for position, (wire_id, name, text, _) in enumerate(message.calls)
            ]
        return [item]

    def read(self, body: Json) -> Reply:
        tokens = _tokens(body.get("usage"))
        try:
            choice = body["choices"][0]
            message = choice["message"]
            calls = message.get("tool_calls") or []
            reply = Reply(_text(message.get("content")), [_call(c) for c in calls], tokens=tokens)
            extra = {
                "message": _rest(message, _NOT_EXTRA),
                "calls": {
                    str(position): rest
                    for position, call in enumerate(calls)
                    if (rest := _rest(call, ("id", "type", "function", "index")))
                },
            }
        except (LookupError, TypeError, AttributeError):
            raise Fault(
                "bad_reply", "the reply has no message", billed=True, tokens=tokens
            ) from None
        reply.extra = {name: value for name, value in extra.items() if value} or None
        if message.get("refusal") or choice.get("finish_reason") == "content_filter":
            reply.text = _text(message.get("refusal")) or "its content filter stopped the reply"
            reply.calls, reply.ending = [], "refusal"
        elif choice.get("finish_reason") == "length":
            reply.ending = "length"
        return reply


def _rest(value: Json, taken: tuple[str, ...]) -> Json:
    return {name: item for name, item in value.items() if name not in taken and item is not None}


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part.get("type") == "text")
    return content if isinstance(content, str) else ""


def _call(call: Json) -> tuple[str, str, str]:
    arguments = call["function"].get("arguments") or "{}"
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return str(call.get("id") or ""), str(call["function"].get("name") or ""), text


def _tokens(usage: Any) -> Tokens | None:
    if not isinstance(usage, dict):
        return None
    given, made = count(usage.get("prompt_tokens")), count(usage.get("completion_tokens"))
    if not given or made is None:
        return None
    details = usage.get("prompt_tokens_details")
    details = details if isinstance(details, dict) else {}
    cached = min(count(details.get("cached_tokens")) or 0, given)
    written = min(count(details.get("cache_write_tokens")) or 0, given - cached)
    return Tokens(given, made, cached, written)
