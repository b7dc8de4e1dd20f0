"""Lenient readers for the parts of a reply, shared by both APIs.

Real servers depart from the API in many ways. A departure is accepted where its meaning is plain,
and refused where it is not.
"""

import json
import re
from contextlib import suppress
from typing import Any

from runkeel.core.jsontext import Json, dumps, parse
from runkeel.core.transcript import Transcript
from runkeel.models.wire import Reply, ReplyCall, TokenCounts, bad_reply

MAX_CALLS_IN_REPLY = 128

_MAX_NAME_CHARS = 64
# OpenAI's Chat Completions takes back no longer id, and any model may fall back to it.
_WIRE_ID = re.compile(r"[\w.:-]{1,40}", re.ASCII)
_NOT_IN_NAME = re.compile(r"[^\w-]", re.ASCII)


def as_object(value: Any) -> Json:
    """Return the value if it is a JSON object, and otherwise an empty one."""
    return value if isinstance(value, dict) else {}


def other_fields(value: Json, leave_out: tuple[str, ...]) -> Json:
    """Return an object without the named fields, and without those that are null."""
    return {
        name: item for name, item in value.items() if name not in leave_out and item is not None
    }


def read_text(content: Any) -> str:
    """Return a message's text, whether it came as a string, as a list of parts or not at all."""
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list):
        raise bad_reply("the reply's content is not text")
    pieces = []
    for part in content:
        if isinstance(part, str):
            pieces.append(part)
        elif part.get("type", "text") in ("text", "output_text"):
            pieces.append(part["text"])
    return "".join(pieces)


def read_call(wire_id: Any, function: Json) -> ReplyCall:
    return ReplyCall(
        wire_id=wire_id if isinstance(wire_id, str) else "",
        tool=_read_tool_name(function.get("name")),
        arguments=_read_arguments(function.get("arguments")),
    )


def _read_tool_name(name: Any) -> str:
    if not isinstance(name, str):
        return "unnamed"
    # Some templates leak into the name, as in "functions.search<|channel|>commentary".
    name = name.partition("<|")[0].strip().removeprefix("functions.")
    return _NOT_IN_NAME.sub("_", name[:_MAX_NAME_CHARS]) or "unnamed"


def _read_arguments(arguments: Any) -> str:
    if isinstance(arguments, str) and arguments.startswith('"'):
        with suppress(ValueError):  # Encoded twice.
            arguments = json.loads(arguments)
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return "{}" if text.strip() in ("", "null") else text


def read_count(value: Any) -> int | None:
    """Return a count, if the server gave a believable one."""
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 10**9:
        return int(value)
    return None


def read_tokens(usage: Any) -> TokenCounts | None:
    """Return the usage, if it makes sense. Gateways use either API's names on either API."""
    usage = as_object(usage)
    input_tokens = read_count(usage.get("prompt_tokens")) or read_count(usage.get("input_tokens"))
    if not input_tokens:
        return None
    total_tokens = read_count(usage.get("total_tokens")) or 0
    output_counts = (
        read_count(usage.get("completion_tokens")),
        read_count(usage.get("output_tokens")),
        # Some leave reasoning out of the output count, and bill it all the same.
        read_count(total_tokens - input_tokens),
    )
    output_tokens = max((count for count in output_counts if count is not None), default=None)
    if output_tokens is None:
        return None
    details = as_object(usage.get("prompt_tokens_details") or usage.get("input_tokens_details"))
    cached = min(read_count(details.get("cached_tokens")) or 0, input_tokens)
    written = details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens")
    return TokenCounts(
        input=input_tokens,
        output=output_tokens,
        cached=cached,
        cache_write=min(read_count(written) or 0, input_tokens - cached),
    )


def fills_output_cap(reply: Reply, cap: int | None) -> bool:
    """Return whether a reply used its whole cap: the only sign of a cut, on some servers."""
    return cap is not None and reply.tokens is not None and reply.tokens.output >= cap


def make_usable(reply: Reply) -> None:
    """Make a reply safe to act on and to store, or raise `ModelError`."""
    if reply.ending == "refusal":
        reply.text = reply.text or "its content filter stopped the reply"
        reply.calls = []
        reply.extra = None
    if reply.text.isspace():
        reply.text = ""
    if len(reply.calls) > MAX_CALLS_IN_REPLY:
        raise bad_reply(f"the reply has over {MAX_CALLS_IN_REPLY} tool calls")
    if reply.ending == "stop" and not reply.calls and not reply.text:
        raise bad_reply("the reply is empty, or holds only reasoning")
    if reply.ending == "length" and reply.calls and reply.calls[-1].arguments == "{}":
        # The call was cut off before its arguments. Broken JSON keeps it from running with the
        # defaults.
        reply.calls[-1] = reply.calls[-1]._replace(arguments="{")
    if reply.extra and not _can_be_stored(reply.extra):
        reply.extra = None


def _can_be_stored(value: Json) -> bool:
    try:
        parse(dumps(value))
    except (ValueError, RecursionError):
        return False
    return True


def sendable_calls(reply: Reply, transcript: Transcript) -> list[ReplyCall]:
    """Return the reply's calls, with a new id for any whose own a server would not take back."""
    calls: list[ReplyCall] = []
    used: set[str] = set()
    serial = transcript.end * 256  # Each message has a range of its own.
    for call in reply.calls:
        wire_id = call.wire_id
        while wire_id in transcript.wire_ids or wire_id in used or not _WIRE_ID.fullmatch(wire_id):
            # Nine letters and digits is the one form that every server accepts.
            wire_id = f"r{serial:08x}"
            serial += 1
        used.add(wire_id)
        calls.append(ReplyCall(wire_id, call.tool, call.arguments))
    return calls
