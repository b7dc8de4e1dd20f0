"""What every action works with while a run is being carried on."""

import asyncio
import json
import random
from collections.abc import Awaitable, Callable
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.backoff import Backoff
from runkeel.core.calls import Call
from runkeel.core.entries import Entry
from runkeel.core.jsontext import Json
from runkeel.core.next_action import seconds_left
from runkeel.core.request import LimitOverrides, tighten
from runkeel.core.rules import Rules
from runkeel.core.run import Run
from runkeel.core.times import SECOND
from runkeel.definitions.agent import Agent
from runkeel.definitions.arguments.base import ParsedArguments
from runkeel.definitions.context import ToolContext, ToolResult
from runkeel.engine.agents import PreparedAgent
from runkeel.engine.context import WorkerContext
from runkeel.engine.lease import Lease
from runkeel.engine.place import Place
from runkeel.engine.run.live import RunReporter
from runkeel.store.writes import Changes

HOOK_SECONDS = 60
# A timer may fire a little early, and must not leave a sliver of time for one more call.
_SLACK_SECONDS = 0.01
_RETRIES = Backoff(first=0.5, longest=30)
# Calls that were all told to wait for the same time come back spread over this long.
_RETRY_AFTER_SPREAD_SECONDS = 0.1
_OUTCOMES_IN_RESULTS = ("done", "reused", "simulated", "failed")
# Stands in for an agent that this worker does not have, and whose run it can therefore only close.
_NOT_SERVED = PreparedAgent(Agent(name="none", model="none"), [], [], [])


class Recording(Protocol):
    """Where an action's entries go.

    In a worker this is the `Recorder`, which commits them. In a replay it only collects them and
    refuses every commit, so no model is called and no effect begins.
    """

    run: Run
    lease: Lease
    reporter: RunReporter

    def note(self, *entries: Entry) -> None:
        """Apply entries to the run now, and store them with whatever is committed next."""

    async def commit(self, *entries: Entry, also: Changes | None = None) -> bool:
        """Commit what was noted, then `entries`. Return False, with nothing done, if refused."""

    async def flush(self) -> None:
        """Commit what was noted."""

    def flush_soon(self) -> None:
        """Commit what was noted, beside the work that is going on."""

    async def flush_writes(self) -> None:
        """Commit what was noted if it changes other tables, before one of them is read."""

    async def transact(
        self, seconds: float, work: Callable[[AsyncConnection], Awaitable[list[Entry]]]
    ) -> None:
        """Commit the entries from `work` in the transaction in which it worked, or raise."""

    async def confirm_ownership(self) -> None:
        """Return once the lease is known to hold, or raise `Lost`."""


class RunContext:
    """One claimed run, with the worker that has it and the agent that it is running as."""

    def __init__(self, worker: WorkerContext, recorder: Recording) -> None:
        self.worker = worker
        self.recorder = recorder
        self.run = recorder.run
        self.lease = recorder.lease
        self.reporter = recorder.reporter
        self.parsed_arguments: dict[str, ParsedArguments] = {}  # Of open calls, by their ids.
        self.places: dict[str, Place] = {}  # Of the limited calls that are running, by their ids.
        self._rules = _NOT_SERVED.rules  # A placeholder, until `rules` is first read.
        self._rules_are_for: tuple[str, str | None, LimitOverrides | None] | None = None

    @property
    def agent(self) -> PreparedAgent:
        return self.worker.agents.of(self.run) or _NOT_SERVED

    @property
    def has_agent(self) -> bool:
        """Whether this worker has the run's agent, in the run's version."""
        return self.agent is not _NOT_SERVED

    @property
    def rules(self) -> Rules:
        """The agent's rules, with its limits tightened by the request and by any earlier agent."""
        run = self.run
        needed_for = (run.agent, run.current_version, run.inherited_limits)
        if self._rules_are_for != needed_for:
            self._rules_are_for = needed_for
            rules = self.agent.rules
            limits = tighten(tighten(rules.limits, run.request.limits), run.inherited_limits)
            self._rules = rules if limits is rules.limits else replace(rules, limits=limits)
        return self._rules

    def about(self, other: Run) -> "RunContext":
        """Return a context in which guardrails are asked about another run. Note nothing in it."""
        context = copy(self)
        context.run, context._rules_are_for = other, None
        return context

    def note(self, *entries: Entry) -> None:
        self.recorder.note(*entries)

    def within_limits(self, seconds: float) -> float:
        """Return a time-out, shortened to what the deadline and `max_seconds` still allow."""
        return min(seconds, seconds_left(self.run, self.rules) + _SLACK_SECONDS)

    def time_in(self, seconds: float) -> int:
        """Return the database's time, this many seconds from now."""
        return self.worker.db.clock() + int(seconds * SECOND)

    def retry_time(self, earlier_failures: int, at_least: float | None = None) -> int:
        """Return when to try a model or a tool again. `at_least` is a wait that was asked for."""
        seconds = _RETRIES.pause_after(earlier_failures)
        if at_least is not None:
            seconds = max(seconds, at_least + random.uniform(0, _RETRY_AFTER_SPREAD_SECONDS))
        return self.time_in(seconds)

    def tool_context(self, call: Call | None = None, state: Json | None = None) -> ToolContext:
        """Return a new `ctx` for a tool, a hook or a guardrail. It holds copies, not the run.

        `state` takes the place of the run's own.
        """
        run, schema = self.run, self.agent.state
        state = run.notes.state if state is None else state
        return ToolContext(
            run_id=run.run_id,
            tenant=run.tenant,
            idempotency_key=call.idempotency_key() if call else "",
            context=deepcopy(run.request.context) if run.request.context else {},
            deps=self.worker.deps,
            dry_run=run.request.dry_run,
            approved_by=call.clearance.approved_by if call else [],
            _open_state=partial(schema.open, state) if schema else lambda: None,
            _results=self._results,
            _database=self.worker.db,
            _row=self.lease.row,
        )

    async def call_hook(self, hook: Callable[..., Any], ctx: ToolContext, *values: Any) -> Any:
        """Return what one of the user's hooks or guardrails returns."""
        async with asyncio.timeout(HOOK_SECONDS):
            return await self.worker.threads.call(hook, ctx, *values)

    def _results(self) -> list[ToolResult]:
        return [
            ToolResult(
                tool=call.tool,
                arguments=deepcopy(
                    call.clearance.arguments or json.loads(call.spec.arguments_text)
                ),
                outcome=call.result.outcome,
                content=call.result.content,
            )
            for call in self.run.calls.closed
            if call.result and call.result.outcome in _OUTCOMES_IN_RESULTS
        ]
