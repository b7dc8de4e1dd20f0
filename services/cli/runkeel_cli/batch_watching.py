"""Following a batch through the database, from any terminal and at any time."""

import asyncio
import time
from contextlib import suppress

from runkeel.errors import RunkeelError
from runkeel.store import batches
from runkeel.store.batches import BatchTotals
from runkeel.store.schema import Unreachable
from runkeel_cli import exits
from runkeel_cli.context import CommandContext
from runkeel_cli.terminal import print_error, print_json, print_line, spinner, stderr, stdout
from runkeel_cli.views import batches as view

POLL_SECONDS = 0.5
# How long the first request of a batch that was just sent is given to arrive.
ARRIVAL_SECONDS = 5.0
# A batch does not know its size, so it counts as over once no request has joined it for this long.
SETTLE_SECONDS = 2.0
_SECONDS_BETWEEN_LOG_LINES = 30
# A look at a very large batch is followed by a pause of this many times its own length.
_PAUSE_FOR_EACH_SECOND_OF_LOOKING = 10


async def read_totals(ctx: CommandContext, batch: str) -> BatchTotals:
    async with ctx.snapshot() as connection:
        return await batches.totals(connection, ctx.listed_tenants, batch)


async def print_standing(ctx: CommandContext, batch: str | None) -> None:
    """Say how a batch stands, after a command that was about it. With no batch, say nothing."""
    if batch is None or ctx.json:
        return
    totals = await read_totals(ctx, batch)
    view.print_totals(stderr, totals)
    if totals.ended < totals.runs:
        print_line(
            stderr, (f"To follow it: runkeel watch {view.flags_for(batch, ctx.tenant)}", "dim")
        )


async def watch_batch(
    ctx: CommandContext, batch: str, *, timeout: float | None, quiet: bool
) -> int:
    """Show a batch's progress until all of its runs have ended, and return the exit status."""
    watcher = _Watcher(ctx, await _first_totals(ctx, batch), quiet=quiet)
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            await watcher.follow()
    totals = watcher.totals
    if ctx.json:
        print_json(totals, one_line=True)
    else:
        view.print_totals(stdout, totals)
    if not quiet:
        view.print_next_steps(totals, ctx.tenant)
    if totals.ended < totals.runs:
        print_error("stopped waiting; no run is cancelled")
        return exits.TIMED_OUT
    return exits.OK if totals.completed == totals.runs else exits.FAILED


async def _first_totals(ctx: CommandContext, batch: str) -> BatchTotals:
    deadline = time.monotonic() + ARRIVAL_SECONDS
    while not (totals := await read_totals(ctx, batch)).runs:
        if time.monotonic() >= deadline:
            of_tenant = f" of the tenant {ctx.tenant!r}" if ctx.tenant else ""
            raise RunkeelError(
                f"no run{of_tenant} is in the batch {batch!r}; "
                "if it was just submitted, no worker has taken its requests yet"
            )
        await asyncio.sleep(POLL_SECONDS)
    return totals


class _Watcher:
    """Keeps a batch's totals up to date, and shows them as a bar or, in a log, as lines."""

    def __init__(self, ctx: CommandContext, totals: BatchTotals, *, quiet: bool) -> None:
        self._ctx = ctx
        self._quiet = quiet
        self.totals = totals
        self._grew_at = self._logged_at = time.monotonic()
        self._logged = totals
        self._pause = POLL_SECONDS

    async def follow(self) -> None:
        while not self._is_over():
            with spinner(stderr, view.bar_of(self.totals), shown=not self._quiet):
                await asyncio.sleep(self._pause)
                with suppress(Unreachable):  # The runs outlive an outage, so watching does.
                    await self._look()
            if not self._quiet and not stderr.is_terminal:
                self._log_now_and_then()

    def _is_over(self) -> bool:
        has_settled = time.monotonic() - self._grew_at >= SETTLE_SECONDS
        return has_settled and self.totals.ended == self.totals.runs

    async def _look(self) -> None:
        began, runs_before = time.monotonic(), self.totals.runs
        self.totals = await read_totals(self._ctx, self.totals.batch)
        now = time.monotonic()
        self._pause = max(POLL_SECONDS, (now - began) * _PAUSE_FOR_EACH_SECOND_OF_LOOKING)
        if self.totals.runs > runs_before:
            self._grew_at = now

    def _log_now_and_then(self) -> None:
        is_due = time.monotonic() - self._logged_at >= _SECONDS_BETWEEN_LOG_LINES
        if is_due and self.totals != self._logged:
            view.print_totals(stderr, self.totals)
            self._logged, self._logged_at = self.totals, time.monotonic()
