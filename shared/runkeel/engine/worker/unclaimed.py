"""Rejecting the early completions that no call has claimed, such as those with a wrong key."""

import asyncio
import json
from functools import partial

from runkeel.core.times import SECOND
from runkeel.core.waits import CompleteCommand
from runkeel.engine.completions import refuse, unknown_call
from runkeel.engine.context import WorkerContext
from runkeel.engine.observer import CommandOutcome
from runkeel.logs import log
from runkeel.store import completions

_PAUSE_SECONDS = 30
# For a tenant that always has a run executing, which might be the one.
_LONGEST_KEPT = 86_400 * SECOND


async def serve(worker: WorkerContext) -> None:
    """Look for unclaimed completions until cancelled."""
    while True:
        await asyncio.sleep(_PAUSE_SECONDS)
        await worker.db.retry_while_down(partial(reject_all, worker))


async def reject_all(worker: WorkerContext) -> None:
    """Reject each early completion that can no longer be claimed, or has been kept too long."""
    async with worker.db.read() as connection:
        tenants = await completions.tenants_with_early(connection)
    for tenant in tenants:
        while await _reject_batch(worker, tenant, age=_LONGEST_KEPT, even_if_busy=True):
            pass
        while await _reject_batch(worker, tenant, age=0, even_if_busy=False):
            pass


async def _reject_batch(
    worker: WorkerContext, tenant: str, *, age: int, even_if_busy: bool
) -> bool:
    """Reject some of a tenant's early completions, and return whether there were any."""
    async with worker.db.transaction() as connection:
        # While these are locked, a run that is about to claim one cannot stop executing.
        rows = await completions.lock_early(connection, tenant, age)
        if not rows or (not even_if_busy and await completions.may_be_claimed(connection, tenant)):
            return False
        await completions.drop_early(connection, tenant, [row.idempotency_key for row in rows])
        for row in rows:
            assert row.early is not None
            command = CompleteCommand.model_validate(json.loads(row.early))
            await refuse(connection, worker.namespace, command, unknown_call())
    log.warning("completions that no call claimed were rejected", tenant=tenant, count=len(rows))
    for observer in worker.observers:
        for _ in rows:
            observer.handled(CompleteCommand.name, CommandOutcome.REJECTED)
    worker.wake_relay()
    return True
