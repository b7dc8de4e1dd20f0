"""The wait for a person's yes before a gated call runs."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from runkeel.core.entries import WaitSettled
from runkeel.core.jsontext import Json, digest, refuse_rounded
from runkeel.core.waits.base import CallResult, Decision, DecisionCommand
from runkeel.core.waits.votes import WaitForVotes
from runkeel.core.wire.events import WaitEventData
from runkeel.core.wire.fields import Id, Jws, Name, Remark


class DecideCommand(DecisionCommand):
    """Approve or reject one gated call."""

    name = "decide"
    must_be_signed = True
    signed_by_hash: ClassVar = {"arguments": "edit_hash", "comment": "comment_hash"}

    approval_id: Id
    verdict: Literal["approve", "reject"]
    by: Name
    arguments: Json | None = None
    """An edit: all the arguments that the call is to run with."""
    comment: Remark | None = None
    """On a rejection, the model sees it."""
    signature: Jws | None = None

    @model_validator(mode="after")
    def _only_approvals_edit(self) -> Self:
        if self.arguments is not None and self.verdict != "approve":
            raise ValueError("arguments: only an approval can edit the call")
        return self

    @model_validator(mode="after")
    def _edit_keeps_its_digits(self) -> Self:
        refuse_rounded(self.arguments, ("arguments",))
        return self

    @property
    def decision(self) -> Decision:
        return Decision(
            wait_id=self.approval_id,
            verdict=self.verdict,
            by=self.by,
            signature=self.signature,
            comment=self.comment,
            arguments=self.arguments,
        )


class ApprovalRequested(WaitEventData):
    """A gated call waits for a `decide`."""

    event_name = "approval.requested"

    approval_id: str
    tool: str
    arguments: Json | None = None
    """As they were parsed, which is what the tool gets. A secret is masked."""
    defaults: list[str] = Field(default_factory=list)
    """JSON Pointers, such as `/refund/cents`, to what the model left out of `arguments`."""
    arguments_hash: str
    summary: str
    approvers: list[str]
    """Empty if anyone may decide."""
    quorum: int = 1
    """How many different people must say yes."""
    requested_by: str | None = None
    """Who requested the run, and so cannot say yes."""
    expires_at: str


class ApprovalDecided(WaitEventData):
    """A decision took effect."""

    event_name = "approval.decided"

    approval_id: str
    tool: str
    verdict: Literal["approve", "reject", "expired", "withdrawn"]
    by: str | None = None
    comment: str | None = None
    arguments: Json | None = None
    """After any edit."""
    approved_by: list[str] = Field(default_factory=list)
    """With the verdict `approve`: all who said yes to these arguments. `by` was the last."""
    next_approval_id: str | None = None
    """If it was withdrawn because an edit needs more yeses: the approval that asks for them."""


@dataclass(frozen=True, kw_only=True)
class ApprovalWait(WaitForVotes):
    """A call that may not run until enough people approve it."""

    topic = "approval"
    noun = "approval"
    command = DecideCommand
    id_field = "approval_id"
    verdicts = ("approve", "reject")
    opened_event = ApprovalRequested
    settled_event = ApprovalDecided
    expiry_message = "Not run: the request for approval expired."
    guards_the_call = True

    tool: str
    arguments: Json
    summary: str
    defaults: list[str] = field(default_factory=list)

    def opened_fields(self) -> Json:
        return super().opened_fields() | {"arguments_hash": digest(self.arguments)}

    def settled_fields(self, settled: WaitSettled) -> Json:
        arguments = self.arguments if settled.arguments is None else settled.arguments
        fields: Json = {"tool": self.tool, "comment": settled.comment, "arguments": arguments}
        if settled.yeses:
            fields["approved_by"] = settled.yeses
        if settled.replaced_by:
            fields["next_approval_id"] = settled.replaced_by
        return fields

    def result_of(self, decision: Decision) -> CallResult | None:
        if decision.verdict == "approve":
            return None
        comment = f" Their comment: {decision.comment}" if decision.comment else ""
        return CallResult("rejected", f"Not run: a person rejected this.{comment}")
