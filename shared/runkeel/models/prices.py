"""What a model costs and how much it can read, from its definition or from genai-prices."""

import time
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from typing import Any

from runkeel.core.money import PriceTier, TieredPrice, nanos
from runkeel.definitions.model import HostedTool, Model, Price

_PICOS = 10**6  # Dollars a million tokens, as pico-dollars a token.
# The list holds standard prices. The cheaper "flex" is counted at those; a dearer tier cannot be.
_LISTED_TIERS = (None, "auto", "default", "flex")
_FEES = {"web_search": "web_searches_kcount", "file_search": "storage_searches_kcount"}


class ModelFacts:
    def __init__(self, model: Model) -> None:
        self._fixed = _fixed(model.price) if model.price else None
        stated = model.price and model.context_window and not model.hosted_tools
        self._info: Any = None if stated else _look_up(model.name)
        self._is_listed = model.settings.get("service_tier") in _LISTED_TIERS
        self.context_window = model.context_window or getattr(self._info, "context_window", None)
        self._minute = -1
        self._price: TieredPrice | None = None

    @property
    def price(self) -> TieredPrice | None:
        if self._fixed or self._info is None or not self._is_listed:
            return self._fixed
        # Some prices change on a date, or with the time of day.
        if (minute := int(time.time()) // 60) != self._minute:
            self._minute, self._price = minute, _listed(self._prices())
        return self._price

    def fee(self, tool: HostedTool) -> int | None:
        """For one call to a hosted tool, beside the tokens that it adds."""
        if tool.price_usd is not None:
            return nanos(str(tool.price_usd))
        if tool.type == "mcp":
            return 0
        # The preview of web search costs more on some models, which the list does not say.
        name = _FEES.get(tool.type) if self._info else None
        thousand = getattr(self._prices(), name, None) if name else None
        return None if thousand is None else nanos(thousand) // 1000

    def _prices(self) -> Any:
        return self._info.get_prices(datetime.now(UTC))


@cache
def _look_up(name: str) -> Any:
    from genai_prices import Usage, calc_price

    # A gateway puts the provider in front, as in "openai/gpt-5.4".
    for candidate in (name, name.rpartition("/")[2]):
        try:
            return calc_price(Usage(), candidate).model
        except LookupError:
            continue
    return None


def _fixed(price: Price) -> TieredPrice:
    given = (price.input, price.output, price.cached_input, price.cache_write)
    rates = (price.input if rate is None else rate for rate in given)
    return TieredPrice((PriceTier(*(int(Decimal(str(rate)) * _PICOS) for rate in rates)),))


def _listed(prices: Any) -> TieredPrice | None:
    if prices.input_mtok is None or prices.output_mtok is None:
        return None
    columns = [
        prices.input_mtok if rate is None else rate
        for rate in (
            *(prices.input_mtok, prices.output_mtok),
            *(prices.cache_read_mtok, prices.cache_write_mtok),
        )
    ]
    starts = {-1} | {tier.start for rate in columns for tier in getattr(rate, "tiers", ())}
    return TieredPrice(
        tuple(
            PriceTier(*(_rate(rate, start) for rate in columns), above=start)  # type: ignore[misc]
            for start in sorted(starts)
        )
    )


def _rate(rate: Any, start: int) -> int:
    reached = [tier.price for tier in getattr(rate, "tiers", ()) if tier.start <= start]
    return int((reached[-1] if reached else getattr(rate, "base", rate)) * _PICOS)
