"""Entries about the instructions that an agent's function writes for one run."""

from runkeel.core.entries.base import Entry, stored_as


@stored_as("instructed", added_in=2)
class InstructionsWritten(Entry):
    """The model is given this text from here on, until a hand-over or a retry."""

    text: str | None = None  # None once an erasure has taken it out. It is then asked for again.


@stored_as("uninstructed", added_in=2)
class InstructionsFailed(Entry):
    """The function raised or took too long, and may be asked again at a time."""

    message: str
    retry_at: int
