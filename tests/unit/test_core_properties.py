"""Seeded properties of the pure core."""

import json
import math
from decimal import Decimal

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from runkeel.core.entries import ModelReplied, RunRequested, decode_page, encode_page
from runkeel.core.jsontext import digest
from runkeel.core.limits import Limits
from runkeel.core.money import PriceTier, TieredPrice, dollars, nanos
from runkeel.core.request import LimitOverrides, RunRequest, ToolCallSpec, tighten
from runkeel.core.transcript import Message, Transcript
from runkeel.messages.envelopes import EventDraft, shrink_to_fit
from runkeel.messages.events import RunFinished
from runkeel.messages.reading import Rejected, read_command

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)
text = st.text(st.characters(), max_size=20)
leaves = st.none() | st.booleans() | st.integers() | text
values = st.recursive(
    leaves, lambda inner: st.lists(inner) | st.dictionaries(text, inner), max_leaves=8
)
rate, tokens = st.integers(0, 10**8), st.integers(0, 10**6)
tariffs = st.builds(
    lambda low, high, above: TieredPrice((PriceTier(*low), PriceTier(*high, above))),
    *[st.tuples(rate, rate, rate, rate)] * 2,
    tokens,
)


@seeded
@given(st.integers(0, 10**18))
def test_money_survives_being_written_as_dollars(amount):
    assert nanos(dollars(amount)) == amount
    assert Decimal(dollars(amount)) * 10**9 == amount


@seeded
@given(tariffs, tokens, tokens, st.data())
def test_no_call_within_its_bounds_costs_more_than_its_reservation(price, bound, cap, data):
    given, made = data.draw(st.integers(0, bound)), data.draw(st.integers(0, cap))
    cached = data.draw(st.integers(0, given))
    written = data.draw(st.integers(0, given - cached))
    assert price.cost(given, made, cached, written) <= price.worst(bound, cap)


@seeded
@given(tariffs, tokens, st.integers(0, 10**12), tokens)
def test_the_output_cap_is_the_most_that_the_budget_affords(price, bound, budget, wanted):
    cap = price.affordable_output(bound, budget, wanted)
    assert cap == 0 or price.worst(bound, cap) <= budget
    assert cap == wanted or price.worst(bound, cap + 1) > budget


@seeded
@given(st.integers(1, 50), st.integers(1, 50), st.none() | st.integers(1, 50))
def test_a_request_can_only_tighten_limits(own, asked, own_tokens):
    limits = Limits(max_steps=own, max_tokens=own_tokens)
    tight = tighten(limits, LimitOverrides(max_steps=asked, max_tokens=asked))
    assert (tight.max_steps, tight.max_tokens) == (min(own, asked), min(own_tokens or asked, asked))


@seeded
@given(values, text)
def test_entries_are_stored_as_ascii_and_read_back_equal(value, said):
    entries = [
        RunRequested(request=RunRequest(tenant="t", run_id="r", agent="a", input=value)),
        ModelReplied(model="m", text=said, cost=None),
    ]
    stored = encode_page(entries)
    assert stored.isascii() and "\0" not in stored
    assert encode_page(decode_page(stored)) == stored
    assert digest(decode_page(stored)[0].request.input) == digest(value)


@seeded
@given(st.floats(allow_nan=False, allow_infinity=False))
@example(-0.0)
@example(1e16)
@example(1.5e300)
def test_a_whole_float_has_the_digest_of_its_integer(number):
    is_equal = digest({"amounts": [number]}) == digest({"amounts": [int(number)]})
    assert is_equal == number.is_integer()


def test_a_page_keeps_a_lone_surrogate_and_every_digit():
    request = RunRequest(tenant="t", run_id="r", agent="a", input=[10**30, 1e-7, 0.1 + 0.2, 2.0])
    for text_of_reply in ("\N{GRINNING FACE}", "half of one: \ud83d"):
        entries = [RunRequested(request=request), ModelReplied(model="m", text=text_of_reply)]
        assert repr(decode_page(encode_page(entries))) == repr(entries)


@pytest.mark.parametrize("number", [math.nan, math.inf, -math.inf])
def test_a_page_refuses_a_number_that_json_lacks(number):
    request = RunRequest(tenant="t", run_id="r", agent="a", input=[number])
    with pytest.raises(ValueError, match="not JSON compliant"):
        encode_page([RunRequested(request=request)])


@seeded
@given(st.sampled_from(["run", "decide", "erase", "x"]), st.data())
def test_any_bytes_are_a_command_or_a_rejection(name, data):
    fields = st.sampled_from(["run_id", "agent", "input", "limits", "tenant", "deadline", "data"])
    objects = st.dictionaries(fields | st.just("specversion"), values | st.just("a"))
    raw = data.draw(st.binary() | objects.map(lambda given: json.dumps(given).encode()))
    try:
        assert read_command(name, raw).command.tenant
    except Rejected as rejected:
        assert rejected.code in ("invalid_command", "too_large") and rejected.message


@seeded
@given(st.lists(st.integers(0, 3), min_size=1, max_size=12), st.data())
def test_no_summary_parts_a_call_from_its_result(calls_per_reply, data):
    transcript = Transcript()
    transcript.add(Message("user", "go"))
    for step, count in enumerate(calls_per_reply):
        calls = [ToolCallSpec(f"{step}.{n}", "tool", "{}", "read") for n in range(count)]
        transcript.add(Message("assistant", "", calls))
        for call in calls:
            transcript.add(Message("tool", "x" * 300, answers=call.wire_id))
        if cuts := transcript.summary_ends():
            transcript.summarise(data.draw(st.sampled_from(cuts)), "gist")
        called = [call.wire_id for message in transcript.messages for call in message.calls or ()]
        assert called == [message.answers for message in transcript.messages if message.answers]
        assert "go" in [message.text for message in transcript.messages]


@seeded
@given(st.lists(st.integers(0, 5000), min_size=3, max_size=3))
def test_any_event_can_be_made_to_fit_and_says_what_it_left_out(sizes):
    output, tool, note = ("é" * size for size in sizes)
    large = {
        "output": output,
        "effects": [{"tool": tool, "call_id": "c", "outcome": "done"}],
        "metadata": {"note": note},
    }
    finished = RunFinished(tenant="t", run_id="r", status="completed", usage={}, **large)
    body = EventDraft(finished, at=0).body("runkeel")
    data = json.loads(fitted := shrink_to_fit(body, 2000))["data"]
    assert len(fitted.encode()) <= 2000 and data["run_id"] == "r"
    assert all(
        name in data or name in data.get("omitted", ()) or f"{name}_ref" in data for name in large
    )
