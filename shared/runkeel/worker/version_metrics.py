"""Counters that compare the versions of an agent. An agent with no version has an empty one.

A run counts for the agent that was asked, whichever it handed over to. A dry run does not count.
"""

from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter

from runkeel.core.entries import RunEnded, VersionMoved, WaitSettled
from runkeel.core.money import NANO
from runkeel.core.run import Run
from runkeel.core.status import FINISHED
from runkeel.core.waits import ApprovalWait
from runkeel.engine.agents import PreparedAgent
from runkeel.engine.observer import Observed, Observer


class VersionMetrics(Observer):
    """The observer that counts, for each version, how its runs end and what they take."""

    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, about: str, *more_labels: str) -> Counter:
            labels = ("agent", "version", *more_labels)
            return Counter(name, about, labels, "runkeel_version", registry=registry)

        self._runs = counter("runs", "Runs that started and have ended.", "status")
        self._steps = counter("steps", "The steps of those runs.")
        self._cost = counter("cost_usd", "The cost of those runs, with their children's.")
        self._approvals = counter("approvals", "Approvals that a person decided.", "verdict")
        self._moves = counter("moves", "Runs that moved to this version, as their own was gone.")

    def start_at_zero(self, agents: Sequence[PreparedAgent]) -> None:
        for agent in agents:
            labels = agent.declared.name, agent.declared.version or ""
            for counter in (self._steps, self._cost, self._moves):
                counter.labels(*labels)
            for status in FINISHED:
                self._runs.labels(*labels, status)
            for verdict in ApprovalWait.verdicts:
                self._approvals.labels(*labels, verdict)

    def committed(self, run: Run, entries: Sequence[Observed]) -> None:
        if run.request.dry_run:
            return
        labels = run.request.agent, run.agent_version or ""
        for entry, before in entries:
            match entry:
                case RunEnded() if run.started:
                    self._runs.labels(*labels, entry.status).inc()
                    self._steps.labels(*labels).inc(run.usage.steps)
                    self._cost.labels(*labels).inc((run.usage.cost or 0) / NANO)
                case WaitSettled() if entry.verdict in ApprovalWait.verdicts:
                    self._approvals.labels(*labels, entry.verdict).inc()
                case VersionMoved():
                    self._moves.labels(before.agent, entry.agent_version or "").inc()
