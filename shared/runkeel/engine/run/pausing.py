"""Keeping a run from starting a call that an operator has paused.

The executor looks before each action, and the run then waits. But a worker can be held up on its
way from there to the call, so it takes a last look with nothing left to wait for.
"""

import time

from runkeel.core.actions import Action, Commit
from runkeel.core.entries import RunResumed
from runkeel.core.next_call import wait_for_a_pause
from runkeel.core.pauses import tools_used_by
from runkeel.engine.run import tool_limits
from runkeel.engine.run.context import RunContext
from runkeel.store.pauses import line_of


def must_catch_up_before(context: RunContext, action: Action) -> bool:
    """Return whether the worker may not know of a pause that covers an action."""
    if context.worker.pauses.are_current:
        return False
    return tools_used_by(action, context.run, context.rules) is not None


async def catch_up(context: RunContext) -> bool:
    """Return once the worker's list of pauses is current, and its lease holds.

    Return whether the run was held up meanwhile, by an outage or for so long that a place lapsed.
    """
    worker, began = context.worker, time.monotonic()
    while not worker.pauses.are_current:
        await worker.pauses.catch_up()
        await context.recorder.confirm_ownership()
    was_held_up = tool_limits.was_held_up(context, since=began)
    if was_held_up:
        context.note(RunResumed(reason="delay"))  # The delay does not count as working time.
    return was_held_up


def holds_back(context: RunContext, action: Action) -> bool:
    return _line_for(context, action) is not None


def wait_in_place_of(context: RunContext, action: Action) -> Commit | None:
    """Return the action that waits for the pause which covers this one, if any does."""
    line = _line_for(context, action)
    return wait_for_a_pause(context.run, context.rules, line) if line else None


def is_version_paused(context: RunContext, agent: str, version: str) -> bool:
    """Return whether a pause for the run's tenant names this very version of an agent."""
    targets = (pause.target for pause in context.worker.pauses.of_tenant(context.run.tenant))
    return any((target.agent, target.agent_version) == (agent, version) for target in targets)


def _line_for(context: RunContext, action: Action) -> str | None:
    pauses = context.worker.pauses.of_tenant(context.run.tenant)
    tools = tools_used_by(action, context.run, context.rules) if pauses else None
    if tools is None:
        return None
    run = context.run
    # A run that started with no version goes by the default's code, whatever name that has now.
    version = context.agent.declared.version if run.started else run.current_version
    covering = (line_of(pause.id) for pause in pauses if pause.target.covers(run, version, tools))
    return next(covering, None)
