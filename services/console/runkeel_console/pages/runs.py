"""The list of runs, and one run with its files, `cancel` and `retry`."""

import uuid
from datetime import UTC, date, datetime, time
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.responses import Response

from runkeel.core.times import SECOND, micros
from runkeel.messages.fields import ID
from runkeel.reports.story import story
from runkeel.store import agents, files, listings, runs
from runkeel_console.desk import Desk, Notice, not_found
from runkeel_console.rendering import address, see

PAGE_SIZE = 50
_FILTERS = ("id", "tenant", "agent", "status", "from", "to")
_DAY = 86_400 * SECOND


async def listing(desk: Desk) -> Response:
    filters = {name: desk.query(name) for name in _FILTERS}
    # An id finds its run whatever the other filters say.
    used = {"id": filters["id"]} if filters["id"] else filters
    possible = all(ID.fullmatch(value) for name in ("id", "agent") if (value := used.get(name)))
    tenants = desk.user.tenants if filters["id"] else desk.tenants()
    last_day = _day(used.get("to"))
    async with desk.read() as connection:
        known = list(await agents.priced(connection))
        listed = listings.Page([], None)
        if possible:
            listed = await listings.runs(
                connection,
                tenants,
                run_id=used["id"],
                agent=used.get("agent"),
                status=used.get("status"),
                since=_day(used.get("from")),
                until=None if last_day is None else last_day + _DAY,
                after=desk.query("after"),
                limit=PAGE_SIZE,
            )
    if filters["id"] and len(listed.items) == 1:
        return see(address("/run", tenant=listed.items[0]["tenant"], id=filters["id"]))
    values = {"listed": listed, "filters": filters, "agents": known, "statuses": listings.STATUSES}
    return await desk.page("runs.html", None, **values)


def _day(given: str | None) -> int | None:
    try:
        return micros(datetime.combine(date.fromisoformat(given), time(), UTC)) if given else None
    except ValueError:
        raise HTTPException(400, "A date is written as 2030-01-31.") from None


async def one(desk: Desk, notice: Notice | None = None) -> Response:
    tenant, run_id = desk.named("run")
    async with desk.read() as connection:
        if (run := await story(connection, tenant, run_id)) is None:
            raise not_found("run")
    source = address("/run", tenant=tenant, id=run_id, all=desk.query("all"))
    # Made with the form, so that sending the form twice retries once.
    new_run_id = desk.form.get("new_run_id") or str(uuid.uuid4())
    return await desk.page("run.html", notice, run=run, source=source, new_run_id=new_run_id)


async def cancel(desk: Desk) -> Response:
    tenant, run_id, _ = await _find(desk)
    # The command has no `by`, so the reason carries the name.
    parts = (f"cancelled by {desk.user.name}", desk.form.get("reason", "").strip())
    reason = ": ".join(filter(None, parts))
    notice = await desk.send("cancel", {"tenant": tenant, "run_id": run_id, "reason": reason})
    return await one(desk, notice) if notice else see(address("/run", tenant=tenant, id=run_id))


async def retry(desk: Desk) -> Response:
    tenant, run_id, _ = await _find(desk)
    new = desk.form.get("new_run_id")
    fields = {"tenant": tenant, "run_id": run_id, "new_run_id": new, "by": desk.user.name}
    notice = await desk.send("retry", fields)
    return await one(desk, notice) if notice else see(address("/run", tenant=tenant, id=new))


async def download(desk: Desk) -> Response:
    """A model wrote the file, so the browser saves it and never shows it."""
    _, _, row = await _find(desk)
    path = desk.query("path") or ""
    async with desk.read() as connection:
        if (content := await files.read(connection, row, path)) is None:
            raise not_found("file")
    name = quote(path.rpartition("/")[2], safe="")
    headers = {
        "content-disposition": f"attachment; filename*=UTF-8''{name}",
        "content-security-policy": "default-src 'none'; sandbox",
    }
    return Response(content, headers=headers, media_type="application/octet-stream")


async def _find(desk: Desk) -> tuple[str, str, int]:
    """A `cancel` of a run that does not exist would be kept, and end a later one."""
    tenant, run_id = desk.named("run")
    async with desk.read() as connection:
        if (row := await runs.find(connection, tenant, run_id)) is None:
            raise not_found("run")
    return tenant, run_id, row.id
