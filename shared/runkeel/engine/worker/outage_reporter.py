"""Telling the database which models are down for this worker, so that the console can show them."""

import asyncio
import time
from functools import partial

from runkeel.engine.context import WorkerContext
from runkeel.store import outages
from runkeel.store.outages import OutageReport

_LOOK_SECONDS = 1
_REPEAT_SECONDS = outages.LAPSES_AFTER_SECONDS / 3


async def serve(worker: WorkerContext) -> None:
    """Report until cancelled. While every model answers, nothing is written."""
    reported: set[OutageReport] = set()
    reported_at = time.monotonic()
    while True:
        await asyncio.sleep(_LOOK_SECONDS)
        reports = _reports_of(worker)
        if reports != reported or (reports and time.monotonic() - reported_at > _REPEAT_SECONDS):
            await worker.db.retry_while_down(partial(_write, worker, reports))
            reported, reported_at = reports, time.monotonic()


def _reports_of(worker: WorkerContext) -> set[OutageReport]:
    # Two breakers can, rarely, have one name for their lines.
    by_line_and_agent = {
        (breaker.line, agent.declared.name): (breaker.name, since)
        for agent in worker.agents.all_versions
        for breaker in agent.breakers
        if (since := breaker.down_since) is not None
    }
    return {
        OutageReport(line, agent, name.model, name.address, since)
        for (line, agent), (name, since) in by_line_and_agent.items()
    }


async def _write(worker: WorkerContext, reports: set[OutageReport]) -> None:
    async with worker.db.transaction() as connection:
        await outages.report(connection, worker.name, reports)
