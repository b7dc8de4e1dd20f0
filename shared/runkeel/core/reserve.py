"""The worst case of a model call, fitted to what the limits and budgets still afford."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from runkeel.core.entries import ModelCallReserved, RunStopping
from runkeel.core.money import FULL_PRICE, MIN_OUTPUT_TOKENS, TieredPrice, dollars
from runkeel.core.output_caps import CAUTIOUS_BYTES_PER_TOKEN, OutputLimits
from runkeel.core.rules import Rules
from runkeel.core.run import Run

# What a chat template may add to the bytes that we send.
_TEMPLATE_TOKENS = 64
# With no budget nothing needs a bound, so a lost call is charged a typical size instead.
_TYPICAL_BYTES_PER_TOKEN = 4
_TYPICAL_OUTPUT_TOKENS = 1024

# A first try gets one of this many parts of the output that is affordable.
_PARTS = 4
# A first try with less room than this would mostly be cut short, and paid for in vain.
_SHORT_REPLY = 256
_SHORT_REASONED_REPLY = 2048
# A bill does not say which of a price's rates is wrong, so a correction is given a margin.
_MARGIN_ON_CORRECTION = 2
_STATE_THE_PRICE = "give the real one as Model(price=Price(input=..., output=...))"


@dataclass(frozen=True, slots=True)
class Quote:
    """The size and the price of a request that is ready to send, apart from its output cap."""

    model: str
    price: TieredPrice | None
    # No token is shorter than a byte, so this bounds the tokens. An attachment counts as its bound.
    prompt_bytes: int
    prefix_hash: int  # Equal for two requests if the later one only adds to the earlier.
    reminder_bytes: int = 0  # The bytes at the end that are rewritten for every call.
    passes: int = 1  # Times that the provider may read the prompt: again after each hosted tool.
    extra_tokens: int | None = 0  # From hosted tools. None if they or attachments have no bound.
    fees: int | None = 0  # The most that hosted tools can charge.
    output: OutputLimits = field(default_factory=OutputLimits)
    price_id: str = ""  # Names the price, for its corrections.
    service_tier: str | None = None  # The tier that was asked for in order to keep a cap.
    repeatable: bool = True  # False if a hosted tool can act, so that the call is made only once.


class Reservation(NamedTuple):
    """The entry to commit before a model call, and the output cap that keeps the call within it."""

    entry: ModelCallReserved
    output_cap: int | None
    # Whether another call could have more room, if this one's reply is cut short.
    cap_can_rise: bool = False


def reserve(
    run: Run, rules: Rules, quote: Quote, tenant_budget_left: int | None
) -> Reservation | RunStopping:
    """Return the reservation for a call, or why the run cannot afford the call."""
    limits = _limits(rules, tenant_budget_left)
    used = {"max_tokens": run.usage.tokens, "max_cost": run.usage.priced}
    left = {code: limit - used.get(code, 0) for code, limit in limits.items()}

    prompt_tokens = _prompt_tokens(run, quote, CAUTIOUS_BYTES_PER_TOKEN)
    wanted = max(quote.output.wanted(run.caps, prompt_tokens), MIN_OUTPUT_TOKENS)
    if not left:
        return _typical_reservation(run, quote, wanted if quote.output.stated_cap else None)
    if problem := _why_unbounded(run, quote, caps_cost=left.keys() != {"max_tokens"}):
        return RunStopping(code="unbounded", message=problem)

    input_tokens = _prompt_tokens(run, quote, 1) * quote.passes + (quote.extra_tokens or 0)
    allowance = _Allowance(
        left, _at_corrected_price(run, quote, _MARGIN_ON_CORRECTION), input_tokens
    )
    tightest = min(left, key=allowance.output_under)
    affordable = allowance.output_under(tightest)
    if affordable < MIN_OUTPUT_TOKENS:
        return _cannot_afford(run, allowance, tightest)

    for_two_calls = allowance.output_of_two_calls() if quote.repeatable else 0
    cap = min(wanted, affordable)
    # A stated cap says what a reply needs. It stands if the whole limit would pay for it twice.
    stands = cap == quote.output.stated_cap and replace(allowance, left=limits).pays_twice_for(cap)
    if not stands and not run.caps.just_cut:
        cap = min(cap, _cap_of_first_try(run, quote, for_two_calls) or cap)
    entry = _entry(run, allowance.quote, input_tokens, cap)
    if cap == affordable < wanted:
        entry.lowered_by = tightest
    wanted_after_cut = quote.output.wanted(replace(run.caps, highest_cut=cap), prompt_tokens)
    return Reservation(entry, cap, cap_can_rise=min(wanted_after_cut, for_two_calls - cap) > cap)


def _limits(rules: Rules, tenant_budget_left: int | None) -> dict[str, int]:
    """Return the limits that apply, by the code that a run fails with when one is used up."""
    limits = {
        "max_tokens": rules.limits.max_tokens,
        "tenant_budget": tenant_budget_left,
        "max_cost": rules.max_cost,
    }
    return {code: limit for code, limit in limits.items() if limit is not None}


@dataclass(frozen=True, slots=True)
class _Allowance:
    """What is left under a run's limits, counted in the output tokens that it buys for a prompt."""

    left: dict[str, int]  # Tokens under `max_tokens`, and nano-dollars under the others.
    quote: Quote
    input_tokens: int

    def output_under(self, code: str, calls: int = 1) -> int:
        """Return the output that one limit affords in all, if the prompt is sent so many times."""
        if code == "max_tokens":
            return self.left[code] - calls * self.input_tokens
        price, fees = self.quote.price, self.quote.fees
        assert price is not None and fees is not None
        earlier_calls = (calls - 1) * (price.worst(self.input_tokens, 0) + fees)
        for_tokens = self.left[code] - earlier_calls - fees
        return price.affordable_output(self.input_tokens, for_tokens, wanted=10**12)

    def output_of_two_calls(self) -> int:
        return min(self.output_under(code, calls=2) for code in self.left)

    def pays_twice_for(self, cap: int) -> bool:
        return 2 * cap <= self.output_of_two_calls()


def _cap_of_first_try(run: Run, quote: Quote, for_two_calls: int) -> int | None:
    """Return a cap that leaves enough for another call, or None if this one is to have all.

    A lost call is charged its whole reservation, so a first try leaves most of the money alone.
    That is done only if a reply which it cuts short can then have at least twice the room.
    """
    short_reply = _SHORT_REASONED_REPLY if quote.output.reasons else _SHORT_REPLY
    cap = max(for_two_calls // _PARTS, short_reply, run.caps.longest_reply)
    return cap if cap * 3 <= for_two_calls else None


def _why_unbounded(run: Run, quote: Quote, *, caps_cost: bool) -> str | None:
    if quote.extra_tokens is None:
        return (
            f"under a cap, {quote.model} needs a bound on attachments and hosted tools: "
            "give Model(attachment_tokens=...) or HostedTool(tokens=...)"
        )
    if caps_cost and (quote.price is None or quote.fees is None):
        unpriced = f"a hosted tool of {quote.model}" if quote.price else quote.model
        return f"{unpriced} has no known price, so a cap on cost cannot be kept"
    is_free = quote.price is not None and quote.price.worst(1, 1) == 0
    if caps_cost and is_free and quote.price_id in run.price_corrections:
        return f"{quote.model} has been billed, though its price is zero: {_STATE_THE_PRICE}"
    return None


def _at_corrected_price(run: Run, quote: Quote, margin: int) -> Quote:
    percent = run.price_corrections.get(quote.price_id)
    if percent is None or quote.price is None:
        return quote
    return replace(quote, price=quote.price.scaled(percent * margin))


def _typical_reservation(run: Run, quote: Quote, cap: int | None) -> Reservation:
    input_tokens = quote.prompt_bytes // _TYPICAL_BYTES_PER_TOKEN
    output_tokens = min(cap or _TYPICAL_OUTPUT_TOKENS, _TYPICAL_OUTPUT_TOKENS)
    corrected = _at_corrected_price(run, quote, margin=1)
    return Reservation(_entry(run, corrected, input_tokens, output_tokens), cap)


def _cannot_afford(run: Run, allowance: _Allowance, code: str) -> RunStopping:
    is_money = code != "max_tokens"
    remainder = f"${dollars(max(allowance.left[code], 0))}" if is_money else "what is"
    message = (
        f"the next model call, of up to {allowance.input_tokens} input tokens, could need more "
        f"than {remainder} left under {code}"
    )
    if is_money and (percent := run.price_corrections.get(allowance.quote.price_id)):
        model, times = allowance.quote.model, percent / FULL_PRICE
        message += f". {model} has been billed at {times:g} times its price: {_STATE_THE_PRICE}"
    return RunStopping(code=code, message=message, retryable=code == "tenant_budget")


def _prompt_tokens(run: Run, quote: Quote, bytes_per_token: int) -> int:
    """Return the prompt's input tokens. At one byte for a token, it cannot have more."""
    counted_tokens, other_bytes = 0, quote.prompt_bytes
    exchange = run.model.last_exchange
    if exchange and exchange.measures_the_prompt:
        earlier = exchange.reservation
        if earlier.summarises is None and earlier.prefix_hash == _prefix_hash(run, quote):
            # The provider's count is the truth about the old part, even if it exceeds our bytes.
            counted_tokens = exchange.reply.input_tokens
            other_bytes -= earlier.prompt_bytes
    return counted_tokens + other_bytes // bytes_per_token + _TEMPLATE_TOKENS


def _prefix_hash(run: Run, quote: Quote) -> int:
    """Return the quote's hash, changed by whatever has gone from the conversation.

    Bytes that went cannot be set against tokens that were counted, as bytes that were added can.
    Each count has bits of its own, above those of the quote's hash.
    """
    transcript = run.transcript
    return quote.prefix_hash + (transcript.summaries_gone << 36) + (transcript.turns_gone << 48)


def _entry(run: Run, quote: Quote, input_tokens: int, output_tokens: int) -> ModelCallReserved:
    cost = None
    if quote.price and quote.fees is not None:
        cost = quote.price.worst(input_tokens, output_tokens) + quote.fees
    failure = run.model.last_failure
    return ModelCallReserved(
        model=quote.model,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cost=cost,
        prompt_bytes=quote.prompt_bytes - quote.reminder_bytes,
        prefix_hash=_prefix_hash(run, quote),
        retry=failure.reason if failure and not run.model.was_withdrawn else None,
    )
