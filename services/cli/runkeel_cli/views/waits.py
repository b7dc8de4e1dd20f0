"""Waits on a terminal: a card for each open one, and the record of who decided what."""

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from runkeel.core.waits import UnknownOutcomeWait
from runkeel.reports.text import utc, visible_json
from runkeel.store.summaries import WaitSummary
from runkeel_cli.spreadsheet import print_csv
from runkeel_cli.terminal import (
    Part,
    count,
    from_now,
    print_block,
    print_line,
    print_table,
    safe_line,
    shell_ids,
    status_label,
)
from runkeel_cli.wait_kinds import KINDS_BY_TOPIC

_CSV_COLUMNS = (
    "asked_at",
    "tenant",
    "run_id",
    "child_run_id",
    "agent",
    "topic",
    "id",
    "tool",
    "summary",
    "question",
    "arguments",
    "arguments_hash",
    "approvers",
    "expires_at",
    "verdict",
    "by",
    "settled_at",
    "comment",
    "edited_arguments",
    "signature",
    "quorum",
    "requested_by",
    "votes",
    "approved_by",
    "next_approval_id",
)
_CSV_FIGURES = ("asked_at", "expires_at", "settled_at", "quorum")
_MARGIN = safe_line(("│ ", "yellow"))
# Arguments have a margin of their own, so that a summary cannot draw some that are not there.
_ARGUMENT_MARGIN = safe_line(("├ ", "yellow"))
_LINES_ROUND_A_BODY = 5


def print_card(console: Console, wait: WaitSummary) -> None:
    """Print all that a person needs in order to decide. No argument is ever shortened."""
    kind = KINDS_BY_TOPIC[wait.topic]
    title = f"{kind.title}: {wait.tool}" if kind.shows_call else kind.title
    console.print()
    print_line(console, ("╭ ", "yellow"), (title, "bold yellow"))
    with console.capture() as capture:  # Captured, so that its lines can be counted.
        _print_body(console, wait)
    body = capture.get()
    console.print(Text.from_ansi(body.rstrip("\n")))
    lines = body.count("\n")
    if console.is_terminal and lines > console.height - _LINES_ROUND_A_BODY:
        warning = f"This is {count(lines, 'line')} long: scroll up to read it all."
        if names := ", ".join(wait.arguments or ()):
            warning += f" Its arguments: {names}"
        print_block(console, _MARGIN, warning, "bold red")
    print_line(console, ("╰ ", "yellow"), (_footer(wait), "dim"))


def _print_body(console: Console, wait: WaitSummary) -> None:
    if description := wait.summary or wait.question:
        print_block(console, _MARGIN, description)
    if wait.reason == "erased":
        note = "It may or may not have taken effect. Its arguments were erased."
        print_block(console, _MARGIN, note)
        return
    if wait.reason:
        print_block(console, _MARGIN, f"It may or may not have taken effect: {wait.reason}.")
    if wait.schema:
        print_block(console, _MARGIN, f"The answer must match {visible_json(wait.schema)}", "dim")
    if KINDS_BY_TOPIC[wait.topic].shows_call:
        _print_arguments(console, wait)
    for vote in wait.votes:
        comment = f": {visible_json(vote.comment)}" if vote.comment else ""
        print_block(console, _MARGIN, f"Yes from {vote.by}{comment}", "green")


def _print_arguments(console: Console, wait: WaitSummary) -> None:
    if wait.arguments is None:  # They were too large for the event.
        note = "The arguments are not here: see `runkeel approvals`."
        print_block(console, _MARGIN, note, "bold red")
        return
    if not wait.arguments:
        print_block(console, _ARGUMENT_MARGIN, "no arguments", "dim")
    for name, value in wait.arguments.items():
        argument = f"{visible_json(name)}: {visible_json(value)}"
        print_block(
            console, safe_line(_MARGIN, "  "), argument, "bold", first_margin=_ARGUMENT_MARGIN
        )
        if note := wait.note_on_defaults(name):
            # Written as JSON writes it, so that a name in it cannot start a line of its own.
            print_block(
                console, safe_line(_MARGIN, "  "), f"({visible_json(note)[1:-1]})", "yellow"
            )


def _footer(wait: WaitSummary) -> str:
    facts = [f"{wait.agent}, run {wait.run_id}"]
    if wait.tenant != "default":
        facts.append(f"tenant {wait.tenant}")
    if wait.quorum > 1:
        facts.append(_yeses_needed(wait))
    elif wait.approvers:
        facts.append(f"for {wait.terms}")
    if wait.requested_by:
        facts.append(f"requested by {wait.requested_by}")
    if wait.expires_at:
        facts.append(f"expires {from_now(wait.expires_at)}")
    return " · ".join(facts)


def _yeses_needed(wait: WaitSummary) -> str:
    what = "retry needs" if wait.topic == UnknownOutcomeWait.topic else "needs"
    how_many = f"{wait.missing} more of {wait.quorum}" if wait.votes else str(wait.quorum)
    names = wait.terms.yet_to_vote(wait.voters)
    return f"{what} {how_many} yeses" + (f", from {', '.join(names)}" if names else "")


def print_how_to_settle(console: Console, wait: WaitSummary) -> None:
    """Print the command that settles a wait, ready to be pasted into a shell."""
    ids = shell_ids(wait.tenant, wait.run_id, wait.id)
    usage = KINDS_BY_TOPIC[wait.topic].usage.format(ids=ids)
    print_line(console, (f"  runkeel {usage}", "cyan"))


def print_cards(console: Console, waits: Sequence[WaitSummary]) -> None:
    """Print each wait's card, with the command that settles it."""
    for wait in waits:
        print_card(console, wait)
        print_how_to_settle(console, wait)


def print_record(console: Console, waits: Sequence[WaitSummary]) -> None:
    """Print a table of what was asked, and of who decided what."""
    headings = ("asked", "run", "topic", "tool", "verdict", "by", "settled", "arguments")
    print_table(console, headings, map(_record_row, waits))


def _record_row(wait: WaitSummary) -> list[Part]:
    subject = visible_json(wait.question or wait.arguments)
    if wait.was_edited:
        subject += f" → {visible_json(wait.edited_arguments)}"
    return [
        utc(wait.asked_at),
        wait.run_id,
        wait.topic,
        wait.tool,
        status_label(wait.verdict or "open", "edited" if wait.was_edited else None),
        _who_decided(wait),
        utc(wait.settled_at) if wait.settled_at else "",
        subject,
    ]


def _who_decided(wait: WaitSummary) -> str:
    """Return who gave the verdict, with any yeses before it, marked if they did not count."""
    voters = [_signed(vote.by, vote.signature) for vote in wait.votes]
    decider = [_signed(wait.by, wait.signature)] if wait.by else []
    if not voters or len(wait.approved_by) > 1:
        return ", ".join(voters + decider)
    note = "yes so far" if wait.is_open else "void yes"
    return "; ".join([*decider, f"{note}: {', '.join(voters)}"])


def _signed(name: str, signature: str | None) -> str:
    return f"{name} (signed)" if signature else name


def print_record_csv(waits: Sequence[WaitSummary]) -> None:
    print_csv(waits, _CSV_COLUMNS, figures=_CSV_FIGURES)
