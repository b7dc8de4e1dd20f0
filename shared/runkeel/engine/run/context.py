"""One claim of one run: what every part of the executor works with."""

import asyncio
import json
import random
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

from runkeel.core.calls import Call
from runkeel.core.limits import tighten
from runkeel.core.next_action import time_left
from runkeel.core.rules import Rules
from runkeel.core.times import SECOND
from runkeel.definitions.agent import Agent
from runkeel.definitions.context import ToolContext, ToolResult
from runkeel.definitions.served import Served
from runkeel.engine.context import Runnable, WorkerContext
from runkeel.engine.run.recorder import Recorder

HOOK_SECONDS = 60
# A timer may fire a little early, and must not leave a sliver of time for one more call.
_SLACK_SECONDS = 0.01
# Stands in for an agent that this worker does not have, whose run it can only close.
_NOT_SERVED = Runnable(Served(Agent(name="none", model="none"), [], {}), [], Rules())


class RunContext:
    def __init__(self, worker: WorkerContext, recorder: Recorder) -> None:
        self.worker, self.recorder = worker, recorder
        self.run, self.lease = recorder.run, recorder.lease
        self.note, self.commit = recorder.note, recorder.commit
        self._rules: tuple[Any, Rules] | None = None

    @property
    def agent(self) -> Runnable:
        return self.worker.agents.get(self.run.agent, _NOT_SERVED)

    @property
    def rules(self) -> Rules:
        """The agent's, with its limits tightened by the request and by any earlier agent."""
        run = self.run
        if self._rules is None or self._rules[0] != (run.agent, run.inherited_limits):
            rules = self.agent.rules
            limits = tighten(tighten(rules.limits, run.request.get("limits")), run.inherited_limits)
            rules = rules if limits is rules.limits else replace(rules, limits=limits)
            self._rules = (run.agent, run.inherited_limits), rules
        return self._rules[1]

    def within_limits(self, seconds: float) -> float:
        return min(seconds, time_left(self.run, self.rules) + _SLACK_SECONDS)

    def back_off(self, failures: int, at_least: float | None = None) -> int:
        """When to try again: after 0.25 to 0.5 s at first, doubling up to 30 s."""
        seconds = min(0.5 * 2 ** min(failures, 10), 30) * random.uniform(0.5, 1)
        if at_least is not None:
            seconds = max(seconds, at_least + random.uniform(0, 0.1))
        return self.worker.db.clock() + int(seconds * SECOND)

    def tool_context(self, call: Call | None = None) -> ToolContext:
        run, state = self.run, self.agent.served.state
        return ToolContext(
            run_id=run.run_id,
            tenant=run.tenant,
            idempotency_key=call.idempotency_key() if call else "",
            context=deepcopy(run.request["context"]) if "context" in run.request else {},
            deps=self.worker.deps,
            dry_run=run.dry_run,
            _open_state=partial(state.open, run.state) if state else lambda: None,
            _results=self._results,
            _database=self.worker.db,
            _row=self.lease.row,
        )

    async def hook(self, function: Callable[..., Any], ctx: ToolContext, value: Any) -> Any:
        async with asyncio.timeout(HOOK_SECONDS):
            return await self.worker.threads.call(function, ctx, value)

    def _results(self) -> list[ToolResult]:
        return [
            ToolResult(
                call.tool, call.arguments or json.loads(call.text), result.outcome, result.content
            )
            for call in self.run.closed_calls
            if (result := call.result)
            and result.outcome in ("done", "reused", "simulated", "failed")
        ]
