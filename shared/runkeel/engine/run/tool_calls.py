"""Running tools, each effect with its promise."""

import asyncio
import time
from typing import Any

import structlog
from pydantic_core import to_jsonable_python
from sqlalchemy import event
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel import failpoints
from runkeel.core.actions import Commit, wait_for
from runkeel.core.calls import Call
from runkeel.core.entries import (
    Entry,
    ToolAttemptFailed,
    ToolFinished,
    ToolReconciled,
    ToolStarted,
    WaitSettled,
)
from runkeel.core.jsontext import Json, as_text, digest
from runkeel.definitions.context import Hook, Retryable, ToolContext, ToolError
from runkeel.definitions.tool import Tool
from runkeel.engine.lease import Interrupted
from runkeel.engine.run.context import RunContext
from runkeel.engine.run.validation import find_key, from_key, given_arguments, validated
from runkeel.errors import RunkeelError, error_location
from runkeel.store import keys
from runkeel.store.writes import Changes

log = structlog.get_logger()


async def read(context: RunContext, calls: list[Call]) -> None:
    await context.recorder.confirm_ownership()
    if len(calls) == 1:
        await _read(context, calls[0])
    else:
        await asyncio.gather(*(_read(context, call) for call in calls))


async def _read(context: RunContext, call: Call) -> None:
    tool = context.agent.served.tools[call.tool]
    if (args := _arguments(context, tool, call)) is None:
        return
    if call.stumble:
        context.note(ToolStarted(call=call.id, effect="read", retry=call.stumble.reason))
    seconds = context.within_limits(tool.seconds)
    try:
        async with context.lease.interruptible(seconds):
            result = await _attempt(context, tool, call, tool.run, context.tool_context(call), args)
    except Exception as error:
        context.note(_failure(context, tool, call, error, seconds))
    else:
        context.note(result)


async def execute(context: RunContext, call: Call) -> None:
    tool = context.agent.served.tools[call.tool]
    if (args := _arguments(context, tool, call)) is None:
        return
    if tool.local:
        try:
            context.note(*tool.local(context.run, call, context.rules, args))
        except Exception as error:
            told = error if isinstance(error, ToolError) else f"it failed ({type(error).__name__})"
            context.note(call.resulted("invalid", f"Error: {told}"))
    elif context.run.dry_run:
        context.note(await _simulate(context, tool, call, args))
    elif await _begin(context, tool, call):
        await context.recorder.confirm_ownership()
        await _cause_effect(context, tool, call, args)
        # Until its result is committed, a crash would make a known outcome unknown.
        await context.recorder.flush()


def _arguments(context: RunContext, tool: Tool, call: Call) -> Json | None:
    try:
        if call.arguments is None:
            return validated(tool.arguments.parse, given_arguments(context, tool, call))
        # An earlier call of the same reply may have changed the state since this one was vetted.
        if not call.attempts and (refusal := context.agent.served.refusal(tool, context.run)):
            raise ToolError(refusal)
        return validated(tool.arguments.parse, call.arguments)
    except ToolError as error:
        if call.in_doubt:  # An earlier attempt may have worked, so this is no definite failure.
            context.note(ToolAttemptFailed(call=call.id, reason="exception", message=str(error)))
        else:
            context.note(call.resulted("invalid", f"Error: {error}"))
        return None


async def _begin(context: RunContext, tool: Tool, call: Call) -> bool:
    """Commit the intent, with the business key. False if the tool is not to run now."""
    try:
        if call.key and not call.holds_key and (held := await find_key(context, tool, call.key)):
            if held.result is not None or held.arguments_hash != digest(call.arguments):
                context.note(from_key(call, held, call.arguments))
                return False
            key = keys.Key(context.run.tenant, tool.name, call.key)
            expiries = (c.wait.expires_at for c in context.run.open_calls.values() if c.wait)
            park = wait_for(context.run, key.waiting_on, *expiries)
            assert isinstance(park, Commit)
            pending = Changes(writes=[lambda connection: keys.require_pending(connection, key)])
            await context.commit(*park.entries, also=pending)
            return False
        retry = (call.stumble.reason if call.stumble else "resolved") if call.attempts else None
        return await context.commit(ToolStarted(call=call.id, effect=tool.effect, retry=retry))
    except keys.KeyChanged:
        return False


async def _cause_effect(context: RunContext, tool: Tool, call: Call, args: Json) -> None:
    """Neither a cancel nor a limit cuts an effect short: that would make its outcome unknown."""
    ctx, seconds = context.tool_context(call), tool.seconds
    if tool.effect == "transactional" and context.worker.db.is_local_file:
        # Its lock on the whole file also keeps the heartbeat out.
        seconds = min(seconds, context.worker.lease_seconds / 3)

    async def attempt() -> ToolFinished:
        async with asyncio.timeout(seconds):
            return await _attempt(context, tool, call, tool.run, ctx, args)

    async def in_transaction(connection: AsyncConnection) -> ToolFinished:
        ctx._connection = connection
        event.listen(connection.sync_connection, "commit", _refuse_commit)
        try:
            return await attempt()
        finally:
            event.remove(connection.sync_connection, "commit", _refuse_commit)

    try:
        if tool.effect == "transactional":
            await context.recorder.transact(seconds, in_transaction)
        else:
            context.note(await attempt())
    except Exception as error:
        if call.in_doubt and isinstance(error, ToolError):
            error = Retryable(str(error))  # That this attempt did nothing says nothing of the last.
        context.note(_failure(context, tool, call, error, seconds))


def _refuse_commit(connection: Any) -> None:
    # The connection would go back to the pool with the tool's writes still open on it.
    connection.invalidate()
    raise RunkeelError("a transactional tool must not commit: runkeel commits with its result")


async def _attempt(
    context: RunContext, tool: Tool, call: Call, function: Hook, ctx: ToolContext, args: Json
) -> ToolFinished:
    began = time.monotonic()
    failpoints.reach("tool.before")
    value = await context.worker.threads.call(function, ctx, args)
    failpoints.reach("tool.after")
    result = call.resulted("done", shorten(_render(value), tool.max_result_chars))
    result.seconds = round(time.monotonic() - began, 4)
    schema = context.agent.served.state
    if schema and "state" in vars(ctx):
        try:
            result.state = schema.changes(context.run.state, ctx.state) or None
        except ToolError as error:
            if tool.effect in ("read", "transactional"):
                raise
            # The effect has happened, so the call cannot be called a failure.
            result.content += f"\n[This took effect, but the state was not changed: {error}]"
        if result.state and tool.effect == "read":
            raise ToolError("a read tool may not change the state")
    return result


def _failure(
    context: RunContext, tool: Tool, call: Call, error: Exception, seconds: float
) -> Entry:
    if isinstance(error, ToolError):
        return call.resulted("failed", shorten(f"Error: {error}", tool.max_result_chars))
    stumbled = ToolAttemptFailed(
        call=call.id, reason="exception", retry_at=context.back_off(call.failures)
    )
    if isinstance(error, Interrupted):
        stumbled.reason, stumbled.retry_at = "cut_off", 0
    elif isinstance(error, Retryable):
        stumbled.reason, stumbled.message = "retryable", shorten(str(error), 2000)
    elif isinstance(error, TimeoutError):
        stumbled.reason, stumbled.message = "timeout", f"the tool timed out (limit {seconds:.3g} s)"
    else:
        log.error("a tool raised an exception", tool=tool.name, error=error_location(error))
        stumbled.message = f"the tool failed unexpectedly ({type(error).__name__})"
    return stumbled


async def _simulate(context: RunContext, tool: Tool, call: Call, args: Json) -> ToolFinished:
    if tool.simulate is None:
        return call.resulted("simulated", f"[Dry run: {tool.name} was not run. Assume it worked.]")
    try:
        async with asyncio.timeout(tool.seconds):
            result = await _attempt(
                context, tool, call, tool.simulate, context.tool_context(call), args
            )
    except Exception as error:
        failure = _failure(context, tool, call, error, tool.seconds)
        told = failure.message if isinstance(failure, ToolAttemptFailed) else error
        return call.resulted("failed", f"Error: {told}")
    result.outcome = "simulated"
    return result


async def reconcile(context: RunContext, call: Call) -> None:
    """`reconcile` returns the result, or None if it cannot tell, or says that nothing happened."""
    tool = context.agent.served.tools[call.tool]
    assert tool.reconcile is not None and call.arguments is not None
    entries: list[Entry] = [ToolReconciled(call=call.id)]
    verdict = None
    try:
        args = validated(tool.arguments.parse, call.arguments)
    except ToolError:
        return context.note(*entries)
    try:
        if (
            found := await context.hook(tool.reconcile, context.tool_context(call), args)
        ) is not None:
            verdict = "done"
            entries.append(call.resulted("done", shorten(_render(found), tool.max_result_chars)))
    except ToolError as error:
        verdict = "failed"
        entries.append(_failure(context, tool, call, error, 0))
    except Retryable:
        verdict, entries = "retry", [ToolReconciled(call=call.id, retry=True)]
    except Exception as error:
        log.error("a tool's hook failed", hook="reconcile", error=error_location(error))
    if verdict and call.wait:
        entries.insert(1, WaitSettled(call=call.id, wait=call.wait.wait, verdict=verdict))
    context.note(*entries)


def _render(value: Any) -> str:
    if isinstance(value, str):
        return value
    try:
        return as_text(
            to_jsonable_python(value, bytes_mode="base64", inf_nan_mode="null", fallback=str)
        )
    except Exception:
        try:
            return as_text(value)  # pydantic refuses a lone surrogate in a key.
        except Exception:
            return f"[The tool worked, but its {type(value).__name__} cannot be written as JSON.]"


def shorten(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    return f"{text[:limit]}\n[Cut: {len(text) - limit} of {len(text)} characters are left out.]"
