"""One model at one address: requests as bytes, sent through the openai client."""

import os
import re
import zlib
from dataclasses import dataclass
from typing import Any

import httpx2
import openai

from runkeel.core.jsontext import parse
from runkeel.core.limits import as_seconds
from runkeel.core.reserve import Quote
from runkeel.core.transcript import Message, Transcript
from runkeel.definitions.model import Model
from runkeel.models.chat import Chat
from runkeel.models.faults import fault_of
from runkeel.models.prices import Listing
from runkeel.models.throttle import Throttle, Throttles
from runkeel.models.wire import Api, Fault, Prompt, Reply, encode

MAX_CALLS_IN_REPLY = 128
_WIRE_ID = re.compile(r"[\w.:-]{1,64}", re.ASCII)
_NOT_IN_NAME = re.compile(r"[^\w-]", re.ASCII)


@dataclass(frozen=True, slots=True)
class Request:
    parts: list[bytes]  # The body, up to the end of its list of messages.
    quote: Quote


def http_client() -> httpx2.AsyncClient:
    """Shared by all models. The worker's own concurrency is the only bound on connections."""
    return openai.DefaultAioHttpClient(limits=httpx2.Limits(max_connections=None))


class Endpoint:
    def __init__(self, model: Model, http: httpx2.AsyncClient, throttles: Throttles) -> None:
        self.model = model
        self.listing = Listing(model)
        self.timeout = as_seconds("timeout", model.timeout)
        self._api: Api = Chat(model)
        self._client = openai.AsyncOpenAI(
            base_url=model.base_url,
            # A local server needs no key, and the client refuses to start without one.
            api_key=model.api_key or os.environ.get("OPENAI_API_KEY") or "no-key-was-set",
            default_headers=dict(model.headers),
            max_retries=0,  # Its retries would be billed and not counted.
            timeout=None,
            http_client=http,
        )
        self._throttles = throttles
        self._heads: dict[Any, tuple[bytes, int]] = {}

    def throttle(self, tenant_key: str | None) -> Throttle:
        return self._throttles[
            self.model.base_url, self.model.name, self.model.api_key or tenant_key
        ]

    def request(self, prompt: Prompt, transcript: Transcript) -> Request:
        head, shape = self._head(prompt)
        items = [self._encoded(message) for message in prompt.messages]
        reminder = self._encoded(Message("user", prompt.reminder)) if prompt.reminder else b""
        listed = b",".join([*items, reminder] if reminder else items)
        quote = Quote(
            model=self.model.name,
            tariff=self.listing.tariff,
            size=len(head) + len(listed),
            shape=shape + transcript.cleared + transcript.summarised,
            changing=len(reminder),
            output_cap=self.model.max_output_tokens,
        )
        return Request([head, listed], quote)

    async def send(self, request: Request, cap: int | None, tenant_key: str | None) -> Reply:
        end = b"]}" if cap is None else b'],"%b":%d}' % (self._api.cap_field.encode(), cap)
        options: openai.RequestOptions = {}
        if tenant_key and not self.model.api_key:
            options["headers"] = {"Authorization": f"Bearer {tenant_key}"}
        try:
            return self._read(await self._post(b"".join([*request.parts, end]), options))
        except Fault as fault:
            for secret in (self._client.api_key, tenant_key, *self.model.headers.values()):
                if secret and len(secret) >= 8:
                    fault.message = fault.message.replace(secret, "[secret]")
            fault.message = fault.message[:500]
            raise

    async def _post(self, body: bytes, options: openai.RequestOptions) -> bytes:
        try:
            response = await self._client.post(
                self._api.path, cast_to=httpx2.Response, content=body, options=options
            )
        except openai.APIStatusError as error:
            raise fault_of(error.status_code, error.body, error.response.headers) from None
        except Exception as error:
            # The transport's errors do not all come wrapped, and their text can hold the URL.
            cause = error.__cause__ or error
            reached = not _never_connected(cause)
            problem = f"the connection failed ({type(cause).__name__})"
            raise Fault("connection", problem, billed=reached) from None
        return response.content

    def _read(self, content: bytes) -> Reply:
        try:
            body = parse(content.decode("utf-8", "replace"))
        except ValueError:
            body = None
        if not isinstance(body, dict):
            raise Fault("bad_reply", "the reply is not a JSON object", billed=True)
        if body.get("error"):
            raise fault_of(200, body["error"], {})
        reply = self._api.read(body)
        if len(reply.calls) > MAX_CALLS_IN_REPLY:
            problem = f"the reply has over {MAX_CALLS_IN_REPLY} tool calls"
            raise Fault("bad_reply", problem, billed=True, tokens=reply.tokens)
        if reply.ending == "stop" and not reply.calls and not reply.text.strip():
            raise Fault("bad_reply", "the reply is empty", billed=True, tokens=reply.tokens)
        return reply

    def _head(self, prompt: Prompt) -> tuple[bytes, int]:
        key = (
            prompt.instructions,
            id(prompt.output_schema),
            prompt.dry_run,
            *map(id, prompt.tools),
        )
        if key not in self._heads:
            head = encode(self._api.parameters(prompt))[:-1]
            head += b',"%b":[' % self._api.list_field.encode()
            head += b"".join(encode(item) + b"," for item in self._api.preamble(prompt))
            self._heads[key] = head, zlib.crc32(head)
        return self._heads[key]

    def _encoded(self, message: Message) -> bytes:
        if message.wire is None or message.wire[0] is not self:
            message.wire = self, encode(self._api.items(message))[1:-1]
        return message.wire[1]


def _never_connected(error: BaseException | None) -> bool:
    while error is not None:
        if isinstance(error, ConnectionRefusedError) or "ClientConnector" in type(error).__name__:
            return True
        error = error.__cause__
    return False


def sendable_calls(reply: Reply, transcript: Transcript) -> list[tuple[str, str, str]]:
    """Calls with ids and names that a server will take back, whatever this one made up."""
    calls: list[tuple[str, str, str]] = []
    for position, (wire_id, name, text) in enumerate(reply.calls):
        taken = wire_id in transcript.wire_ids or any(wire_id == other[0] for other in calls)
        if taken or not _WIRE_ID.fullmatch(wire_id):
            # Nine letters and digits is the one form that every server accepts.
            wire_id = f"r{transcript.end:06x}{position:02x}"
        calls.append((wire_id, _NOT_IN_NAME.sub("_", name.strip())[:64] or "unnamed", text))
    return calls
