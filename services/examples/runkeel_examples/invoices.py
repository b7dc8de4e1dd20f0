"""Paying invoices: a rate, a result that comes later, a sleep, two approvers and a schedule."""

import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from runkeel import (
    Agent,
    Approval,
    Deferred,
    Fatal,
    Limits,
    Model,
    Retryable,
    Schedule,
    Sleep,
    ToolContext,
    ToolError,
    tool,
)
from runkeel_examples import PATIENCE, model_name
from runkeel_examples.invoices_services import (
    DELIVERED,
    LARGE_OVER,
    Invoice,
    Services,
    TooManyRequests,
    UnconfirmedSupplier,
)

DAY = timedelta(seconds=1)  # So that nobody has to wait for a real one.
NEEDS_THE_LEAD_OVER = 100
BOARD = ["ann", "bob", "cem"]


@asynccontextmanager
async def lifespan() -> AsyncIterator[Services]:
    with tempfile.TemporaryDirectory(prefix="runkeel-invoices-") as folder:
        path = os.environ.get("RUNKEEL_EXAMPLE_RECORDS") or Path(folder, "records.db")
        yield Services(Path(path))


@tool(effect="read", rate="5/s")
def look_up(ctx: ToolContext[Services], invoice: str) -> Invoice:
    """Look an invoice up in the register.

    Args:
        invoice: Its id, such as INV-7.
    """
    try:
        found = ctx.deps.look_up(invoice)
    except TooManyRequests:  # Somebody else may be using the same register.
        raise Retryable("the register is busy", after=1) from None
    if found is None:
        raise ToolError(f"there is no invoice {invoice}")
    return found


@tool(effect="idempotent", simulate=lambda ctx, args: DELIVERED)
def check_delivery(ctx: ToolContext[Services], invoice: str) -> Deferred:
    """Ask the warehouse whether an invoice's goods have arrived."""
    ctx.deps.request_delivery_check(ctx.idempotency_key, invoice)
    return Deferred(timeout=timedelta(hours=4))


@tool(effect="read")
def wait(days: Annotated[int, Field(ge=1, le=90)]) -> Sleep:
    """Wait until an invoice is due."""
    return Sleep(days * DAY, result=f"{days} days have passed.")


def looked_up(ctx: ToolContext, invoice: str) -> Invoice:
    """Return an invoice as the register gave it to this run, which costs no further look-up."""
    for result in ctx.results:
        if (result.tool, result.outcome) == ("look_up", "done"):
            found = Invoice.model_validate_json(result.content)
            if found.id == invoice:
                return found
    raise ToolError(f"look {invoice} up first")


def is_large(args: dict[str, Any]) -> bool:
    return bool(args["euros"] > LARGE_OVER)


def check_payment(ctx: ToolContext, args: dict[str, Any]) -> None:
    """Refuse a wrong amount, since it decides who must approve, and goods that were not seen."""
    invoice = looked_up(ctx, args["invoice"])
    if args["euros"] != invoice.euros:
        raise ToolError(f"{invoice.id} is for {invoice.euros} euros")
    answers = [
        result.content
        for result in ctx.results
        if result.tool == "check_delivery" and result.arguments["invoice"] == invoice.id
    ]
    if is_large(args) and DELIVERED not in answers:
        raise ToolError("the warehouse has not confirmed the delivery")


def describe_payment(ctx: ToolContext, args: dict[str, Any]) -> str:
    invoice = looked_up(ctx, args["invoice"])
    return f"Pay {invoice.euros:,} euros to {invoice.supplier} for {invoice.id}."


@tool(
    effect="idempotent",
    key=lambda ctx, args: args["invoice"],
    check=check_payment,
    approval=Approval(
        when=lambda ctx, args: args["euros"] > NEEDS_THE_LEAD_OVER,
        approvers=lambda ctx, args: BOARD if is_large(args) else ["lead"],
        quorum=lambda ctx, args: 2 if is_large(args) else 1,
        summary=describe_payment,
    ),
    simulate=lambda ctx, args: f"Paid {args['invoice']}: {args['euros']} euros.",
)
def pay(ctx: ToolContext[Services], invoice: str, euros: int) -> str:
    """Pay an invoice in full. People are asked to approve a larger one first."""
    due = looked_up(ctx, invoice)
    try:
        ctx.deps.transfer(ctx.idempotency_key, due, ctx.approved_by)
    except UnconfirmedSupplier:
        # The model can do nothing about this, and the run must not count as completed.
        raise Fatal(f"the bank has not confirmed the account of {due.supplier}") from None
    return f"Paid {invoice}: {euros} euros."


@tool(effect="read")
def sum_payments(ctx: ToolContext[Services]) -> dict[str, int]:
    """Count and add up the payments so far."""
    transfers = ctx.deps.transfers()
    return {"payments": len(transfers), "euros": sum(each.euros for each in transfers)}


invoices = Agent(
    name="invoices",
    model=Model(model_name(), patience=PATIENCE),
    instructions=(
        "You pay invoices. Look the invoice up first. If it is for more than "
        f"{LARGE_OVER} euros, check its delivery. If it is not due yet, wait until it "
        "is. Then pay it, and say that it is paid only if pay said so. For a report, use "
        "sum_payments."
    ),
    tools=[look_up, check_delivery, wait, pay, sum_payments],
    limits=Limits(max_steps=6, max_seconds=120),
)

morning_report = Schedule(
    "morning-report",
    agent=invoices,
    input="Report what has been paid.",
    cron="0 7 * * MON-FRI",
    timezone="Europe/Berlin",
)
