"""What a model costs and how much it can read, from its definition or from genai-prices."""

import time
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING

from runkeel.core.money import PriceTier, TieredPrice, nanos
from runkeel.definitions.model import HostedTool, Model, Price

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice, TieredPrices

_PICOS = 10**6  # Dollars a million tokens, as pico-dollars a token.
# The list holds standard prices. The cheaper "flex" is counted at those; a dearer tier cannot be.
_LISTED_SERVICE_TIERS = (None, "auto", "default", "flex")
_LOWEST_TIER = -1  # Every call has more input tokens than this.


class ModelFacts:
    """A model's price and context window. What its definition states wins over the price list."""

    def __init__(self, model: Model) -> None:
        self._stated_price = _convert_stated_price(model.price) if model.price else None
        states_everything = model.price and model.context_window and not model.hosted_tools
        self._listing = None if states_everything else _look_up(model.name)
        self._pays_listed_price = model.settings.get("service_tier") in _LISTED_SERVICE_TIERS
        listed_window = self._listing.context_window if self._listing else None
        self.context_window = model.context_window or listed_window
        self._listed_price: TieredPrice | None = None
        self._listed_in_minute = -1

    @property
    def price(self) -> TieredPrice | None:
        """The price now, or None if it is not known."""
        if self._stated_price or self._listing is None or not self._pays_listed_price:
            return self._stated_price
        # Some prices change on a date, or with the time of day.
        minute = int(time.time()) // 60
        if minute != self._listed_in_minute:
            self._listed_in_minute = minute
            self._listed_price = _convert_listed_price(_prices_now(self._listing))
        return self._listed_price

    def fee(self, tool: HostedTool) -> int | None:
        """Return the nano-dollars for one call to a hosted tool, beside the tokens that it adds."""
        if tool.price_usd is not None:
            return nanos(str(tool.price_usd))
        if tool.type == "mcp":
            return 0
        if self._listing is None:
            return None
        # The preview of web search is left out: it costs more on some models than the list says.
        if tool.type == "web_search":
            per_thousand = _prices_now(self._listing).web_searches_kcount
        elif tool.type == "file_search":
            per_thousand = _prices_now(self._listing).storage_searches_kcount
        else:
            return None
        return nanos(per_thousand) // 1000 if isinstance(per_thousand, Decimal) else None


@cache
def _look_up(name: str) -> "ModelInfo | None":
    from genai_prices import Usage, calc_price  # Slow to import, and often not needed.

    # A gateway puts the provider in front, as in "openai/gpt-5.4".
    for candidate in (name, name.rpartition("/")[2]):
        try:
            return calc_price(Usage(), candidate).model
        except LookupError:
            continue
    return None


def _prices_now(listing: "ModelInfo") -> "ModelPrice":
    return listing.get_prices(datetime.now(UTC))


def _convert_stated_price(price: Price) -> TieredPrice:
    def picos(dollars: object) -> int:
        return int(Decimal(str(price.input if dollars is None else dollars)) * _PICOS)

    tier = PriceTier(
        input=picos(price.input),
        output=picos(price.output),
        cached=picos(price.cached_input),
        cache_write=picos(price.cache_write),
    )
    return TieredPrice((tier,))


def _convert_listed_price(listed: "ModelPrice") -> TieredPrice | None:
    """Return one tier for each prompt size at which any of the four prices changes."""
    if listed.input_mtok is None or listed.output_mtok is None:
        return None
    input_price = _by_prompt_size(listed.input_mtok)
    output = _by_prompt_size(listed.output_mtok)
    cached = _by_prompt_size(listed.cache_read_mtok) or input_price
    cache_write = _by_prompt_size(listed.cache_write_mtok) or input_price
    tiers = (
        PriceTier(
            input=_picos_above(input_price, size),
            output=_picos_above(output, size),
            cached=_picos_above(cached, size),
            cache_write=_picos_above(cache_write, size),
            above=size,
        )
        for size in sorted({*input_price, *output, *cached, *cache_write})
    )
    return TieredPrice(tuple(tiers))


def _by_prompt_size(price: "Decimal | TieredPrices | None") -> dict[int, Decimal]:
    """Return a listed price by the count of input tokens above which it applies."""
    from genai_prices.types import TieredPrices

    if isinstance(price, TieredPrices):
        return {_LOWEST_TIER: price.base} | {tier.start: tier.price for tier in price.tiers}
    return {} if price is None else {_LOWEST_TIER: price}


def _picos_above(prices: dict[int, Decimal], size: int) -> int:
    return int(prices[max(start for start in prices if start <= size)] * _PICOS)
