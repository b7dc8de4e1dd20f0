"""A finished run's result, rebuilt from what is stored."""

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.run import Usage, fold
from runkeel.messages.writing import EventDraft, finished
from runkeel.store import journal
from runkeel.store.rows import RunRow


async def finished_event(connection: AsyncConnection, row: RunRow) -> EventDraft:
    """The same event as when the run ended, or what a tombstone still knows of it."""
    run = fold(await journal.read(connection, row.id))
    if run.finished:
        return finished(run, run.finished)
    error = {"code": row.code, "message": "erased", "retryable": False} if row.code else None
    data = {name: getattr(row, name) for name in ("tenant", "run_id", "agent", "status")}
    usage = Usage(steps=row.steps, cost=row.cost).public()
    data |= {"output": None, "error": error, "effects": [], "usage": usage, "erased": True}
    assert row.finished_at is not None
    return EventDraft("run.finished", data, row.finished_at, "")
