"""Business keys, which make one business action happen once across all calls and runs."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.actions import waiting_entry
from runkeel.core.calls import Call
from runkeel.core.entries import GuardsPassed, ToolFinished
from runkeel.core.jsontext import as_text
from runkeel.definitions.arguments.base import ParsedArguments
from runkeel.definitions.key_hashes import KeyHashes
from runkeel.engine.run.context import RunContext
from runkeel.engine.run.finishing import finish_call
from runkeel.store import keys, reused_keys, runs, sessions
from runkeel.store.rows import KeyRow
from runkeel.store.writes import Changes


@dataclass(frozen=True)
class BusinessAction:
    """What a call asks for: its business key, and the arguments that must go with that key."""

    key: KeyHashes
    arguments_by_value: str
    arguments_as_shown: str  # What the store falls back on, so that it need not be journalled.
    # What 0.1.0 stored. That takes another parse, so it is made only when it is needed.
    arguments_as_released: Callable[[], str]

    def has_arguments_of(self, holder: KeyRow) -> bool:
        stored = holder.arguments_hash
        return stored == self.arguments_by_value or stored == self.arguments_as_released()

    def cleared(self, call: Call, found: KeyRow | None) -> GuardsPassed:
        """Return the entry that lets a call claim this key. `found` is the key's row, if any."""
        is_spelt_otherwise = self.arguments_by_value != self.arguments_as_shown
        return GuardsPassed(
            call_id=call.id,
            key=self.key.by_value,
            key_failures=found.failures if found else 0,
            arguments_hash=self.arguments_by_value if is_spelt_otherwise else None,
        )


async def find(context: RunContext, call: Call, action: BusinessAction) -> KeyRow | None:
    """Return the row of a call's key, or None if no call has ever had that key."""
    await context.recorder.flush_writes()  # One of them may give this very key its result.
    db, tenant = context.worker.db, context.run.tenant

    async def find_row(connection: AsyncConnection) -> KeyRow | None:
        if action.key.by_spelling != action.key.by_value:
            old = await keys.find(connection, keys.Key(tenant, call.tool, action.key.by_spelling))
            if old and not old.is_free:
                return old
        return await keys.find(connection, keys.Key(tenant, call.tool, action.key.by_value))

    return await db.read_when_up(find_row)


async def result_from(
    context: RunContext,
    call: Call,
    action: BusinessAction,
    holder: KeyRow,
    arguments: ParsedArguments,
) -> ToolFinished | None:
    """Return the result of a call whose key another call has, or None if that one is not over."""
    if not action.has_arguments_of(holder):
        problem = "this action was already requested with other arguments, so it was not run"
        return call.finish("invalid", f"Error: {problem}.")
    if holder.result is None:
        return None
    result = call.finish("reused", as_text(json.loads(holder.result)))
    has_hook = context.agent.tools[call.tool].on_done is not None
    if has_hook and not await _state_shows(context, action, holder):
        await finish_call(context, call, result, arguments)
    return result


async def wait_for(context: RunContext, holder: KeyRow) -> None:
    """Make the run wait until the call that has the key ends."""
    run, key = context.run, keys.Key(holder.tenant, holder.tool, holder.key)
    expiries = (call.wait.expires_at for call in run.calls.open.values() if call.wait)
    still_pending = Changes(writes=[lambda connection: keys.require_pending(connection, key)])
    # If that call has just ended, nothing is committed, and the key is looked up again.
    with suppress(keys.KeyChanged):
        waiting = waiting_entry(run, key.waiting_on, *expiries)
        await context.recorder.commit(waiting, also=still_pending)


async def _state_shows(context: RunContext, action: BusinessAction, holder: KeyRow) -> bool:
    """Return whether this run or its session has already changed the state for an action."""
    run, db = context.run, context.worker.db

    # A retry has the calls of the run that it continues, under another row.
    for call in run.calls.closed:
        if call.tool == holder.tool and call.clearance.key in action.key and call.counts_as_done:
            return True
    session = sessions.session_of(run)
    if session is None:
        return False

    async def an_earlier_turn_has(connection: AsyncConnection) -> bool:
        if await runs.session_id_of(connection, holder.run) == session.session_id:
            return True
        return await reused_keys.has(connection, session, holder.tool, action.key.by_value)

    return await db.read_when_up(an_earlier_turn_has)
