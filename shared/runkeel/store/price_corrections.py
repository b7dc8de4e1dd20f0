"""Prices that a reply has proved too low, which every worker goes by from then on."""

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import PriceCorrected
from runkeel.store.dialects import upsert
from runkeel.store.tables import price_corrections


async def record(connection: AsyncConnection, correction: PriceCorrected) -> None:
    """Store a correction, unless the price already has a higher one."""
    values = {"percent": correction.percent, "at": correction.at}
    await connection.execute(
        upsert(connection, price_corrections)
        .values(price_id=correction.price_id, model=correction.model, **values)
        .on_conflict_do_update(
            index_elements=["price_id"],
            set_=values,
            where=price_corrections.c.percent < correction.percent,
        )
    )


async def read_all(connection: AsyncConnection) -> dict[str, int]:
    """Return what has been billed, in percent of the price, by the id of each corrected price."""
    query = select(price_corrections.c.price_id, price_corrections.c.percent)
    return {row.price_id: row.percent for row in await connection.execute(query)}
