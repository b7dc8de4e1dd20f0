"""Following an attempt that timed out while its thread went on.

Python cannot stop a thread, so the attempt may yet have its effect. While it runs, nobody may say
that the call failed or have it run again. When it ends, its result settles the call.
"""

import asyncio
import inspect
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from runkeel import unexpected
from runkeel.core.calls import Call
from runkeel.core.entries import LateAttemptEnded, ToolFinished, WaitSettled
from runkeel.core.jsontext import Json
from runkeel.core.late_state import basis_of
from runkeel.core.times import SECOND
from runkeel.core.waits import CallResult
from runkeel.definitions.context import Retryable, ToolContext, ToolError
from runkeel.definitions.later import Deferred, Sleep
from runkeel.engine import late_outcomes
from runkeel.engine.agents import PreparedAgent
from runkeel.engine.context import WorkerContext
from runkeel.engine.run import tool_errors
from runkeel.engine.run.context import RunContext
from runkeel.engine.run.finishing import keep_state_change
from runkeel.engine.run.results import result_text
from runkeel.engine.threads import when_stray_ends
from runkeel.logs import error_fields, log
from runkeel.store import clock, signals, stray_attempts, waits
from runkeel.store.stray_attempts import StrayAttempt


async def follow(context: RunContext, call: Call, ctx: ToolContext, thread: Future[Any]) -> None:
    """Record that a call's latest attempt is still running, and report its end when that comes."""
    name = StrayAttempt(context.lease.row, call.id, call.attempts.count)
    stray = _Stray(context.worker, context.agent, call, name, ctx, context.run.notes.state, thread)
    await context.worker.db.retry_while_down(stray.keep_alive)
    context.worker.strays.add(name)
    context.worker.threads.watch(stray.watch())


async def is_still_running(context: RunContext, call: Call) -> bool:
    """Return whether any worker still has a thread for an attempt at this call."""
    worker = context.worker
    return await worker.db.read_when_up(worker.may_yet_act, context.lease.row, call.id)


@dataclass
class _Stray:
    """One such attempt. By the time that it ends, another worker may own its run, or none."""

    worker: WorkerContext
    agent: PreparedAgent
    call: Call
    name: StrayAttempt
    ctx: ToolContext
    state_before: Json
    thread: Future[Any]

    async def keep_alive(self) -> None:
        worker = self.worker
        async with worker.db.write() as connection:
            await stray_attempts.keep_alive(
                connection, self.name, int(worker.lease_seconds * SECOND)
            )

    async def watch(self) -> None:
        worker = self.worker
        ended = asyncio.Event()
        when_stray_ends(self.thread, ended.set)
        try:
            while not self.thread.done():
                try:
                    await asyncio.wait_for(ended.wait(), worker.lease_seconds / 3)
                except TimeoutError:
                    await worker.db.retry_while_down(self.keep_alive)
            result = self._result()
            await worker.db.retry_while_down(lambda: self._report(result))
        except Exception as error:
            log.error("a late result could not be recorded", **error_fields(error))
        worker.strays.discard(self.name)
        worker.wake_scheduler()
        worker.wake_relay()

    def _result(self) -> ToolFinished | None:
        """Return what the attempt's end says of the call, or None if its outcome stays unknown."""
        agent, call = self.agent, self.call
        tool = agent.tools[call.tool]
        error = None if self.thread.cancelled() else self.thread.exception()
        if isinstance(error, ToolError | Retryable):
            # An idempotent call may have other attempts that did have the effect.
            failed = tool_errors.failure(call, error, tool.max_result_chars)
            return failed if tool.effect == "write" else None
        if error:
            message = "a tool raised an exception after its time-out"
            unexpected.report(message, error, tool=call.tool, call_id=call.id)
        if error or self.thread.cancelled() or inspect.isawaitable(self.thread.result()):
            return None
        if isinstance(self.thread.result(), Deferred):  # Its completion will settle the call.
            return None
        result = call.finish("done", result_text(self.thread.result(), tool.max_result_chars))
        keep_state_change(agent.state, self.state_before, self.ctx, result)
        return result

    async def _report(self, result: ToolFinished | None) -> None:
        worker, tenant, row = self.worker, self.call.tenant, self.name.run
        async with worker.db.transaction() as connection:
            await late_outcomes.lock_run(connection, tenant, row)
            await stray_attempts.forget(connection, self.name)
            if result is None:
                return
            basis = basis_of(result.state, self.state_before) if result.state else None
            ended = LateAttemptEnded(
                call_id=self.call.id, attempt=self.name.attempt, state_basis=basis
            )
            if result.outcome == "done" and isinstance(sleep := self.thread.result(), Sleep):
                ended.sleeps_until = sleep._ends_at(worker.db.clock())
            if await signals.send(connection, row, ended, result) is not None:
                return
            wait = await waits.open_for_call(connection, row, self.call.id)
            if wait:
                settled = WaitSettled(
                    at=await clock.read_now(connection),
                    call_id=wait.call,
                    wait_id=wait.id,
                    verdict=result.outcome,
                    state=result.state,
                    state_basis=basis,
                )
                outcome = CallResult(result.outcome, result.content)
                await late_outcomes.settle_after_the_end(
                    connection, worker.namespace, wait, settled, outcome
                )
