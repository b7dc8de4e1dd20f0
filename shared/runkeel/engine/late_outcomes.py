"""Settling an unknown outcome whose run has ended, and so has no owner to do it.

Until it is settled the call keeps its business key, and the run cannot be retried.
"""

from dataclasses import replace

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import WaitSettled
from runkeel.core.run import fold
from runkeel.core.waits import CallResult
from runkeel.messages import writing
from runkeel.store import journal, keys, outbox, runs, sessions, waits
from runkeel.store.rows import WaitRow
from runkeel.store.sessions import Session
from runkeel.store.tombstones import RESULT_NOT_KEPT


async def lock_run(connection: AsyncConnection, tenant: str, row: int) -> None:
    """Lock a run, and first its session, which settling one of its waits may have to change."""
    if session_id := await runs.session_id_of(connection, row):
        await sessions.lock(connection, Session(tenant, session_id))
    await runs.lock(connection, row)


async def settle_after_the_end(
    connection: AsyncConnection,
    namespace: str,
    wait: WaitRow,
    settled: WaitSettled,
    result: CallResult,
) -> None:
    """Close the wait, give its key the result or free it, and tell the run's session.

    The caller has used `lock_run`.
    """
    run = fold(await journal.read(connection, wait.run))
    if run.run_id:
        settled.result = result.content
    else:  # Its journal was erased, so only the wait's row can name it.
        run.request = replace(run.request, tenant=wait.tenant, run_id=wait.run_id, agent=wait.agent)
        if settled.by is None:  # What its own thread returned belongs to what was erased.
            result = result._replace(content=RESULT_NOT_KEPT)
            settled.state = settled.state_basis = None
    took_effect = result.outcome == "done"
    await waits.close(connection, settled)
    await keys.finish(connection, wait.run, wait.call, result.content if took_effect else None)
    if took_effect and (session := sessions.session_of(run)):
        await sessions.add_late_effect(connection, session, wait.id)
    event = writing.wait_settled(run, wait.subject, settled)
    await outbox.add(connection, outbox.stored(event, namespace))
