"""Runs, failures and spend over a period, and what is left of each budget."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import timedelta
from decimal import Decimal
from typing import NamedTuple

from starlette.exceptions import HTTPException
from starlette.responses import Response

from runkeel.core.jsontext import Json
from runkeel.core.status import FINISHED
from runkeel.core.times import EPOCH, SECOND
from runkeel.store import usage
from runkeel_console.charts import bar_chart
from runkeel_console.desk import Desk
from runkeel_console.text import money


class Period(NamedTuple):
    title: str
    unit: str
    seconds: int
    length: int


PERIODS = {
    "day": Period("24 hours", "hour", 3600, 24),
    "week": Period("7 days", "day", 86_400, 7),
    "month": Period("30 days", "day", 86_400, 30),
}
# For each unit: how `usage` names a column, and how the chart does.
_PATTERNS = {"hour": ("%Y-%m-%dT%H:00Z", "%H:00"), "day": ("%Y-%m-%d", "%b %d")}


async def overview(desk: Desk) -> Response:
    chosen = desk.query("period") or "day"
    if (period := PERIODS.get(chosen)) is None:
        raise HTTPException(400, f"A period is one of: {', '.join(PERIODS)}.")
    now, span, unit = desk.db.clock(), period.seconds * SECOND, period.unit
    since, tenants = (now // span - period.length + 1) * span, desk.tenants()
    async with desk.read() as connection:
        groups = [unit, "agent", "status", "code"]
        ended = await usage.outcomes(connection, tenants, by=groups, since=since)
        spent = await usage.spent(connection, tenants, by=[unit, "agent"], since=since)
        budgets = await usage.budgets(connection, tenants, now)

    starts = [EPOCH + timedelta(microseconds=since + n * span) for n in range(period.length)]
    keys, labels = ([start.strftime(pattern) for start in starts] for pattern in _PATTERNS[unit])

    def columns(rows: Iterable[Json], amount: str) -> list[Decimal]:
        sums = _sums(rows, unit, amount)
        return [sums[key] for key in keys]

    runs = {
        s.value: columns((row for row in ended if row["status"] == s), "runs") for s in FINISHED
    }
    spend = columns(spent, "cost_usd")
    failed = [row for row in ended if row["status"] == "failed"]
    values = {
        "periods": PERIODS,
        "chosen": chosen,
        "labels": labels,
        "runs": runs,
        "spend": spend,
        "runs_chart": bar_chart(labels, runs, "{:,.0f}".format, Decimal(1)),
        "spend_chart": bar_chart(labels, {"spent": spend}, money, Decimal("0.0001")),
        "codes": Counter(_sums(failed, "code", "runs")).most_common(),
        "agents": sorted({row["agent"] for row in (*ended, *spent)}),
        "runs_of": _sums(ended, "agent", "runs"),
        "failures_of": _sums(failed, "agent", "runs"),
        "spend_of": _sums(spent, "agent", "cost_usd"),
        "charges": spent,
        "budgets": budgets,
    }
    return await desk.page("overview.html", None, **values)


def _sums(rows: Iterable[Json], by: str, amount: str) -> defaultdict[str, Decimal]:
    sums: defaultdict[str, Decimal] = defaultdict(Decimal)
    for row in rows:
        sums[row[by]] += Decimal(row[amount] or 0)
    return sums
