"""Business keys: one effect for one business action, across calls, runs and workers."""

from typing import NamedTuple

from sqlalchemy import ColumnElement, Update, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.jsontext import digest, dumps
from runkeel.store import leases
from runkeel.store.dialects import upsert
from runkeel.store.rows import NO_RUN, KeyRow, columns_of, fetch_all, fetch_first
from runkeel.store.tables import keys, runs

WAIT_PREFIX = "key:"

_SELECT = select(*columns_of(KeyRow, keys))
_FREE = update(keys).values(run=NO_RUN, call="", arguments_hash="")


class KeyChanged(Exception):
    """Another call has taken, finished with or freed the key since it was read."""


class Key(NamedTuple):
    """The full name of a business key. `key` is a hash of what the tool's `key` hook returned."""

    tenant: str
    tool: str
    key: str

    @property
    def waiting_on(self) -> str:
        """What a run's row says while it waits for the call that holds this key."""
        return WAIT_PREFIX + digest(self)[:24]


async def find(connection: AsyncConnection, key: Key) -> KeyRow | None:
    """Return a key's row, or None if no call has ever had the key."""
    return await fetch_first(connection, KeyRow, _SELECT.where(_row(key)))


async def claim(
    connection: AsyncConnection, key: Key, failures: int, arguments: str, run: int, call: str
) -> None:
    """Give a free key to a call, or raise `KeyChanged`.

    `arguments` is their hash. `failures` is the count that the call's idempotency key was made
    with, so the claim is refused if another call has had the key since.
    """
    holder = {"arguments_hash": arguments, "run": run, "call": call}
    claimed = await connection.scalar(
        upsert(connection, keys)
        .values(tenant=key.tenant, tool=key.tool, key=key.key, **holder)
        .on_conflict_do_update(
            index_elements=key._fields,
            set_=holder,
            where=(keys.c.run == NO_RUN) & (keys.c.failures == failures),
        )
        .returning(keys.c.run)
    )
    if claimed is None:
        raise KeyChanged


async def pending(connection: AsyncConnection, run: int) -> list[KeyRow]:
    """Return the keys that a run holds for calls which have no result."""
    query = _SELECT.where(keys.c.run == run, keys.c.result.is_(None))
    return await fetch_all(connection, KeyRow, query)


async def require_pending(connection: AsyncConnection, key: Key) -> None:
    """Lock a key whose call has no result yet, or raise `KeyChanged`.

    A run does this in the commit with which it begins to wait, so that it cannot miss being woken.
    """
    pending = select(keys.c.run).where(_row(key), keys.c.result.is_(None)).with_for_update()
    if await connection.scalar(pending) in (None, NO_RUN):
        raise KeyChanged


async def finish(connection: AsyncConnection, run: int, call: str, result: str | None) -> None:
    """End the wait for a call's key: store its result, or with None free the key.

    Either way, the runs that wait for the key are woken.
    """
    if result is None:
        change = _FREE.values(failures=keys.c.failures + 1)
    else:
        change = update(keys).values(result=dumps(result))
    await _change_and_wake(connection, change, run, call)


async def give_back(connection: AsyncConnection, run: int, call: str) -> None:
    """Free the key of a call that never ran. It counts as no failure."""
    await _change_and_wake(connection, _FREE, run, call)


async def _change_and_wake(
    connection: AsyncConnection, change: Update, run: int, call: str
) -> None:
    statement = change.where(keys.c.run == run, keys.c.call == call).returning(
        keys.c.tenant, keys.c.tool, keys.c.key
    )
    for key in await fetch_all(connection, Key, statement):
        await leases.wake(connection, runs.c.waiting_on == key.waiting_on)


def _row(key: Key) -> ColumnElement[bool]:
    return (keys.c.tenant == key.tenant) & (keys.c.tool == key.tool) & (keys.c.key == key.key)
