"""What a model costs and how much it can read, from its definition or from genai-prices."""

import time
from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal
from typing import TYPE_CHECKING

from runkeel.core.jsontext import digest
from runkeel.core.money import PriceTier, TieredPrice, nanos
from runkeel.definitions.model import HostedTool, Model, Price
from runkeel.models.price_list import find_listing

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice, TieredPrices

STANDARD_TIER = "default"
# With these a call is served at whichever tier the provider's account is set to.
_OPEN_TIERS = (None, "auto")
# No call at one of these tiers is dearer than the standard price.
_TIERS_WITHIN_STANDARD = (*_OPEN_TIERS, STANDARD_TIER, "flex")
# The tiers that are known to be dearer, and what they count as where the list has no price.
_DEARER_TIERS = ("priority", "fast", "ultrafast")
_DEARER_TIER_PERCENT = 200

_PICOS = 10**6  # Dollars a million tokens, as pico-dollars a token.
_LOWEST_TIER = -1  # Every call has more input tokens than this.


class ModelFacts:
    """A model's price and context window. What its definition states wins over the price list."""

    def __init__(self, model: Model, url: str = "") -> None:
        self._model = model
        self._stated_price = _convert_stated_price(model.price) if model.price else None
        states_everything = model.price and model.context_window and not model.hosted_tools
        self._listing = None if states_everything else find_listing(model.name, url)
        listed_window = self._listing.context_window if self._listing else None
        self.context_window = model.context_window or listed_window
        self._configured_tier = model.settings.get("service_tier")
        self._price: TieredPrice | None = None
        self._price_id = ""
        self._priced_in_minute = -1

    @property
    def price(self) -> TieredPrice | None:
        """The price now, or None if it is not known."""
        self._keep_current()
        return self._price

    @property
    def price_id(self) -> str:
        """A name for the price as this model pays it. A price that is put right has another."""
        self._keep_current()
        return self._price_id

    @property
    def leaves_tier_open(self) -> bool:
        """Whether the price is the standard tier's, though the account may be set to another."""
        is_listed = self._stated_price is None and self._lists_tier(STANDARD_TIER)
        return is_listed and self._configured_tier in _OPEN_TIERS

    def price_of_tier(self, tier: str | None) -> TieredPrice | None:
        """Return the price of the tier that a reply names, or None if the name tells us nothing."""
        if self._stated_price or tier is None:
            return None
        if tier == STANDARD_TIER or self._lists_tier(tier):
            return self._listed_price(tier)
        standard = self._listed_price(STANDARD_TIER) if tier in _DEARER_TIERS else None
        return standard.scaled(_DEARER_TIER_PERCENT) if standard else None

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

    def _keep_current(self) -> None:
        # Some prices change on a date, or with the time of day.
        minute = int(time.time()) // 60
        if minute != self._priced_in_minute:
            self._priced_in_minute = minute
            self._price = self._stated_price or self._price_of_configured_tier()
            model = self._model
            source = "stated" if model.price else "listed"
            named = [model.name, dict(model.settings), source, repr(self._price)]
            self._price_id = digest(named)[:16]

    def _price_of_configured_tier(self) -> TieredPrice | None:
        tier = self._configured_tier
        if tier in _TIERS_WITHIN_STANDARD:
            return self._listed_price(STANDARD_TIER)
        return self._listed_price(tier) if self._lists_tier(tier) else None

    def _lists_tier(self, tier: object) -> bool:
        variants = self._listing.price_variants if self._listing else None
        return any(variant.when == {"service_tier": tier} for variant in variants or ())

    def _listed_price(self, tier: object) -> TieredPrice | None:
        if self._listing is None:
            return None
        # Other settings choose a variant of the price too, such as Anthropic's `speed`.
        settings = {**self._model.settings, "service_tier": tier}
        return _convert_listed_price(_prices_now(self._listing, settings))


def _prices_now(listing: "ModelInfo", settings: Mapping[str, object] | None = None) -> "ModelPrice":
    context = {name: value for name, value in (settings or {}).items() if isinstance(value, str)}
    return listing.get_prices(datetime.now(UTC), context)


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
