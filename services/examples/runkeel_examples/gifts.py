"""A present within a budget: questions, two vendors, checked output and an approved checkout."""

import os
import re
import sqlite3
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from typing import Annotated, Any

from pydantic import BaseModel, Field

from runkeel import Agent, Approval, Limits, Model, Repair, ToolContext, ToolError, tool
from runkeel.toolkits import MCP
from runkeel_examples import PATIENCE, model_name
from runkeel_examples.gifts_catalogue import Gift, Region, words
from runkeel_examples.gifts_shop import Shop
from runkeel_examples.schemas import DOCSTRING_IS_FOR_PEOPLE

PARTNER = MCP(
    [sys.executable, "-m", "runkeel_examples.gifts_partner"],
    tools={"search_catalogue": {"effect": "read", "timeout": 15}},
)


@asynccontextmanager
async def lifespan(partner: MCP = PARTNER) -> AsyncIterator[Shop]:
    """Connect to the partner for as long as the worker runs. Tools get the `Shop` as `ctx.deps`."""
    drafts = os.environ.get("RUNKEEL_EXAMPLE_CHECKOUTS") or ":memory:"
    async with partner.open() as [partner_search]:
        with closing(sqlite3.connect(drafts)) as checkouts:
            yield Shop(partner_search, checkouts)


class Search(BaseModel):
    """The result of a search: what was found, and which vendors did not answer."""

    gifts: list[Gift] = []
    failed_vendors: list[str] = []


class Suggestion(BaseModel):
    """One gift on the shortlist, with how well it fits and why."""

    model_config = DOCSTRING_IS_FOR_PEOPLE

    id: str
    title: str
    score: float = Field(ge=0, le=1)
    reason: str
    link: str


class Shortlist(BaseModel):
    """The agent's typed output: the best gifts, and a checkout link if one was drafted."""

    model_config = DOCSTRING_IS_FOR_PEOPLE

    gifts: list[Suggestion] = Field(min_length=3, max_length=7)
    checkout: str | None = Field(description="The link that create_checkout returned, if any.")


@tool(effect="read")
async def search_gifts(
    ctx: ToolContext,
    interests: Annotated[list[str], Field(min_length=1)],
    budget_usd: Annotated[float, Field(gt=0)],
) -> Search:
    """Search every vendor for gifts within a budget.

    Args:
        interests: One word each, such as coffee, tea, hiking, books, cooking or gardening.
    """
    result = Search()
    for vendor in ("partner", "shop"):
        gifts = await ctx.deps.search(ctx, vendor, interests, budget_usd)
        if gifts is None:
            result.failed_vendors.append(vendor)
        else:
            result.gifts += gifts
    return result


def results_of(ctx: ToolContext, tool_name: str) -> list[str]:
    """Return what a tool has returned in this run. It is journalled, so any worker knows it."""
    return [
        result.content
        for result in ctx.results
        if result.tool == tool_name and result.outcome == "done"
    ]


def gifts_found(ctx: ToolContext) -> dict[str, Gift]:
    """Return the gifts that this run's searches have found, by id."""
    searches = [Search.model_validate_json(text) for text in results_of(ctx, "search_gifts")]
    return {gift.id: gift for search in searches for gift in search.gifts}


def look_up(ctx: ToolContext, ids: list[str]) -> list[Gift]:
    """Return the gifts with these ids, or raise `ToolError` if a search did not find them all."""
    gifts = gifts_found(ctx)
    if unknown := [gift_id for gift_id in ids if gift_id not in gifts]:
        raise ToolError(f"search_gifts did not return {', '.join(unknown)}")
    return [gifts[gift_id] for gift_id in dict.fromkeys(ids)]


@tool(effect="read")
def filter_gifts(
    ctx: ToolContext, ids: list[str], exclude: list[str], region: Region | None = None
) -> list[str]:
    """Keep the gifts that have nothing excluded and can be delivered. Returns their ids.

    Args:
        exclude: What the recipient must not get, such as alcohol, wool or leather.
        region: Where the gift goes, if that is known.
    """
    return [
        gift.id
        for gift in look_up(ctx, ids)
        if not words(exclude) & set(gift.tags) and (region is None or region in gift.regions)
    ]


@tool(effect="read")
def rank_gifts(
    ctx: ToolContext, ids: list[str], interests: list[str], occasion: str
) -> list[Suggestion]:
    """Score gifts by how well they fit. Returns the best seven, best first."""
    wanted = words(interests)

    def suggest(gift: Gift) -> Suggestion:
        shared = sorted(wanted & set(gift.tags))
        suits = bool(words([occasion]) & set(gift.tags))
        fits = [*shared, occasion] if suits else shared
        score = 0.8 * len(shared) / max(len(wanted), 1)
        if suits:
            score += 0.2
        return Suggestion(
            id=gift.id,
            title=gift.title,
            score=round(score, 2),
            reason=f"${gift.price_usd}; fits {', '.join(fits) or 'little'}",
            link=gift.link,
        )

    return sorted(map(suggest, look_up(ctx, ids)), key=lambda suggestion: -suggestion.score)[:7]


def check_listed_price(ctx: ToolContext, args: dict[str, Any]) -> None:
    """Refuse a checkout at any price but the vendor's, before a person is asked to approve it."""
    [gift] = look_up(ctx, [args["gift_id"]])
    if args["price_usd"] != gift.price_usd:
        raise ToolError(f"{gift.id} costs {gift.price_usd} dollars")


def describe_checkout(ctx: ToolContext, args: dict[str, Any]) -> str:
    """Return what the approver is shown."""
    [gift] = look_up(ctx, [args["gift_id"]])
    return f"Draft a checkout for {gift.title} ({gift.id}) at ${args['price_usd']}."


@tool(
    effect="idempotent",
    key=lambda ctx, args: ctx.run_id,  # One checkout for a run, however often the model asks.
    check=check_listed_price,
    approval=Approval(summary=describe_checkout),
    simulate=lambda ctx, args: f"Dry run, so there is no link: {describe_checkout(ctx, args)}",
)
async def create_checkout(ctx: ToolContext, gift_id: str, price_usd: int) -> str:
    """Draft a checkout for one gift, and get its link. A person is asked to approve it first."""
    shop: Shop = ctx.deps
    return shop.draft_checkout(ctx.idempotency_key, gifts_found(ctx)[gift_id])


def nothing_invented(ctx: ToolContext, shortlist: Shortlist) -> None:
    """Send the answer back for repair if it has a gift or a link that no tool returned."""
    gifts = gifts_found(ctx)
    for suggested in shortlist.gifts:
        if (gift := gifts.get(suggested.id)) is None:
            raise Repair(f"No tool returned the id {suggested.id}. Use only gifts that were found.")
        if (suggested.title, suggested.link) != (gift.title, gift.link):
            raise Repair(f"{gift.id} has the title {gift.title!r} and the link {gift.link}.")
    if len({suggested.id for suggested in shortlist.gifts}) < len(shortlist.gifts):
        raise Repair("List each gift once.")
    drafts = results_of(ctx, "create_checkout")
    if shortlist.checkout not in (None, *drafts):
        raise Repair("create_checkout did not return that link. With no link, checkout is null.")


def steady(name: str) -> Model:
    """Return the model at a low temperature, or with none if it is one that would refuse it."""
    temperature = None if re.search(r"\b(gpt-[5-9]|o\d)", name) else 0.2
    return Model(name, temperature=temperature, patience=PATIENCE)


gifts = Agent(
    name="gifts",
    model=steady(model_name()),
    instructions=(
        "You choose presents. You need the recipient's interests, the occasion and the budget: if "
        "any is missing, call ask, once, for all that are. Then call search_gifts, filter_gifts "
        "and rank_gifts, in that order. If fewer than three gifts remain, give up and say why. "
        "Call create_checkout only if the user wants to buy. Answer with the ranked gifts."
    ),
    tools=[search_gifts, filter_gifts, rank_gifts, create_checkout],
    ask=True,
    give_up=True,
    output=Shortlist,
    output_guardrails=[nothing_invented],
    limits=Limits(max_steps=12, max_seconds=300),
)
