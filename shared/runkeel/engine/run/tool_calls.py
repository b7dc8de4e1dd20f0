"""Running tool calls, each in the way that its effect requires.

A `read` simply runs. Any other call commits that it is about to begin, runs, and commits its
result. A crash between those two commits is what the next owner sees as a call that was cut off.
"""

import asyncio
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, event
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core import completions
from runkeel.core.actions import RunReads, RunTool
from runkeel.core.calls import Call
from runkeel.core.entries import (
    Entry,
    HandedOver,
    TimePassed,
    ToolAttemptFailed,
    ToolFinished,
    ToolReconciled,
    ToolStarted,
    ToolStartWithdrawn,
    WaitSettled,
)
from runkeel.core.jsontext import Json
from runkeel.definitions.context import Fatal, Retryable, ToolError
from runkeel.definitions.hook_results import is_clearly_true
from runkeel.definitions.later import Deferred, Sleep
from runkeel.definitions.tool import Local, Tool
from runkeel.engine.run import pausing, postponing, strays, tool_limits, versions
from runkeel.engine.run.arguments import values_for
from runkeel.engine.run.attempts import attempt, entry_for_error
from runkeel.engine.run.context import RunContext
from runkeel.engine.run.finishing import finish_call, keep_state_change
from runkeel.engine.run.results import result_text
from runkeel.engine.run.tool_errors import fatal_text, refusal, report_hook
from runkeel.engine.run.validation import require_available
from runkeel.engine.threads import text_of, users_code
from runkeel.errors import RunkeelError
from runkeel.store.keys import KeyChanged


async def run_reads(context: RunContext, calls: list[Call]) -> None:
    await context.recorder.confirm_ownership()
    async with tool_limits.admitted(context, calls) as ready:
        was_held_up = await pausing.catch_up(context)
        if was_held_up or pausing.holds_back(context, RunReads(ready)):
            return
        if len(ready) == 1:
            await _run_read(context, ready[0])  # With no task of its own, which is cheaper.
        else:
            await asyncio.gather(*(_run_read(context, call) for call in ready))


async def run_tool(context: RunContext, call: Call) -> None:
    tool = context.agent.tools[call.tool]
    arguments = _parsed_arguments(context, call)
    if arguments is None:
        return
    if tool.local:
        _run_builtin(context, tool.local, call, arguments)
    elif context.run.request.dry_run:
        result = await _simulate(context, tool, call, arguments)
        await finish_call(context, call, result)
        context.note(result)
    else:
        async with tool_limits.admitted(context, [call]) as ready:
            if ready and await _commit_start(context, tool, call):
                if await _may_still_begin(context, call):
                    await _cause_effect(context, tool, call, arguments)
                # Until its result is committed, a crash would make a known outcome unknown.
                await context.recorder.flush()


async def reconcile(context: RunContext, call: Call) -> None:
    """Ask the tool's `reconcile` hook what became of a call, and note what it says."""
    reconciled = ToolReconciled(call_id=call.id)
    verdict, entries = await _ask_reconcile(context, call)
    reconciled.retry = verdict == "retry"
    context.note(reconciled)
    if verdict and call.wait:
        context.note(WaitSettled(call_id=call.id, wait_id=call.wait.id, verdict=verdict))
    context.note(*entries)


class _Finding(NamedTuple):
    """What `reconcile` found out. With neither, the outcome stays unknown."""

    verdict: Literal["done", "retry", "failed"] | None = None
    entries: Sequence[Entry] = ()  # The call's result, or the wait for it.


async def _ask_reconcile(context: RunContext, call: Call) -> _Finding:
    """Call the tool's `reconcile` hook, and return what it found out.

    The hook returns the call's result, or anything false if it finds no trace of the call.
    It raises `ToolError` if the call failed for good, and `Retryable` if it may run again. It
    returns `Deferred` if it finds the call's job still running.
    """
    tool = context.agent.tools[call.tool]
    assert tool.reconcile is not None and call.clearance.arguments is not None
    try:
        arguments = values_for(context, call)
    except ToolError:
        return _Finding()
    # This is asked first. A thread that ends while the hook looks may act after the hook has.
    may_yet_act = await strays.is_still_running(context, call)
    ctx = context.tool_context(call)
    try:
        found = await context.call_hook(tool.reconcile, ctx, arguments)
        with users_code():
            if not is_clearly_true(found):
                return _Finding()
    except (ToolError, Retryable) as error:
        # A `Fatal`, such as for revoked credentials, is about the look-up and not about the call.
        if may_yet_act or isinstance(error, Fatal):
            return _Finding()
        if isinstance(error, ToolError):
            return _Finding("failed", [entry_for_error(context, call, error, 0)])
        tool_limits.note_any_pause(context, call, error)
        return _Finding("retry")
    except Exception as error:
        report_hook(call, "reconcile", error)
        return _Finding()
    if isinstance(found, Deferred):
        if call.wait:  # A person has been asked already. A completion settles that too.
            return _Finding()
        return _Finding(None, [completions.defer(call, found._ends_at(context.worker.db.clock()))])
    result = call.finish("done", result_text(found, tool.max_result_chars))
    keep_state_change(context.agent.state, context.run.notes.state, ctx, result)
    returned = postponing.Returned(result, found if isinstance(found, Sleep) else None)
    return _Finding("done", await postponing.entries_for(context, call, returned))


async def _run_read(context: RunContext, call: Call) -> None:
    tool = context.agent.tools[call.tool]
    arguments = _parsed_arguments(context, call)
    if arguments is None:
        return
    if failure := call.attempts.last_failure:
        context.note(ToolStarted(call_id=call.id, effect="read", retry=failure.reason))
    seconds = context.within_limits(tool.seconds)
    try:
        async with context.lease.interruptible(seconds):
            returned = await attempt(context, call, tool.run, context.tool_context(call), arguments)
    except Exception as error:
        context.note(entry_for_error(context, call, error, seconds))
        tool_limits.note_any_pause(context, call, error)
    else:
        context.note(*await postponing.entries_for(context, call, returned))
    context.reporter.read_finished(call)


def _parsed_arguments(context: RunContext, call: Call) -> Json | None:
    """Return the values to call the tool with. If there are none, note why and return None."""
    try:
        if call.clearance.arguments is None or not call.attempts.count:
            # An earlier call of the same reply may have changed the state since its validation.
            require_available(context, call)
        return values_for(context, call)
    except ToolError as error:
        if call.attempts.in_doubt:  # An earlier attempt may have worked, so this is no failure.
            context.note(
                ToolAttemptFailed(call_id=call.id, reason="exception", message=text_of(error))
            )
        else:
            context.note(refusal(call, error))
        return None


def _run_builtin(context: RunContext, builtin: Local, call: Call, arguments: Json) -> None:
    context.reporter.tool_started(call)
    try:
        with users_code():
            entries = builtin(context.run, call, context.rules, arguments)
        for entry in entries:
            if isinstance(entry, HandedOver) and entry.agent_version is None:
                entry.agent_version = versions.for_hand_over(context, entry.agent)
        context.note(*entries)
    except ToolError as error:
        context.note(call.finish("invalid", f"Error: {text_of(error)}"))
    except Exception as error:  # From the user's own validators of the state.
        report_hook(call, "state", error)
        context.note(call.finish("invalid", f"Error: it failed ({type(error).__name__})"))


async def _simulate(context: RunContext, tool: Tool, call: Call, arguments: Json) -> ToolFinished:
    if tool.simulate is None:
        return call.finish("simulated", f"[Dry run: {tool.name} was not run. Assume it worked.]")
    ctx = context.tool_context(call)
    try:
        async with asyncio.timeout(tool.seconds):
            result = (await attempt(context, call, tool.simulate, ctx, arguments)).result
    except Exception as error:
        failure = entry_for_error(context, call, error, tool.seconds)
        if isinstance(failure, ToolFinished) and failure.fatal:
            return failure
        message = failure.message if isinstance(failure, ToolAttemptFailed) else text_of(error)
        return call.finish("failed", f"Error: {message}")
    result.outcome = "simulated"
    return result


async def _commit_start(context: RunContext, tool: Tool, call: Call) -> bool:
    """Commit that an attempt begins, and claim its business key. Return whether it is to run."""
    attempts = call.attempts
    started = ToolStarted(call_id=call.id, effect=tool.effect)
    if attempts.count and not attempts.was_withdrawn:
        started.retry = attempts.last_failure.reason if attempts.last_failure else "resolved"
    try:
        return await context.recorder.commit(started)
    except KeyChanged:
        # Another call has the key. Any new entry has the guards asked again, and they look it up.
        context.note(TimePassed())
        return False


async def _may_still_begin(context: RunContext, call: Call) -> bool:
    """Return whether a call whose start has been committed is to run. If not, note why."""
    await context.recorder.confirm_ownership()
    while await tool_limits.still_admitted(context, call):
        if not context.worker.pauses.are_current:
            await pausing.catch_up(context)
        elif pausing.holds_back(context, RunTool(call)):
            context.note(ToolStartWithdrawn(call_id=call.id))
            return False
        else:
            return True
    return False


async def _cause_effect(context: RunContext, tool: Tool, call: Call, arguments: Json) -> None:
    """Run the tool. Neither a cancel nor a limit cuts it short, or its outcome would be unknown."""
    ctx, seconds = context.tool_context(call), tool.seconds
    if tool.effect == "transactional" and context.worker.db.is_local_file:
        # Its lock on the whole file keeps the heartbeat out too.
        seconds = min(seconds, context.worker.lease_seconds / 3)

    stray_threads: list[Future[Any]] = []

    async def run() -> list[Entry]:
        async with asyncio.timeout(seconds):
            returned = await attempt(context, call, tool.run, ctx, arguments, stray_threads.append)
        return await postponing.entries_for(context, call, returned)

    async def run_in_transaction(connection: AsyncConnection) -> list[Entry]:
        await context.worker.pauses.catch_up_on(connection)  # It may have queued for it.
        if pausing.holds_back(context, RunTool(call)):
            return [ToolStartWithdrawn(call_id=call.id)]
        ctx._connection = connection
        event.listen(connection.sync_connection, "commit", _refuse_commit)
        try:
            return await run()
        finally:
            event.remove(connection.sync_connection, "commit", _refuse_commit)

    try:
        if tool.effect == "transactional":
            await context.recorder.transact(seconds, run_in_transaction)
        else:
            context.note(*await run())
    except Exception as error:
        fatal = fatal_text(call, error)
        if call.attempts.in_doubt and isinstance(error, ToolError):
            # This attempt did nothing, but an earlier one may still have had its effect.
            error = Retryable(text_of(error))
        failure = entry_for_error(context, call, error, seconds)
        failure.fatal = fatal
        # A transaction has been rolled back, so whatever its tool returns later means nothing.
        may_yet_act = stray_threads and tool.effect != "transactional"
        if may_yet_act and isinstance(failure, ToolAttemptFailed):
            await strays.follow(context, call, ctx, stray_threads[0])
            failure.message += ", and its thread was still running"
        context.note(failure)
        tool_limits.note_any_pause(context, call, error)


def _refuse_commit(connection: Connection) -> None:
    # The connection would otherwise go back to the pool with the tool's writes still open on it.
    connection.invalidate()
    raise RunkeelError("a transactional tool must not commit: runkeel commits with its result")
