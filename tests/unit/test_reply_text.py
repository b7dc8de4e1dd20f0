"""Putting text together from deltas, and a reader's place in a stream."""

from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runkeel import InvalidQuery
from runkeel.client.reply_text import Piece, ReplyText
from runkeel.client.stream_position import EventPosition, StreamPosition

# Deltas of one step as (attempt, offset, text), and what the reader is given for them.
CASES = {
    "in order": ([(1, 0, "ab"), (1, 2, "c")], [(1, 0, "ab"), (1, 2, "c")]),
    "a repeat": ([(1, 0, "ab"), (1, 0, "ab")], [(1, 0, "ab")]),
    "an overlap": ([(1, 0, "ab"), (1, 1, "bcd")], [(1, 0, "ab"), (1, 2, "cd")]),
    "a gap": ([(1, 0, "a"), (1, 2, "c"), (1, 3, "d")], [(1, 0, "a")]),
    "a late join": ([(1, 5, "f")], []),
    "a higher attempt": ([(1, 0, "ab"), (2, 0, "x")], [(1, 0, "ab"), (2, 0, "x")]),
    "one whose start is lost": ([(1, 0, "ab"), (2, 1, "y")], [(1, 0, "ab"), (2, 0, "")]),
    "a withdrawal": ([(1, 0, "a"), (2, 0, ""), (2, 0, "")], [(1, 0, "a"), (2, 0, "")]),
    "nothing to withdraw": ([(2, 0, "")], []),
    "a stale attempt": ([(2, 0, "x"), (1, 0, "ab"), (1, 1, "b")], [(2, 0, "x")]),
    "code points": ([(1, 0, "😀\ud800"), (1, 2, "é")], [(1, 0, "😀\ud800"), (1, 2, "é")]),
}


@pytest.mark.parametrize(("deltas", "expected"), CASES.values(), ids=CASES)
def test_a_reader_is_given_only_what_is_new_and_fits(deltas, expected):
    reply = ReplyText()
    pieces = [reply.add(Piece(1, *delta)) for delta in deltas]
    assert [piece[1:] for piece in pieces if piece] == expected


@pytest.mark.parametrize("is_resumed", [False, True])
@pytest.mark.parametrize(
    ("final", "expected"),
    [("ab", None), ("abc", (1, 1, 2, "c")), ("axc", (1, 2, 0, "axc")), ("", (1, 2, 0, ""))],
)
def test_the_record_completes_or_replaces_what_was_shown(final, expected, is_resumed):
    reply = ReplyText()
    reply.add(Piece(1, 1, 0, "ab"))
    if is_resumed:
        reply = ReplyText(after=reply.position)
    assert reply.settle(1, final) == expected
    assert reply.add(Piece(1, 9, 0, "from a paused worker")) is None
    assert reply.texts == ({1: final} if final else {})


def test_a_resumed_reader_gets_no_earlier_step_again():
    first = ReplyText()
    first.settle(1, "one")
    first.add(Piece(2, 1, 0, "tw"))
    resumed = ReplyText(after=first.position)
    assert resumed.settle(1, "one") is None
    assert resumed.add(Piece(2, 1, 0, "two")) == (2, 1, 2, "o")
    assert resumed.texts == {1: "one"}  # It does not know how the second step began.


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(st.text("ab😀", max_size=6), min_size=1, max_size=3), st.data())
def test_whatever_is_lost_repeated_or_reordered_a_screen_ends_with_the_final_text(attempts, data):
    def deltas(attempt, text):
        ends = st.integers(0, len(text))
        return st.tuples(ends, ends).map(lambda at: Piece(1, attempt, at[0], text[at[0] : at[1]]))

    any_delta = st.one_of([deltas(*attempt) for attempt in enumerate(attempts, 1)])
    reply, screen = ReplyText(), ""

    def show(piece):
        nonlocal screen
        if piece:
            assert piece.offset in (0, len(screen))
            screen = screen[: piece.offset] + piece.text

    for arrival in data.draw(st.lists(any_delta | st.just("reconnect"), max_size=15)):
        if arrival == "reconnect":
            written = str(StreamPosition(text=reply.position))
            reply = ReplyText(after=StreamPosition.parse(written).text)
        else:
            show(reply.add(arrival))
        assert any(text.startswith(screen) for text in attempts)
    show(reply.settle(1, attempts[-1]))
    assert screen == attempts[-1]


def test_events_are_given_again_if_one_was_committed_behind_a_later_one():
    early, late, new = (SimpleNamespace(sequence=n, requestdigest="d") for n in ("1", "2", "3"))
    assert EventPosition().after(early).after(late).covers([early, late, new]) == [early, late]
    assert EventPosition().after(late).covers([early, late, new]) == []


@pytest.mark.parametrize("written", ["x", "1-2", "1-2-3-4-5-6-7", "1-2-3-4-5--6", "1-2-3-4-5-٦"])
def test_a_malformed_position_is_refused(written):
    with pytest.raises(InvalidQuery, match="after: "):
        StreamPosition.parse(written)
