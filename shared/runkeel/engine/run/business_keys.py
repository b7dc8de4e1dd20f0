"""Business keys, which make one business action happen once across all calls and runs."""

import json
from typing import Any

from pydantic_core import to_jsonable_python

from runkeel.core.actions import waiting_entry
from runkeel.core.calls import Call
from runkeel.core.entries import ToolFinished
from runkeel.core.jsontext import Json, as_text, digest
from runkeel.definitions.signature import with_sorted_sets
from runkeel.engine.run.context import RunContext
from runkeel.store import keys
from runkeel.store.rows import KeyRow
from runkeel.store.writes import Changes


def hash_key(key: Any) -> str:
    """Return the hash of what a `key` hook returned.

    Raises `TypeError` or `ValueError` for an object that is not data, because its text would
    differ from one call to the next.
    """
    text = json.dumps(with_sorted_sets(key), default=to_jsonable_python)
    return digest(json.loads(text))[:32]


async def find_holder(context: RunContext, call: Call, key: str) -> KeyRow | None:
    """Return the row of the other call that has this key, or None if the key is free."""
    await context.recorder.flush_writes()  # One of them may give this very key its result.
    db = context.worker.db

    async def find() -> KeyRow | None:
        async with db.read() as connection:
            return await keys.find(connection, keys.Key(context.run.tenant, call.tool, key))

    return await db.retry_while_down(find)


def result_from(holder: KeyRow, call: Call, arguments: Json | None) -> ToolFinished | None:
    """Return the result of a call whose key another call has, or None if that one is not over."""
    if holder.arguments_hash != digest(arguments):
        problem = "this action was already requested with other arguments, so it was not run"
        return call.finish("invalid", f"Error: {problem}.")
    if holder.result is None:
        return None
    return call.finish("reused", as_text(json.loads(holder.result)))


async def wait_for(context: RunContext, holder: KeyRow) -> None:
    """Make the run wait until the call that has the key ends. Raises `KeyChanged` if it has."""
    run, key = context.run, keys.Key(holder.tenant, holder.tool, holder.key)
    expiries = (call.wait.expires_at for call in run.calls.open.values() if call.wait)
    still_pending = Changes(writes=[lambda connection: keys.require_pending(connection, key)])
    await context.recorder.commit(waiting_entry(run, key.waiting_on, *expiries), also=still_pending)
