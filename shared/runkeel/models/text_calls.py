"""Telling a tool call that was left in a reply's text from an answer that only shows one.

Such a call is never run. It may as well be a copy of something that a tool returned, so the reply
counts as unusable, and the model is asked again.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

from runkeel.models.providers import markup
from runkeel.models.quotations import Quotations, is_json
from runkeel.models.replies import as_object
from runkeel.models.wire import Prompt

# A model that is stuck in a loop must not hold up the worker.
_MOST_CANDIDATES = 50
_LOOKED_AROUND = 400

# Where a call with no marker can begin: at the start of a line, or after a sentence.
_START = r"(?:^|(?<=[.!?:]))[ \t]*+"
_TAG = r"<[^<>\n]{1,40}>"  # Models also make up tags of their own.
_JSON_START = re.compile(
    rf"(?:{_START}|(?P<tag>{_TAG})\s{{0,20}})" + r"""(?=(?:\[\s{0,20})?\{\s{0,20}["'])""",
    re.MULTILINE,
)
_ARGUMENTS_FOLLOW = re.compile(r"""\s*(?:[{\["<]|[\w.:-]+\s*(?:[({\[<>\n]|json\b|\Z)|\Z)""")
_CLOSING_TAG = re.compile(r"</[\w:]+>|<\|\w+\|>|<\w+\|>")
_SENTENCE_GOES_ON = re.compile(r"""[ ,]+[a-z]|["'`)]""")
_PYTHON_END = re.compile(r"(?:[^\n)]*+\n(?s:.{0,20000}?)|.*)\)\]?(?=[ \t]*$)", re.MULTILINE)
_TAG_AFTER = re.compile(rf"\s*{_TAG}")
_BRACKET = re.compile(r"\s*[{\[]")
_decode = json.JSONDecoder(strict=False).raw_decode


class _Candidate(NamedTuple):
    """A part of the text that has the form of a call."""

    start: int
    end: int
    is_marked: bool = False  # By a token that prose has no other use for.


def holds_call(text: str, prompt: Prompt) -> bool:
    """Return whether the model wrote a tool call where its answer should be."""
    names = tool_names(prompt)
    if not any(name in text for name in names) and not markup.CALL_MARKER.search(text):
        return False
    text = text.strip()
    if text.count("`") == 2 and text.startswith("`") and text.endswith("`"):
        text = text.strip("`")
    finder = _Finder(names, prompt)
    if is_json(text):
        return finder.is_call(json.loads(text, strict=False))
    quotations = Quotations(text)
    unquoted = (each for each in finder.candidates(text) if not quotations.hold(each.start))
    candidates = chain(finder.fenced(quotations), unquoted)
    return any(_is_meant(text, each, names, prompt) for each in candidates)


def tool_names(prompt: Prompt) -> set[str]:
    """Return the tools that the model knows of. It may call one that is no longer offered."""
    called = (call.tool for message in prompt.messages for call in message.calls or ())
    return {*(tool.name for tool in prompt.tools), *called}


def _is_meant(text: str, candidate: _Candidate, names: set[str], prompt: Prompt) -> bool:
    """Return whether the words around a call show that the model meant to make it."""
    before, after = text[: candidate.start], text[candidate.end :]
    call = text[candidate.start : candidate.end]
    if _SENTENCE_GOES_ON.match(after):
        return False
    if not before.strip():
        return True
    lead_in = before[-_LOOKED_AROUND:].rstrip().rpartition("\n")[2]
    if markup.SHOWS_EXAMPLE.search(lead_in.rpartition(". ")[2]):
        return False
    if markup.ANNOUNCES_CALL.search(lead_in):
        return True
    if prompt.mentions(call.strip("`~ \n").removeprefix("json").strip()):
        return False
    is_last = not after.strip()
    return is_last or (candidate.is_marked and any(name in call for name in names))


class _Finder:
    """Finds what has the form of a call to one of some tools, whatever stands around it."""

    def __init__(self, names: set[str], prompt: Prompt) -> None:
        self._output_schema = prompt.output_schema
        any_name = "|".join(map(re.escape, sorted(names))) or "(?!)"
        name = f"(?:{markup.NAMESPACE})?(?:{any_name})"
        name_keys, argument_keys = "|".join(markup.NAME_KEYS), "|".join(markup.ARGUMENT_KEYS)
        self._name = re.compile(name)
        named = rf"""["'](?:{name_keys})["']\s*:\s*["']{name}["']"""
        given = rf"""["'](?:{argument_keys})["']\s*:"""
        # Cut off, or written as Python has it.
        self._broken_json = re.compile(
            rf"[\[\s]*\{{(?:[^{{}}]{{0,80}}?{named}\s*,\s*{given}|\s*{given}.*{named})"
            r".*(?:\n.+)*"
        )
        forms = (
            # As in Python. A list of tools has only the names of parameters between the brackets.
            rf"(?P<python>\[?(?:print\()?{name}\("
            r"""(?=\s{0,40}(?:\w{1,64} ?[=:]|[)"'{\[\d])))""",
            rf"(?P<json>{name}(?:\[ARGS\]|\s{{0,4}})(?=\{{))",  # With its special tokens dropped.
            rf"(?P<react>Action: *{name}\s+Action Input:.*)",
            rf"(?P<xml><{name}[ >])",
        )
        self._named_call = re.compile(f"{_START}(?:{'|'.join(forms)})", re.MULTILINE)

    def candidates(self, text: str) -> Iterator[_Candidate]:
        for marker in islice(markup.CALL_MARKER.finditer(text), _MOST_CANDIDATES):
            if not _ARGUMENTS_FOLLOW.match(text, marker.end()):
                continue
            call = _Candidate(marker.start(), _end_of_marked_call(text, marker), is_marked=True)
            if not self._is_plain_xml(marker, call):
                yield call
        for found in islice(self._named_call.finditer(text), _MOST_CANDIDATES):
            if end := _end_of_named_call(text, found):
                yield _Candidate(found.start(found.lastgroup or 0), end)
        yield from self._json_calls(text)

    def fenced(self, quotations: Quotations) -> Iterator[_Candidate]:
        """Yield the blocks of code that are a call, and not a program that makes one."""
        for fence in quotations.fences[:_MOST_CANDIDATES]:
            begins_with_call = any(each.start == 0 for each in self.candidates(fence.code))
            is_marked = fence.language in markup.CALL_FENCES
            if is_marked or (begins_with_call and self._name.search(fence.code)):
                yield _Candidate(fence.start, fence.end, is_marked)

    def is_call(self, value: Any) -> bool:
        """Return whether a JSON value is a call or a list of calls, and not the agent's output."""
        if isinstance(value, list):
            return any(self.is_call(item) for item in value if isinstance(item, dict))
        if not isinstance(value, dict) or self._is_output(value):
            return False
        if any(self._is_name(value.get(key)) for key in markup.NAME_KEYS):
            has_arguments = any(key in value for key in markup.ARGUMENT_KEYS)
            is_bare = not value.keys() - {"id", "type", *markup.NAME_KEYS}
            return "description" not in value and (has_arguments or is_bare)
        if [self._is_name(key) and isinstance(value[key], dict) for key in value] == [True]:
            return True  # The tool's name is the only key.
        return any(self.is_call(value[key]) for key in markup.WRAPPER_KEYS if key in value)

    def _is_plain_xml(self, marker: re.Match[str], call: _Candidate) -> bool:
        if marker[0].lower() not in markup.ALSO_PLAIN_XML:
            return False
        inside = marker.string[marker.end() : call.end]
        return not _BRACKET.match(inside) and not self._name.search(inside)

    def _json_calls(self, text: str) -> Iterator[_Candidate]:
        end = 0
        for found in islice(_JSON_START.finditer(text), _MOST_CANDIDATES):
            start = found.end()
            if start < end:
                continue  # It is a part of the value before.
            try:
                value, end = _decode(text, start)
                is_call = self.is_call(value)
            except (ValueError, RecursionError):
                broken = self._broken_json.match(text, start)
                end, is_call = (broken.end(), True) if broken else (start, False)
            if is_call and found["tag"]:
                closing = _TAG_AFTER.match(text, end)
                yield _Candidate(found.start(), closing.end() if closing else end, is_marked=True)
            elif is_call:
                yield _Candidate(start, end)

    def _is_name(self, value: Any) -> bool:
        return isinstance(value, str) and self._name.fullmatch(value) is not None

    def _is_output(self, value: dict[str, Any]) -> bool:
        """Return whether the agent's `output` has a field for each of an object's keys."""
        if self._output_schema is None:
            return False
        return value.keys() <= set(_field_names(self._output_schema))


def _field_names(schema: Any) -> Iterator[str]:
    if isinstance(schema, dict):
        yield from as_object(schema.get("properties"))
    if isinstance(schema, dict | list):
        for part in schema.values() if isinstance(schema, dict) else schema:
            yield from _field_names(part)


def _end_of_marked_call(text: str, marker: re.Match[str]) -> int:
    """Return where the call ends: with the last closing tag, or else with its JSON."""
    paragraph_end = text.find("\n\n", marker.end() + 2)
    end = len(text) if paragraph_end < 0 else paragraph_end
    if tags := list(_CLOSING_TAG.finditer(text, marker.end(), end)):
        return _end_of_json(text, tags[-1].end()) or tags[-1].end()
    return _end_of_json(text, marker.end()) or end


def _end_of_named_call(text: str, beginning: re.Match[str]) -> int | None:
    """Return where a call that begins with its tool's name ends, or None if it is no call."""
    start = beginning.end()
    if beginning.lastgroup == "python":
        # It ends a line: its first, unless that has no closing bracket at all.
        end = _PYTHON_END.match(text, start)
    elif beginning.lastgroup == "xml":
        name = beginning["xml"].strip("<> ")
        end = re.compile(f"</{re.escape(name)}>|/>").search(text, start)
    else:
        return _end_of_json(text, start) or start
    return end.end() if end else None


def _end_of_json(text: str, start: int) -> int | None:
    """Return the end of the object or the list that begins at a position, if one does."""
    if bracket := _BRACKET.match(text, start):
        with suppress(ValueError, RecursionError):
            return _decode(text, bracket.end() - 1)[1]
    return None
