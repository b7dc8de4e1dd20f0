"""The worst case of a model call, fitted to what the budgets still afford."""

from dataclasses import dataclass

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
    """A request that is ready to send, apart from its output cap."""

    model: str
    price: TieredPrice | None
    size: int  # Bytes, since no token is shorter than a byte. An attachment counts as its bound.
    shape: int  # Equal for two requests if the later one only adds to the earlier.
    changing: int = 0  # Bytes at the end that are rewritten for every call.
    passes: int = 1  # Times that the provider may read the prompt: again after each hosted tool.
    extra_tokens: int | None = 0  # From hosted tools. None if they or attachments have no bound.
    fees: int | None = 0  # The most that hosted tools can charge.
    output_cap: int | None = None


def reserve(
    run: Run, rules: Rules, quote: Quote, tenant_left: int | None
) -> tuple[ModelCallReserved, int | None] | RunStopping:
    """The reservation and the output cap to send, or why the run cannot afford the call."""
    budgets = {} if tenant_left is None else {"tenant_budget": tenant_left}
    if rules.max_cost is not None:
        budgets["max_cost"] = rules.max_cost - run.usage.priced
    max_tokens = rules.limits.max_tokens
    if not budgets and max_tokens is None:
        typical = quote.size // _TYPICAL_BYTES_PER_TOKEN
        output = min(quote.output_cap or _TYPICAL_OUTPUT_TOKENS, _TYPICAL_OUTPUT_TOKENS)
        return _reserved(run, quote, typical, output, None), quote.output_cap
    if quote.extra_tokens is None:
        problem = (
            f"under a cap, {quote.model} needs a bound on attachments and hosted tools: "
            "give Model(attachment_tokens=...) or HostedTool(tokens=...)"
        )
        return RunStopping(code="unbounded", message=problem)

    bound = _input_bound(run, quote) * quote.passes + quote.extra_tokens
    wanted = quote.output_cap or DEFAULT_OUTPUT_CAP
    affordable = {} if max_tokens is None else {"max_tokens": max_tokens - run.usage.tokens - bound}
    for code, left in budgets.items():
        if quote.price is None or quote.fees is None:
            unpriced = f"a hosted tool of {quote.model}" if quote.price else quote.model
            problem = f"{unpriced} has no known price, so a cap on cost cannot be kept"
            return RunStopping(code="unbounded", message=problem)
        affordable[code] = quote.price.affordable_output(bound, left - quote.fees, wanted)
    code = min(affordable, key=affordable.__getitem__)
    if affordable[code] >= wanted:
        return _reserved(run, quote, bound, wanted, None), wanted
    if affordable[code] >= MIN_OUTPUT_TOKENS:
        return _reserved(run, quote, bound, affordable[code], code), affordable[code]
    remainder = f"${dollars(max(budgets[code], 0))}" if code in budgets else "what is"
    return RunStopping(
        code=code,
        message=f"the next model call, of up to {bound} input tokens, could need more than "
        f"{remainder} left under {code}",
        retryable=code == "tenant_budget",
    )


def _input_bound(run: Run, quote: Quote) -> int:
    bound = quote.size
    if run.last:
        before, reply = run.last
        measured = not reply.estimated and not reply.hosted and before.summarises is None
        if measured and before.shape == quote.shape:
            # The reported size is the truth about the old part, even if it exceeds our bytes.
            bound = reply.input_tokens + quote.size - before.size
    return bound + _TEMPLATE_TOKENS


def _reserved(
    run: Run, quote: Quote, tokens: int, output: int, by: str | None
) -> ModelCallReserved:
    cost = None
    if quote.price and quote.fees is not None:
        cost = quote.price.worst(tokens, output) + quote.fees
    return ModelCallReserved(
        model=quote.model,
        input_tokens=tokens,
        output_tokens=output,
        cost=cost,
        lowered_by=by,
        size=quote.size - quote.changing,
        shape=quote.shape,
        retry=run.failure.reason if run.failure else None,
    )
