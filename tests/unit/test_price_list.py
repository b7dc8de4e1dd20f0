"""Which names have a price, and what is read as a reply's bill."""

from decimal import Decimal

import pytest
from genai_prices.data_snapshot import get_snapshot

from runkeel import Model, Price
from runkeel.core.money import dollars
from runkeel.models.bills import read_bill
from runkeel.models.price_list import find_listing
from runkeel.models.prices import ModelFacts

GATEWAY = "http://127.0.0.1:4000/v1"
OPENROUTER = "https://openrouter.ai/api/v1"  # Only ever compared with the list's patterns.


@pytest.mark.parametrize(
    ("name", "url", "listed_as"),
    [
        ("gpt-5.4", GATEWAY, "gpt-5.4"),
        ("GPT-5.4", GATEWAY, "gpt-5.4"),
        ("openai/gpt-5.4", GATEWAY, "gpt-5.4"),
        ("my-team/azure/gpt-5.4", GATEWAY, "gpt-5.4"),
        ("gpt-5.4", OPENROUTER, "gpt-5.4"),
        ("gpt-4o-2024-08-06", GATEWAY, "gpt-4o"),
        ("gpt-5-nano-2025-08-07", GATEWAY, "gpt-5-nano"),
        ("anthropic/claude-opus-4.6", GATEWAY, "claude-opus-4-6"),
        ("claude-sonnet-4-5-20250929", GATEWAY, "claude-sonnet-4-5"),
        ("claude-sonnet-4-20250514", GATEWAY, "claude-sonnet-4-0"),
        ("claude-3-5-sonnet-v2@20241022", GATEWAY, "claude-3-5-sonnet"),
        ("claude-3-5-haiku-latest", GATEWAY, "claude-3-5-haiku-latest"),
        ("gemini/gemini-2.5-pro", GATEWAY, "gemini-2.5-pro"),
        ("gemini-2.5-pro-preview-05-06", GATEWAY, "gemini-2.5-pro"),
        ("gemini-2.0-flash-001", GATEWAY, "gemini-2.0-flash"),
        # The list of the provider that sends the bill comes first.
        ("anthropic/claude-opus-4.6-fast", OPENROUTER, "anthropic/claude-opus-4.6-fast"),
        ("openrouter/anthropic/claude-opus-4.6-fast", GATEWAY, "anthropic/claude-opus-4.6-fast"),
        ("groq/openai/gpt-oss-120b", GATEWAY, "openai/gpt-oss-120b"),
        # These only resemble a listed name.
        ("anthropic/claude-opus-4.6-fast", GATEWAY, None),
        ("claude-opus-4-6-fast-20260205", GATEWAY, None),
        ("claude-opus-4-60", GATEWAY, None),
        ("anthropic/claude-sonnet-4.5:online", OPENROUTER, None),
        ("gemini-2.5-pro-deep-think", GATEWAY, None),
        ("my-gemini-1.5-pro", GATEWAY, None),
        ("gpt-5-nano-tuned", GATEWAY, None),
        ("deepseek-r1:8b", GATEWAY, None),
    ],
)
def test_only_an_exact_name_is_found_in_the_list(name, url, listed_as):
    listing = find_listing(name, url)
    assert (listing and listing.id) == listed_as


@pytest.mark.parametrize("provider_id", ["openai", "anthropic", "google", "mistral", "x-ai"])
def test_every_model_that_the_list_finds_by_its_own_id_is_found_with_and_without_a_prefix(
    provider_id,
):
    snapshot = get_snapshot()
    provider = snapshot.find_provider(None, provider_id, None)
    own = [
        model
        for model in provider.models
        if provider.model_match.is_match(model.id) and provider.find_model(model.id) is model
    ]
    assert own
    for model in own:
        for name in (model.id, f"{provider_id}/{model.id}", f"gateway/{model.id}"):
            assert find_listing(name, GATEWAY) is model, name


def cost_of_a_million_in(name, **settings):
    """In ten calls, since one would reach the higher rate for long prompts."""
    return dollars(ModelFacts(Model(name, settings=settings)).price.cost(10**5, 0) * 10)


def test_a_tier_that_is_set_is_priced_as_the_list_says():
    assert cost_of_a_million_in("gpt-5.4") == "2.5"
    assert cost_of_a_million_in("gpt-5.4", service_tier="priority") == "5"
    # A call that asks for the cheaper tier may still be served at the standard one.
    assert cost_of_a_million_in("gpt-5.4", service_tier="flex") == "2.5"


def test_a_price_that_is_put_right_has_another_id():
    models = [Model("gpt-5.4"), *(Model("gpt-5.4", price=Price(rate, 15)) for rate in (3, 4))]
    assert len({ModelFacts(model).price_id for model in models}) == 3
    assert ModelFacts(Model("gpt-5.4", retries=1)).price_id == ModelFacts(models[0]).price_id


OWN_KEY = {"cost": 0.001, "cost_details": {"upstream_inference_cost": 0.02}}
HEADER = "x-litellm-response-cost"


@pytest.mark.parametrize(
    ("usage", "headers", "billed"),
    [
        ({"cost": 0.0123}, {}, "0.0123"),
        ({"cost": 1e-12}, {}, "0.000000001"),
        (OWN_KEY | {"is_byok": True}, {}, "0.021"),
        (OWN_KEY | {"is_byok": False}, {}, "0.001"),
        ({"cost": {"total_cost": 0.006}}, {}, "0.006"),
        ({"cost_in_usd_ticks": 37_756_000}, {}, "0.0037756"),
        ({"cost": None}, {HEADER: "0.0012000000000000001"}, "0.0012"),
        ({}, {HEADER: "1.2e-05"}, "0.000012"),
        ({"cost": 0.5}, {HEADER: "0.1"}, "0.5"),
        ({}, {HEADER: "0"}, None),
        ({}, {HEADER: "None"}, None),
        *(({"cost": junk}, {}, None) for junk in (0, -1, True, [1], "nan", 1e9, 10**400)),
        ("none", {}, None),
    ],
)
def test_the_bill_that_a_response_states(usage, headers, billed):
    bill = read_bill({"usage": usage}, headers)
    assert bill == (billed and Decimal(billed) * 10**9)
