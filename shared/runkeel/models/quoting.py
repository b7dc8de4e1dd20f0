"""What a model call may cost before it is made, and what it did cost afterwards."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from runkeel.core.request import InputAttachment
from runkeel.core.reserve import Quote
from runkeel.definitions.model import HostedTool, Model
from runkeel.models.chat import can_send
from runkeel.models.prices import ModelFacts
from runkeel.models.responses import hosted_name
from runkeel.models.wire import TokenCounts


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

    def quote(
        self,
        size: PromptSize,
        attachments: Sequence[InputAttachment],
        hosted: Sequence[HostedTool],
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
            output_cap=self.model.max_output_tokens,
        )
        return self._add_hosted_tools(quote, hosted) if hosted else quote

    def cost(self, quote: Quote, tokens: TokenCounts, hosted: Mapping[str, int]) -> int | None:
        """Return what a call cost in nano-dollars, or None if any of its prices is not known."""
        if quote.price is None:
            return None
        cost = quote.price.cost(tokens.input, tokens.output, tokens.cached, tokens.cache_write)
        for name, calls in hosted.items():
            tools = [tool for tool in self.model.hosted_tools if hosted_name(tool) == name]
            fee = _highest([self.facts.fee(tool) for tool in tools])
            if fee is None:
                return None
            cost += fee * calls
        return cost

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


def _highest(values: list[int | None]) -> int | None:
    """Return the highest value, or None if any is not known."""
    return None if None in values else max(value or 0 for value in values)
