"""The arithmetic of money: what a model call cost, and the most that it can cost.

Amounts are whole nano-dollars, so that sums are exact. A token's price is in pico-dollars.
"""

from dataclasses import dataclass
from decimal import Decimal

NANO = 10**9
_PICOS_PER_NANO = 1000
FULL_PRICE = 100  # In percent.
# A reply cannot say anything useful in fewer tokens, and the Responses API refuses a lower cap.
MIN_OUTPUT_TOKENS = 16


def nanos(dollars: Decimal | str | int) -> int:
    """Return an amount of dollars in nano-dollars, rounded down."""
    return int(Decimal(dollars) * NANO)


def dollars(amount: int) -> str:
    """Return an amount of nano-dollars as decimal text, with no trailing zeros."""
    sign = "-" if amount < 0 else ""
    whole, fraction = divmod(abs(amount), NANO)
    return f"{sign}{whole}.{fraction:09d}".rstrip("0").rstrip(".")


@dataclass(frozen=True, slots=True)
class PriceTier:
    """The price of one token in pico-dollars, in a call of more than `above` input tokens."""

    input: int
    output: int
    cached: int
    cache_write: int
    above: int = -1


@dataclass(frozen=True, slots=True)
class TieredPrice:
    """A model's price, which may rise with the size of the prompt."""

    tiers: tuple[PriceTier, ...]  # In rising order of `above`.

    def cost(self, input_tokens: int, output_tokens: int, cached: int = 0, written: int = 0) -> int:
        """Return a call's cost. `input_tokens` includes those `cached` and those `written`."""
        tier = self._tiers_reached(input_tokens)[-1]
        picos = (
            (input_tokens - cached - written) * tier.input
            + cached * tier.cached
            + written * tier.cache_write
            + output_tokens * tier.output
        )
        return _round_up_to_nanos(picos)

    def worst(self, input_tokens: int, output_tokens: int) -> int:
        """Return the most that a call can cost if it stays within these counts."""
        per_input, per_output = self._highest_prices(input_tokens)
        return _round_up_to_nanos(input_tokens * per_input + output_tokens * per_output)

    def affordable_output(self, input_tokens: int, budget: int, wanted: int) -> int:
        """Return how many of the `wanted` output tokens a budget covers in the worst case."""
        per_input, per_output = self._highest_prices(input_tokens)
        left = budget * _PICOS_PER_NANO - input_tokens * per_input
        if left < 0:
            return 0
        return min(wanted, left // per_output) if per_output else wanted

    def scaled(self, percent: int) -> "TieredPrice":
        """Return the price with each of its rates at so many percent."""
        tiers = (
            PriceTier(
                input=tier.input * percent // FULL_PRICE,
                output=tier.output * percent // FULL_PRICE,
                cached=tier.cached * percent // FULL_PRICE,
                cache_write=tier.cache_write * percent // FULL_PRICE,
                above=tier.above,
            )
            for tier in self.tiers
        )
        return TieredPrice(tuple(tiers))

    def _tiers_reached(self, input_tokens: int) -> list[PriceTier]:
        return [tier for tier in self.tiers if input_tokens > tier.above]

    def _highest_prices(self, input_tokens: int) -> tuple[int, int]:
        """Return the most that an input token and an output token can cost, up to this size."""
        per_input = per_output = 0
        for tier in self._tiers_reached(input_tokens):
            per_input = max(per_input, tier.input, tier.cached, tier.cache_write)
            per_output = max(per_output, tier.output)
        return per_input, per_output


def _round_up_to_nanos(picos: int) -> int:
    return (picos + _PICOS_PER_NANO - 1) // _PICOS_PER_NANO
