"""Servers that refuse what the real providers refuse, in their words.

The rules come from each provider's documentation, its published validator or reports of its
errors. This module imports none of runkeel's own knowledge of providers, so that a mistake there
cannot hide one here. `ScriptedModel` adds the rules that all share: each call has an id of its own,
an object of arguments and a result.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from jsonschema import Draft7Validator, Draft202012Validator

from runkeel import Model, Price
from runkeel.testing import Reply
from tests.integration.models.strict_rules import (
    anthropics_parameter_names,
    arrays_have_items,
    calls_come_with_tools,
    calls_follow_the_caller,
    calls_of_this_turn_are_signed,
    ends_with_the_caller,
    googles_signature,
    ids_match,
    is_geminis_schema,
    is_strict,
    makes_a_grammar,
    no_empty_text,
    no_json_schema,
    no_user_after_a_result,
    only_openais_fields,
    openrouters_signature,
    patterns_compile,
    plain_object_at_the_root,
    reasoning_comes_back,
    references_resolve,
    roles_alternate,
    schemas_in,
    text_or_calls,
    valid_in,
)


@dataclass(frozen=True, kw_only=True)
class StrictServer:
    """A provider: where it is, what it refuses, and what its own replies look like."""

    model: str
    address: str
    api: str = "chat"
    history_rules: tuple[Callable, ...] = ()
    schema_rules: tuple[Callable, ...] = ()
    ignores_output_format: bool = False
    call_id: str = "call_{:024}"
    # What it adds to a reply's message, given the id of the first call if there is one.
    own_fields: Callable = lambda _: {}
    own_call_fields: dict = field(default_factory=dict)

    def definition(self, **options):
        """Return the `Model` that calls it. `Harness` answers for it, and nothing is sent there."""
        given = {"name": self.model, "base_url": self.address, "api": self.api} | options
        return Model(price=Price(input=1, output=1), **given)

    def check(self, asked):
        for rule in self.history_rules:
            rule(asked)
        self.check_schemas(asked.body)

    def check_schemas(self, body):
        if self.ignores_output_format:
            body = {"tools": body.get("tools", ())}
        for schema, strict in schemas_in(body):
            for rule in (*self.schema_rules, *([is_strict] if strict else [])):
                rule(schema)

    def reply(self, text, calls, serial):
        """Return a reply as this provider writes it. `serial` makes the ids of its calls."""
        if self.api == "responses":
            return Reply(text=text, calls=calls, reasoning="own")
        tool_calls = [
            {
                "id": self.call_id.format(next(serial)),
                "type": "function",
                "function": {"name": call.tool, "arguments": call.text},
            }
            for call in calls
        ]
        message = {"role": "assistant", "content": text}
        message |= self.own_fields(tool_calls[0]["id"] if calls else None)
        if calls:
            message["tool_calls"] = [tool_calls[0] | self.own_call_fields, *tool_calls[1:]]
        choice = {"message": message, "finish_reason": "tool_calls" if calls else "stop"}
        usage = {"prompt_tokens": 100, "completion_tokens": 10}
        return Reply(body=json.dumps({"choices": [choice], "usage": usage}).encode())


_OPENAI_SCHEMAS = (
    *(valid_in(Draft202012Validator), plain_object_at_the_root, references_resolve),
    *(arrays_have_items, patterns_compile),
)
_OPENAI = (only_openais_fields, ids_match(r".{1,40}", "Invalid 'tool_calls[0].id': {}"))
_CLAUDE = (
    no_empty_text,
    ends_with_the_caller,
    ids_match(r"[a-zA-Z0-9_-]+", "messages.1.content.0.tool_use.id: String should match pattern"),
)
_CLAUDE_SCHEMAS = (
    *(valid_in(Draft202012Validator), plain_object_at_the_root),
    anthropics_parameter_names,
)
_MISTRAL = (
    *(only_openais_fields, no_user_after_a_result, ends_with_the_caller),
    ids_match(
        r"[a-zA-Z0-9]{9}", "Tool call id was {} but must be a-z, A-Z, 0-9, with a length of 9."
    ),
)
_GEMINI = (no_empty_text, calls_follow_the_caller, ends_with_the_caller)
_GRAMMAR = (makes_a_grammar, references_resolve)

SERVERS = (
    StrictServer(
        model="gpt-5.4",
        address="https://api.openai.com/v1",
        api="responses",
        schema_rules=_OPENAI_SCHEMAS,
    ),
    StrictServer(
        model="gpt-4.1",
        address="https://mine.openai.azure.com/openai/v1",
        history_rules=_OPENAI,
        schema_rules=_OPENAI_SCHEMAS,
    ),
    StrictServer(
        model="claude-sonnet-4-6",
        address="https://api.anthropic.com/v1",
        history_rules=_CLAUDE,
        schema_rules=_CLAUDE_SCHEMAS,
        ignores_output_format=True,
        call_id="toolu_{:024}",
    ),
    StrictServer(
        model="bedrock/us.anthropic.claude-sonnet-4-6",
        address="http://127.0.0.1:4000/v1",
        history_rules=(*_CLAUDE, calls_come_with_tools),
        schema_rules=_CLAUDE_SCHEMAS,
        ignores_output_format=True,
        call_id="tooluse_{:022}",
    ),
    StrictServer(
        model="gemini-3-flash-preview",
        address="https://generativelanguage.googleapis.com/v1beta/openai",
        history_rules=(*_GEMINI, calls_of_this_turn_are_signed(googles_signature)),
        schema_rules=(is_geminis_schema,),
        call_id="function-call-{}",
        own_call_fields={"extra_content": {"google": {"thought_signature": "own"}}},
    ),
    StrictServer(
        model="google/gemini-3.1-pro-preview",
        address="https://openrouter.ai/api/v1",
        history_rules=(*_GEMINI, calls_of_this_turn_are_signed(openrouters_signature)),
        schema_rules=(is_geminis_schema,),
        call_id="tool_{}",
        own_fields=lambda first_id: {"reasoning_details": [{"id": first_id, "data": "own"}]},
    ),
    StrictServer(
        model="mistral-small-latest",
        address="https://api.mistral.ai/v1",
        history_rules=_MISTRAL,
        schema_rules=(valid_in(Draft7Validator),),
        call_id="m{:08}",
    ),
    StrictServer(
        model="deepseek-v4-flash",
        address="https://api.deepseek.com",
        history_rules=(reasoning_comes_back, no_json_schema),
        schema_rules=(valid_in(Draft202012Validator), plain_object_at_the_root),
        own_fields=lambda _: {"reasoning_content": "Hm."},
    ),
    StrictServer(  # On vLLM.
        model="mistralai/Mistral-Nemo-Instruct-2407",
        address="http://127.0.0.1:8000/v1",
        history_rules=(*_MISTRAL, roles_alternate, text_or_calls),
        schema_rules=(valid_in(Draft7Validator),),
        call_id="v{:08}",
    ),
    StrictServer(  # On llama.cpp.
        model="gemma-3-12b-it",
        address="http://127.0.0.1:8080/v1",
        history_rules=(roles_alternate, ends_with_the_caller),
        schema_rules=_GRAMMAR,
        call_id="",
    ),
    StrictServer(  # On Ollama. Its ids are Kimi's, which other providers refuse.
        model="kimi-k2",
        address="http://127.0.0.1:11434/v1",
        schema_rules=_GRAMMAR,
        call_id="functions.look:{}",
        own_fields=lambda _: {"reasoning": "Hm."},
    ),
)
