"""The wait for somebody to find out whether a call took effect."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from runkeel.core.jsontext import Json, as_text, digest
from runkeel.core.waits.base import CallResult, Decision, DecisionCommand
from runkeel.core.waits.votes import WaitForVotes
from runkeel.core.wire.events import WaitEventData
from runkeel.core.wire.fields import MAX_REMARK_CHARS, Id, Jws, Name


class ResolveCommand(DecisionCommand):
    """Say what became of a call whose outcome is unknown."""

    name = "resolve"
    must_be_signed = True
    signed_by_hash: ClassVar = {"result": "result_hash"}

    call_id: Id
    outcome: Literal["done", "retry", "failed"]
    by: Name
    result: Any = None
    """What the model is told. With `retry` it is told nothing, and this is kept as a comment."""
    signature: Jws | None = None

    @property
    def decision(self) -> Decision:
        is_note = self.outcome == "retry" and self.result is not None
        return Decision(
            wait_id=self.call_id,
            verdict=self.outcome,
            by=self.by,
            signature=self.signature,
            comment=as_text(self.result)[:MAX_REMARK_CHARS] if is_note else None,
            value=self.result,
        )


class OutcomeUnknown(WaitEventData):
    """A call may or may not have had its effect, and waits for a `resolve`."""

    event_name = "outcome.unknown"

    call_id: str
    tool: str
    arguments: Json | None = None
    arguments_hash: str
    reason: str
    approvers: list[str]
    """Who may resolve it. Empty if anyone may."""
    quorum: int = 1
    """How many different people must say `retry`. One is enough for `done` or `failed`."""
    requested_by: str | None = None
    """For a gated call: who requested the run, and so cannot say `retry`."""


class OutcomeResolved(WaitEventData):
    """An unknown outcome was settled, by a person or by the tool's `reconcile`."""

    event_name = "outcome.resolved"

    call_id: str
    verdict: Literal["done", "retry", "failed"]
    by: str | None = None


@dataclass(frozen=True, kw_only=True)
class UnknownOutcomeWait(WaitForVotes):
    """A call that was cut off, and is not safe to run again until its outcome is known.

    It never expires. It is the only wait that stays open after its run has ended. That of a
    gated call has the terms of its approval, since running it again may repeat its effect.
    """

    topic = "unknown"
    noun = "unknown outcome"
    command = ResolveCommand
    id_field = "call_id"
    verdicts = ("done", "retry", "failed")
    opened_event = OutcomeUnknown
    settled_event = OutcomeResolved
    outlives_the_run = True

    tool: str
    arguments: Json | None = None  # None once the run has been erased.
    reason: str

    def opened_fields(self) -> Json:
        return super().opened_fields() | {"arguments_hash": digest(self.arguments)}

    def result_of(self, decision: Decision) -> CallResult | None:
        if decision.verdict == "retry":
            return None
        if decision.verdict == "failed":
            detail = "" if decision.value is None else f" {as_text(decision.value)}"
            return CallResult("failed", f"Error: this did not take effect.{detail}")
        if decision.value is None:
            return CallResult("done", "Done: a person confirmed that this took effect.")
        return CallResult("done", as_text(decision.value))
