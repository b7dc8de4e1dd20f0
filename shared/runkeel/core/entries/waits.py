"""Entries about a call's waits, such as approvals, unknown outcomes and sleeps."""

from typing import Annotated, ClassVar

from runkeel.core.entries.base import JOURNAL_VERSION, CallEntry, Entry, stored_as
from runkeel.core.jsontext import Json
from runkeel.core.typed_json import stored_name

_FIRST_TOPICS = ("approval", "question", "unknown")


@stored_as("asked")
class WaitOpened(CallEntry):
    """A call waits for something. `core.waits.read_wait` gives the topic and details as a type."""

    wait_id: Annotated[str, stored_name("wait")]
    topic: str
    details: Json
    expires_at: int | None = None

    @property
    def version(self) -> int:
        """A worker must also know the topic, which any but the first three may have come after.

        Nor may it overlook a detail that says whose yes counts.
        """
        if "quorum" in self.details or "requested_by" in self.details:
            return JOURNAL_VERSION
        return super().version if self.topic in _FIRST_TOPICS else JOURNAL_VERSION


@stored_as("proposed")
class DecisionReceived(Entry):
    """A command that would settle a wait, on its way to the run's owner.

    It is stored only as a signal. The owner journals `WaitSettled` or `DecisionRefused` for it.
    """

    command: str
    wait_id: Annotated[str, stored_name("wait")]
    fields: Annotated[Json, stored_name("body")]  # The whole command, as JSON.


@stored_as("voted", added_in=2)
class VoteCast(CallEntry):
    """A person said yes, and the wait goes on because it needs more people."""

    wait_id: str
    by: str
    missing: int  # How many yeses are still needed.
    comment: str | None = None
    digest: str | None = None  # As in `WaitSettled`.
    command_id: str | None = None
    signature: str | None = None


@stored_as("completion", added_in=2)
class CompletionReceived(CallEntry):
    """A `complete` command on its way to the run's owner. It is stored only as a signal."""

    fields: Json  # The whole command.


@stored_as("settled")
class WaitSettled(CallEntry):
    """A wait is over: it was decided, it expired, or runkeel withdrew it."""

    wait_id: Annotated[str, stored_name("wait")]
    verdict: str
    by: str | None = None
    comment: str | None = None
    arguments: Json | None = None  # An approver's edit, as it is shown.
    given: Json | None = None  # The JSON from which that edit was parsed.
    key: str | None = None  # A hash of the edit's business key.
    digest: str | None = None  # Of the decision, to tell a repeat of it from a different one.
    command_id: str | None = None
    signature: str | None = None
    # These three are set only if the call's run had ended, and so cannot hold them.
    result: str | None = None
    state: Json | None = None  # As in `ToolFinished`, from a thread that outlived its time-out.
    state_basis: str | None = None  # As in `LateAttemptEnded`.
    approved_by: list[str] | None = None  # All who said yes, if `by` was not the only one.
    # After an edit that needs more yeses: the wait that asks for them. This one is withdrawn.
    replaced_by: str | None = None
    # After an edit that needs no more: its approvers, if they are not those who were asked.
    approvers: list[str] | None = None

    added_fields: ClassVar = {
        "result": 2,
        "given": 2,
        "state": 2,
        "state_basis": 2,
        "approved_by": 2,
        "replaced_by": 2,
        "approvers": 2,
    }

    @property
    def yeses(self) -> list[str]:
        """The people whose word lets the call run, in the order in which they gave it."""
        if self.by is None or self.verdict not in ("approve", "retry"):
            return []
        return list(self.approved_by or [self.by])


@stored_as("lateeffect", added_in=2)
class LateEffectFound(Entry):
    """A call whose outcome was still unknown when its turn ended did take effect."""

    wait_id: str


@stored_as("laterecorded", added_in=2)
class LateEffectRecorded(Entry):
    """The state has been brought up to date with such a call."""

    wait_id: str
    left_for_later: bool = False  # This agent does not have the tool, so the session keeps it.


@stored_as("refused")
class DecisionRefused(Entry):
    """The run's owner refused a decision, and its `command.rejected` event is published."""

    command: str
    ids: Json  # The ids that the command named, for the event to echo.
    code: str
    message: str
