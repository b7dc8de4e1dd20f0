"""A finished run's result, rebuilt from what is stored."""

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.run import FORCED_ENDS, Run, fold
from runkeel.core.usage import Usage
from runkeel.messages.envelopes import EventDraft
from runkeel.messages.events import Error, RunFinished
from runkeel.messages.writing import public_usage, run_finished
from runkeel.store import damage, journal
from runkeel.store.rows import RunRow
from runkeel.store.tombstones import ERASED


async def finished_event(connection: AsyncConnection, row: RunRow) -> EventDraft[RunFinished]:
    """Return the same event as when the run ended, or what its row still knows if it was erased."""
    return await finished_event_of(connection, row, fold(await journal.read(connection, row.id)))


async def finished_event_of(
    connection: AsyncConnection, row: RunRow, run: Run
) -> EventDraft[RunFinished]:
    """Do as `finished_event` does, for a caller that has already read the journal."""
    if run.ending.finished:
        if row.code in FORCED_ENDS:
            await damage.restore_totals(connection, run, row)
        return run_finished(run, run.ending.finished)
    assert row.finished_at is not None
    data: RunFinished = RunFinished(
        tenant=row.tenant,
        run_id=row.run_id,
        agent=row.agent,
        status=row.status.value,  # type: ignore[arg-type]  # The run has finished.
        output=None,
        error=Error(code=row.code, message=ERASED, retryable=False) if row.code else None,
        effects=[],
        usage=public_usage(Usage(steps=row.steps, cost=row.cost), row.failed_tool_calls),
        batch=row.batch,
        agent_version=row.agent_version,
        what_if_of=row.what_if_of,
        erased=True,
    )
    return EventDraft(data, row.finished_at)
