"""Business keys: one effect for one business action, across calls, runs and workers."""

from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Row, delete, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.jsontext import digest, dumps
from runkeel.store import leases
from runkeel.store.database import upsert
from runkeel.store.tables import keys, runs

WAIT_PREFIX = "key:"


class KeyChanged(Exception):
    """Another call took or settled the key since it was read."""


class Key(NamedTuple):
    tenant: str
    tool: str
    key: str

    @property
    def row(self) -> ColumnElement[bool]:
        return (
            (keys.c.tenant == self.tenant) & (keys.c.tool == self.tool) & (keys.c.key == self.key)
        )

    @property
    def waiting_on(self) -> str:
        return WAIT_PREFIX + digest(self)[:24]


async def find(connection: AsyncConnection, key: Key) -> Row[Any] | None:
    return (await connection.execute(select(keys).where(key.row))).first()


async def claim(connection: AsyncConnection, key: Key, arguments: str, run: int, call: str) -> None:
    values = {**key._asdict(), "arguments_hash": arguments, "run": run, "call": call}
    statement = upsert(connection, keys).values(values).on_conflict_do_nothing()
    if await connection.scalar(statement.returning(keys.c.run)) is None:
        raise KeyChanged


async def require_pending(connection: AsyncConnection, key: Key) -> None:
    """Holds the row until a run has parked, so that it cannot miss being woken."""
    pending = select(keys.c.run).where(key.row, keys.c.result.is_(None)).with_for_update()
    if await connection.scalar(pending) is None:
        raise KeyChanged


async def settle(connection: AsyncConnection, run: int, call: str, result: str | None) -> None:
    """Store the result of the call that holds a key, or with None free the key."""
    held = (keys.c.run == run) & (keys.c.call == call)
    change = delete(keys) if result is None else update(keys).values(result=dumps(result))
    rows = await connection.execute(change.where(held).returning(*keys.primary_key))
    for row in rows.all():
        await leases.wake(connection, runs.c.waiting_on == Key._make(row).waiting_on)
