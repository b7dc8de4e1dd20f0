"""The two events of a pause. Each has one id, however often it is published."""

from runkeel.core.jsontext import Json
from runkeel.core.pauses import ALL_TENANTS
from runkeel.core.wire.commands import Command
from runkeel.messages.envelopes import EventDraft
from runkeel.messages.events import PauseConfirmed, PauseEnded
from runkeel.store.pauses import PauseRow, reason_in


def confirmed(pause: PauseRow) -> EventDraft[PauseConfirmed]:
    """Return the answer to the command that asked for this pause."""
    assert pause.confirmed_at is not None
    data = PauseConfirmed(
        tenant=pause.reply_tenant,
        command_id=pause.command_id,
        by=pause.paused_by,
        reason=reason_in(pause.reason),
        **_naming(pause),
    )
    return EventDraft(data, pause.confirmed_at, about=str(pause.id))


def ended(pause: PauseRow, resume: Command) -> EventDraft[PauseEnded]:
    assert pause.resumed_at is not None and pause.resumed_by is not None
    data = PauseEnded(
        tenant=resume.tenant,
        command_id=resume.command_id,
        by=pause.resumed_by,
        reason=reason_in(pause.resume_reason),
        **_naming(pause),
    )
    return EventDraft(data, pause.resumed_at, about=str(pause.id))


def _naming(pause: PauseRow) -> Json:
    return {
        "pause_id": pause.pause_id,
        "all_tenants": pause.tenant == ALL_TENANTS,
        "agent": pause.agent,
        "agent_version": pause.agent_version,
        "tool": pause.tool,
    }
