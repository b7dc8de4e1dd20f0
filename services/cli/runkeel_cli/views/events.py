"""Events on a terminal, for a caller who watches the broker and not the database."""

from rich.console import Console

from runkeel.core.waits import ApprovalWait
from runkeel.core.waits.approval import ApprovalDecided
from runkeel.core.waits.votes import ApprovalVoted
from runkeel.messages.events import CommandRejected, Event, RunFinished, StepFinished
from runkeel.reports.text import duration, time_of_day, visible_json
from runkeel.store.summaries import WaitSummary
from runkeel_cli.terminal import Part, describe_error, money, print_line, status_label, stderr
from runkeel_cli.views import story as story_view
from runkeel_cli.views import waits as wait_view
from runkeel_cli.wait_kinds import KINDS_BY_OPENED_EVENT

_FIELDS_OF_EVERY_EVENT = ("tenant", "run_id", "agent", "metadata", "command_id")


def print_progress(event: Event) -> None:
    """Print an event of a run that the caller waits for. Its end is printed with its result."""
    if wait := _opened_wait(event):
        wait_view.print_cards(stderr, [wait])
    elif event.name != "run.finished":
        print_event(stderr, event)


def print_event(console: Console, event: Event) -> None:
    """Print an event on one line."""
    tenant = event.data["tenant"]
    tenant_prefix = "" if tenant == "default" else f"{tenant}/"
    start: list[Part] = [
        (f"{time_of_day(event.time)} ", "dim"),
        f"{tenant_prefix}{event.subject or ''}  ",
        (f"{event.name}  ", "yellow" if event.name in KINDS_BY_OPENED_EVENT else "cyan"),
    ]
    if event.name == "run.finished":
        story_view.print_totals(console, RunFinished.model_validate(event.data), *start)
    else:
        print_line(console, *start, *_describe(event))


def _describe(event: Event) -> list[Part]:
    if wait := _opened_wait(event):
        subject = visible_json(wait.question or wait.arguments)
        return [wait.id, " ", (wait.tool, "bold"), " ", subject]
    if event.name == ApprovalWait.settled_event.event_name:
        decided = ApprovalDecided.model_validate(event.data)
        people = " and ".join(decided.approved_by) or decided.by
        by_whom = f"by {people}" if people else None
        return [decided.tool, " ", status_label(decided.verdict, by_whom)]
    if event.name == ApprovalVoted.event_name:
        voted = ApprovalVoted.model_validate(event.data)
        return [f"{voted.tool} has a yes from {voted.by}, and needs {voted.missing} more"]
    if event.name == "step.finished":
        step = StepFinished.model_validate(event.data)
        calls = [f"{call.tool}: {call.outcome}" for call in step.tools]
        figures = [duration(step.seconds), money(step.cost_usd)]
        return [" · ".join([f"step {step.step}", *calls, *figures])]
    if event.name == "command.rejected":
        refusal = CommandRejected.model_validate(event.data)
        return [(f"{refusal.command}: {describe_error(refusal.error, refusal.tenant)}", "red")]
    own_fields = {
        name: value for name, value in event.data.items() if name not in _FIELDS_OF_EVERY_EVENT
    }
    return [visible_json(own_fields) if own_fields else event.data.get("agent", "")]


def _opened_wait(event: Event) -> WaitSummary | None:
    """Return the wait that an event announces, if it announces one.

    The event's model is not used, because a field that it requires may have been left out as too
    large for the broker.
    """
    kind = KINDS_BY_OPENED_EVENT.get(event.name)
    if kind is None:
        return None
    data = event.data
    return WaitSummary(
        id=data[kind.wait_type.id_field],
        topic=kind.wait_type.topic,
        tenant=data["tenant"],
        run_id=data["run_id"],
        agent=data["agent"],
        child_run_id=data.get("child_run_id"),
        tool=data.get("tool", ""),
        summary=data.get("summary"),
        arguments=data.get("arguments"),
        defaults=data.get("defaults", []),
        question=data.get("question"),
        schema=data.get("schema"),
        reason=data.get("reason"),
        arguments_hash=data.get("arguments_hash"),
        approvers=data.get("approvers", []),
        quorum=data.get("quorum", 1),
        requested_by=data.get("requested_by"),
        asked_at=event.time,
        expires_at=data.get("expires_at"),
    )
