"""The agents that the crash tests break. Their tools keep a log outside runkeel.

A tool writes its line first and takes its time afterwards, so most faults fall between an effect
and its result.
"""

import asyncio
import json
import os
import signal
import time
import uuid
from datetime import timedelta
from pathlib import Path

from sqlalchemy import text

from runkeel import (
    Agent,
    Approval,
    Deferred,
    Fatal,
    Limits,
    Model,
    Price,
    Sleep,
    Tenant,
    ToolContext,
    tool,
)

HURRY_SECONDS = 2
FAXES_A_SECOND = 6
LEDGER = "CREATE TABLE ledger (run text, ref text)"
PRICE = Price(input=1, output=10)
CAPPED = "capped-"
STEADY = "steady_"  # What the names of agents begin with, if their provider has no outages.
STEADY_URL = "STEADY_MODEL_URL"  # The variable that gives a worker that provider's address.
PATIENCE_SECONDS = 600  # Of the cluster form's models.
HOLD = "hold"  # While this file lies beside the log, async tools do not return.


def tenants(name):
    """Return a tenant by its name. One such as `capped-0.5` has a budget of that many dollars."""
    return Tenant(budget_usd=name.removeprefix(CAPPED) if name.startswith(CAPPED) else None)


def record(ctx, tool, ref, **more):
    """Write a line about this attempt to the log, and return its receipt, which is unique."""
    receipt = f"{ref} {uuid.uuid4().hex[:8]}"
    line = {"tool": tool, "ref": ref, "run": ctx.context["run"], "key": ctx.idempotency_key}
    line |= {"pid": os.getpid(), "receipt": receipt, **more}
    # One appending write, so lines are whole whoever is killed.
    with open(ctx.context["log"], "ab", buffering=0) as log:
        log.write(json.dumps(line).encode() + b"\n")
    return receipt


def read_log(path):
    return [json.loads(line) for line in Path(path).read_text().split("\n")[:-1]]


async def record_and_linger(ctx, tool, ref, seconds, **more):
    """Record the attempt, then stay in the call for `seconds`, and for as long as it is held."""
    receipt = record(ctx, tool, ref, **more)
    await asyncio.sleep(seconds)
    while Path(ctx.context["log"]).with_name(HOLD).exists():
        await asyncio.sleep(0.1)
    return receipt


def find_receipt(ctx, args):
    """Return the receipt of an earlier attempt, as a target system would, or `None`."""
    lines = read_log(ctx.context["log"])
    return next((line["receipt"] for line in lines if line["ref"] == args["ref"]), None)


@tool(effect="read")
async def look(ctx: ToolContext, ref: str, seconds: float = 0):
    return await record_and_linger(ctx, "look", ref, seconds)


@tool(effect="idempotent", retries=20)
async def charge(ctx: ToolContext, ref: str, seconds: float = 0):
    return await record_and_linger(ctx, "charge", ref, seconds)


@tool(effect="transactional", retries=20, timeout=600)
async def book(ctx: ToolContext, ref: str, seconds: float = 0):
    row = {"run": ctx.context["run"], "ref": ref}
    await ctx.connection.execute(text("INSERT INTO ledger VALUES (:run, :ref)"), row)
    return await record_and_linger(ctx, "book", ref, seconds)


@tool
async def mail(ctx: ToolContext, ref: str, seconds: float = 0):
    return await record_and_linger(ctx, "mail", ref, seconds)


@tool(reconcile=find_receipt)
def ship(ctx: ToolContext, ref: str, seconds: float = 0):
    receipt = record(ctx, "ship", ref)
    time.sleep(seconds)
    return receipt


@tool
async def hog(ctx: ToolContext, ref: str, seconds: float = 0):
    """Blocks the event loop, as a careless async tool does."""
    receipt = record(ctx, "hog", ref)
    time.sleep(seconds)
    return receipt


@tool(key=lambda ctx, args: args["ref"])
async def checkout(ctx: ToolContext, ref: str, seconds: float = 0):
    return await record_and_linger(ctx, "checkout", ref, seconds)


@tool(rate=f"{FAXES_A_SECOND}/s", max_concurrency=4, retries=20)
async def fax(ctx: ToolContext, ref: str, seconds: float = 0):
    return await record_and_linger(ctx, "fax", ref, seconds, at=time.monotonic())


@tool
async def export(ctx: ToolContext, ref: str, seconds: float = 0):
    await record_and_linger(ctx, "export", ref, seconds, tenant=ctx.tenant)
    return Deferred()


@tool
async def chase(ctx: ToolContext, ref: str, seconds: float = 0):
    return Sleep(timedelta(seconds=1), result=await record_and_linger(ctx, "chase", ref, seconds))


@tool(approval=True)
async def pay(ctx: ToolContext, ref: str, cents: int, seconds: float = 0):
    return await record_and_linger(ctx, "pay", ref, seconds, cents=cents)


@tool(approval=Approval(quorum=lambda ctx, args: 2))
async def wire(ctx: ToolContext, ref: str, cents: int, seconds: float = 0):
    return await record_and_linger(ctx, "wire", ref, seconds, cents=cents, by=ctx.approved_by)


@tool(approval=Approval(expires_in=HURRY_SECONDS))
async def hurry(ctx: ToolContext, ref: str, cents: int, seconds: float = 0):
    return await record_and_linger(ctx, "hurry", ref, seconds, cents=cents)


@tool
async def give_in(ref: str, seconds: float = 0):
    await asyncio.sleep(seconds)
    raise Fatal(f"{ref} cannot be done")


@tool(effect="read")
async def poison(ctx: ToolContext, ref: str):
    record(ctx, "poison", ref)
    os.kill(os.getpid(), signal.SIGKILL)


MODEL = Model("scripted", api="chat", price=PRICE, max_output_tokens=200, retries=50)
TOOLS = [look, charge, book, mail, ship, hog, checkout, fax, pay, hurry, poison]
TOOLS += [export, chase, give_in, wire]
LIMITS = Limits(max_steps=30, max_repeats=10)


def clerk_and_helper(model, prefix=""):
    """Return the agent that runs are for, and the one that it starts as a child."""
    helper = Agent(name=f"{prefix}helper", model=model, tools=TOOLS, limits=LIMITS)
    clerk = Agent(name=f"{prefix}clerk", model=model, tools=[*TOOLS, helper], limits=LIMITS)
    return clerk, helper


clerk, helper = clerk_and_helper(MODEL)
