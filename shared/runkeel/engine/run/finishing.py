"""The one place where a call that counts as done changes the agent's state.

A call can be done by the tool's own body, by `reconcile`, by a person, by a business key that
already had a result, or by a thread that outlived its time-out. Each of those comes through
`finish_call`, or through `record_late_effect` if its run had already ended. All else follows from
the `ToolFinished` entry: `core.run_calls` keeps the results and the effects, and `store.changes`
stores the state and the key's result.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from runkeel import unexpected
from runkeel.core.calls import Call
from runkeel.core.entries import LateEffectRecorded, StateOpened, ToolFinished
from runkeel.core.jsontext import Json
from runkeel.core.late_state import (
    CHANGED_MEANWHILE,
    basis_of,
    state_unchanged_notice,
    without_notice,
)
from runkeel.core.run import fold
from runkeel.definitions.arguments.base import ParsedArguments
from runkeel.definitions.context import ToolContext, ToolError
from runkeel.definitions.memory import StateSchema
from runkeel.definitions.tool import Tool
from runkeel.engine.run.arguments import cleared_arguments, copy_of, from_journal
from runkeel.engine.run.context import RunContext
from runkeel.engine.threads import text_of, users_code
from runkeel.logs import log
from runkeel.store import journal, waits
from runkeel.store.rows import WaitRow


async def finish_call(
    context: RunContext, call: Call, result: ToolFinished, arguments: ParsedArguments | None = None
) -> None:
    """Add to a result whatever the tool's `on_done` changes in the state.

    `arguments` are needed only for a call whose validation has not been noted yet.
    """
    tool = context.agent.tools.get(call.tool)
    if tool is None or tool.on_done is None or not result.counts_as_done:
        return
    state = context.run.notes.state | (result.state or {})
    ctx = context.tool_context(call, state)
    try:
        arguments = arguments or cleared_arguments(context, call)
        changed = await _call_on_done(context, tool, ctx, state, arguments, result.content, call.id)
    except ToolError as error:
        _say_state_is_unchanged(result, error)
    else:
        result.state = (result.state or {}) | changed or None


def keep_state_change(
    schema: StateSchema | None, before: Json, ctx: ToolContext, result: ToolFinished
) -> None:
    """Add to a result what a function changed in `ctx.state`, for a call that took effect."""
    try:
        result.state = state_change(schema, before, ctx) or None
    except ToolError as error:
        _say_state_is_unchanged(result, error)


def state_change(schema: StateSchema | None, before: Json, ctx: ToolContext) -> Json:
    """Return the fields that a function changed in `ctx.state`, or raise `ToolError`."""
    if schema is None or "state" not in vars(ctx):  # The function never looked at the state.
        return {}
    return _validated_change(lambda: schema.changes(before, ctx.state))


def _validated_change(work_out: Callable[[], Json]) -> Json:
    try:
        with users_code():
            return work_out()
    except ToolError:
        raise
    except Exception as error:  # From the user's own validators of the state.
        unexpected.report("the state's validation failed", error, hook="state")
        raise ToolError(f"the state's validation failed ({type(error).__name__})") from None


async def record_late_effect(context: RunContext, wait_id: str) -> None:
    """Bring the state up to date with a call that was found to be done after its run had ended."""
    run = context.run
    wait = await context.worker.db.read_when_up(waits.find, run.tenant, wait_id)
    tool = context.agent.tools.get(wait.tool) if wait else None
    if wait and tool and (changed := await _change_for_late_effect(context, tool, wait)):
        assert run.notes.state_schema is not None
        context.note(
            StateOpened(state=run.notes.state | changed, state_schema=run.notes.state_schema)
        )
    # Another agent of the session may have the tool that this one lacks.
    context.note(LateEffectRecorded(wait_id=wait_id, left_for_later=bool(wait and not tool)))


async def _change_for_late_effect(context: RunContext, tool: Tool, wait: WaitRow) -> Json:
    """Return what the call's own thread changed in the state, and then what `on_done` changes."""
    settlement, schema = wait.settlement, context.agent.state
    assert settlement is not None
    if schema is None:
        return {}
    state, changed = context.run.notes.state, {}
    with _logging_a_lost_change(tool):
        if settlement.state:
            if basis_of(settlement.state, state) != settlement.state_basis:
                raise ToolError(CHANGED_MEANWHILE)
            changed = _validated_change(lambda: schema.patch(state, settlement.state or {}))
    with _logging_a_lost_change(tool):
        if tool.on_done:
            changed |= await _call_on_done_late(context, tool, wait, state | changed)
    return changed


@contextmanager
def _logging_a_lost_change(tool: Tool) -> Iterator[None]:
    """Turn a `ToolError` from a late change to the state into a warning in the log.

    The call's result is in the history already, so the model cannot be told of a failure.
    """
    try:
        yield
    except ToolError:
        log.warning("a late result did not change the state", tool=tool.name)


async def _call_on_done_late(context: RunContext, tool: Tool, wait: WaitRow, state: Json) -> Json:
    """Call `on_done` with the arguments and the context of the run that made the call."""
    earlier = fold(await context.worker.db.read_when_up(journal.read, wait.run))
    call = next((each for each in earlier.calls.closed if each.id == wait.call), None)
    if call is None:  # That run has been erased.
        return {}
    ctx = replace(
        context.tool_context(call, state),
        run_id=earlier.run_id,
        context=earlier.request.context or {},
    )
    assert wait.settlement is not None
    result = wait.settlement.result or ""
    return await _call_on_done(context, tool, ctx, state, from_journal(tool, call), result)


async def _call_on_done(
    context: RunContext,
    tool: Tool,
    ctx: ToolContext,
    state: Json,
    arguments: ParsedArguments,
    result: str,
    call_id: str | None = None,
) -> Json:
    """Return the fields that `on_done` changes in `state`, or raise `ToolError`.

    `call_id` is given only for a call of this run's own.
    """
    assert tool.on_done is not None
    try:
        await context.call_hook(tool.on_done, ctx, copy_of(arguments), without_notice(result))
    except ToolError:
        raise
    except Exception as error:
        unexpected.report(
            "a tool's hook failed", error, tool=tool.name, hook="on_done", call_id=call_id
        )
        raise ToolError(f"the tool's on_done failed ({type(error).__name__})") from None
    return state_change(context.agent.state, state, ctx)


def _say_state_is_unchanged(result: ToolFinished, error: ToolError) -> None:
    """Add to a result that its change to the state was refused.

    The effect has happened, so the call cannot be called a failure.
    """
    result.content += state_unchanged_notice(text_of(error))
