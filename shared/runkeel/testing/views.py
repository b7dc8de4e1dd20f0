"""What a harness shows of a run."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import select

from runkeel.core.run import fold
from runkeel.core.waits import ApprovalWait, QuestionWait, UnknownOutcomeWait, Wait
from runkeel.core.waits.approval import ApprovalRequested
from runkeel.core.waits.deferred import CallDeferred, CallSettled
from runkeel.core.waits.question import QuestionAsked
from runkeel.core.waits.unknown_outcome import OutcomeUnknown
from runkeel.errors import RunkeelError
from runkeel.messages import events as ev
from runkeel.messages.writing import public_effect, public_usage
from runkeel.store import journal, listings, runs, tables
from runkeel.store.database import Database
from runkeel.store.outcomes import finished_event
from runkeel.unexpected import Unexpected


@dataclass(frozen=True, kw_only=True)
class RunView:
    """A run at a moment when it has ended, or waits for a person, a service or a time."""

    run_id: str
    tenant: str
    status: str
    usage: ev.Usage
    waiting_on: str | None = None  # Such as `approval` or `pause`.
    output: Any = None
    error: ev.Error | None = None
    effects: list[ev.Effect] = field(default_factory=list)
    state: dict[str, Any] = field(default_factory=dict)
    agent_version: str | None = None
    last_agent: str | None = None  # The one that has the conversation, after any hand-over.
    approvals: list[ApprovalRequested] = field(default_factory=list)
    questions: list[QuestionAsked] = field(default_factory=list)
    unknowns: list[OutcomeUnknown] = field(default_factory=list)
    deferred: list[CallDeferred] = field(default_factory=list)  # Until a `complete` comes.
    # The unexpected exceptions of its tools and hooks, and of its children's, oldest first.
    tool_errors: list[Unexpected] = field(default_factory=list)


async def read_view(db: Database, events: Sequence[ev.Event], tenant: str, run_id: str) -> RunView:
    """Return a run as it stands, given all the events so far."""
    waits = tables.waits.c
    own_waits = select(waits.id).where(waits.run_id == run_id, waits.tenant == tenant)
    async with db.read() as connection:
        if (row := await runs.find(connection, tenant, run_id)) is None:
            raise RunkeelError(f"there is no run {run_id!r}")
        run = fold(await journal.read(connection, row.id))
        open_waits = set(await connection.scalars(own_waits.where(waits.verdict.is_(None))))
        ended = (await finished_event(connection, row)).data if row.finished_at else None

    def still_open(wait_type: type[Wait]) -> list[Any]:
        """Return the latest event that opened each wait of this kind which is still open."""
        model, id_field = wait_type.opened_event, wait_type.id_field
        assert model is not None
        asked = {
            event.data[id_field]: event.data for event in events if event.name == model.event_name
        }
        return [
            model.model_validate(data) for wait_id, data in asked.items() if wait_id in open_waits
        ]

    return RunView(
        run_id=run_id,
        tenant=tenant,
        status=row.status,
        waiting_on=listings.run_summary(row).waiting_on,
        usage=ended.usage if ended else public_usage(run.usage, run.calls.failed),
        output=ended.output if ended else None,
        error=ended.error if ended else None,
        effects=[public_effect(effect) for effect in run.calls.effects],
        state=run.notes.state,
        agent_version=row.agent_version,
        last_agent=run.agent or None,
        approvals=still_open(ApprovalWait),
        questions=still_open(QuestionWait),
        unknowns=still_open(UnknownOutcomeWait),
        deferred=deferrals(events, tenant, run_id, only_open=True),
    )


def deferrals(
    events: Iterable[ev.Event], tenant: str, run_id: str, *, only_open: bool = False
) -> list[CallDeferred]:
    """Return the calls that a run and its children have deferred, oldest first."""
    calls: dict[str, CallDeferred] = {}
    for event in sorted(events, key=lambda event: event.sequence):
        if (event.data["tenant"], event.subject) != (tenant, run_id):
            continue
        if event.name == CallDeferred.event_name:
            calls[event.data["idempotency_key"]] = CallDeferred.model_validate(event.data)
        elif event.name == CallSettled.event_name and only_open:
            calls.pop(event.data["idempotency_key"], None)
    return list(calls.values())
