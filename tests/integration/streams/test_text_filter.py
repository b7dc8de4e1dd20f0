"""Reasoning and tool calls in a reply's text are not shown, wherever its chunks are split."""

import random
from dataclasses import replace

import pytest

from runkeel.models.streams.text_filter import TextFilter
from tests.integration.models.test_local_models import CALLS, HONEST, ONLY_REASONING, WITH_REASONING
from tests.integration.streams.helpers import PROMPT, Screen

OPENED = ("<think", "<thought", "<reasoning", "[THINK", "◁think", "<seed", "<|channel", "analysis")
PROSE = [
    "Hello! Your order ships today. Look for it tomorrow: send us a note if it is late.",
    "If a < b and b > c, see [the manual](https://example.com) or [1].",
    'Use this:\n```json\n{"name": "Ada", "tags": [{"id": 1}]}\n```\nThat is all.',
    "<p>It is <b>late</b>.</p>\nlook at it. send it.",
    "  请稍等，我正在查询。😀",  # noqa: RUF001
]


def splittings(text):
    """Yield the text whole, by characters, and in pieces of random sizes."""
    yield [text]
    yield list(text)
    chance = random.Random(text)
    for _ in range(5):
        cuts = [at for at in range(1, len(text)) if chance.random() < 0.25]
        yield [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]


def shown(pieces, prompt=PROMPT, begins_in_reasoning=False):
    screen = Screen()
    text_filter = TextFilter(screen, prompt, begins_in_reasoning=begins_in_reasoning)
    for piece in pieces:
        text_filter.add(piece)
    return screen


@pytest.mark.parametrize("text", PROSE)
def test_ordinary_text_is_shown_to_its_end(text):
    for pieces in splittings(text):
        assert shown(pieces).seen == text


def test_a_first_word_is_not_held_back():
    assert shown(["Hel"]).seen == "Hel"


def test_reasoning_that_a_tag_opens_is_never_shown():
    for text in WITH_REASONING:
        for pieces in splittings(text) if text.lstrip().startswith(OPENED) else ():
            assert shown(pieces).seen == "Yes.", pieces
    for text in ONLY_REASONING:
        for pieces in splittings(text[:200]) if text.startswith(OPENED) else ():
            assert shown(pieces).seen == "", pieces


def test_other_reasoning_is_taken_back_as_soon_as_it_is_known():
    for text in WITH_REASONING:
        for pieces in splittings(text):
            screen = shown(pieces)
            assert screen.was_taken_back or "Yes.".startswith(screen.seen.rstrip()), pieces


def test_a_model_that_is_known_to_begin_in_reasoning_shows_only_its_answer():
    for pieces in splittings("They want a date.\n</think>\n\nIt is Monday. Bye."):
        assert shown(pieces, begins_in_reasoning=True).seen == "It is Monday. Bye."


def test_the_arguments_of_a_call_in_the_text_are_not_shown():
    leaks = {text for text in CALLS for each in splittings(text) if "what" in shown(each).seen}
    # These begin like any other text. They are withdrawn when the reply has ended.
    assert leaks == {
        'send\n{"what": "it"}',
        '{"thought": "Now.", "action": "send", "action_input": {"what": "it"}}',
    }


def test_an_answer_that_speaks_of_markup_is_held_back_but_never_changed():
    for text in HONEST:
        for pieces in splittings(text):
            screen = shown(pieces)
            assert text.startswith(screen.seen), pieces


def test_tags_that_the_author_asked_for_are_shown():
    prompt = replace(PROMPT, instructions="Reason in <thinking> tags.")
    text = "<thinking>No?</thinking> Yes."
    assert shown(list(text), prompt).seen == text


def test_half_a_surrogate_pair_waits_for_the_other():
    assert shown(["Hi \ud83d"]).seen == "Hi "
    assert shown(["Hi \ud83d", "\ude00!"]).seen == "Hi 😀!"
