"""What the waits share that can need several people's yes: approvals and unknown outcomes."""

from dataclasses import dataclass

from runkeel.core.jsontext import Json
from runkeel.core.terms import Terms
from runkeel.core.waits.base import Wait
from runkeel.core.wire.events import WaitEventData


class ApprovalVoted(WaitEventData):
    """A yes was counted, and more are needed. The last yes gives no such event."""

    event_name = "approval.voted"

    approval_id: str
    """For a vote to run a call again, this is the `call_id` of its unknown outcome."""
    call_id: str | None = None
    """Set only for such a vote."""
    tool: str
    by: str
    missing: int
    """How many yeses are still needed."""
    comment: str | None = None


@dataclass(frozen=True, kw_only=True)
class WaitForVotes(Wait):
    """A wait in which the yes that lets the call run is given on `Terms`.

    Any other verdict is final as soon as one approver gives it.
    """

    approvers: list[str]
    quorum: int = 1
    requested_by: str | None = None

    @property
    def terms(self) -> Terms:
        return Terms(quorum=self.quorum, approvers=self.approvers, requested_by=self.requested_by)

    def details(self) -> Json:
        """Return the wait as it is stored, without the terms that have their default.

        A wait that release 0.1.0 could also have had is then stored just as it stored it.
        """
        details = super().details()
        if self.quorum == 1:
            del details["quorum"]
        if self.requested_by is None:
            del details["requested_by"]
        return details

    def opened_fields(self) -> Json:
        return self.details() | {"quorum": self.quorum}
