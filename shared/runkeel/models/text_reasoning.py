"""Taking out the reasoning that a server with no parser for it leaves in a reply's text."""

import re
from itertools import islice
from typing import NamedTuple

from runkeel.models.providers import markup
from runkeel.models.providers.markup import Tags
from runkeel.models.quotations import Quotations, is_json
from runkeel.models.wire import Prompt

# A model that is stuck in a loop must not hold up the worker.
_MOST_TAGS = 50
_ANY_TAG = re.compile(
    "|".join(
        re.escape(tag) for tags in markup.REASONING_TAGS for tag in (tags.opening, tags.closing)
    )
)
_QUOTES = tuple("\"'`(“«")
_ENDS_SENTENCE = tuple(".!?。")


class Separated(NamedTuple):
    """A reply's text, in its two parts."""

    thought: str  # What goes back to the model before the text. Empty if it cannot go back so.
    text: str


def separate_reasoning(written: str, prompt: Prompt) -> Separated:
    """Return the text without any reasoning. A tag that the text only speaks of stays."""
    if not written:  # Most replies that call a tool have no text.
        return Separated("", "")
    if markup.HARMONY_MESSAGE.search(written) and _is_harmony(written):
        return Separated("", _final_channel(written))  # Its template refuses these tokens.
    text = written
    for _ in range(_MOST_TAGS):
        block = _first_block(text, prompt)
        if block is None:
            break
        start, end = block
        text = text[:start] + text[end:].lstrip()
    else:
        text = ""
    if not written.endswith(text):
        return Separated("", text.rstrip())
    return Separated(written[: len(written) - len(text)], text)


def is_asked_for(tags: Tags, prompt: Prompt) -> bool:
    """Return whether the agent's author wants these tags in the answer."""
    return tags.may_be_asked_for and prompt.mentions(tags.opening)


def _is_harmony(text: str) -> bool:
    if is_json(text):
        return False
    quotations = Quotations(text)
    for header in islice(markup.HARMONY_MESSAGE.finditer(text), _MOST_TAGS):
        before = text[: header.start()]
        is_in_sentence = before.endswith((" ", *_QUOTES)) and not _ends_sentence(before)
        if not quotations.hold(header.start()) and not is_in_sentence:
            return True
    return False


def _final_channel(text: str) -> str:
    _, *final = markup.HARMONY_FINAL.split(text)
    return markup.HARMONY_END.split(final[-1], maxsplit=1)[0].strip() if final else ""


def _first_block(text: str, prompt: Prompt) -> tuple[int, int] | None:
    """Return where the first block of reasoning starts and ends."""
    if not _ANY_TAG.search(text) or is_json(text):
        return None
    quotations = Quotations(text)
    was_opened: set[Tags] = set()
    for found in islice(_ANY_TAG.finditer(text), _MOST_TAGS):
        tags = next(each for each in markup.REASONING_TAGS if found[0] in each)
        if quotations.hold(found.start()):
            continue
        if is_asked_for(tags, prompt):
            continue
        if found[0] == tags.opening:
            if block := _block_from(text, found, tags):
                return block
            was_opened.add(tags)
        elif tags not in was_opened and _ends_reasoning(text, found, tags):
            return 0, found.end()  # The chat template wrote the opening tag.
    return None


def _block_from(text: str, opening: re.Match[str], tags: Tags) -> tuple[int, int] | None:
    """Return the block that a tag opens, or None if the tag is a word in a sentence."""
    before = text[: opening.start()]
    is_first = not before.strip()
    begins_line = before.rstrip(" \t").endswith("\n")
    if not is_first and (tags.may_be_asked_for or not (begins_line or _ends_sentence(before))):
        return None
    closing = text.find(tags.closing, opening.end())
    inside = text[opening.end() : closing] if closing >= 0 else text[opening.end() :]
    if re.match(r" (?:and|is|tags?|marks|opens)\b", inside):
        return None
    end = closing + len(tags.closing) if closing >= 0 else len(text)
    return 0 if is_first else opening.start(), end


def _ends_reasoning(text: str, closing: re.Match[str], tags: Tags) -> bool:
    """Return whether a closing tag with no opening one is markup, and no word in a sentence."""
    before, after = text[: closing.start()], text[closing.end() :]
    if before.endswith(_QUOTES) and after.startswith((*_QUOTES, ")", "”", "»")):
        return False
    if tags.may_be_asked_for:  # No template opens these, and a piece of XML may end with one.
        return before.endswith("\n") and after.startswith("\n") and "<" not in before
    if not before.endswith(" ") or before.rstrip(" ").endswith("\n") or _ends_sentence(before):
        return True
    return after.startswith("\n") and bool(after.strip())


def _ends_sentence(text: str) -> bool:
    return text.rstrip().endswith(_ENDS_SENTENCE)
