"""One model at one address: a prompt becomes bytes, and bytes become a reply.

A request is joined from pieces that are each encoded once, so a step encodes only what is new.
"""

import json
import re
import zlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import httpx2

from runkeel.core.jsontext import Json, digest
from runkeel.core.limits import as_seconds
from runkeel.core.request import InputAttachment
from runkeel.core.reserve import Quote
from runkeel.core.transcript import HistoryObjection, Message, Transcript
from runkeel.definitions.model import HostedTool, Model
from runkeel.models.breaker import EndpointName
from runkeel.models.chat import ChatApi, can_send
from runkeel.models.limiters import Limiters, ThrottleKey
from runkeel.models.prices import ModelFacts
from runkeel.models.provider_errors import classify_error
from runkeel.models.quoting import PromptSize, Quoter
from runkeel.models.replies import make_usable
from runkeel.models.responses import ResponsesApi
from runkeel.models.server import Server
from runkeel.models.throttle import Throttle
from runkeel.models.wire import Api, ModelError, Prompt, Reply, bad_reply, encode

_MAX_ERROR_CHARS = 500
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


@dataclass(frozen=True, slots=True)
class Request:
    """A model call that is encoded and quoted. It lacks the output cap, which the budget sets."""

    parts: list[bytes]  # The body, up to the end of its list of messages.
    quote: Quote


class _Head(NamedTuple):
    """The start of a request's body, up to the transcript's first message."""

    content: bytes
    checksum: int


class Endpoint:
    """A model as one worker calls it, with its server, its API and its price."""

    def __init__(self, model: Model, http: httpx2.AsyncClient, limiters: Limiters) -> None:
        self.model = model
        self.facts = ModelFacts(model)
        self.quoter = Quoter(model, self.facts)
        self.timeout = as_seconds("timeout", model.timeout)
        self._server = server = Server(model, http)
        self.breaker = limiters.breaker(server.url, EndpointName(model.name, server.address))
        self._limiters = limiters
        self._heads: dict[Hashable, _Head] = {}

        api = model.api or ("responses" if server.is_openai or model.hosted_tools else "chat")
        self._api: Api = ChatApi(model) if api == "chat" else ResponsesApi(model)
        # Stored with each reply's extra fields, so that they go back only to their author. The
        # same name elsewhere is another model: it cannot decrypt this one's reasoning.
        url_without_credentials = server.url.rpartition("@")[2]
        self._author_id = digest([api, url_without_credentials, model.name])[:12]

        is_official = server.is_openai or server.is_azure
        self._is_openai_model = is_official or bool(_OPENAI_MODEL.match(model.name))
        if api == "responses":
            self._cap_field = b"max_output_tokens"
        elif is_official or _REFUSES_MAX_TOKENS.match(model.name):
            self._cap_field = b"max_completion_tokens"
        else:
            # Ollama and others silently ignore the newer name, while a refusal of this one is loud.
            self._cap_field = b"max_tokens"

    def throttle(self, tenant_key: str | None) -> Throttle:
        """Return the throttle of the rate limit that a tenant's calls count against."""
        api_key = self._server.key(tenant_key)
        return self._limiters.throttle(ThrottleKey(self._server.url, self.model.name, api_key))

    def hosted(self, dry_run: bool) -> Sequence[HostedTool]:
        """Return the hosted tools to offer. A dry run gets none that can act."""
        return [tool for tool in self.model.hosted_tools if not (dry_run and tool.may_act)]

    def request(self, prompt: Prompt, transcript: Transcript) -> Request:
        """Encode and quote a prompt, or raise `ModelError` if this API cannot carry it."""
        head = self._head(prompt)
        prefix_hash = head.checksum
        items = []
        attachments: list[InputAttachment] = []
        for message in prompt.messages:
            if message.wire is None or message.wire[0] is not self:
                message.wire = self, self._encode(message, transcript)
            items.append(message.wire[1])
            if message.attachments:
                attachments += message.attachments
            prefix_hash += message.withdrawn
        if prompt.reminder:
            items.append(self._encode(Message("user", prompt.reminder), transcript))
        listed = b",".join(items)
        size = PromptSize(
            total_bytes=len(head.content) + len(listed),
            reminder_bytes=len(items[-1]) if prompt.reminder else 0,
            prefix_hash=prefix_hash + transcript.cleared + transcript.summarised,
        )
        quote = self.quoter.quote(size, attachments, prompt.hosted)
        return Request([head.content, listed], quote)

    async def send(self, request: Request, cap: int | None, tenant_key: str | None) -> Reply:
        """Call the model once, with at most `cap` output tokens, or raise `ModelError`."""
        cap_field = self._cap_field
        end = b"]}" if cap is None else b'],"%b":%d}' % (cap_field, cap)
        body = b"".join([*request.parts, end])
        try:
            content = await self._server.post(self._api.path, body, tenant_key)
            return self._read(content, cap)
        except ModelError as error:
            if error.reason == "bad_request":
                self._read_complaint(error, cap_field)
            error.message = self._server.redact(error.message, tenant_key)[:_MAX_ERROR_CHARS]
            raise

    def _read_complaint(self, error: ModelError, cap_field: bytes) -> None:
        """Find out whether a server refused something that we can change.

        The name of the output cap is this endpoint's own affair. Parts of the history belong to
        the run, so they are only named on the error, for the core to act on.
        """
        if cap_field in _OTHER_CAP:
            complaint, other_field = _OTHER_CAP[cap_field]
            if complaint.search(error.message):
                self._cap_field = other_field
                error.reason = "adjusted"
                return
        error.objection = HistoryObjection(
            extras_by=self._author_id if _ABOUT_EXTRAS.search(error.message) else None,
            attachments=_ABOUT_ATTACHMENTS.search(error.message) is not None,
        )

    def _read(self, content: bytes, cap: int | None) -> Reply:
        body = _parse_body(content)
        reply = self._api.read_usage(body)
        try:
            if body.get("error") or body.get("object") == "error":
                raise classify_error(200, body, {})
            self._api.read_content(body, reply, cap)
            make_usable(reply)
        except (ModelError, LookupError, TypeError, AttributeError, RecursionError) as cause:
            error = cause if isinstance(cause, ModelError) else bad_reply("the reply is malformed")
            error.reply = reply
            error.billed = error.billed or reply.tokens is not None
            raise error from None
        reply.extra = {"by": self._author_id, **reply.extra} if reply.extra else None
        return reply

    def _head(self, prompt: Prompt) -> _Head:
        # Schemas and tools cannot be hashed, but they live as long as the worker.
        key = (
            prompt.instructions,
            id(prompt.output_schema),
            *map(id, prompt.tools),
            *prompt.hosted,
        )
        if key not in self._heads:
            self._heads[key] = self._encode_head(prompt)
        return self._heads[key]

    def _encode_head(self, prompt: Prompt) -> _Head:
        if prompt.output_schema:
            prompt = self._ask_for_output(prompt)
        content = encode(self._api.parameters(prompt)).removesuffix(b"}")
        content += b',"%b":[' % self._api.list_field.encode()
        for item in self._api.preamble(prompt):
            content += encode(item) + b","
        return _Head(content, zlib.crc32(self._author_id.encode() + content))

    def _ask_for_output(self, prompt: Prompt) -> Prompt:
        """Return the prompt with its output schema where this model will heed it.

        Local servers enforce a schema by a grammar. The model is not shown it, so it goes in the
        instructions too. Under it the model cannot call a tool, so beside tools it is left out.
        """
        server_enforces = self.model.native_output
        if server_enforces is None:
            server_enforces = self._is_openai_model or not prompt.tools
        if server_enforces and self._is_openai_model:
            return prompt
        schema_text = encode(prompt.output_schema).decode()
        return replace(
            prompt,
            instructions=f"{prompt.instructions}\n\n{_ANSWER_AS}{schema_text}".strip(),
            output_schema=prompt.output_schema if server_enforces else None,
        )

    def _extra(self, message: Message) -> Json:
        """Return a message's extra fields if this model wrote them. No other can read them."""
        if message.extra and message.extra.get("by") == self._author_id:
            return message.extra
        return {}

    def _encode(self, message: Message, transcript: Transcript) -> bytes:
        """Return a message's items as JSON, without the brackets around them."""
        new_attachments = message.attachments if message.index == transcript.request else None
        is_chat = isinstance(self._api, ChatApi)
        if new_attachments and is_chat and not all(map(can_send, new_attachments)):
            raise ModelError("bad_request", "Chat Completions takes a file only as a data: URL")
        return encode(self._api.items(message, self._extra(message)))[1:-1]


def _parse_body(content: bytes) -> Json:
    try:
        body = json.loads(content.decode("utf-8-sig", "replace"), strict=False)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise bad_reply("the reply is not a JSON object")
    return body
