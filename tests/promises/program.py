"""The program that a user would write for a `Design`, with nothing but runkeel's public names.

It keeps to what the docs ask of a user: each tool's `effect` is true, and its hooks are honest.
"""

import asyncio
import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import lru_cache

from pydantic import BaseModel

import runkeel
from runkeel import (
    Agent,
    Approval,
    Limits,
    Model,
    Price,
    Retryable,
    Tool,
    ToolContext,
    ToolError,
    tool,
)
from tests.promises.designs import (
    APPROVERS,
    CHECK_LIMIT,
    CHILD,
    DESK,
    GATE_LIMIT,
    LARGE,
    SLEEP,
    Design,
    ToolDesign,
)
from tests.promises.records import Began, CallName, Ended, FellAsleep, JobStarted
from tests.promises.world import FATAL, INPUT_PRICE, OUTPUT_PRICE, SlowThread, World

HAS_ON_DONE = "on_done" in {field.name for field in dataclasses.fields(Tool)}
_HAS_PATIENCE = "patience" in {field.name for field in dataclasses.fields(Model)}
_HAS_LIMITS = "rate" in {field.name for field in dataclasses.fields(Tool)}
_LIMITS = {"none": {}, "one at a time": {"max_concurrency": 1}, "two a second": {"rate": "2/s"}}
_HAS_DEFERRED = hasattr(runkeel, "Deferred")
_SLOW_TIMEOUT_SECONDS = 0.05
_MODEL = Model(
    "scripted",
    price=Price(input=INPUT_PRICE, output=OUTPUT_PRICE),
    max_output_tokens=200,
    context_window=100_000,
    **({"patience": 120} if _HAS_PATIENCE else {}),
)


class Address(BaseModel):
    """An argument at the second level."""

    city: str = "Bergen"
    floor: int | None = None


class Options(BaseModel):
    """An optional argument, all of whose fields are optional too."""

    part: int | None = None
    address: Address | None = None


class Account(BaseModel):
    """The state of a session, or of a run that has none."""

    total: Decimal = Decimal(0)
    used: list[str] = []


def agents_for(design: Design) -> list[Agent]:
    tools = [_tool_for(each) for each in design.tools]
    child = Agent(name=CHILD, model=_MODEL, tools=tools, state=Account)
    limits = Limits(max_steps=design.max_steps, max_cost_usd=design.max_cost_usd)
    return [
        Agent(
            name=name,
            model=_MODEL,
            tools=[*tools, child],
            state=Account,
            limits=limits,
            input_guardrails=[_is_allowed] if name == DESK else [],
            **({"version": version, "share": share, "instructions": version} if version else {}),
        )
        for name in design.agents
        for version, share in design.versions
    ]


async def _is_allowed(ctx: ToolContext, text: str) -> bool:
    return not ctx.context.get("forbidden")


def _tool_for(design: ToolDesign) -> Tool:
    return _Code(design).declare()


class _Code:
    """The body and the hooks of one tool. They find their history's `World` in `ctx.deps`."""

    def __init__(self, design: ToolDesign) -> None:
        self._name, self._kind, self._hooks = design.name, design.kind, design.hooks
        self._limit = design.limit
        self._returns = design.returns if _HAS_DEFERRED else "a result"

    def declare(self) -> Tool:
        hooks = self._hooks
        options = {"effect": "write" if self._kind == "slow" else self._kind, "retries": 1}
        if self._kind == "slow":
            options["timeout"] = _SLOW_TIMEOUT_SECONDS
        elif _HAS_LIMITS:
            options |= _LIMITS[self._limit]
        if hooks.gate != "never":
            names = {"anyone": (), "a list": list(APPROVERS), "an iterator": iter(APPROVERS)}
            names["a function"] = self._approvers
            quorum = {"one": {}, "two": {"quorum": 2}}.get(hooks.quorum, {"quorum": self._quorum})
            when = self._is_over_the_gate if hooks.gate == "over the limit" else None
            options["approval"] = Approval(when=when, approvers=names[hooks.approvers], **quorum)
        if hooks.check:
            options["check"] = self._check
        if self._kind != "read":
            if hooks.key:
                options["key"] = self._key
            if hooks.once:
                options["available"] = lambda account: self._name not in account.used
            if hooks.reconcile != "none":
                options["reconcile"] = self._reconcile
            if HAS_ON_DONE:
                options["on_done"] = self._on_done
        return dataclasses.replace(_bare_tool(self._name, self._kind, self._returns), **options)

    async def _is_over_the_gate(self, ctx, args) -> bool:
        return self._total_before(ctx) + args["amount"] > GATE_LIMIT

    async def _approvers(self, ctx, args):
        return APPROVERS

    async def _quorum(self, ctx, args) -> int:
        return 2 if (args["amount"] > LARGE) == (self._hooks.quorum == "two if large") else 1

    async def _check(self, ctx, args) -> None:
        if self._total_before(ctx) + args["amount"] > CHECK_LIMIT:
            raise ToolError("that would pass the limit")

    def _total_before(self, ctx) -> Decimal:
        if self._kind == "read":
            return Decimal(0)
        if self._hooks.total_from == "state":
            return ctx.state.total
        if self._hooks.total_from == "ledger":
            return _world(ctx).target.total(ctx.context["job"], _child(ctx))
        done = (each for each in ctx.results if each.outcome in ("done", "reused"))
        return sum(Decimal(str(each.arguments.get("amount", 0))) for each in done)

    async def _key(self, ctx, args):
        return args["invoice"], args["amount"]

    async def _reconcile(self, ctx, args):
        target, call = _world(ctx).target, CallName(ctx.context["job"], self._name, args["invoice"])
        if target.has_acted(call):
            _note_without_on_done(ctx, self._name, args["amount"])
            return True if self._hooks.reconcile == "true or false" else "found"
        if self._hooks.reconcile == "certain" and not target.running[call]:
            raise Retryable("it never arrived")
        return False if self._hooks.reconcile == "true or false" else None

    async def _on_done(self, ctx, args, result) -> None:
        _note(ctx, self._name, args["amount"])


@lru_cache
def _bare_tool(name: str, kind: str, returns: str) -> Tool:
    """Return a tool with no hooks. Reading a signature takes long, so it is done once."""

    async def body(ctx: ToolContext, invoice: str, amount: Decimal, options: Options | None = None):
        """Do something about an invoice."""
        world = _world(ctx)
        with _attempt(ctx, name, invoice, amount, options) as attempt:
            await world.pass_through("before the effect", attempt.call.job)
            await asyncio.sleep(0)  # So that calls which may run side by side do.
            if returns == "Deferred":
                _start_job(world, attempt, kind)
            elif kind != "read":
                world.target.act(attempt, honours_key=kind == "idempotent")
                _note_without_on_done(ctx, name, amount)
            await world.pass_through("after the effect", attempt.call.job)
        if returns == "Sleep" and not ctx.dry_run:
            world.log.append(FellAsleep(attempt.call, attempt.child))
        if returns == "a result":
            return "done"
        return runkeel.Deferred() if returns == "Deferred" else runkeel.Sleep(SLEEP)

    def slow_body(ctx: ToolContext, invoice: str, amount: Decimal, options: Options | None = None):
        """Do something about an invoice, in a thread."""
        world, thread = _world(ctx), SlowThread()
        world.slow_threads.append(thread)
        try:
            if ctx.deps.is_gone:  # A real thread would have died with its process.
                raise ConnectionAbortedError
            with _attempt(ctx, name, invoice, amount, options) as attempt:
                if world.target.attempts[attempt.call] == 1:
                    thread.hang()
                world.target.act(attempt, honours_key=False)
                _note_without_on_done(ctx, name, amount)
        finally:
            thread.over.set()
        return "done"

    function = slow_body if kind == "slow" else body
    function.__name__ = name
    return tool(function)


def _start_job(world: World, attempt: Began, kind: str) -> None:
    """Have the target act at once. That it declined is learned only from its completion."""
    was_declined = False
    try:
        if kind != "read":
            world.target.act(attempt, honours_key=kind == "idempotent")
    except ToolError:
        was_declined = not world.target.has_acted(attempt.call)  # It speaks for every attempt.
    finally:
        if was_declined or kind == "read" or world.target.has_acted(attempt.call):
            world.log.append(JobStarted(attempt.call, attempt.idempotency_key, was_declined))


@contextmanager
def _attempt(
    ctx: ToolContext, name: str, invoice: str, amount: Decimal, options: Options | None
) -> Iterator[Began]:
    """Write the start and the end of a tool's body in the log."""
    world, call = _world(ctx), CallName(ctx.context["job"], name, invoice)
    given = options.model_dump(exclude_unset=True) if options else None
    began = Began(call, _child(ctx), ctx.idempotency_key, amount, given)
    world.log.append(began)
    world.target.attempts[call] += 1
    world.target.running[call] += 1
    how = "raised"
    try:
        yield began
        how = "returned"
    except ToolError as error:
        how = "fatal" if isinstance(error, FATAL) else "declined"
        raise
    finally:
        world.target.running[call] -= 1
        world.log.append(Ended(call, how))


def _note(ctx: ToolContext, name: str, amount: Decimal) -> None:
    ctx.state.total += amount
    ctx.state.used = [*ctx.state.used, name]


def _note_without_on_done(ctx: ToolContext, name: str, amount: Decimal) -> None:
    if not HAS_ON_DONE:
        _note(ctx, name, amount)


def _world(ctx: ToolContext) -> World:
    return ctx.deps.worlds[ctx.tenant]


def _child(ctx: ToolContext) -> str | None:
    return None if ctx.run_id.startswith(ctx.context["job"]) else ctx.run_id
