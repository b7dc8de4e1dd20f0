"""The items of the listings: a run, a wait, a session and a dead letter.

Times are RFC 3339 text in UTC. A `cost_usd` is a decimal string, or None if no price is known.
"""

from dataclasses import dataclass, field

from runkeel.core.jsontext import Json, pointer, unescape_pointer
from runkeel.core.status import Status
from runkeel.core.terms import Terms, is_among
from runkeel.store.reportable import Reportable


@dataclass(frozen=True, kw_only=True)
class RunSummary(Reportable):
    """What a run's row says about it, with no need to read its journal."""

    tenant: str
    run_id: str
    agent: str
    agent_version: str | None
    status: Status
    code: str | None  # Why it failed or was cancelled.
    session_id: str | None
    batch: str | None
    requested_by: str | None
    retried_as: str | None
    retry_of: str | None
    what_if_of: str | None
    dry_run: bool
    steps: int
    failed_tool_calls: int  # It includes the children that have ended.
    waiting_on: str | None
    cancelling: bool  # It has been told to stop, and has not yet ended.
    cost_usd: str | None  # It includes the children that have ended, and the run that it retries.
    own_cost_usd: str | None  # Without the run that it goes on from, so that a list adds up.
    created_at: str
    finished_at: str | None
    erased: bool

    @property
    def has_called_a_model(self) -> bool:
        """Whether it has a cost to show. A call that was lost is charged, and is no step."""
        if self.cost_usd is None:  # It is also None until the run's first commit.
            return self.steps > 0 or self.status not in (Status.QUEUED, Status.RUNNING)
        return self.steps > 0 or self.cost_usd != "0"


@dataclass(frozen=True, kw_only=True)
class VoteSummary(Reportable):
    """A yes that was counted, and that left its wait open for more."""

    by: str
    at: str
    comment: str | None = None
    signature: str | None = None


@dataclass(frozen=True, kw_only=True)
class WaitSummary(Reportable):
    """A wait for a person: what was asked and, once it is settled, who said what.

    A field that does not apply to the wait's topic, or that was erased, is None.
    """

    id: str
    topic: str
    tenant: str
    run_id: str  # Of the root run, which is the one that a reply names.
    agent: str
    child_run_id: str | None = None  # Set if it was a child that asked.
    tool: str
    summary: str | None = None
    arguments: Json | None = None
    # JSON Pointers to the parts of an approval's arguments that the model left out.
    defaults: list[str] = field(default_factory=list)
    question: str | None = None
    schema: Json | None = None  # What an answer must match.
    reason: str | None = None  # Why the outcome is unknown.
    arguments_hash: str | None = None  # What a signature is bound to.
    approvers: list[str] = field(default_factory=list)  # Empty if anyone may decide.
    asked_at: str
    expires_at: str | None = None
    verdict: str | None = None
    by: str | None = None
    settled_at: str | None = None
    comment: str | None = None
    edited_arguments: Json | None = None
    signature: str | None = None
    quorum: int = 1
    requested_by: str | None = None
    # The yeses before the verdict. They came to nothing unless they are in `approved_by`.
    votes: list[VoteSummary] = field(default_factory=list)
    approved_by: list[str] = field(default_factory=list)  # Those on whose word the call may run.
    next_approval_id: str | None = None  # Where an edit that needs more yeses is asked about.

    @property
    def is_open(self) -> bool:
        return self.verdict is None

    @property
    def terms(self) -> Terms:
        return Terms(quorum=self.quorum, approvers=self.approvers, requested_by=self.requested_by)

    @property
    def voters(self) -> list[str]:
        return [vote.by for vote in self.votes]

    @property
    def missing(self) -> int:
        """How many yeses an open wait still needs."""
        return self.terms.missing(self.voters)

    def has_yes_of(self, name: str) -> bool:
        return is_among(name, self.voters)

    def note_on_defaults(self, name: str) -> str:
        """Return the words that mark the defaults in one of the arguments, if it has any."""
        own = pointer((name,))
        if own in self.defaults:
            return "default"
        inner = [each[len(own) + 1 :] for each in self.defaults if each.startswith(f"{own}/")]
        places = (unescape_pointer(each.replace("/", ".")) for each in inner)
        return f"defaults: {', '.join(places)}" if inner else ""

    @property
    def was_edited(self) -> bool:
        return self.edited_arguments is not None


@dataclass(frozen=True, kw_only=True)
class SessionSummary(Reportable):
    """A session, with the number and the total cost of its turns."""

    tenant: str
    session_id: str
    runs: int
    cost_usd: str | None
    updated_at: str


@dataclass(frozen=True, kw_only=True)
class DeadLetter(Reportable):
    """A command that was refused, and why."""

    id: int
    tenant: str
    command: str
    run_id: str | None
    code: str
    size: int  # Of the whole command, in bytes.
    at: str
    message: str
    body: str  # Only the start of a long command is kept.
