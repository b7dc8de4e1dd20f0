"""Prices and worst cases. Money is integer nano-dollars."""

from dataclasses import dataclass
from decimal import Decimal

NANO = 10**9
# A reply cannot say anything useful in fewer tokens, and the Responses API refuses a lower cap.
MIN_OUTPUT_TOKENS = 16


def nanos(dollars: Decimal | str | int) -> int:
    return int(Decimal(dollars) * NANO)


def dollars(amount: int) -> str:
    whole, fraction = divmod(abs(amount), NANO)
    return f"{'-' if amount < 0 else ''}{whole}.{fraction:09d}".rstrip("0").rstrip(".")


@dataclass(frozen=True, slots=True)
class PriceTier:
    """Pico-dollars for one token, in a call of more than `above` input tokens."""

    input: int
    output: int
    cached: int
    cache_write: int
    above: int = -1


@dataclass(frozen=True, slots=True)
class TieredPrice:
    tiers: tuple[PriceTier, ...]  # In rising order of `above`.

    def cost(self, input_tokens: int, output_tokens: int, cached: int = 0, written: int = 0) -> int:
        """`input_tokens` includes those read from the cache and those written to it."""
        rates = self._reached(input_tokens)[-1]
        picos = (
            (input_tokens - cached - written) * rates.input
            + cached * rates.cached
            + written * rates.cache_write
            + output_tokens * rates.output
        )
        return -(-picos // 1000)

    def worst(self, input_tokens: int, output_tokens: int) -> int:
        """The most that a call can cost if it stays within these counts."""
        per_input, per_output = self._dearest(input_tokens)
        return -(-(input_tokens * per_input + output_tokens * per_output) // 1000)

    def affordable_output(self, input_tokens: int, budget: int, wanted: int) -> int:
        per_input, per_output = self._dearest(input_tokens)
        left = budget * 1000 - input_tokens * per_input
        if left < 0:
            return 0
        return min(wanted, left // per_output) if per_output else wanted

    def _reached(self, input_tokens: int) -> list[PriceTier]:
        return [rates for rates in self.tiers if input_tokens > rates.above]

    def _dearest(self, input_tokens: int) -> tuple[int, int]:
        reached = self._reached(input_tokens)
        return (
            max(max(rates.input, rates.cached, rates.cache_write) for rates in reached),
            max(rates.output for rates in reached),
        )
