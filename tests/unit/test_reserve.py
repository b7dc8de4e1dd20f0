"""The output cap that a call gets. Here the prompt is free, and a token out costs one unit."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runkeel.core.entries import RunStopping
from runkeel.core.limits import Limits
from runkeel.core.money import PriceTier, TieredPrice
from runkeel.core.output_caps import CapHistory, OutputLimits
from runkeel.core.reserve import Quote, reserve
from runkeel.core.rules import Rules
from runkeel.core.run import Run

PRICE = TieredPrice((PriceTier(input=0, output=1000, cached=0, cache_write=0),))
QUOTE = Quote(model="m", price=PRICE, prompt_bytes=300, prefix_hash=0)
PROMPT_TOKENS = 164  # By the cautious estimate.
PLENTY = 10**9
JUST_CUT = {"just_cut": True, "highest_cut": 4096}


def row(sentence, budget, cap, history=None, **limits):
    return pytest.param(budget, OutputLimits(**limits), history or {}, cap, id=sentence)


@pytest.mark.parametrize(
    ("budget", "limits", "history", "cap"),
    [
        row("with no budget there is no cap", None, None),
        row("a model gets the default", PLENTY, 4096),
        row("a reasoning model gets more", PLENTY, 25_000, reasons=True),
        row("a cut raises it", PLENTY, 16_384, JUST_CUT),
        row("it stays raised for later steps", PLENTY, 16_384, {"highest_cut": 4096}),
        row("it does not rise for ever", PLENTY, 100_000, {"highest_cut": 65_536}),
        row("a stated cap is not passed", PLENTY, 5000, JUST_CUT, stated_cap=5000),
        row("a refused cap is halved", PLENTY, 12_500, {"lowest_refused": 25_000}, reasons=True),
        row("but not below the default", PLENTY, 4096, {"lowest_refused": 6250}, reasons=True),
        row("it fits the window", PLENTY, 2048 - PROMPT_TOKENS, context_window=2048),
        row("a stated one too", None, 2048 - PROMPT_TOKENS, stated_cap=9000, context_window=2048),
        row("a prompt that may fill the window leaves an eighth", PLENTY, 20, context_window=160),
        row("a first try gets a quarter of the money", 4000, 1000),
        row("or what a short reply needs", 900, 256),
        row("or what the run's replies have needed", 4000, 1200, {"longest_reply": 1200}),
        row("or all, if a second try would gain little", 700, 700),
        row("after a cut it gets all", 3000, 3000, JUST_CUT),
        row("a stated cap that is affordable twice stands", 2000, 1000, stated_cap=1000),
        row("one that would take most of the money does not", 4000, 1000, stated_cap=3900),
    ],
)
def test_the_output_cap(budget, limits, history, cap):
    run = Run(caps=CapHistory(**history))
    assert reserve(run, Rules(), replace(QUOTE, output=limits), budget).output_cap == cap


def test_a_call_that_cannot_be_repeated_gets_all_its_room_at_once():
    reservation = reserve(Run(), Rules(), replace(QUOTE, repeatable=False), 4000)
    assert (reservation.output_cap, reservation.cap_can_rise) == (4000, False)


@given(
    budget=st.integers(0, 200_000),
    max_tokens=st.integers(1, 200_000),
    prompt_bytes=st.integers(0, 20_000),
    limits=st.builds(OutputLimits, st.none() | st.integers(16, 50_000), st.none(), st.booleans()),
    percent=st.none() | st.integers(101, 900),
)
def test_a_call_fits_every_limit_and_a_cap_that_can_rise_does(
    budget, max_tokens, prompt_bytes, limits, percent
):
    price = TieredPrice((PriceTier(input=333, output=1500, cached=0, cache_write=0),))
    quote = replace(QUOTE, price=price, prompt_bytes=prompt_bytes, output=limits)
    rules = Rules(limits=Limits(max_tokens=max_tokens))
    run = Run(price_corrections={quote.price_id: percent} if percent else {})
    first = reserve(run, rules, quote, budget)
    if isinstance(first, RunStopping):
        return
    entry = first.entry
    assert price.scaled(percent or 100).cost(entry.input_tokens, first.output_cap) <= entry.cost
    assert entry.cost <= budget and entry.input_tokens + first.output_cap <= max_tokens
    if first.cap_can_rise:
        run.usage.input_tokens = entry.input_tokens + first.output_cap
        run.caps = CapHistory(highest_cut=first.output_cap, just_cut=True)
        assert reserve(run, rules, quote, budget - entry.cost).output_cap >= first.output_cap
