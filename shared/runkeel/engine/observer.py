"""How metrics, logs and traces learn what the engine did."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from runkeel.core.entries import CallEntry, Entry
from runkeel.core.run import Run
from runkeel.core.schedules import TickOutcome
from runkeel.unexpected import Unexpected


class StateBefore:
    """What was true just before an entry, and may be gone from the run by the time it commits."""

    __slots__ = ("agent", "attempt", "call", "reservation", "steps", "version", "wait")

    def __init__(self, run: Run, entry: Entry) -> None:
        self.agent = run.agent
        self.version = run.current_version
        self.steps = run.usage.steps
        self.attempt = run.model.attempt
        self.reservation = run.model.reservation
        self.call = run.calls.open.get(entry.call_id) if isinstance(entry, CallEntry) else None
        self.wait = self.call.wait if self.call else None


class Observed(NamedTuple):
    """An entry, with the state that it was added to."""

    entry: Entry
    before: StateBefore


class CommandOutcome(StrEnum):
    """What intake did with a command."""

    ACCEPTED = "accepted"
    DUPLICATE = "duplicate"  # It had been accepted before, so nothing changed.
    REJECTED = "rejected"
    BUSY = "busy"  # It asked to be refused if its session was busy, so nothing is wrong.


class Observer:
    """Something that is told what a worker did. A subclass overrides what it cares about."""

    def committed(self, run: Run, entries: Sequence[Observed]) -> None:
        """Called once the entries are durable, so what is counted agrees with the database."""

    def handled(self, command: str, outcome: CommandOutcome) -> None:
        """Called once a command, or its dead letter, is durable."""

    def raised(self, run: Run, raised: Unexpected) -> None:
        """Called with each unexpected exception of a run's tools and hooks."""

    def sent_live(self, count: int, dropped: int) -> None:
        """Called with how many live messages went to the broker, and how many are known lost."""

    def ticked(self, agent: str, outcome: TickOutcome) -> None:
        """Called once it is durable what became of a schedule's tick, or of several missed ones."""
