"""Counters and histograms of what this worker committed.

A label is a name from the agents' own code or one of a small closed set, never anything that a
caller or a model can invent.
"""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, TypeVar, get_args

from prometheus_client import CollectorRegistry, Counter, Histogram

from runkeel.core.calls import Call
from runkeel.core.entries import (
    CANCELLING_CODES,
    ContentChecked,
    DecisionRefused,
    Entry,
    ModelCallEnded,
    ModelCallFailed,
    ModelReplied,
    Outcome,
    RunEnded,
    RunResumed,
    RunStarted,
    ToolCallDelayed,
    ToolFinished,
    VoteCast,
    WaitSettled,
    retry_of,
)
from runkeel.core.money import NANO
from runkeel.core.run import Run
from runkeel.core.schedules import TickOutcome
from runkeel.core.times import SECOND
from runkeel.core.waits import ApprovalWait
from runkeel.engine.agents import PreparedAgent
from runkeel.engine.observer import CommandOutcome, Observed, Observer, StateBefore
from runkeel.messages.catalog import COMMAND_NAMES
from runkeel.models.responses import hosted_name

Metric = TypeVar("Metric", Counter, Histogram)

NO_SUCH_TOOL = "(unknown)"

# The values that start at zero: `increase()` cannot see a series come into being at 1.
FAILURE_CODES = (
    *("max_steps", "max_tool_calls", "max_seconds", "max_tokens", "max_cost", "tenant_budget"),
    *("deadline", "loop_detected", "unbounded", "invalid_output", "guardrail", "gave_up"),
    *("refused", "quota", "invalid_key", "bad_request", "context_overflow", "model_error"),
    *("too_many_crashes", "invalid_state", "unknown_agent", "unknown_tenant"),
    *("damaged_journal", "internal_error", "tool_failed", "instructions_failed"),
    "session_busy",
)
MODEL_FAULTS = (
    *("rate_limit", "server_error", "timeout", "connection", "bad_reply", "context_overflow"),
    *("quota", "invalid_key", "bad_request", "refused", "cut_off"),
    *("model_gone", "not_retryable", "stale_key", "cap_too_low", "cap_too_high"),
)
_OUTCOMES_OF_ANY_COMMAND = [each for each in CommandOutcome if each != CommandOutcome.BUSY]
_ENDINGS = (
    ("completed", ""),
    *product(["cancelled"], CANCELLING_CODES),
    *product(["failed"], FAILURE_CODES),
)
_RETRIES = (
    *product(["model"], MODEL_FAULTS),
    *product(["tool"], ("retryable", "timeout", "exception", "cut_off", "resolved")),
    *product(["output"], ("invalid_output", "guardrail")),
)
_APPROVAL_VERDICTS = (*ApprovalWait.verdicts, "expired", "withdrawn")
_GUARDRAIL_VERDICTS = {"input": ("pass", "block"), "output": ("pass", "repair", "block")}

_CALL_SECONDS = (0.01, 0.05, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 600)
_RUN_SECONDS = (0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600, 21_600, 86_400)
_QUEUE_SECONDS = (0.005, 0.025, 0.1, 0.5, 1, 5, 15, 60, 300, 900, 3600)
_PERSON_SECONDS = (5, 30, 120, 600, 1800, 3600, 14_400, 43_200, 86_400, 259_200, 604_800)
_STEPS = (1, 2, 3, 5, 8, 13, 21, 50, 100, 250)
_DOLLARS = (0.0001, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 100)


class _Series(dict[Any, Metric]):
    """A metric's children by their label values, each resolved once."""

    def __init__(self, metric: Metric) -> None:
        self._metric: Metric = metric

    def __missing__(self, labels: tuple[str, ...] | str) -> Metric:
        values = (labels,) if isinstance(labels, str) else labels
        child = self[labels] = self._metric.labels(*values)
        return child

    def start(self, *choices: Sequence[str]) -> None:
        """Create the series for every combination of these label values, at zero."""
        for values in product(*choices):
            self._metric.labels(*values)


class Metrics(Observer):
    """The observer that counts committed entries and handled commands for Prometheus."""

    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, labels: str, about: str) -> _Series[Counter]:
            return _Series(Counter(name, about, labels.split(), "runkeel", registry=registry))

        def histogram(
            name: str, labels: str, buckets: Sequence[float], about: str
        ) -> _Series[Histogram]:
            options: dict[str, Any] = {"registry": registry, "buckets": buckets}
            return _Series(Histogram(name, about, labels.split(), "runkeel", **options))

        self._runs = counter("runs", "agent status code", "Runs that ended.")
        self._steps = counter("steps", "agent model", "Answered model calls.")
        self._tool_calls = counter("tool_calls", "agent tool outcome", "Tool calls that ended.")
        self._tool_delays = counter(
            "tool_delays", "agent tool", "Times that a call found no room under its tool's limit."
        )
        self._retries = counter("retries", "agent kind reason", "Further tries that began.")
        self._tokens = counter("tokens", "agent model kind", "Tokens. Input includes cached.")
        self._cost = counter("cost_usd", "agent model", "Cost of model calls, with estimates.")
        self._faults = counter("model_faults", "agent model reason", "Model calls that failed.")
        self._approvals = counter("approvals", "agent tool verdict", "Approvals that ended.")
        self._votes = counter("votes", "agent tool", "Yeses after which a call needed more.")
        self._guardrails = counter("guardrails", "agent stage verdict", "Guardrails' verdicts.")
        self._commands = counter("commands", "command outcome", "Commands taken from the broker.")
        self._takeovers = counter("takeovers", "agent", "Runs taken over from a lapsed lease.")
        self._live = counter(
            "live_messages", "outcome", "Live messages that were published, or known to be dropped."
        )
        self._ticks = counter(
            "schedule_ticks", "agent outcome", "Ticks of schedules. A series of missed ones is one."
        )
        self._run_seconds = histogram(
            "run_seconds", "agent", _RUN_SECONDS, "From a request to its result, waits included."
        )
        self._working_seconds = histogram(
            "run_working_seconds", "agent", _RUN_SECONDS, "A run's time without queue and waits."
        )
        self._model_seconds = histogram(
            "model_seconds", "agent model", _CALL_SECONDS, "Time of a model call."
        )
        self._tool_seconds = histogram(
            "tool_seconds", "agent tool", _CALL_SECONDS, "Time of a tool call that returned."
        )
        self._queue_seconds = histogram(
            "queue_seconds", "agent", _QUEUE_SECONDS, "From a request or `not_before` to its start."
        )
        self._approval_seconds = histogram(
            "approval_seconds", "agent tool", _PERSON_SECONDS, "From asking to the verdict."
        )
        self._run_steps = histogram("run_steps", "agent", _STEPS, "Steps of a run.")
        self._run_cost = histogram(
            "run_cost_usd", "agent", _DOLLARS, "Cost of a run, with its children's."
        )

        self._guarded: set[tuple[str, str]] = set()
        self._handlers: dict[type[Entry], Callable[[Run, Any, StateBefore], None]] = {
            RunStarted: self._started,
            RunResumed: self._resumed,
            ModelReplied: self._replied,
            ModelCallFailed: self._model_failed,
            ContentChecked: self._checked,
            VoteCast: self._voted,
            WaitSettled: self._settled,
            DecisionRefused: self._refused,
            ToolCallDelayed: self._delayed,
            ToolFinished: self._tool_finished,
            RunEnded: self._run_ended,
        }

    def start_at_zero(self, agents: Sequence[PreparedAgent]) -> None:
        self._commands.start(COMMAND_NAMES, _OUTCOMES_OF_ANY_COMMAND)
        self._commands.start(["run"], [CommandOutcome.BUSY])
        self._commands.start(["unknown"], [CommandOutcome.REJECTED])
        self._live.start(["published", "dropped"])
        for prepared in agents:
            name = prepared.declared.name
            self._start_runs(name)
            self._start_calls(name, prepared)
            if prepared.declared.input_guardrails:
                self._start_guardrails(name, "input")
            if prepared.declared.output_guardrails:
                self._start_guardrails(name, "output")

    def _start_guardrails(self, agent: str, stage: str) -> None:
        self._guarded.add((agent, stage))
        self._guardrails.start([agent], [stage], _GUARDRAIL_VERDICTS[stage])

    def _start_runs(self, agent: str) -> None:
        for status, code in _ENDINGS:
            self._runs.start([agent], [status], [code])
        for kind, reason in _RETRIES:
            self._retries.start([agent], [kind], [reason])
        self._takeovers.start([agent])
        self._ticks.start([agent], get_args(TickOutcome))
        times = (self._run_seconds, self._working_seconds, self._queue_seconds)
        for series in (*times, self._run_steps, self._run_cost):
            series.start([agent])

    def _start_calls(self, agent: str, prepared: PreparedAgent) -> None:
        models = [model.name for model in prepared.models]
        for series in (self._steps, self._cost, self._model_seconds):
            series.start([agent], models)
        self._tokens.start([agent], models, ("input", "cached", "output"))
        self._faults.start([agent], models, MODEL_FAULTS)
        self._tool_calls.start([agent], list(prepared.tools), get_args(Outcome))
        self._tool_calls.start([agent], [NO_SUCH_TOOL], ("invalid", "skipped"))
        hosted = [hosted_name(tool) for model in prepared.models for tool in model.hosted_tools]
        self._tool_calls.start([agent], hosted, ["hosted"])
        self._tool_seconds.start([agent], list(prepared.tools))
        self._tool_delays.start([agent], list(prepared.tools))
        gated = [name for name, tool in prepared.tools.items() if tool.approval_rule]
        self._approvals.start([agent], gated, _APPROVAL_VERDICTS)
        self._votes.start([agent], gated)
        self._approval_seconds.start([agent], gated)

    def sent_live(self, count: int, dropped: int) -> None:
        self._live["published"].inc(count)
        self._live["dropped"].inc(dropped)

    def ticked(self, agent: str, outcome: TickOutcome) -> None:
        self._ticks[agent, outcome].inc()

    def handled(self, command: str, outcome: CommandOutcome) -> None:
        self._commands[command, outcome].inc()

    def committed(self, run: Run, entries: Sequence[Observed]) -> None:
        for entry, before in entries:
            if retry := retry_of(entry):
                self._retries[before.agent, *retry].inc()
            if handler := self._handlers.get(type(entry)):
                handler(run, entry, before)

    def _started(self, run: Run, entry: RunStarted, before: StateBefore) -> None:
        due = max(run.times.requested_at, run.request.not_before or 0)
        self._queue_seconds[before.agent].observe((entry.at - due) / SECOND)

    def _resumed(self, run: Run, entry: RunResumed, before: StateBefore) -> None:
        if entry.reason == "takeover":
            self._takeovers[before.agent].inc()

    def _replied(self, run: Run, entry: ModelReplied, before: StateBefore) -> None:
        self._steps[before.agent, entry.model].inc()
        self._charged(entry, before, timed=True)
        for tool, count in entry.hosted.items() if entry.hosted else ():
            self._tool_calls[before.agent, tool, "hosted"].inc(count)

    def _model_failed(self, run: Run, entry: ModelCallFailed, before: StateBefore) -> None:
        self._faults[before.agent, entry.model, entry.reason].inc()
        # A call that was cut off ends, in the journal, only when another worker finds it.
        self._charged(entry, before, timed=entry.reason != "cut_off")

    def _charged(self, entry: ModelCallEnded, before: StateBefore, *, timed: bool) -> None:
        agent, model = before.agent, entry.model
        self._tokens[agent, model, "input"].inc(entry.input_tokens)
        self._tokens[agent, model, "output"].inc(entry.output_tokens)
        if entry.cached_tokens:
            self._tokens[agent, model, "cached"].inc(entry.cached_tokens)
        if entry.cost:
            self._cost[agent, model].inc(entry.cost / NANO)
        if timed and before.reservation:
            self._model_seconds[agent, model].observe((entry.at - before.reservation.at) / SECOND)

    def _checked(self, run: Run, entry: ContentChecked, before: StateBefore) -> None:
        if entry.code == "guardrail" and (before.agent, entry.stage) in self._guarded:
            self._guardrails[before.agent, entry.stage, entry.verdict].inc()

    def _voted(self, run: Run, entry: VoteCast, before: StateBefore) -> None:
        self._votes[before.agent, tool_name(before.call)].inc()

    def _settled(self, run: Run, entry: WaitSettled, before: StateBefore) -> None:
        if before.wait and isinstance(before.wait.subject, ApprovalWait):
            agent, tool = before.agent, tool_name(before.call)
            self._approvals[agent, tool, entry.verdict].inc()
            self._approval_seconds[agent, tool].observe((entry.at - before.wait.opened_at) / SECOND)

    def _refused(self, run: Run, entry: DecisionRefused, before: StateBefore) -> None:
        self.handled(entry.command, CommandOutcome.REJECTED)

    def _delayed(self, run: Run, entry: ToolCallDelayed, before: StateBefore) -> None:
        if entry.until is None:
            self._tool_delays[before.agent, tool_name(before.call)].inc()

    def _tool_finished(self, run: Run, entry: ToolFinished, before: StateBefore) -> None:
        agent, tool = before.agent, tool_name(before.call)
        self._tool_calls[agent, tool, entry.outcome].inc()
        if entry.seconds is not None:
            self._tool_seconds[agent, tool].observe(entry.seconds)

    def _run_ended(self, run: Run, entry: RunEnded, before: StateBefore) -> None:
        # The agent that was asked, as in `run.finished`, whichever it handed over to.
        agent = run.request.agent
        self._runs[agent, entry.status, run.ending.stop.code if run.ending.stop else ""].inc()
        self._run_seconds[agent].observe((entry.at - run.times.requested_at) / SECOND)
        self._working_seconds[agent].observe(run.times.worked / SECOND)
        self._run_steps[agent].observe(run.usage.steps)
        if run.usage.cost is not None:
            self._run_cost[agent].observe(run.usage.cost / NANO)


def tool_name(call: Call | None) -> str:
    """Return a call's tool as a label. Any name but a real tool's is the model's own text."""
    return call.tool if call and call.effect else NO_SUCH_TOOL
