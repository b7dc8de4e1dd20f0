"""What each provider, server and family of models needs in a request.

A row of the table applies by the server's address, by the model's name, or by both. A gateway may
hide a model behind a name of its own, so a row can also be adopted when the server complains in
that provider's words.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from runkeel.core.jsontext import Json
from runkeel.models.providers.phrases import any_of

DEFAULT_URL = "https://api.openai.com/v1"

# The most that an output's schema may have in OpenAI's strict mode.
STRICT_MODE_LIMITS = {"depth": 10, "properties": 5000, "enum": 1000}

# Parameters of Chat Completions that Responses refuses.
CHAT_ONLY_SETTINGS = frozenset(
    {"seed", "stop", "logit_bias", "logprobs", "frequency_penalty", "presence_penalty"}
    | {"reasoning_effort", "response_format", "verbosity", "prediction", "modalities", "audio"}
    | {"data_sources"}
)


@dataclass(frozen=True, kw_only=True)
class Needs:
    """How to write a request for one model at one address. The defaults suit any local server."""

    key: bool = False  # Whether every call is known to need an API key.
    api: Literal["chat", "responses"] = "chat"
    # For a model that takes tools only on Responses, unless its settings are for the other API.
    prefers_responses: bool = False
    # On Chat Completions. Ollama and others silently ignore the newer name, while a refusal of
    # this one is loud.
    cap_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"

    streams: bool = True  # Otherwise a streamed run gets each reply's text in one piece.
    stream_options: bool = True  # Most servers state a stream's usage only if these ask for it.
    # The chat template writes the tag that opens the reasoning, so the reply has only the other.
    template_opens_reasoning: bool = False

    # Whether the model is shown the output's schema, and can call tools while it is enforced.
    sees_output_schema: bool = False
    output_format: Literal["json_schema", "json_object"] = "json_schema"
    schema_subset: bool = False  # As `models/schema_subset.py` writes it.
    anchored_patterns: bool = True  # llama.cpp refuses a pattern without `^` and `$`.
    parameter_name: str = r"(?s).*"  # What the names of a tool's parameters must match.

    call_id: str = r"[\w.:-]{1,40}"  # What the id of an earlier call must match.
    alternating_roles: bool = False  # A user's message may follow only the model's own.
    text_beside_calls: bool = True
    calls_need_tools: bool = False  # Earlier calls are refused in a request that offers no tool.
    # Given the id of a reply's first call or None, returns the extra fields that the reply must
    # carry even if another model wrote it.
    stand_in_extra: Callable[[str | None], Json] | None = field(default=None, repr=False)


@dataclass(frozen=True, kw_only=True)
class Row:
    """Some needs, and how to know that a model has them.

    Args:
        address: Matches the start of the server's address, from its host on.
        model: Is found in the model's name.
        complaint: Is found in the error with which the server refuses a request without them.
    """

    needs: Mapping[str, Any]
    address: str | None = None
    model: str | None = None
    complaint: re.Pattern[str] | None = None

    def applies_to(self, address: str, model: str) -> bool:
        if self.address is None and self.model is None:
            return False
        at_address = self.address is None or re.match(self.address, address)
        return bool(at_address and (self.model is None or re.search(self.model, model, re.I)))


# Google documents this value for a call that another model made.
_NO_SIGNATURE = "skip_thought_signature_validator"


def _gemini_signature(first_call_id: str | None) -> Json:
    signature = {"extra_content": {"google": {"thought_signature": _NO_SIGNATURE}}}
    return {"calls": {"0": signature}} if first_call_id else {}


def _openrouter_signature(first_call_id: str | None) -> Json:
    detail = {"type": "reasoning.encrypted", "format": "google-gemini-v1", "index": 0}
    details = [detail | {"id": first_call_id, "data": _NO_SIGNATURE}]
    return {"message": {"reasoning_details": details}} if first_call_id else {}


def _deepseek_reasoning(_: str | None) -> Json:
    return {"message": {"reasoning_content": " "}}  # An empty one counts as missing.


# By the names under which the forms of requests are stored, which never change.
STAND_IN_EXTRAS: dict[str, Callable[[str | None], Json]] = {
    "gemini": _gemini_signature,
    "openrouter": _openrouter_signature,
    "deepseek": _deepseek_reasoning,
}

_OPENAI = r"([\w-]+\.)*api\.openai\.com/"
_AZURE = r"[\w.-]+\.(openai|cognitiveservices)\.azure\.com/"
_AZURE_FOUNDRY = r"[\w.-]+\.services\.ai\.azure\.com/"  # It also serves other makers' models.
_GPT = r"(^|/)(gpt-\d|o\d)"
_GEMINI_3 = r"gemini-(?![12]\.)"

_LIKE_OPENAI = {"sees_output_schema": True, "anchored_patterns": False}
_NEWER_CAP = {"cap_field": "max_completion_tokens"}
_LIKE_MISTRAL = {"call_id": r"[A-Za-z0-9]{9}", "alternating_roles": True}
_LIKE_CLAUDE = {"call_id": r"[\w-]{1,40}", "parameter_name": r"[\w.-]{1,64}"}
_LIKE_DEEPSEEK = {"stand_in_extra": _deepseek_reasoning, "output_format": "json_object"}

# Where two rows that apply state the same need, the later one decides.
TABLE = (
    # OpenAI and Azure
    Row(address=_OPENAI, needs={"key": True, "api": "responses"} | _LIKE_OPENAI | _NEWER_CAP),
    Row(address=_AZURE, needs=_LIKE_OPENAI | _NEWER_CAP),
    Row(model=_GPT, needs=_LIKE_OPENAI),
    Row(
        model=r"(^|/)(gpt-[5-9]|o\d)",
        complaint=any_of(r"use .?max_completion_tokens"),
        needs=_NEWER_CAP,
    ),
    Row(
        complaint=any_of(r"(unrecognized|unsupported|unknown|extra).{0,60}max_completion_tokens"),
        needs={"cap_field": "max_tokens"},
    ),
    Row(
        address=f"({_AZURE}|{_AZURE_FOUNDRY})(.*/)?openai/v1/",
        model=r"^gpt-(5\.([4-9]|\d\d)|[6-9])",
        needs={"prefers_responses": True},
    ),
    # Anthropic, also on Bedrock and Vertex
    Row(
        model=r"claude",
        complaint=any_of(r"tool_?use(\.|_)?id.{0,80}pattern", r"property keys should match"),
        needs=_LIKE_CLAUDE,
    ),
    Row(
        model=r"bedrock|(^|[/.])(anthropic|amazon|meta|mistral)\.",
        complaint=any_of(r"toolConfig field must be defined|tool calling without .?tools="),
        needs={"calls_need_tools": True},
    ),
    # Google
    Row(
        model=r"gemini",
        complaint=any_of(
            r"function_?declarations?\b",
            # llama.cpp cannot make a grammar of every schema, nor Ollama read every one.
            r"JSON schema conversion failed|failed to parse grammar|cannot unmarshal.{0,80}\.tools",
        ),
        needs={"schema_subset": True},
    ),
    Row(
        model=_GEMINI_3,
        complaint=any_of(r"missing a .?thought_signature"),
        needs={"stand_in_extra": _gemini_signature},
    ),
    Row(
        address=r"openrouter\.ai/",
        model=_GEMINI_3,
        needs={"stand_in_extra": _openrouter_signature},
    ),
    Row(model=r"gemma", needs={"alternating_roles": True}),
    # Mistral, also on vLLM and llama.cpp
    Row(address=r"(api|codestral)\.mistral\.ai/", needs=_LIKE_MISTRAL),
    Row(
        model=r"(mis|mix|minis|magis|codes|devs|pix)tral",
        complaint=any_of(
            r"with a length of 9|tool call IDs should be",
            r"unexpected role 'user' after|roles must alternate|successive user or assistant",
        ),
        needs=_LIKE_MISTRAL,
    ),
    Row(
        model=r"mistral-(7b|nemo)|mixtral",
        complaint=any_of(r"either content or tool_calls, but not both"),
        needs={"text_beside_calls": False},
    ),
    # DeepSeek. Other hosts of its older open models refuse `reasoning_content`.
    Row(address=r"api\.deepseek\.com/", needs=_LIKE_DEEPSEEK),
    Row(model=r"deepseek-(chat|reasoner|flash|pro|v[4-9])", needs=_LIKE_DEEPSEEK),
    Row(
        complaint=any_of(
            r"reasoning_content.{0,40}(passed back|missing)|missing .?reasoning_content"
        ),
        needs={"stand_in_extra": _deepseek_reasoning},
    ),
    Row(
        complaint=any_of(
            r"response_format type is unavailable",
            r"json_schema.{0,20} is not supported|not support (response format )?.?json_schema",
        ),
        needs={"output_format": "json_object"},
    ),
    # Streams. Mistral states the usage unasked.
    Row(
        address=r"(api|codestral)\.mistral\.ai/",
        complaint=any_of(r"stream_options|include_usage"),
        needs={"stream_options": False},
    ),
    Row(
        complaint=any_of(
            r"must be verified to stream",  # OpenAI
            r"(?<!non-)\bstream(ing)?\b.{0,40}(not|n't) (supported|support true|allowed)",
            r"(not|n't) support.{0,30}(?<!non-)\bstream(ing)?\b",
        ),
        needs={"streams": False},
    ),
    Row(model=r"deepseek-r1|qwq|qwen3.*thinking", needs={"template_opens_reasoning": True}),
)


def needs_of(host: str, path: str, model: str) -> Needs:
    """Return what the table says of a model at an address."""
    needs = Needs()
    for row in TABLE:
        if row.applies_to(f"{host}{path.rstrip('/')}/", model):
            needs = replace(needs, **row.needs)
    return needs


def unmet_needs(complaint: str, met: Needs) -> Mapping[str, Any]:
    """Return the needs that a server's error asks for and that a request did not meet."""
    for row in TABLE:
        is_asked_for = row.complaint is not None and row.complaint.search(complaint)
        if is_asked_for and replace(met, **row.needs) != met:
            return row.needs
    return {}
