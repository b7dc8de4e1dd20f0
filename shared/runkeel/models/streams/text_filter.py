"""Choosing which of a reply's text to show while the rest of it is still to come.

Whether markup in a text is reasoning, a tool call or only spoken of, is decided on the whole reply
(`models/text_reasoning.py` and `models/text_calls.py`). This only looks for the signs of either,
and errs towards holding text back: whoever shows it is given the reply's real text at the end.
"""

import re
from functools import lru_cache
from typing import Protocol

from runkeel.models.providers import markup
from runkeel.models.providers.markup import Tags
from runkeel.models.text_calls import tool_names
from runkeel.models.text_reasoning import is_asked_for, separate_reasoning
from runkeel.models.wire import Prompt

# Each look reads the whole text, and a model that is stuck in a loop must not hold up the worker.
_MOST_LOOKS = 10
_MOST_UNDECIDED = 400
_LOOKED_BACK = 100
_REPLIES_TO_FORGET_REASONING = 20
_ENDS_SENTENCE = "\n.!?:"
_LAST_SENTENCE = re.compile(rf"[{_ENDS_SENTENCE}][ \t]*+([^{_ENDS_SENTENCE}]+)\Z")
# Text with none of these cannot begin a sign, except at the start of a sentence.
_MAY_BEGIN_SIGN = re.compile(rf"[<\[{{◁\ud800-\udbff{_ENDS_SENTENCE}]")
_UNFINISHED_SIGN = re.compile(
    r"(?:<(?:[^\s<>][^<>\n]{0,40})?"  # A tag.
    r"|\[/?[A-Z_]{0,14}|◁/?\w{0,10}"  # Mistral's tags, and Kimi's.
    r"""|(?:\[\s{0,20})?\{\s{0,20}(?:["'][\w.-]{0,80}(?:["'][\s:]{0,20}["']?[\w.-]{0,80})?)?"""
    r"|[\ud800-\udbff]"  # The first half of a surrogate pair.
    r")\Z"
)


class Display(Protocol):
    """Where the text of a reply is shown."""

    def add(self, text: str) -> None:
        """Show more text."""

    def take_back(self) -> None:
        """Remove all that has been shown. Nothing is added after that."""


class TextFilter:
    """Passes a reply's text on to a display, without what may be reasoning or a tool call.

    Args:
        begins_in_reasoning: The model's template opens the reasoning, so only its end is marked.
    """

    def __init__(self, display: Display, prompt: Prompt, *, begins_in_reasoning: bool) -> None:
        self._display = display
        self._prompt = prompt
        tags = tuple(each for each in markup.REASONING_TAGS if not is_asked_for(each, prompt))
        self._signs = _signs_of(tags, frozenset(tool_names(prompt)))
        self._written: list[str] = []
        self._shown: list[str] = []
        self._last_shown = "\n"  # The last character that is no space.
        self._undecided = ""  # What may turn out to be the beginning of a sign.
        # After a sign, all is held until reasoning is seen to end. This is the latest of that text.
        self._held: str | None = "" if begins_in_reasoning else None
        self._looks_left = _MOST_LOOKS

    def add(self, piece: str) -> None:
        self._written.append(piece)
        if self._held is not None:
            self._hold(piece)
        elif self._undecided:
            self._show_up_to_a_sign(_with_whole_pairs(self._undecided + piece))
        elif self._last_shown in _ENDS_SENTENCE or _MAY_BEGIN_SIGN.search(piece):
            self._show_up_to_a_sign(piece)
        else:
            self._show(piece)

    @property
    def has_any(self) -> bool:
        return bool(self._written)

    def began_in_reasoning(self) -> bool:
        """Return whether the text had reasoning with no opening tag."""
        written = "".join(self._written)
        is_unopened = any(
            tags.closing in written and tags.opening not in written for tags in self._signs.tags
        )
        return is_unopened and bool(separate_reasoning(written, self._prompt).thought)

    def _show(self, text: str) -> None:
        self._shown.append(text)
        self._last_shown = text.rstrip(" \t")[-1:] or self._last_shown
        self._display.add(text)

    def _show_up_to_a_sign(self, text: str) -> None:
        searched = self._last_shown + text
        sign = self._signs.whole.search(searched, 1)
        end = (sign.start() if sign else self._signs.start_of_unfinished(searched)) - 1
        if not self._shown and text[:end].isspace():
            end = 0  # Space before reasoning goes with it.
        if end:
            self._show(text[:end])
        self._undecided = "" if sign else text[end:]
        if sign or len(self._undecided) > _MOST_UNDECIDED:
            self._held = ""
            self._hold(text[end:])

    def _hold(self, piece: str) -> None:
        assert self._held is not None
        latest = self._held + piece
        self._held = latest[-_LOOKED_BACK:]
        if self._looks_left and self._signs.end_of_reasoning.search(latest):
            self._looks_left -= 1
            self._go_on_after_reasoning()

    def _go_on_after_reasoning(self) -> None:
        written = _with_whole_pairs("".join(self._written))
        # The reply goes on, so the space at its end must stay.
        space = written[len(written.rstrip()) :]
        text = separate_reasoning(written, self._prompt).text.rstrip() + space
        self._held = ""
        if not text.startswith("".join(self._shown)):
            self._looks_left = 0
            self._display.take_back()
        elif not self._shown and text.strip() and text != written:
            # Tags that come after other text may be in a block of code that is yet to be closed.
            self._held = None
            self._show_up_to_a_sign(text)


class UnopenedReasoning:
    """Whether a model's next reply may begin with reasoning that no tag opens.

    Its name only suggests that, since a server may have a parser, so one reply without it decides.
    Once it has been seen it takes many, because a model need not reason in every reply.
    """

    def __init__(self, is_suggested_by_name: bool) -> None:
        self._replies_left = 1 if is_suggested_by_name else 0

    @property
    def is_expected(self) -> bool:
        return self._replies_left > 0

    def learn_from(self, text: TextFilter, *, is_whole: bool) -> None:
        """A reply that is not whole may have been cut off before its reasoning closed."""
        if text.began_in_reasoning():
            self._replies_left = _REPLIES_TO_FORGET_REASONING
        elif self.is_expected and text.has_any and is_whole:
            self._replies_left -= 1


class _Signs:
    """What reasoning, and a call to one of some tools, begin with."""

    def __init__(self, tags: tuple[Tags, ...], names: frozenset[str]) -> None:
        self.tags = tags
        name = "|".join(map(re.escape, sorted(names))) or "(?!)"
        # Before a call in Python's form, or one whose special tokens were dropped.
        calls = [name + bracket for name in names for bracket in ("(", "[", "{", " {")]
        openings = [*calls, *(f"[{name}(" for name in names), *markup.BARE_OPENINGS]
        self._beginnings = {each[:end] for each in openings for end in range(1, len(each))}
        keys = "|".join([*markup.ARGUMENT_KEYS, *markup.WRAPPER_KEYS, name])
        forms = [
            *(re.escape(tag) for each in tags for tag in (each.opening, each.closing)),
            f"(?i:{markup.CALL_MARKER.pattern})",
            r"<\|\w",  # Any special token.
            rf"<(?:{name})[ >]",
            rf"""(?:\[\s*)?\{{\s*["'](?:{keys})["']\s*:\s*[{{\[]""",
            rf"""(?:\[\s*)?\{{\s*["']\w+["']\s*:\s*["'](?:{markup.NAMESPACE})?(?:{name})["']""",
            r"""(?:\[\s*)?\{\s*["'](?:id|type)["']\s*:\s*["'](?:call|function|tool)""",
            rf"(?<=[{_ENDS_SENTENCE}])[ \t]*+(?:{'|'.join(map(re.escape, openings))})",
            rf"(?<=[{_ENDS_SENTENCE}])analysis[A-Z]",
        ]
        self.whole = re.compile("|".join(forms))
        closings = [*(re.escape(each.closing) for each in tags), markup.HARMONY_FINAL.pattern]
        self.end_of_reasoning = re.compile(rf"(?:{'|'.join(closings)})\s*\S")

    def start_of_unfinished(self, text: str) -> int:
        """Return from where on the end of a text may yet become a sign, or else its length."""
        unfinished = _UNFINISHED_SIGN.search(text, 1)
        start = unfinished.start() if unfinished else len(text)
        sentence = _LAST_SENTENCE.search(text)
        if sentence and (sentence[1] in self._beginnings or "analysis".startswith(sentence[1])):
            return min(start, sentence.start(1))
        return start


_signs_of = lru_cache(maxsize=256)(_Signs)


def _with_whole_pairs(text: str) -> str:
    """Return text with each surrogate pair as the one character that it stands for."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
