"""What a bulk command is sent to, and what has become of each."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.jsontext import Json, without_nulls

# How many targets are looked up in one query, and are sent after one look.
CHUNK = 200


class Outcome(StrEnum):
    """Where one target stands."""

    PLANNED = "planned"  # Nothing was sent for it.
    SKIPPED = "skipped"  # The command does not apply to it, or no longer does.
    SENT = "sent"  # It may yet take effect, or be refused.
    DONE = "done"
    COUNTED = "counted"  # It was a yes, and the call needs those of other people too.
    REFUSED = "refused"


@dataclass(eq=False, kw_only=True)
class Target:
    """One run, or one call of a run, with the command that is meant for it."""

    tenant: str
    run_id: str
    call_id: str | None = None
    fields: Json = field(default_factory=dict)  # The command's other fields.
    arguments_hash: str | None = None  # Of the arguments that were shown, for a signature.
    group: str  # What it is counted under in the summary.
    cells: dict[str, str]  # What is shown of it, by the heading of each column.
    outcome: Outcome = Outcome.PLANNED
    reason: str | None = None  # Why it was skipped or refused.

    @property
    def name(self) -> tuple[str, str, str | None]:
        return self.tenant, self.run_id, self.call_id

    def skip(self, reason: str | None) -> None:
        """Leave it out, if there is a reason to."""
        if reason:
            self.outcome, self.reason = Outcome.SKIPPED, reason

    def as_json(self) -> Json:
        values = {
            "tenant": self.tenant,
            "run_id": self.run_id,
            "call_id": self.call_id,
            "new_run_id": None if self.reason else self.fields.get("new_run_id"),
            "outcome": self.outcome,
            "reason": self.reason,
        }
        return without_nulls(values)


class Operation(ABC):
    """One of the commands that can be sent in bulk, with the filters that it was given."""

    command: ClassVar[str]
    noun: ClassVar[str] = "run"
    success: ClassVar[str]
    newest_first: ClassVar[bool] = False  # The order in which its commands are sent.

    @abstractmethod
    def question(self, targets: str) -> str:
        """Return what a person is asked about so many targets, such as `3 runs`."""

    @abstractmethod
    async def find(
        self, connection: AsyncConnection, run_ids: Collection[str] | None = None
    ) -> list[Target]:
        """Return what matches now, oldest first. `run_ids` narrows the search."""

    @abstractmethod
    async def look_for_effects(self, connection: AsyncConnection, sent: Sequence[Target]) -> None:
        """Set the outcome of each of these targets for which the database shows one."""
