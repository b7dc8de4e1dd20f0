"""An approval or a question as an interrupt, and a resume entry as the command that settles it."""

from typing import NamedTuple

from ag_ui.core import Interrupt, ResumeEntry
from pydantic import Field, StrictBool, ValidationError

from runkeel import Rejected
from runkeel.core.jsontext import Json
from runkeel.core.wire.fields import Remark, Strict
from runkeel.messages.problems import describe
from runkeel.reports.readings import RunTranscript, WaitDetails
from runkeel.users import User
from runkeel_gateway.views import OwnWait


class ApprovalPayload(Strict):
    """An approver's decision."""

    approved: StrictBool
    edited_args: Json | None = Field(None, alias="editedArgs")
    """An edit: all the arguments that the call is to run with."""
    comment: Remark | None = None
    """On a rejection, the model sees it."""


class UncheckedCommand(NamedTuple):
    """A command that a user has asked for, and may not be allowed to send."""

    name: str
    fields: Json


def open_interrupts(turn: RunTranscript) -> dict[str, WaitDetails]:
    """Return a turn's approvals and questions by their ids, its children's included.

    An unknown outcome is an operator's business, and is waited out like a deferred result.
    """
    return {wait.id: wait for wait in turn.waits if wait.topic in ("approval", "question")}


def interrupt_for(wait: WaitDetails, user: User) -> Interrupt:
    details = (OwnWait.model_validate(wait) if user.is_end_user else wait).model_dump(mode="json")
    interrupt = Interrupt(
        id=wait.id,
        reason="runkeel:approval",  # Not a standard one, so that no client offers a yes and a no.
        message="Waiting for approval.",
        expires_at=details["expires_at"],
        metadata={"runkeel": details},
    )
    if wait.topic == "question":
        interrupt.reason, interrupt.message = "input_required", wait.question
        interrupt.response_schema = wait.answer_schema
    elif user.is_approver:
        interrupt.reason, interrupt.message = "confirmation", wait.summary
        interrupt.response_schema = ApprovalPayload.model_json_schema()
    return interrupt


def command_for(entry: ResumeEntry, wait: WaitDetails, user: User) -> UncheckedCommand | None:
    """Return the command for a resolved entry, or None if it only waits for others to decide."""
    run = {"tenant": wait.tenant, "run_id": wait.run_id}
    if wait.topic == "question":
        if entry.payload is None:
            raise Rejected("invalid_request", "resume: a question needs its answer as the payload")
        return UncheckedCommand("answer", run | {"question_id": wait.id, "answer": entry.payload})
    if entry.payload is None:
        return None
    if not user.is_approver:
        advice = "To wait for the decision, resume with no payload. To withdraw, cancel"
        raise Rejected("not_allowed", f"resume: you cannot decide an approval. {advice}")
    try:
        decision = ApprovalPayload.model_validate(entry.payload)
    except ValidationError as error:
        raise Rejected("invalid_request", f"resume: payload: {describe(error)}") from None
    fields = {
        "approval_id": wait.id,
        "verdict": "approve" if decision.approved else "reject",
        "arguments": decision.edited_args,
        "comment": decision.comment,
        "signature": (entry.metadata or {}).get("signature"),
    }
    return UncheckedCommand("decide", run | fields)
