"""From what a tool returned to the entries for it: its result, or the wait that it asked for."""

from typing import NamedTuple

from runkeel.core import completions
from runkeel.core.calls import Call
from runkeel.core.entries import Entry, StateOpened, ToolFinished
from runkeel.core.waits import SleepWait
from runkeel.core.what_if import instead_of_waiting
from runkeel.definitions.later import Deferred, Sleep
from runkeel.engine.run.context import RunContext
from runkeel.engine.run.finishing import finish_call


class Returned(NamedTuple):
    """What came of an attempt that raised nothing."""

    result: ToolFinished  # For a `Deferred`, it holds only the change to the state.
    later: Deferred | Sleep | None = None


async def entries_for(context: RunContext, call: Call, returned: Returned) -> list[Entry]:
    """Return the entries that finish a call, or that make it wait."""
    result, later = returned
    now = context.worker.db.clock()
    if isinstance(later, Deferred) and context.run.what_if_of:
        return [*_state_entries(context, result), instead_of_waiting(call, "a deferred result")]
    if isinstance(later, Deferred):
        return [*_state_entries(context, result), completions.defer(call, later._ends_at(now))]
    return await result_or_sleep(context, call, result, later._ends_at(now) if later else None)


async def result_or_sleep(
    context: RunContext, call: Call, result: ToolFinished, sleeps_until: int | None
) -> list[Entry]:
    """Return the entries that give a call its result, at once or after a sleep.

    A call that sleeps has had its effect, so its `on_done` runs now. The end of a sleep then needs
    none of the agent's code, and any worker can cancel it.
    """
    await finish_call(context, call, result)
    is_dry_run = context.run.request.dry_run
    if sleeps_until is None or is_dry_run or sleeps_until <= context.worker.db.clock():
        return [result]
    sleep = SleepWait(result=result.content, has_effect=call.has_effect)
    return [*_state_entries(context, result), call.open_wait(sleep, sleeps_until)]


def _state_entries(context: RunContext, result: ToolFinished) -> list[Entry]:
    """Return the entry that keeps what the tool changed in the state, as it has no result yet."""
    if not result.state:
        return []
    notes = context.run.notes
    assert notes.state_schema is not None
    return [StateOpened(state=notes.state | result.state, state_schema=notes.state_schema)]
