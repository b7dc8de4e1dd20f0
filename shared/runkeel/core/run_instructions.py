"""The part of a run's state that concerns the instructions which were written for it."""

from dataclasses import dataclass

from runkeel.core.entries import InstructionsFailed, InstructionsWritten


@dataclass(slots=True)
class Instructions:
    """What the agent's function has given, or how it has failed so far.

    A run keeps the text through crashes and deploys. A hand-over, a retry and a move to another
    version start with none.
    """

    text: str | None = None
    failures: int = 0
    failing_since: int = 0
    last_failure: InstructionsFailed | None = None

    def record(self, entry: InstructionsWritten | InstructionsFailed) -> None:
        if isinstance(entry, InstructionsWritten):
            self.text = entry.text
            self.failures = 0
            self.last_failure = None
        else:
            self.failing_since = self.failing_since if self.failures else entry.at
            self.failures += 1
            self.last_failure = entry
