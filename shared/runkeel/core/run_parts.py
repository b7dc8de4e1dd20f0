"""The small parts of a run's state: its times, its notes and how far it has come to its end."""

from dataclasses import dataclass, field
from typing import Any

from runkeel.core.entries import ContentChecked, ModelReplied, PlanItem, RunEnded, RunStopping
from runkeel.core.jsontext import Json


@dataclass(slots=True)
class Times:
    """All that the core knows of time, which it learns from the times of the entries."""

    now: int = 0  # The time of the last entry.
    requested_at: int = 0
    worked: int = 0  # Working time, which leaves out the queue and all waits.


@dataclass(slots=True)
class Notes:
    """What the agent keeps beside the conversation: its typed state and its plan."""

    state: Json = field(default_factory=dict)
    state_schema: str | None = None  # A hash of the schema under which the state was last read.
    plan: list[PlanItem] | None = None
    replans: int = 0


@dataclass(slots=True)
class Ending:
    """How far a run has come towards its end, by an answer or by being stopped."""

    answer: ModelReplied | None = None  # The latest reply, if it asked for no tool.
    repairs: int = 0  # How often an answer was sent back.
    accepted: ContentChecked | None = None
    stop: RunStopping | None = None  # The first reason to stop is the one that counts.
    finished: RunEnded | None = None

    @property
    def output(self) -> Any:
        if self.stop or not self.answer or (self.accepted and self.accepted.is_null):
            return None
        typed = self.accepted.output if self.accepted else None
        return self.answer.text if typed is None else typed
