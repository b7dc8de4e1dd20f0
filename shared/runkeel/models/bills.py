"""What a reply itself says about its cost: the amount that was billed, or the service tier."""

import math
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from runkeel.core.jsontext import Json
from runkeel.core.money import NANO
from runkeel.models.replies import as_object

_LITELLM_HEADER = "x-litellm-response-cost"
_COST_FIELDS = frozenset({"cost", "cost_details", "cost_in_usd_ticks"})
_XAI_TICKS_PER_DOLLAR = 10**10
# No call costs this much, so a higher figure is not in dollars.
_MOST_DOLLARS = 10_000


def read_bill(body: Json, headers: Mapping[str, str]) -> int | None:
    """Return the nano-dollars that a response says the call cost, if it says.

    A bill of nothing is not believed, because gateways also state that for a model which they have
    no price for. If a gateway passes on the bill of another, the higher of the two counts.
    """
    usage, in_header = as_object(body.get("usage")), headers.get(_LITELLM_HEADER)
    if in_header is None and _COST_FIELDS.isdisjoint(usage):
        return None
    billed = max(_stated_in_usage(usage), _amount(in_header))
    return math.ceil(billed * NANO) if 0 < billed < _MOST_DOLLARS else None


def read_service_tier(body: Json) -> str | None:
    tier = body.get("service_tier")
    return tier if isinstance(tier, str) else None


def _stated_in_usage(usage: Json) -> Decimal:
    if "cost_in_usd_ticks" in usage:
        return _amount(usage["cost_in_usd_ticks"]) / _XAI_TICKS_PER_DOLLAR
    cost = usage.get("cost")
    if isinstance(cost, dict):  # Perplexity itemises it.
        return _amount(cost.get("total_cost"))
    if usage.get("is_byok") is True:
        # With the customer's own key, OpenRouter's `cost` is only its fee.
        upstream = as_object(usage.get("cost_details")).get("upstream_inference_cost")
        return _amount(cost) + _amount(upstream)
    return _amount(cost)


def _amount(value: Any) -> Decimal:
    """Return a positive number, or zero for anything else."""
    if isinstance(value, int | float | str) and not isinstance(value, bool):
        with suppress(ValueError, OverflowError):
            if 0 < (number := float(value)) < math.inf:
                # Servers add up floats, whose last digits are noise that must not be rounded up.
                return Decimal(f"{number:.14g}")
    return Decimal(0)
