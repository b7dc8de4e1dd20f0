"""Doing one action. A worker and a replay both come through `perform`.

An action only reports what happened, as entries. What follows from them is for the core to say.
"""

import asyncio
from contextlib import suppress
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
from runkeel.engine.interruptions import Interrupted
from runkeel.engine.run import checks, finishing, model_calls, starting, tool_calls, validation
from runkeel.engine.run.context import RunContext
from runkeel.engine.run.instructions import write_instructions

# Work that has taken this long gets the model's reply committed beside it. Quicker work shares
# the next commit, which leaves one commit for a step.
_OVERLAP_SECONDS = 0.05
# It must then last this many more turns of the event loop. On a busy worker one turn can be that
# long, and a commit for each quick read would only make it busier.
_OVERLAP_TURNS = 5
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
            with _CommittingIfSlow(context):
                await tool_calls.run_reads(context, action.calls)
        case ValidateCall():
            with _CommittingIfSlow(context):
                await validation.validate_call(context, action.call)
        case AskGuards():
            with _CommittingIfSlow(context):
                await validation.ask_guards(context, action.call)
        case RecordLateEffect():
            await finishing.record_late_effect(context, action.wait_id)
        case RunTool():
            await tool_calls.run_tool(context, action.call)
        case Reconcile():
            with _CommittingIfSlow(context):
                await tool_calls.reconcile(context, action.call)
        case CheckContent():
            check = checks.check_input if action.stage == "input" else checks.check_output
            with _CommittingIfSlow(context):
                context.note(await check(context))
        case WriteInstructions():
            with _CommittingIfSlow(context):
                context.note(await write_instructions(context))
        case StartRun():
            await starting.start(context)
        case OpenState():
            context.note(checks.open_state(context))
        case Sleep():
            with _CommittingIfSlow(context):
                await _sleep(context, action.until)
        case _:
            assert_never(action)


class _CommittingIfSlow:
    """Wraps work that has no effect, and so does not have to wait until the reply is durable."""

    def __init__(self, context: RunContext) -> None:
        self._recorder = context.recorder

    def __enter__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._next: asyncio.Handle = self._loop.call_later(
            _OVERLAP_SECONDS, self._count_down, _OVERLAP_TURNS
        )

    def __exit__(self, *_: object) -> None:
        self._next.cancel()

    def _count_down(self, turns: int) -> None:
        if turns:
            self._next = self._loop.call_soon(self._count_down, turns - 1)
        else:
            self._recorder.flush_soon()


async def _sleep(context: RunContext, until: int) -> None:
    seconds = (until - context.worker.db.clock()) / SECOND + _OVERSLEEP_SECONDS
    with suppress(TimeoutError, Interrupted):
        async with context.lease.interruptible(context.within_limits(seconds)):
            await asyncio.Future()
    context.note(TimePassed())
