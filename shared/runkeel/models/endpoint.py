"""One model at one address: a prompt becomes bytes, and bytes become a reply."""

import json
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import httpx2

from runkeel.core.jsontext import Json, digest
from runkeel.core.limits import as_seconds
from runkeel.core.reserve import Quote
from runkeel.core.transcript import Message, Transcript
from runkeel.definitions.model import HostedTool, Model
from runkeel.models.chat import Chat, can_send
from runkeel.models.faults import fault_of
from runkeel.models.prices import ModelFacts
from runkeel.models.replies import vet
from runkeel.models.responses import Responses, hosted_name
from runkeel.models.server import Server
from runkeel.models.throttle import Throttle, Throttles
from runkeel.models.wire import Api, Fault, Prompt, Reply, Tokens, bad_reply, encode

_OPENAI_MODEL = re.compile(r"(.*/)?(gpt-\d|o\d)")
_REFUSES_MAX_TOKENS = re.compile(r"(.*/)?(gpt-[5-9]|o\d)")
# By the parameter that was sent: how a server says that it wants the other one.
_OTHER_CAP = {
    b"max_tokens": (re.compile(r"use .?max_completion_tokens", re.I), b"max_completion_tokens"),
    b"max_completion_tokens": (
        re.compile(r"(unrecognized|unsupported|unknown|extra).{0,60}max_completion_tokens", re.I),
        b"max_tokens",
    ),
}
_ABOUT_EXTRAS = re.compile(
    r"encrypted.content|reasoning|signature|\bitem\b|(input|messages)[.\[]\d", re.I
)
_ABOUT_ATTACHMENTS = re.compile(r"image|file|download|multimodal", re.I)
_ANSWER_AS = "Give your final answer as JSON alone, matching this JSON Schema:\n"
# Marks a message that was made shorter in memory, so that no earlier prompt's size is relied on.
_WITHDRAWN: Json = {}


@dataclass(frozen=True, slots=True)
class Request:
    parts: list[bytes]  # The body, up to the end of its list of messages.
    quote: Quote
    transcript: Transcript


class Endpoint:
    def __init__(self, model: Model, http: httpx2.AsyncClient, throttles: Throttles) -> None:
        self.model = model
        self.facts = ModelFacts(model)
        self.timeout = as_seconds("timeout", model.timeout)
        self._server = server = Server(model, http)
        api = model.api or ("responses" if server.is_openai or model.hosted_tools else "chat")
        self._api: Api = Chat(model) if api == "chat" else Responses(model)
        # The same name elsewhere is another model: it cannot decrypt this one's reasoning.
        self._maker = digest([api, server.url.rpartition("@")[2], model.name])[:12]
        official = server.is_openai or server.is_azure
        self._is_openai_model = official or bool(_OPENAI_MODEL.match(model.name))
        # Ollama and others silently ignore the newer name, while a refusal of the older is loud.
        newer = official or _REFUSES_MAX_TOKENS.match(model.name)
        chat_cap = b"max_completion_tokens" if newer else b"max_tokens"
        self._cap_field = chat_cap if api == "chat" else b"max_output_tokens"
        self._throttles = throttles
        self._heads: dict[Any, tuple[bytes, int]] = {}

    def throttle(self, tenant_key: str | None) -> Throttle:
        return self._throttles[self._server.url, self.model.name, self._server.key(tenant_key)]

    def hosted(self, dry_run: bool) -> Sequence[HostedTool]:
        return [tool for tool in self.model.hosted_tools if not (dry_run and tool.may_act)]

    def request(self, prompt: Prompt, transcript: Transcript) -> Request:
        """Raises `Fault` for a prompt that this API cannot carry."""
        head, shape = self._head(prompt)
        items, attachments, attached_bytes = [], 0, 0
        for message in prompt.messages:
            if message.wire is None or message.wire[0] is not self:
                message.wire = self, self._encode(message, transcript)
            items.append(message.wire[1])
            if message.attachments:
                attachments += len(message.attachments)
                attached_bytes += sum(len(x["url"]) for x in message.attachments if can_send(x))
            shape += message.extra is _WITHDRAWN
        if prompt.reminder:
            items.append(self._encode(Message("user", prompt.reminder), transcript))
        listed = b",".join(items)
        each = self.model.attachment_tokens
        quote = Quote(
            model=self.model.name,
            price=self.facts.price,
            size=len(head) + len(listed) - attached_bytes + attachments * (each or 0),
            shape=shape + transcript.cleared + transcript.summarised,
            changing=len(items[-1]) if prompt.reminder else 0,
            extra_tokens=None if attachments and each is None else 0,
            output_cap=self.model.max_output_tokens,
        )
        if prompt.hosted:
            quote = self._with_hosted(quote, prompt.hosted)
        return Request([head, listed], quote, transcript)

    async def send(self, request: Request, cap: int | None, tenant_key: str | None) -> Reply:
        cap_field = self._cap_field
        end = b"]}" if cap is None else b'],"%b":%d}' % (cap_field, cap)
        try:
            body = b"".join([*request.parts, end])
            return self._read(await self._server.post(self._api.path, body, tenant_key), cap)
        except Fault as fault:
            if fault.reason == "bad_request" and self._adjust(request, cap_field, fault.message):
                fault.reason = "adjusted"
            fault.message = self._server.redact(fault.message, tenant_key)[:500]
            raise

    def cost(self, quote: Quote, tokens: Tokens, hosted: Mapping[str, int]) -> int | None:
        if quote.price is None:
            return None
        cost = quote.price.cost(tokens.input, tokens.output, tokens.cached, tokens.cache_write)
        for name, calls in hosted.items():
            tools = [tool for tool in self.model.hosted_tools if hosted_name(tool) == name]
            if (fee := _most([self.facts.fee(tool) for tool in tools])) is None:
                return None
            cost += fee * calls
        return cost

    def _adjust(self, request: Request, cap_field: bytes, complaint: str) -> bool:
        """Change what the server refused, if that is ours to change. Otherwise an old message
        that it no longer takes would end this run, and every later run of its session."""
        if cap_field in _OTHER_CAP and _OTHER_CAP[cap_field][0].search(complaint):
            self._cap_field = _OTHER_CAP[cap_field][1]
            return True
        extras, attachments = _ABOUT_EXTRAS.search(complaint), _ABOUT_ATTACHMENTS.search(complaint)
        transcript, changed = request.transcript, False
        for message in transcript.messages:
            earlier = message.attachments and message.index < transcript.request
            if (extras and self._extra(message)) or (attachments and earlier):
                if earlier:
                    message.text += "\n[What was attached here is no longer available.]"
                message.extra, message.attachments, message.wire = _WITHDRAWN, None, None
                changed = True
        return changed

    def _read(self, content: bytes, cap: int | None) -> Reply:
        try:
            body = json.loads(content.decode("utf-8-sig", "replace"), strict=False)
        except (ValueError, RecursionError):
            body = None
        if not isinstance(body, dict):
            raise bad_reply("the reply is not a JSON object")
        reply = self._api.spent(body)
        try:
            if body.get("error") or body.get("object") == "error":
                raise fault_of(200, body, {})
            self._api.read(body, reply, cap)
            vet(reply)
        except (Fault, LookupError, TypeError, AttributeError, RecursionError) as error:
            fault = error if isinstance(error, Fault) else bad_reply("the reply is malformed")
            fault.reply, fault.billed = reply, fault.billed or reply.tokens is not None
            raise fault from None
        reply.extra = {"by": self._maker, **reply.extra} if reply.extra else None
        return reply

    def _head(self, prompt: Prompt) -> tuple[bytes, int]:
        key = (
            prompt.instructions,
            id(prompt.output_schema),
            *map(id, prompt.tools),
            *prompt.hosted,
        )
        if key not in self._heads:
            prompt = self._with_output(prompt) if prompt.output_schema else prompt
            head = encode(self._api.parameters(prompt))[:-1]
            head += b',"%b":[' % self._api.list_field.encode()
            head += b"".join(encode(item) + b"," for item in self._api.preamble(prompt))
            self._heads[key] = head, zlib.crc32(self._maker.encode() + head)
        return self._heads[key]

    def _with_output(self, prompt: Prompt) -> Prompt:
        """Local servers enforce a schema by a grammar. The model is not shown it, and under it
        cannot call a tool."""
        native = self.model.native_output
        if native is None:
            native = self._is_openai_model or not prompt.tools
        if native and self._is_openai_model:
            return prompt
        told = f"{prompt.instructions}\n\n{_ANSWER_AS}{encode(prompt.output_schema).decode()}"
        schema = prompt.output_schema if native else None
        return replace(prompt, instructions=told.strip(), output_schema=schema)

    def _with_hosted(self, quote: Quote, tools: Sequence[HostedTool]) -> Quote:
        calls = self.model.max_hosted_calls
        tokens = _most([tool.tokens for tool in tools])
        fee = _most([self.facts.fee(tool) for tool in tools])
        # After each call the model reads the prompt again, with all the results so far.
        unbounded = tokens is None or quote.extra_tokens is None
        return replace(
            quote,
            passes=calls + 1,
            extra_tokens=None if unbounded else (tokens or 0) * calls * (calls + 1) // 2,
            fees=None if fee is None else fee * calls,
        )

    def _extra(self, message: Message) -> Json:
        return message.extra if message.extra and message.extra.get("by") == self._maker else {}

    def _encode(self, message: Message, transcript: Transcript) -> bytes:
        asked_now = message.attachments if message.index == transcript.request else None
        if asked_now and isinstance(self._api, Chat) and not all(map(can_send, asked_now)):
            raise Fault("bad_request", "Chat Completions takes a file only as a data: URL")
        return encode(self._api.items(message, self._extra(message)))[1:-1]


def _most(values: list[int | None]) -> int | None:
    return None if None in values else max(value or 0 for value in values)
