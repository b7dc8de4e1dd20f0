"""Doing one action. A worker and a replay both come through `perform`.

An action only reports what happened, as entries. What follows from them is for the core to say.
"""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import assert_never

from runkeel.core.actions import (
    Action,
    AskGuards,
    CallModel,
    CheckContent,
    Commit,
    Note,
    OpenState,
    Reconcile,
    RecordLateEffect,
    RunReads,
    RunTool,
    Sleep,
    StartRun,
    ValidateCall,
    WriteInstructions,
)
from runkeel.core.entries import TimePassed
from runkeel.core.times import SECOND
from runkeel.engine.lease import Interrupted
from runkeel.engine.run import checks, finishing, model_calls, starting, tool_calls, validation
from runkeel.engine.run.context import RunContext
from runkeel.engine.run.instructions import write_instructions

# Work that has taken this long gets the model's reply committed beside it. Quicker work shares
# the next commit, which leaves one commit for a step.
_OVERLAP_SECONDS = 0.05
_OVERSLEEP_SECONDS = 0.001  # So that the time which was waited for has certainly come.


async def perform(context: RunContext, action: Action) -> None:
    match action:
        case Note():
            context.note(*action.entries)
        case Commit():
            await context.recorder.commit(*action.entries)
        case CallModel():
            await model_calls.call_model(context, action.summarise_before)
        case RunReads():
            with _committing_if_slow(context):
                await tool_calls.run_reads(context, action.calls)
        case ValidateCall():
            with _committing_if_slow(context):
                await validation.validate_call(context, action.call)
        case AskGuards():
            with _committing_if_slow(context):
                await validation.ask_guards(context, action.call)
        case RecordLateEffect():
            await finishing.record_late_effect(context, action.wait_id)
        case RunTool():
            await tool_calls.run_tool(context, action.call)
        case Reconcile():
            with _committing_if_slow(context):
                await tool_calls.reconcile(context, action.call)
        case CheckContent():
            check = checks.check_input if action.stage == "input" else checks.check_output
            with _committing_if_slow(context):
                context.note(await check(context))
        case WriteInstructions():
            with _committing_if_slow(context):
                context.note(await write_instructions(context))
        case StartRun():
            await starting.start(context)
        case OpenState():
            context.note(checks.open_state(context))
        case Sleep():
            with _committing_if_slow(context):
                await _sleep(context, action.until)
        case _:
            assert_never(action)


@contextmanager
def _committing_if_slow(context: RunContext) -> Iterator[None]:
    """For work that has no effect, and so does not have to wait until the reply is durable."""
    timer = asyncio.get_running_loop().call_later(_OVERLAP_SECONDS, context.recorder.flush_soon)
    try:
        yield
    finally:
        timer.cancel()


async def _sleep(context: RunContext, until: int) -> None:
    seconds = (until - context.worker.db.clock()) / SECOND + _OVERSLEEP_SECONDS
    with suppress(TimeoutError, Interrupted):
        async with context.lease.interruptible(context.within_limits(seconds)):
            await asyncio.Future()
    context.note(TimePassed())
