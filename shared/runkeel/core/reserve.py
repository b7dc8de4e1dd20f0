"""The worst case of a model call, fitted to what the limits and budgets still afford."""

from dataclasses import dataclass
from typing import NamedTuple

from runkeel.core.entries import ModelCallReserved, RunStopping
from runkeel.core.money import MIN_OUTPUT_TOKENS, TieredPrice, dollars
from runkeel.core.rules import Rules
from runkeel.core.run import Run

# The output cap of a call under a budget, when the model's definition sets none.
DEFAULT_OUTPUT_CAP = 4096
# What a chat template may add to the bytes that we send.
_TEMPLATE_TOKENS = 64
# With no budget nothing needs a bound, so a lost call is charged a typical size instead.
_TYPICAL_BYTES_PER_TOKEN = 4
_TYPICAL_OUTPUT_TOKENS = 1024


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
    output_cap: int | None = None


class Reservation(NamedTuple):
    """The entry to commit before a model call, and the output cap that keeps the call within it."""

    entry: ModelCallReserved
    output_cap: int | None


def reserve(
    run: Run, rules: Rules, quote: Quote, tenant_budget_left: int | None
) -> Reservation | RunStopping:
    """Return the reservation for a call, or why the run cannot afford the call."""
    # What is left under each cap on cost, by the code that the run fails with when it runs out.
    money_left = {} if tenant_budget_left is None else {"tenant_budget": tenant_budget_left}
    if rules.max_cost is not None:
        money_left["max_cost"] = rules.max_cost - run.usage.priced
    max_tokens = rules.limits.max_tokens
    if not money_left and max_tokens is None:
        return _typical_reservation(run, quote)
    if quote.extra_tokens is None:
        problem = (
            f"under a cap, {quote.model} needs a bound on attachments and hosted tools: "
            "give Model(attachment_tokens=...) or HostedTool(tokens=...)"
        )
        return RunStopping(code="unbounded", message=problem)

    input_tokens = _input_bound(run, quote) * quote.passes + quote.extra_tokens
    wanted = quote.output_cap or DEFAULT_OUTPUT_CAP
    affordable_output = {}
    if max_tokens is not None:
        affordable_output["max_tokens"] = max_tokens - run.usage.tokens - input_tokens
    for code, left in money_left.items():
        if quote.price is None or quote.fees is None:
            unpriced = f"a hosted tool of {quote.model}" if quote.price else quote.model
            problem = f"{unpriced} has no known price, so a cap on cost cannot be kept"
            return RunStopping(code="unbounded", message=problem)
        for_tokens = left - quote.fees
        affordable_output[code] = quote.price.affordable_output(input_tokens, for_tokens, wanted)

    tightest = min(affordable_output, key=lambda code: affordable_output[code])
    output_tokens = min(affordable_output[tightest], wanted)
    if output_tokens < MIN_OUTPUT_TOKENS:
        return _cannot_afford(tightest, input_tokens, money_left.get(tightest))
    entry = _entry(run, quote, input_tokens, output_tokens)
    if output_tokens < wanted:
        entry.lowered_by = tightest
    return Reservation(entry, output_tokens)


def _typical_reservation(run: Run, quote: Quote) -> Reservation:
    input_tokens = quote.prompt_bytes // _TYPICAL_BYTES_PER_TOKEN
    output_tokens = min(quote.output_cap or _TYPICAL_OUTPUT_TOKENS, _TYPICAL_OUTPUT_TOKENS)
    return Reservation(_entry(run, quote, input_tokens, output_tokens), quote.output_cap)


def _cannot_afford(code: str, input_tokens: int, money_left: int | None) -> RunStopping:
    remainder = "what is" if money_left is None else f"${dollars(max(money_left, 0))}"
    return RunStopping(
        code=code,
        message=f"the next model call, of up to {input_tokens} input tokens, could need more than "
        f"{remainder} left under {code}",
        retryable=code == "tenant_budget",
    )


def _input_bound(run: Run, quote: Quote) -> int:
    """Return the most input tokens that the prompt can have."""
    exchange = run.model.last_exchange
    if exchange and exchange.measures_the_prompt:
        earlier = exchange.reservation
        if earlier.summarises is None and earlier.prefix_hash == _prefix_hash(run, quote):
            # The provider's count is the truth about the old part, even if it exceeds our bytes.
            added_bytes = quote.prompt_bytes - earlier.prompt_bytes
            return exchange.reply.input_tokens + added_bytes + _TEMPLATE_TOKENS
    return quote.prompt_bytes + _TEMPLATE_TOKENS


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
        retry=failure.reason if failure else None,
    )
