"""Maintenance cards: one tool that reads, one that needs an approval, and hard limits."""

from typing import Annotated, Any

from pydantic import BaseModel, Field
from sqlalchemy import Column, MetaData, Table, Text, insert, inspect, select

from runkeel import Agent, Approval, Limits, Model, ToolContext, ToolError, tool
from runkeel_examples import PATIENCE, model_name


class Card(BaseModel):
    """A maintenance card, as the tools return it."""

    id: str
    status: str
    next_check: str | None


CARDS = {
    "TW-A-01": Card(id="TW-A-01", status="open", next_check="label the cables"),
    "TW-A-02": Card(id="TW-A-02", status="inspected", next_check="document the acceptance"),
}

# In runkeel's own database, so that a closure commits with the result of the call that made it.
closures = Table(
    "workshop_closures",
    MetaData(),
    Column("tenant", Text, primary_key=True),
    Column("card_id", Text, primary_key=True),
    Column("run_id", Text, nullable=False),
    Column("note", Text, nullable=False),
)


@tool(effect="read")
async def read_card(ctx: ToolContext, card_id: str) -> Card:
    """Read one maintenance card.

    Args:
        card_id: The card's id, exactly as the user gave it.
    """
    if card_id not in CARDS:
        raise ToolError(f"there is no card {card_id}")
    closure = select(closures).where(closures.c.tenant == ctx.tenant, closures.c.card_id == card_id)
    async with ctx.engine.connect() as connection:
        any_closed = await connection.run_sync(lambda sync: inspect(sync).has_table(closures.name))
        if any_closed and (await connection.execute(closure)).first():
            return closed_card(card_id)
    return CARDS[card_id]


def closed_card(card_id: str) -> Card:
    return Card(id=card_id, status="closed", next_check=None)


async def check_can_be_closed(ctx: ToolContext, args: dict[str, Any]) -> None:
    """Refuse a closing that could not work, before a person is asked to approve it."""
    card = await read_card(ctx, args["card_id"])
    if card.status == "closed":
        raise ToolError(f"card {card.id} is already closed")
    if not args["note"].isprintable():
        raise ToolError("the note must be one line of plain text")


def describe_closing(ctx: ToolContext, args: dict[str, Any]) -> str:
    """Return what the approver is shown."""
    card = CARDS[args["card_id"]]
    return f"Card {card.id}: {card.status} → closed. This drops its next check: {card.next_check}."


@tool(
    effect="transactional",
    check=check_can_be_closed,
    approval=Approval(summary=describe_closing),
    simulate=lambda ctx, args: closed_card(args["card_id"]),
)
async def close_card(
    ctx: ToolContext, card_id: str, note: Annotated[str, Field(max_length=200)] = ""
) -> Card:
    """Close a maintenance card. A person is asked to approve it first.

    Args:
        card_id: The card's id.
        note: Why it is closed, in one line.
    """
    await ctx.connection.run_sync(closures.create, checkfirst=True)
    # Another run may have closed the card while this one waited for its approval.
    this_card = (closures.c.tenant == ctx.tenant) & (closures.c.card_id == card_id)
    if (await ctx.connection.execute(select(closures).where(this_card))).first():
        raise ToolError(f"card {card_id} is already closed")
    await ctx.connection.execute(
        insert(closures).values(tenant=ctx.tenant, card_id=card_id, run_id=ctx.run_id, note=note)
    )
    return closed_card(card_id)


workshop = Agent(
    name="workshop",
    model=Model(model_name(), patience=PATIENCE),
    instructions=(
        "You look after a workshop's maintenance cards. Call read_card for the card that the user "
        "names, then answer with its id, its status and its next check, using only what the tool "
        "returned. If the user names no card, ask for its id and call no tool. If there is no such "
        "card, say so and invent nothing. Call close_card only when the user asks for a card to be "
        "closed, and say that it is closed only if close_card returned it as closed."
    ),
    tools=[read_card, close_card],
    limits=Limits(max_steps=4, max_seconds=45),
)
