"""How metrics, logs and traces learn what the engine did."""

from collections.abc import Sequence

from runkeel.core.entries import Entry
from runkeel.core.run import Run

# An entry, with what was true just before it and is gone from the run's state by the commit.
Observed = tuple[Entry, "StateBefore"]


class StateBefore:
    __slots__ = ("agent", "call", "reservation", "wait")

    def __init__(self, run: Run, entry: Entry) -> None:
        self.agent, self.reservation = run.agent, run.reservation
        self.call = run.open_calls.get(getattr(entry, "call", ""))
        self.wait = self.call.wait if self.call else None


class Observer:
    def committed(self, run: Run, entries: Sequence[Observed]) -> None:
        """Called once the entries are durable, so what is counted agrees with the database."""

    def handled(self, command: str, outcome: str) -> None:
        """A command was `accepted`, was a `duplicate`, or was `rejected`."""
