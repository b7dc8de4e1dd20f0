"""What a model call may cost before it is made, and what it did cost afterwards."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from runkeel.core.entries import ModelCallEnded
from runkeel.core.money import FULL_PRICE, NANO
from runkeel.core.output_caps import OutputLimits
from runkeel.core.request import InputAttachment
from runkeel.core.reserve import Quote
from runkeel.definitions.model import HostedTool, Model
from runkeel.models.chat import can_send
from runkeel.models.prices import STANDARD_TIER, ModelFacts
from runkeel.models.responses import hosted_name
from runkeel.models.wire import Prompt, Reply

# Models that may reason unasked. Any other gets its room once a reply has been cut short.
_REASONS_UNASKED = re.compile(
    r"\b(gpt-([5-9]|oss)|o\d\b|gemini-(2\.5|[3-9])|grok-[4-9]|deepseek-(r\d|v[4-9])|qwen3|qwq)"
    r"|reason(er|ing)|thinking|magistral",
    re.I,
)
_REASONING_SETTINGS = frozenset({"reasoning", "reasoning_effort", "thinking"})
# A server may round a bill up to a millionth of a dollar, which is no sign of another price.
_ROUNDING_OF_BILLS = NANO // 10**6


class PromptSize(NamedTuple):
    """The measurements of an encoded prompt. `Quote` says what they are for."""

    total_bytes: int
    reminder_bytes: int
    prefix_hash: int


class Quoter:
    """Prices the calls to one model."""

    def __init__(self, model: Model, facts: ModelFacts) -> None:
        self.model = model
        self.facts = facts
        self._output = OutputLimits(
            stated_cap=model.max_output_tokens,
            context_window=facts.context_window,
            reasons=_reasons(model),
        )
        self._server_takes_tier = True

    @property
    def tier_under_cap(self) -> str | None:
        """The service tier to ask for under a cap, so that a call is served as it was priced."""
        return STANDARD_TIER if self.facts.leaves_tier_open and self._server_takes_tier else None

    def stop_asking_for_tier(self, quote: Quote, complaint: str) -> bool:
        """Return whether a server refused the tier that we added. If so, it is not asked again."""
        is_about_it = quote.service_tier is not None and "service_tier" in complaint
        if is_about_it:
            self._server_takes_tier = False
        return is_about_it

    def quote(
        self,
        size: PromptSize,
        attachments: Sequence[InputAttachment],
        prompt: Prompt,
    ) -> Quote:
        """Return what is known of a call before it is made."""
        # An attachment counts as its stated bound, and not as its bytes.
        bound = self.model.attachment_tokens
        attached_bytes = sum(len(each.url) for each in attachments if can_send(each))
        quote = Quote(
            model=self.model.name,
            price=self.facts.price,
            prompt_bytes=size.total_bytes - attached_bytes + len(attachments) * (bound or 0),
            prefix_hash=size.prefix_hash,
            reminder_bytes=size.reminder_bytes,
            extra_tokens=None if attachments and bound is None else 0,
            output=self._output,
            price_id=self.facts.price_id,
            service_tier=prompt.service_tier,
            repeatable=not any(tool.may_act for tool in prompt.hosted),
        )
        return self._add_hosted_tools(quote, prompt.hosted) if prompt.hosted else quote

    def cost(self, quote: Quote, reply: Reply, percent: int = FULL_PRICE) -> int | None:
        """Return what a reply's usage costs in nano-dollars, or None if a price is not known.

        It is priced at the tier that the reply names, or else at `percent` of the quoted price.
        """
        price = self.facts.price_of_tier(reply.service_tier)
        if price is None and quote.price:
            price = quote.price if percent == FULL_PRICE else quote.price.scaled(percent)
        tokens, fees = reply.tokens, self._fees(reply.hosted)
        if price is None or tokens is None or fees is None:
            return None
        return price.cost(tokens.input, tokens.output, tokens.cached, tokens.cache_write) + fees

    def percent_of_price(self, quote: Quote, reply: Reply, charged: ModelCallEnded) -> int:
        """Return what a call was charged, in percent of the most that its price allows for it."""
        price, price_of_tier = quote.price, self.facts.price_of_tier(reply.service_tier)
        if price_of_tier and self.tier_under_cap and quote.service_tier is None:
            # The account chose the tier, which it does not do for a call under a cap.
            price = price_of_tier
        fees = self._fees(reply.hosted)
        says_its_cost = reply.bill is not None or price_of_tier is not None
        is_only_reserved = charged.estimated and not charged.billed
        if not says_its_cost or is_only_reserved:
            return FULL_PRICE
        if price is None or fees is None or charged.cost is None:
            return FULL_PRICE
        allowed = price.worst(charged.input_tokens, charged.output_tokens)
        for_tokens = charged.cost - fees
        if for_tokens <= allowed + _ROUNDING_OF_BILLS:
            return FULL_PRICE
        return for_tokens * FULL_PRICE // max(allowed, 1)

    def _fees(self, hosted_calls: Mapping[str, int]) -> int | None:
        total = 0
        for name, calls in hosted_calls.items():
            tools = [tool for tool in self.model.hosted_tools if hosted_name(tool) == name]
            fee = _highest([self.facts.fee(tool) for tool in tools])
            if fee is None:
                return None
            total += fee * calls
        return total

    def _add_hosted_tools(self, quote: Quote, tools: Sequence[HostedTool]) -> Quote:
        """Return the quote for the worst case, in which the model makes every call that it may."""
        calls = self.model.max_hosted_calls
        result_tokens = _highest([tool.tokens for tool in tools])
        fee = _highest([self.facts.fee(tool) for tool in tools])
        extra_tokens = None
        if result_tokens is not None and quote.extra_tokens is not None:
            # After each call the model reads the prompt again, with all the results so far.
            extra_tokens = result_tokens * calls * (calls + 1) // 2
        fees = None if fee is None else fee * calls
        return replace(quote, passes=calls + 1, extra_tokens=extra_tokens, fees=fees)


def _reasons(model: Model) -> bool:
    if model.reasoning is not None:
        return model.reasoning != "none"
    return bool(_REASONING_SETTINGS & model.settings.keys() or _REASONS_UNASKED.search(model.name))


def _highest(values: list[int | None]) -> int | None:
    """Return the highest value, or None if any is not known."""
    return None if None in values else max(value or 0 for value in values)
