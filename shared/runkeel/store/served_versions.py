"""The versions of agents that workers have said they serve, each until some time."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from sqlalchemy import BigInteger, case, delete, literal, select, tuple_
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.versions import pin_of
from runkeel.store.clock import NOW
from runkeel.store.dialects import upsert
from runkeel.store.rows import columns_of, fetch_all
from runkeel.store.tables import served_versions

_served = served_versions.c


@dataclass(frozen=True, slots=True)
class ServedVersion:
    """One version of an agent, as the last worker to renew it has it."""

    agent: str
    version: str
    share: float | None  # None for the default.

    @property
    def pin(self) -> str:
        return pin_of(self.agent, self.version)


async def renew(connection: AsyncConnection, own: Iterable[ServedVersion], length: int) -> None:
    """Record that some versions count as served for at least `length` more microseconds."""
    until = NOW + literal(length, BigInteger)
    later = case((_served.served_until > until, _served.served_until), else_=until)
    for each in sorted(own, key=lambda each: each.pin):  # One order prevents a deadlock.
        await connection.execute(
            upsert(connection, served_versions)
            .values(agent=each.agent, version=each.version, share=each.share, served_until=until)
            .on_conflict_do_update(
                index_elements=["agent", "version"],
                set_={"share": each.share, "served_until": later},
            )
        )


async def read(connection: AsyncConnection, *, even_if_lapsed: bool = False) -> list[ServedVersion]:
    query = select(*columns_of(ServedVersion, served_versions))
    if not even_if_lapsed:
        query = query.where(_served.served_until > NOW)
    ordered = query.order_by(_served.agent, _served.version)
    return await fetch_all(connection, ServedVersion, ordered)


async def forget_lapsed(
    connection: AsyncConnection, agents: Collection[str], own: Iterable[ServedVersion]
) -> None:
    """Delete the versions of these agents whose time has run out, unless one is being renewed.

    The versions in `own`, which the caller serves, are kept. With no grace period they lapse at
    once, but a pause must still be able to name them.
    """
    key = tuple_(_served.agent, _served.version)
    lapsed = (
        select(_served.agent, _served.version)
        .where(_served.agent.in_(list(agents)), _served.served_until <= NOW)
        .where(key.not_in([(each.agent, each.version) for each in own]))
        .with_for_update(skip_locked=True)
    )
    await connection.execute(delete(served_versions).where(key.in_(lapsed)))
