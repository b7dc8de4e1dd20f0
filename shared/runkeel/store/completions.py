"""Where a call and its `complete` command meet, whichever of them comes first.

Both insert a row under the tenant and the idempotency key, so the primary key decides the race. A
call leaves its address there. A completion that finds no address is *early*, and leaves itself.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, delete, exists, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.run import Run
from runkeel.core.status import Status
from runkeel.store import damage
from runkeel.store.clock import NOW
from runkeel.store.dialects import upsert
from runkeel.store.moves import has_status
from runkeel.store.rows import RunRow, columns_of, fetch_all, fetch_first
from runkeel.store.tables import completions, dead_letters, runs

BATCH = 50  # Early completions in one transaction.
_KEYS_IN_A_STATEMENT = 500


@dataclass(frozen=True, slots=True)
class Address:
    """The call that has an idempotency key."""

    tenant: str
    idempotency_key: str
    run: int
    call: str


@dataclass(frozen=True, slots=True)
class CompletionRow:
    """An idempotency key, with the call that has it or else its early completion."""

    tenant: str
    idempotency_key: str
    run: int | None
    call: str | None
    content_hash: str | None  # Of the completion that was taken, to tell a repeat of it.
    early: str | None  # The command, as JSON text.

    @property
    def address(self) -> Address | None:
        if self.run is None or self.call is None:
            return None
        return Address(self.tenant, self.idempotency_key, self.run, self.call)


_SELECT = select(*columns_of(CompletionRow, completions))
_IS_EARLY = completions.c.early_since.is_not(None)


async def find(connection: AsyncConnection, tenant: str, key: str) -> CompletionRow | None:
    return await fetch_first(connection, CompletionRow, _SELECT.where(_row(tenant, key)))


async def keep_early(
    connection: AsyncConnection, tenant: str, key: str, command: str, content_hash: str
) -> bool:
    """Keep a completion for a call that is yet to ask for it. Return False if the key has a row."""
    kept = await connection.scalar(
        upsert(connection, completions)
        .values(
            tenant=tenant,
            idempotency_key=key,
            content_hash=content_hash,
            early=command,
            early_since=NOW,
        )
        .on_conflict_do_nothing()
        .returning(completions.c.tenant)
    )
    return kept is not None


async def register(connection: AsyncConnection, address: Address) -> str | None:
    """Say which call has a key. Take its early completion out and return it, if there is one."""
    holder = {"run": address.run, "call": address.call}
    early: str | None = await connection.scalar(
        upsert(connection, completions)
        .values(tenant=address.tenant, idempotency_key=address.idempotency_key, **holder)
        .on_conflict_do_update(index_elements=["tenant", "idempotency_key"], set_=holder)
        .returning(completions.c.early)
    )
    if early is not None:
        await connection.execute(
            update(completions)
            .where(_row(address.tenant, address.idempotency_key))
            .values(content_hash=None, early=None, early_since=None)
        )
    return early


async def mark_completed(connection: AsyncConnection, address: Address, content_hash: str) -> None:
    """Record which completion settled a call."""
    its_row = _row(address.tenant, address.idempotency_key)
    await connection.execute(update(completions).where(its_row).values(content_hash=content_hash))


async def may_be_claimed(connection: AsyncConnection, tenant: str) -> bool:
    """Return whether one of a tenant's runs may be in a call that has not left its address.

    A run leaves the addresses of its calls before it waits, so only a run that is executing can be,
    or one that was cut off and is queued again.
    """
    is_active = has_status(Status.RUNNING) | has_status(Status.QUEUED)
    has_been_claimed = runs.c.wake_at.is_not(None)
    found = exists().where(is_active, has_been_claimed, runs.c.tenant == tenant)
    return bool(await connection.scalar(select(found)))


async def tenants_with_early(connection: AsyncConnection) -> Sequence[str]:
    query = select(completions.c.tenant).where(_IS_EARLY).distinct()
    return (await connection.scalars(query)).all()


async def lock_early(connection: AsyncConnection, tenant: str, age: int) -> list[CompletionRow]:
    """Lock a batch of a tenant's early completions that came at least `age` microseconds ago."""
    query = _SELECT.where(completions.c.tenant == tenant, completions.c.early_since <= NOW - age)
    return await fetch_all(
        connection, CompletionRow, query.limit(BATCH).with_for_update(skip_locked=True)
    )


async def drop_early(connection: AsyncConnection, tenant: str, keys: Collection[str]) -> int:
    """Delete the early completions under these keys, and return how many there were."""
    named = (completions.c.tenant == tenant) & completions.c.idempotency_key.in_(keys)
    return (await connection.execute(delete(completions).where(named, _IS_EARLY))).rowcount


async def erase_unclaimed(connection: AsyncConnection, erased: Sequence[RunRow]) -> int:
    """Remove the completions for these runs' calls that no call claimed, and count them.

    They name no run, whether they are still kept or have become dead letters. So the keys are
    worked out from the journals, which must not have been removed yet.
    """
    tenant, letters = erased[0].tenant, dead_letters.c
    is_refused = (letters.tenant == tenant) & letters.idempotency_key.is_not(None)
    is_kept = (completions.c.tenant == tenant) & _IS_EARLY
    if not await connection.scalar(select(exists().where(is_refused) | exists().where(is_kept))):
        return 0
    keys: list[str] = []
    for row in erased:
        keys += _keys_of((await damage.salvage(connection, row.id)).run)
    removed = 0
    for start in range(0, len(keys), _KEYS_IN_A_STATEMENT):
        some = keys[start : start + _KEYS_IN_A_STATEMENT]
        removed += await drop_early(connection, tenant, some)
        theirs = delete(dead_letters).where(is_refused, letters.idempotency_key.in_(some))
        removed += (await connection.execute(theirs)).rowcount
    return removed


def _keys_of(run: Run) -> list[str]:
    """Return the idempotency keys of a run's calls.

    A call that never began may have the business key of another run's call, and is left out.
    """
    calls = (*run.calls.closed, *run.calls.open.values())
    return [call.idempotency_key() for call in calls if call.holds_key or not call.clearance.key]


def _row(tenant: str, key: str) -> ColumnElement[bool]:
    return (completions.c.tenant == tenant) & (completions.c.idempotency_key == key)
