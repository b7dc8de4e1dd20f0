"""What every kind of wait has in common, and the decision that settles one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

from runkeel.core.entries import Outcome, VoteCast, WaitOpened, WaitSettled
from runkeel.core.jsontext import Json, digest
from runkeel.core.terms import Terms, is_among
from runkeel.core.wire.commands import Command
from runkeel.core.wire.events import WaitEventData
from runkeel.core.wire.fields import Id

# The fields that say what was decided in the first three commands. Their hash is stored, so this
# list and its order are fixed.
_FIRST_DECISIVE_FIELDS = ("verdict", "arguments", "answer", "outcome", "result", "by")
# These may differ between a command and its repeat, as may its ids. Any other field is decisive.
_INCIDENTAL_FIELDS = ("tenant", "comment", "signature")


class CallResult(NamedTuple):
    """The result that a call gets from the way in which its wait ended."""

    outcome: Outcome
    content: str


@dataclass(frozen=True, kw_only=True)
class Decision:
    """What a command says about a wait, in the same form for every kind of wait."""

    wait_id: str
    verdict: str
    by: str | None
    signature: str | None
    comment: str | None = None
    arguments: Json | None = None  # An edit of the call's arguments.
    value: Any = None  # An answer, or the result of a call.


class DecisionCommand(Command):
    """A command that settles a wait."""

    run_id: Id

    @property
    @abstractmethod
    def decision(self) -> Decision:
        """What the command says."""

    @property
    def answered_under(self) -> str:
        return self.run_id

    @property
    def decision_hash(self) -> str:
        """A hash that is equal for a command and its repeat."""
        fields = self.as_json()
        decisive = [fields.pop(name, None) for name in _FIRST_DECISIVE_FIELDS]
        decisive += [
            {name: value}
            for name, value in sorted(fields.items())
            if name not in _INCIDENTAL_FIELDS and not name.endswith("_id")
        ]
        return digest(decisive)[:32]

    def repeats(self, earlier: WaitSettled) -> bool:
        """Return whether it was this same decision that settled the wait."""
        return earlier.digest == self.decision_hash

    def repeats_a_vote(self, votes: Sequence[VoteCast], settled: WaitSettled | None) -> bool:
        """Return whether this is a yes that was counted before, and so changes nothing.

        `settled` is how the wait has ended, if it has. Once a person's yes has come to nothing, a
        new command of theirs is too late, and only the first command's redelivery is a repeat.
        """
        identity = (self.command_id, self.decision_hash)
        if self.command_id and any((vote.command_id, vote.digest) == identity for vote in votes):
            return True
        if settled and (not settled.yeses or settled.arguments is not None):
            return False
        decision = self.decision
        if decision.verdict not in ("approve", "retry") or decision.by is None:
            return False
        if decision.arguments is not None:  # Only the run's owner can tell if it changes anything.
            return any(vote.digest == self.decision_hash for vote in votes)
        return is_among(decision.by, (vote.by for vote in votes))

    def conflict_with(self, earlier: WaitSettled) -> str | None:
        """Return why this decision comes too late, or None if it only repeats the first one.

        The first decision on a wait is final. Intake and the run's owner both enforce that here.
        """
        if self.repeats(earlier):
            return None
        if earlier.replaced_by:
            return f"{earlier.by} changed the arguments, which now wait as {earlier.replaced_by}"
        by_whom = f", by {earlier.by}" if earlier.by else ""
        return f"it was already settled ({earlier.verdict}{by_whom})"

    def settlement(self, call_id: str) -> WaitSettled:
        """Return the entry that records this decision."""
        decision = self.decision
        return WaitSettled(
            call_id=call_id,
            wait_id=decision.wait_id,
            verdict=decision.verdict,
            by=decision.by,
            comment=decision.comment,
            digest=self.decision_hash,
            command_id=self.command_id,
            signature=decision.signature,
        )


@dataclass(frozen=True, kw_only=True)
class Wait(ABC):
    """Something that a tool call waits for, with the details that are shown to whoever decides.

    A subclass declares one kind of wait. The journal, the store, intake, the catalogue of commands
    and the events all work from what it declares.
    """

    topic: ClassVar[str]  # Its name in storage, in listings and in metrics.
    noun: ClassVar[str]  # Its name in a sentence.
    # The command by which a person settles it. None if it does not wait for a person.
    command: ClassVar[type[DecisionCommand] | None]
    verdicts: ClassVar[tuple[str, ...]]  # Those that the command can give.
    opened_event: ClassVar[type[WaitEventData] | None]
    settled_event: ClassVar[type[WaitEventData] | None]
    id_field: ClassVar[str]  # The field that names the wait, in that command and those events.
    expiry_message: ClassVar[str] = "Nobody answered in time."
    # Whether a yes lets the call run. The run must then be going on, and the tool unchanged.
    guards_the_call: ClassVar[bool] = False
    # Whether it stays open, and must still be announced, after its run has ended or been erased.
    outlives_the_run: ClassVar[bool] = False

    @classmethod
    def is_for_a_person(cls) -> bool:
        return cls.command is not None

    @classmethod
    def from_details(cls, details: Json) -> Self:
        """Return the wait that was stored with these details, of which an erasure removes some."""
        return cls(**{name: details[name] for name in cls.__dataclass_fields__ if name in details})

    def opened(self, call_id: str, wait_id: str, expires_at: int | None = None) -> WaitOpened:
        """Return the entry that makes a call wait for this."""
        return WaitOpened(
            call_id=call_id,
            wait_id=wait_id,
            topic=self.topic,
            details=self.details(),
            expires_at=expires_at,
        )

    def details(self) -> Json:
        """Return the wait as it is stored, for `from_details` to read."""
        return dict(vars(self))

    @property
    def terms(self) -> Terms:
        """Who may decide, and how many of them must say yes."""
        return Terms()

    def opened_fields(self) -> Json:
        """Return the fields of `opened_event` that are particular to this kind of wait."""
        return dict(vars(self))

    def settled_fields(self, settled: WaitSettled) -> Json:
        """Return the fields of `settled_event` that are particular to this kind of wait."""
        return {}

    def problem_with(self, decision: Decision) -> str | None:
        """Return why the value in a decision does not fit this wait, if it does not."""
        return None

    @abstractmethod
    def result_of(self, decision: Decision) -> CallResult | None:
        """Return the result that a decision gives the call, or None if the call is to run."""
