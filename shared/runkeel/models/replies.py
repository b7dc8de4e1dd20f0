"""Reading what servers really send: accepted where the meaning is plain, refused where not."""

import json
import re
from contextlib import suppress
from typing import Any

from runkeel.core.jsontext import Json, dumps, parse
from runkeel.core.transcript import Transcript
from runkeel.models.wire import Reply, Tokens, bad_reply

MAX_CALLS_IN_REPLY = 128

# OpenAI's Chat Completions takes back no longer id, and any model may fall back to it.
_WIRE_ID = re.compile(r"[\w.:-]{1,40}", re.ASCII)
_NOT_IN_NAME = re.compile(r"[^\w-]", re.ASCII)
_THOUGHT = re.compile(r"\s*<think>.*?(?:</think>\s*|\Z)", re.DOTALL)
_UNPARSED_CALL = re.compile(r"\s*(?:<tool_call>|\[TOOL_CALLS\]|<function=)")


def as_object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def rest(value: Json, taken: tuple[str, ...]) -> Json:
    return {name: item for name, item in value.items() if name not in taken and item is not None}


def text_of(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list):
        raise bad_reply("the reply's content is not text")
    return "".join(
        part if isinstance(part, str) else part["text"]
        for part in content
        if isinstance(part, str) or part.get("type", "text") in ("text", "output_text")
    )


def split_thought(text: str) -> tuple[str, str]:
    """A server with no reasoning parser leaves the model's thinking in front of its answer."""
    thought = _THOUGHT.match(text)
    return (thought[0], text[thought.end() :]) if thought else ("", text)


def call_of(wire_id: Any, function: Json) -> tuple[str, str, str]:
    name, arguments = function.get("name"), function.get("arguments")
    if isinstance(arguments, str) and arguments.startswith('"'):
        with suppress(ValueError):  # Encoded twice.
            arguments = json.loads(arguments)
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    # Some templates leak into the name, as in "functions.search<|channel|>commentary".
    name = name.partition("<|")[0].strip() if isinstance(name, str) else ""
    name = _NOT_IN_NAME.sub("_", name.removeprefix("functions.")[:64]) or "unnamed"
    text = "{}" if text.strip() in ("", "null") else text
    return wire_id if isinstance(wire_id, str) else "", name, text


def count(value: Any) -> int | None:
    """A count, if the server gave a believable one."""
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 10**9:
        return int(value)
    return None


def tokens_of(usage: Any) -> Tokens | None:
    """Gateways use either API's names on either API."""
    usage = as_object(usage)
    given = count(usage.get("prompt_tokens")) or count(usage.get("input_tokens")) or 0
    counts = [count(usage.get("completion_tokens")), count(usage.get("output_tokens"))]
    # Some leave reasoning out of the output count, and bill it all the same.
    counts.append(count((count(usage.get("total_tokens")) or 0) - given))
    made = max((each for each in counts if each is not None), default=None)
    if not given or made is None:
        return None
    details = as_object(usage.get("prompt_tokens_details") or usage.get("input_tokens_details"))
    written = count(details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens"))
    cached = min(count(details.get("cached_tokens")) or 0, given)
    return Tokens(given, made, cached, min(written or 0, given - cached))


def reached(cap: int | None, reply: Reply) -> bool:
    """The one sign of a cut, from a server that does not say how a reply ended."""
    return cap is not None and reply.tokens is not None and reply.tokens.output >= cap


def vet(reply: Reply) -> None:
    """Leave the reply fit to act on and to store, or raise `Fault`."""
    if reply.ending == "refusal":
        reply.text = reply.text or "its content filter stopped the reply"
        reply.calls, reply.extra = [], None
    if reply.text.isspace():
        reply.text = ""
    if len(reply.calls) > MAX_CALLS_IN_REPLY:
        raise bad_reply(f"the reply has over {MAX_CALLS_IN_REPLY} tool calls")
    if reply.ending == "stop" and not reply.calls:
        if not reply.text:
            raise bad_reply("the reply is empty")
        if _UNPARSED_CALL.match(reply.text):
            raise bad_reply("the server left a tool call as text: check its tool-call parser")
    if reply.ending == "length" and reply.calls and reply.calls[-1][2] == "{}":
        # Cut off before its arguments: it must not run with the defaults.
        reply.calls[-1] = (*reply.calls[-1][:2], "{")
    if reply.extra:
        try:
            parse(dumps(reply.extra))
        except (ValueError, RecursionError):
            reply.extra = None


def sendable_calls(reply: Reply, transcript: Transcript) -> list[tuple[str, str, str]]:
    """Calls with ids that a server will take back, whatever this one made up."""
    calls: list[tuple[str, str, str]] = []
    used: set[str] = set()
    serial = transcript.end << 8
    for wire_id, name, text in reply.calls:
        while wire_id in transcript.wire_ids or wire_id in used or not _WIRE_ID.fullmatch(wire_id):
            # Nine letters and digits is the one form that every server accepts.
            wire_id, serial = f"r{serial:08x}", serial + 1
        used.add(wire_id)
        calls.append((wire_id, name, text))
    return calls
