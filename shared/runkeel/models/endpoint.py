"""One model at one address: a prompt becomes bytes, and bytes become a reply.

A request is joined from pieces that are each encoded once, so a step encodes only what is new.
"""

import codecs
import json
import uuid
import zlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import httpx2

from runkeel.core.jsontext import Json, digest
from runkeel.core.reserve import Quote
from runkeel.core.transcript import Transcript
from runkeel.definitions.model import HostedTool, Model
from runkeel.models.bills import read_bill, read_service_tier
from runkeel.models.body_secrets import without_credentials
from runkeel.models.breaker import Breaker, EndpointName
from runkeel.models.chat import ChatApi, can_send
from runkeel.models.complaints import objection_in
from runkeel.models.credentials import NO_RUN, MakeContext
from runkeel.models.history import STAND_INS, HistoryWriter
from runkeel.models.limiters import LimiterKey, Limiters
from runkeel.models.prices import ModelFacts
from runkeel.models.provider_errors import classify_error
from runkeel.models.providers.needs import CHAT_ONLY_SETTINGS, Needs, unmet_needs
from runkeel.models.providers.phrases import WANTS_RESPONSES
from runkeel.models.quoting import PromptSize, Quoter
from runkeel.models.replies import make_usable
from runkeel.models.request_forms import ApiName, HistoryRules, RequestForm
from runkeel.models.responses import ResponsesApi
from runkeel.models.server import Response, Server
from runkeel.models.streams.chat import ChatAssembler
from runkeel.models.streams.reader import Listener, StreamReader
from runkeel.models.streams.responses import ResponsesAssembler
from runkeel.models.streams.text_filter import TextFilter, UnopenedReasoning
from runkeel.models.text_calls import holds_call
from runkeel.models.throttle import Throttle
from runkeel.models.timeouts import Timeouts
from runkeel.models.wire import (
    Api,
    ModelError,
    Prompt,
    Reply,
    as_json_string_content,
    bad_reply,
    encode,
)

_MAX_ERROR_CHARS = 500
_ANSWER_AS = "Give your final answer as JSON alone, matching this JSON Schema:\n"
# Holds the place of a run's own instructions in a head that all runs share. It is never sent.
_GAP = uuid.uuid4().hex
_read_json = json.JSONDecoder(strict=False).decode


@dataclass(frozen=True, slots=True)
class Request:
    """A model call that is encoded and quoted. It lacks the output cap, which the budget sets."""

    head: bytes  # The body, up to the transcript's first message.
    listed: bytes  # The messages.
    form: RequestForm
    quote: Quote
    prompt: Prompt
    needs: Needs  # Those that it was written to meet.


class _Head(NamedTuple):
    """The start of a request's body, up to the transcript's first message."""

    content: bytes
    checksum: int
    form: RequestForm


class Endpoint:
    """A model as one worker calls it, with its server, its API and its price."""

    def __init__(self, model: Model, http: httpx2.AsyncClient, limiters: Limiters) -> None:
        self.model = model
        self.timeouts = Timeouts(model)
        self._server = server = Server(model, http)
        self._limiters = limiters
        self._name = EndpointName(model.name, server.address)
        # Every breaker that its calls can meet, with the model's own key or with a tenant's.
        self.breakers = {self.breaker(None), self.breaker("the key of any tenant")}
        self.facts = ModelFacts(model, server.url)
        self.quoter = Quoter(model, self.facts)

        self._api_name = _choose_api(model, server.needs)
        # Stored with each reply's extra fields, so that they go back only to their author. The
        # same name elsewhere is another model: it cannot decrypt this one's reasoning.
        url_without_credentials = server.url.rpartition("@")[2]
        self._author_id = digest([self._api_name, url_without_credentials, model.name])[:12]
        self._adopt_needs(server.needs)
        self._unopened_reasoning = UnopenedReasoning(server.needs.template_opens_reasoning)

    def breaker(self, tenant_key: str | None) -> Breaker:
        """Return the breaker that a tenant's calls have to pass."""
        server = self._server
        key = LimiterKey(server.url, self.model.name, server.credential_functions(tenant_key))
        return self._limiters.breaker(key, self._name)

    def throttle(self, tenant_key: str | None) -> Throttle:
        """Return the throttle of the rate limit that a tenant's calls count against."""
        account = self._server.account(tenant_key)
        return self._limiters.throttle(LimiterKey(self._server.url, self.model.name, account))

    def hosted(self, dry_run: bool) -> Sequence[HostedTool]:
        """Return the hosted tools to offer. A dry run gets none that can act."""
        return [tool for tool in self.model.hosted_tools if not (dry_run and tool.may_act)]

    def request(self, prompt: Prompt, transcript: Transcript) -> Request:
        """Encode and quote a prompt, or raise `ModelError` if this API cannot carry it."""
        head = self._head(prompt)
        history = self._history.write(prompt, plainly=transcript.withheld.plain_before > 0)
        if history.attachments and self._api_name == "chat":
            _refuse_files_by_address(prompt, transcript)
        changes = history.withdrawn + transcript.cleared + transcript.summarised
        if any(transcript.withheld):
            changes += zlib.crc32(repr(transcript.withheld).encode())
        size = PromptSize(
            total_bytes=len(head.content) + len(history.listed),
            reminder_bytes=history.reminder_bytes,
            prefix_hash=head.checksum + changes,
        )
        quote = self.quoter.quote(size, history.attachments, prompt)
        return Request(head.content, history.listed, head.form, quote, prompt, self._needs)

    async def send(
        self,
        request: Request,
        cap: int | None,
        tenant_key: str | None,
        make_context: MakeContext = NO_RUN,
        listener: Listener | None = None,
    ) -> Reply:
        """Call the model once, with at most `cap` output tokens, or raise `ModelError`.

        With a listener the reply is streamed, unless the server is known to refuse that.
        """
        reader = self._reader(request, listener) if listener and request.needs.streams else None
        ending = request.form.ending(cap, is_streamed=bool(reader))
        body = b"".join([request.head, request.listed, ending])
        try:
            response = await self._server.post(
                self._api.path, body, tenant_key, make_context, reader
            )
            reply = self._read(response, request.prompt, cap)
        except ModelError as error:
            # An error that is free when it comes first is not once the model has begun to write.
            error.billed |= reader is not None and reader.has_output
            self._read_complaint(error, request)
            error.message = self._server.redact(error.message, tenant_key)[:_MAX_ERROR_CHARS]
            raise
        if reader:
            self._unopened_reasoning.learn_from(reader.text, is_whole=reply.ending == "stop")
        return reply

    def _reader(self, request: Request, listener: Listener) -> StreamReader:
        assembler = ChatAssembler() if self._api_name == "chat" else ResponsesAssembler()
        is_expected = self._unopened_reasoning.is_expected
        text = TextFilter(listener.display, request.prompt, begins_in_reasoning=is_expected)
        return StreamReader(assembler, text, listener.on_output)

    def _adopt_needs(self, needs: Needs) -> None:
        """Write requests for a model with these needs from now on."""
        self._needs = needs
        api_type = ChatApi if self._api_name == "chat" else ResponsesApi
        self._api: Api = api_type(self.model, needs)
        self._history = HistoryWriter(self._api, needs, self._author_id)
        self._heads: dict[Hashable, _Head] = {}

    def _read_complaint(self, error: ModelError, request: Request) -> None:
        """Find out whether a server refused something that we can change.

        What the model needs of every request is this endpoint's own affair. Parts of the history
        belong to the run, so they are only named on the error, for the core to act on.
        """
        is_refused = error.reason == "bad_request"
        if is_refused and self.quoter.stop_asking_for_tier(request.quote, error.message):
            error.reason = "adjusted"
        elif is_refused and (unmet := unmet_needs(error.message, request.needs)):
            self._adopt_needs(replace(self._needs, **unmet))
            error.reason = "adjusted"
        elif is_refused and self._api_name == "chat" and WANTS_RESPONSES.search(error.message):
            error.message = f"give it Model(api='responses'): {error.message}"
        else:
            error.objection = objection_in(error, self._author_id)

    def _read(self, response: Response, prompt: Prompt, cap: int | None) -> Reply:
        body = _parse_body(response.content)
        reply = self._api.read_usage(body)
        reply.bill = read_bill(body, response.headers)
        reply.service_tier = read_service_tier(body)
        try:
            if body.get("error") or body.get("object") == "error":
                raise classify_error(200, body, {})
            self._api.read_content(body, reply, prompt, cap)
            make_usable(reply)
            if reply.ending == "stop" and not reply.calls:
                _refuse_what_is_no_answer(reply.text, prompt)
        except (ModelError, LookupError, TypeError, AttributeError, RecursionError) as cause:
            error = cause if isinstance(cause, ModelError) else bad_reply("the reply is malformed")
            if response.issued:
                error.message = response.issued.redact(error.message)
            error.reply = reply
            error.billed = error.billed or reply.tokens is not None or reply.bill is not None
            raise error from None
        reply.extra = {"by": self._author_id, **reply.extra} if reply.extra else None
        return reply

    def _head(self, prompt: Prompt) -> _Head:
        if prompt.own_instructions:
            # Such text is not kept here. There is no end to it, and it has to go with its run.
            with_gap = _GAP + prompt.instructions.removeprefix(prompt.own_instructions)
            shared = self._head(replace(prompt, instructions=with_gap, own_instructions=""))
            text = as_json_string_content(prompt.own_instructions)
            return self._with_checksum(shared.content.replace(_GAP.encode(), text), shared.form)
        # Schemas and tools cannot be hashed, but they live as long as the worker.
        key = (
            prompt.instructions,
            prompt.service_tier,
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
        parameters = self._api.parameters(prompt)
        content = self._open_body(parameters, prompt)
        harmless = self._open_body(without_credentials(parameters, self.model.settings), prompt)
        storable = self._server.without_key(harmless.decode())
        form = RequestForm(
            api=self._api_name,
            head=storable.split(_GAP),
            hides_credentials=storable != content.decode(),
            author_id=self._author_id,
            history=HistoryRules.of(self._needs, offers_tools=bool(prompt.tools)),
            cap_field=self._api.cap_field,
            asks_for_stream_usage=self._api_name == "chat" and self._needs.stream_options,
        )
        return self._with_checksum(content, form)

    def _open_body(self, parameters: Json, prompt: Prompt) -> bytes:
        content = encode(parameters).removesuffix(b"}")
        content += b',"%b":[' % self._api.list_field.encode()
        for item in self._api.preamble(prompt):
            content += encode(item) + b","
        return content

    def _with_checksum(self, content: bytes, form: RequestForm) -> _Head:
        # Needs that were learned from a complaint can change how earlier messages are written.
        learned = "" if self._needs == self._server.needs else repr(self._needs)
        return _Head(content, zlib.crc32((self._author_id + learned).encode() + content), form)

    def _ask_for_output(self, prompt: Prompt) -> Prompt:
        """Return the prompt with its output schema where this model will heed it.

        Local servers enforce a schema by a grammar. The model is not shown it, so it goes in the
        instructions too. Under it the model cannot call a tool, so beside tools it is left out.
        """
        is_shown = self._needs.sees_output_schema and self._needs.output_format == "json_schema"
        server_enforces = self.model.native_output
        if server_enforces is None:
            server_enforces = is_shown or not prompt.tools
        if server_enforces and is_shown:
            return prompt
        schema_text = encode(prompt.output_schema).decode()
        return replace(
            prompt,
            instructions=f"{prompt.instructions}\n\n{_ANSWER_AS}{schema_text}".strip(),
            output_schema=prompt.output_schema if server_enforces else None,
        )


def _choose_api(model: Model, needs: Needs) -> ApiName:
    if model.api is not None:
        return model.api
    can_move = needs.prefers_responses and not CHAT_ONLY_SETTINGS & model.settings.keys()
    return "responses" if model.hosted_tools or can_move else needs.api


def _refuse_files_by_address(prompt: Prompt, transcript: Transcript) -> None:
    """Raise `ModelError` for such a file in the run's own input. An older one is only left out."""
    own = (message for message in prompt.messages if message.index == transcript.request)
    if not all(can_send(each) for message in own for each in message.attachments or ()):
        raise ModelError("bad_request", "Chat Completions takes a file only as a data: URL")


def _refuse_what_is_no_answer(text: str, prompt: Prompt) -> None:
    if text.strip() in STAND_INS:
        raise bad_reply("the reply only copies a placeholder from the history")
    if holds_call(text, prompt):
        raise bad_reply("the server left a tool call as text: check its tool-call parser")


def _parse_body(content: bytes) -> Json:
    try:
        body = _read_json(content.removeprefix(codecs.BOM_UTF8).decode("utf-8", "replace"))
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise bad_reply("the reply is not a JSON object")
    return body
