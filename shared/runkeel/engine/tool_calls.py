"""Running tools, each effect with its promise."""

import asyncio
import time
from typing import Any

import structlog
from pydantic_core import to_jsonable_python
from sqlalchemy import event
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel import failpoints
from runkeel.core import actions as a
from runkeel.core import entries as e
from runkeel.core.calls import Call
from runkeel.core.jsontext import Json, digest
from runkeel.core.run import as_text
from runkeel.definitions.context import Hook, Retryable, ToolContext, ToolError
from runkeel.definitions.tool import Tool
from runkeel.engine.claim import Claim
from runkeel.engine.lease import Interrupted
from runkeel.engine.threads import where
from runkeel.engine.vetting import find_key, from_key, given_arguments, validated
from runkeel.errors import RunkeelError
from runkeel.store import keys
from runkeel.store.journal import Changes

log = structlog.get_logger()


async def read(claim: Claim, calls: list[Call]) -> None:
    await claim.recorder.confirm_ownership()
    if len(calls) == 1:
        await _read(claim, calls[0])
    else:
        await asyncio.gather(*(_read(claim, call) for call in calls))


async def _read(claim: Claim, call: Call) -> None:
    tool = claim.agent.served.tools[call.tool]
    if (args := _arguments(claim, tool, call)) is None:
        return
    if call.stumble:
        claim.note(e.Began(call=call.id, effect="read", retry=call.stumble.reason))
    seconds = claim.within_limits(tool.seconds)
    try:
        async with claim.lease.interruptible(seconds):
            result = await _attempt(claim, tool, call, tool.run, claim.context(call), args)
    except Exception as error:
        claim.note(_failure(claim, tool, call, error, seconds))
    else:
        claim.note(result)


async def execute(claim: Claim, call: Call) -> None:
    tool = claim.agent.served.tools[call.tool]
    if (args := _arguments(claim, tool, call)) is None:
        return
    if tool.local:
        try:
            claim.note(*tool.local(claim.run, call, claim.rules, args))
        except Exception as error:
            told = error if isinstance(error, ToolError) else f"it failed ({type(error).__name__})"
            claim.note(call.resulted("invalid", f"Error: {told}"))
    elif claim.run.dry_run:
        claim.note(await _simulate(claim, tool, call, args))
    elif await _begin(claim, tool, call):
        await claim.recorder.confirm_ownership()
        await _cause_effect(claim, tool, call, args)
        # Until its result is committed, a crash would make a known outcome unknown.
        await claim.recorder.flush()


def _arguments(claim: Claim, tool: Tool, call: Call) -> Json | None:
    try:
        if call.arguments is None:
            return validated(tool.arguments.parse, given_arguments(claim, tool, call))
        # An earlier call of the same reply may have changed the state since this one was vetted.
        if not call.attempts and (refusal := claim.agent.served.refusal(tool, claim.run)):
            raise ToolError(refusal)
        return validated(tool.arguments.parse, call.arguments)
    except ToolError as error:
        if call.in_doubt:  # An earlier attempt may have worked, so this is no definite failure.
            claim.note(e.Stumbled(call=call.id, reason="exception", message=str(error)))
        else:
            claim.note(call.resulted("invalid", f"Error: {error}"))
        return None


async def _begin(claim: Claim, tool: Tool, call: Call) -> bool:
    """Commit the intent, with the business key. False if the tool is not to run now."""
    try:
        if call.key and not call.holds_key and (held := await find_key(claim, tool, call.key)):
            if held.result is not None or held.arguments_hash != digest(call.arguments):
                claim.note(from_key(call, held, call.arguments))
                return False
            key = keys.Key(claim.run.tenant, tool.name, call.key)
            expiries = (c.wait.expires_at for c in claim.run.open_calls.values() if c.wait)
            park = a.wait(claim.run, key.waiting_on, *expiries)
            assert isinstance(park, a.Commit)
            pending = Changes(writes=[lambda connection: keys.require_pending(connection, key)])
            await claim.commit(*park.entries, also=pending)
            return False
        retry = (call.stumble.reason if call.stumble else "resolved") if call.attempts else None
        return await claim.commit(e.Began(call=call.id, effect=tool.effect, retry=retry))
    except keys.KeyChanged:
        return False


async def _cause_effect(claim: Claim, tool: Tool, call: Call, args: Json) -> None:
    """Neither a cancel nor a limit cuts an effect short: that would make its outcome unknown."""
    ctx, seconds = claim.context(call), tool.seconds
    if tool.effect == "transactional" and claim.plant.db.sqlite:
        # Its lock on the whole file also keeps the heartbeat out.
        seconds = min(seconds, claim.plant.lease_seconds / 3)

    async def attempt() -> e.Resulted:
        async with asyncio.timeout(seconds):
            return await _attempt(claim, tool, call, tool.run, ctx, args)

    async def in_transaction(connection: AsyncConnection) -> e.Resulted:
        ctx._connection = connection
        event.listen(connection.sync_connection, "commit", _refuse_commit)
        try:
            return await attempt()
        finally:
            event.remove(connection.sync_connection, "commit", _refuse_commit)

    try:
        if tool.effect == "transactional":
            await claim.recorder.transact(seconds, in_transaction)
        else:
            claim.note(await attempt())
    except Exception as error:
        if call.in_doubt and isinstance(error, ToolError):
            error = Retryable(str(error))  # That this attempt did nothing says nothing of the last.
        claim.note(_failure(claim, tool, call, error, seconds))


def _refuse_commit(connection: Any) -> None:
    # The connection would go back to the pool with the tool's writes still open on it.
    connection.invalidate()
    raise RunkeelError("a transactional tool must not commit: runkeel commits with its result")


async def _attempt(
    claim: Claim, tool: Tool, call: Call, function: Hook, ctx: ToolContext, args: Json
) -> e.Resulted:
    began = time.monotonic()
    failpoints.reach("tool.before")
    value = await claim.plant.threads.call(function, ctx, args)
    failpoints.reach("tool.after")
    result = call.resulted("done", shorten(_render(value), tool.max_result_chars))
    result.seconds = round(time.monotonic() - began, 4)
    schema = claim.agent.served.state
    if schema and "state" in vars(ctx):
        try:
            result.state = schema.changes(claim.run.state, ctx.state) or None
        except ToolError as error:
            if tool.effect in ("read", "transactional"):
                raise
            # The effect has happened, so the call cannot be called a failure.
            result.content += f"\n[This took effect, but the state was not changed: {error}]"
        if result.state and tool.effect == "read":
            raise ToolError("a read tool may not change the state")
    return result


def _failure(claim: Claim, tool: Tool, call: Call, error: Exception, seconds: float) -> e.Entry:
    if isinstance(error, ToolError):
        return call.resulted("failed", shorten(f"Error: {error}", tool.max_result_chars))
    stumbled = e.Stumbled(call=call.id, reason="exception", retry_at=claim.back_off(call.failures))
    if isinstance(error, Interrupted):
        stumbled.reason, stumbled.retry_at = "cut_off", 0
    elif isinstance(error, Retryable):
        stumbled.reason, stumbled.message = "retryable", shorten(str(error), 2000)
    elif isinstance(error, TimeoutError):
        stumbled.reason, stumbled.message = "timeout", f"the tool timed out (limit {seconds:.3g} s)"
    else:
        log.error("a tool raised an exception", tool=tool.name, error=where(error))
        stumbled.message = f"the tool failed unexpectedly ({type(error).__name__})"
    return stumbled


async def _simulate(claim: Claim, tool: Tool, call: Call, args: Json) -> e.Resulted:
    if tool.simulate is None:
        return call.resulted("simulated", f"[Dry run: {tool.name} was not run. Assume it worked.]")
    try:
        async with asyncio.timeout(tool.seconds):
            result = await _attempt(claim, tool, call, tool.simulate, claim.context(call), args)
    except Exception as error:
        failure = _failure(claim, tool, call, error, tool.seconds)
        told = failure.message if isinstance(failure, e.Stumbled) else error
        return call.resulted("failed", f"Error: {told}")
    result.outcome = "simulated"
    return result


async def reconcile(claim: Claim, call: Call) -> None:
    """`reconcile` returns the result, or None if it cannot tell, or says that nothing happened."""
    tool = claim.agent.served.tools[call.tool]
    assert tool.reconcile is not None and call.arguments is not None
    entries: list[e.Entry] = [e.Reconciled(call=call.id)]
    verdict = None
    try:
        args = validated(tool.arguments.parse, call.arguments)
    except ToolError:
        return claim.note(*entries)
    try:
        if (found := await claim.hook(tool.reconcile, claim.context(call), args)) is not None:
            verdict = "done"
            entries.append(call.resulted("done", shorten(_render(found), tool.max_result_chars)))
    except ToolError as error:
        verdict = "failed"
        entries.append(_failure(claim, tool, call, error, 0))
    except Retryable:
        verdict, entries = "retry", [e.Reconciled(call=call.id, retry=True)]
    except Exception as error:
        log.error("a tool's hook failed", hook="reconcile", error=where(error))
    if verdict and call.wait:
        entries.insert(1, e.Settled(call=call.id, wait=call.wait.wait, verdict=verdict))
    claim.note(*entries)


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
