"""What was spent, and what is left of each budget, as plain JSON."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, RowMapping, Table, func, literal, select
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.jsontext import Json
from runkeel.core.money import dollars
from runkeel.core.times import SECOND, timestamp
from runkeel.errors import RunkeelError
from runkeel.store import tables
from runkeel.store.listings import Tenants, among_tenants, between, usd

_SPANS = {"day": 86_400 * SECOND, "hour": 3600 * SECOND}
GROUPS = (*_SPANS, "tenant", "agent", "model")
COUNTS = ("steps", "input_tokens", "cached_tokens", "output_tokens")

_charges = tables.charges.c


async def spent(
    connection: AsyncConnection,
    tenants: Tenants,
    *,
    by: Sequence[str],
    since: int | None = None,
    until: int | None = None,
) -> list[Json]:
    """One row for each group, in order. With no groups, the total. Days are in UTC.

    `cost_usd` leaves out the `unpriced_calls`, and is null if there are no others.
    """
    if unknown := [name for name in by if name not in GROUPS]:
        raise RunkeelError(f"usage is grouped by {', '.join(GROUPS)}, not by {unknown[0]!r}")
    groups = _groups(tables.charges, _charges.at, by)
    query = select(
        *groups,
        *(func.coalesce(func.sum(_charges[name]), 0).label(name) for name in COUNTS),
        func.sum(_charges.cost).label("cost"),
        func.count().filter(_charges.estimated).label("estimated_calls"),
        func.count().filter(_charges.cost.is_(None)).label("unpriced_calls"),
    ).where(among_tenants(_charges.tenant, tenants), *between(_charges.at, since, until))
    # Asked for an order, PostgreSQL would sort every charge and not the few groups.
    rows = (await connection.execute(query.group_by(*groups))).mappings()
    return [
        _labels(row, by)
        | {name: int(row[name]) for name in COUNTS}
        | {"cost_usd": usd(row["cost"] if row["unpriced_calls"] else row["cost"] or 0)}
        | {name: row[name] for name in ("estimated_calls", "unpriced_calls")}
        for row in sorted(rows, key=lambda row: [row[name] for name in by])
    ]


async def outcomes(
    connection: AsyncConnection, tenants: Tenants, *, by: Sequence[str], since: int
) -> list[Json]:
    """How many runs ended, by `day`, `hour`, `tenant`, `agent`, `status` or `code`. In no order."""
    own = tables.runs.c
    groups = _groups(tables.runs, own.finished_at, by)
    query = select(*groups, func.count().label("runs"))
    query = query.where(among_tenants(own.tenant, tenants), own.finished_at >= since)
    rows = await connection.execute(query.group_by(*groups))
    return [_labels(row, by) | {"runs": row["runs"]} for row in rows.mappings()]


async def budgets(connection: AsyncConnection, tenants: Tenants, now: int) -> list[Json]:
    """The budgets of the day and the month of `now`. One appears with its first model call."""
    own, today = tables.budgets.c, timestamp(now)[:10]
    query = select(tables.budgets).where(
        own.period.in_([today, today[:7]]), among_tenants(own.tenant, tenants)
    )
    return [
        {
            "tenant": row.tenant,
            "period": row.period,
            "budget_usd": dollars(row.cap),
            "spent_usd": dollars(row.spent),
            "reserved_usd": dollars(row.reserved),
            "left_usd": dollars(max(row.cap - row.spent - row.reserved, 0)),
        }
        for row in await connection.execute(query.order_by(own.tenant, own.period))
    ]


def _groups(table: Table, at: ColumnElement[int], by: Sequence[str]) -> list[ColumnElement[Any]]:
    # The span is written out: PostgreSQL cannot tell that two bound parameters are equal.
    spans = {x: at // literal(span, BigInteger, literal_execute=True) for x, span in _SPANS.items()}
    return [(spans[x] if x in spans else table.c[x]).label(x) for x in dict.fromkeys(by)]


def _labels(row: RowMapping, by: Sequence[str]) -> Json:
    """A day is `2030-01-31`, and an hour `2030-01-31T09:00Z`."""
    labels = {name: row[name] for name in by}
    for name in labels.keys() & _SPANS:
        start = timestamp(labels[name] * _SPANS[name])
        labels[name] = start[:10] if name == "day" else f"{start[:16]}Z"
    return labels
