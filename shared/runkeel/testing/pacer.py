"""Hurrying a harness's worker along, until none of its runs can go further."""

import asyncio

from runkeel.core.times import SECOND
from runkeel.engine.engine import Engine
from runkeel.testing.work_left import WORK_LEFT

_LONGEST_REAL_WAIT = 2 * SECOND  # So that a rate for each second also holds by the real clock.
_ON_ERROR_SECONDS = 5


class Pacer:
    """What makes a worker do at once what it would otherwise wait for.

    It moves the clock only on SQLite and with a scripted model, since a real one needs real time.
    """

    def __init__(self, engine: Engine, *, has_scripted_model: bool) -> None:
        self._engine = engine
        self._db = engine.worker.db
        self._can_skip_time = self._db.is_local_file and has_scripted_model

    async def run_until_idle(self) -> None:
        """Wait until no run can go further. Raise what the worker has raised."""
        failure = asyncio.create_task(self._engine.failure())
        began_at = self._db.clock()
        try:
            while await self._is_busy() or await self._take_ticks(began_at):
                if tasks := self._engine.scheduler.tasks.values():
                    await asyncio.wait([*tasks, failure], return_when=asyncio.FIRST_COMPLETED)
                else:
                    await asyncio.sleep(0.005)
                if failure.done():
                    raise failure.result()
        finally:
            failure.cancel()
        await self._engine.worker.live.flush()
        await self._engine.worker.error_handling.wait(_ON_ERROR_SECONDS)

    async def _take_ticks(self, until: int) -> bool:
        """Take the ticks that were due by a time, and return whether there is more to wait for."""
        if self._engine.schedule_keeper is None:
            return False
        await self._engine.schedule_keeper.refresh_if_due()
        # The worker's own ticker may have been first.
        return await self._engine.ticker.take_due(until) or await self._is_busy()

    async def _is_busy(self) -> bool:
        """Return whether anything is left to do, and hurry it along.

        It has the scheduler look at what is due and, where it can, skips a back-off's pause.
        """
        db, worker, scheduler = self._db, self._engine.worker, self._engine.scheduler
        if scheduler.tasks or worker.lines.is_about_to_wake_runs or not worker.pauses.are_settled:
            return True
        if worker.registry.is_due:
            scheduler.poll()
            return True
        line_moves_soon = await self._line_moves_soon()
        agents = {"agents": [*worker.agents, *worker.registry.retired]}
        async with db.read() as connection:
            any_can_move, any_unpublished, pause_ends = (
                await connection.execute(WORK_LEFT, agents)
            ).one()
        if pause_ends and self._can_skip_time and not any_can_move:
            skip_to = min(pause_ends, worker.lines.next_opening or pause_ends)
            db.clock.advance(max(skip_to - db.clock(), 0))
            worker.lines.look_again()
        if (any_can_move or pause_ends) and not scheduler.tasks:
            scheduler.poll()
        return bool(any_can_move or any_unpublished or pause_ends or line_moves_soon)

    async def _line_moves_soon(self) -> bool:
        """Return whether to wait for a tool's limit. A test skips a long wait with `advance`."""
        moves_at = await self._engine.worker.tool_lines.look()
        if moves_at is None:
            return False
        return not self._can_skip_time or moves_at - self._db.clock() <= _LONGEST_REAL_WAIT
