"""Pauses on a terminal."""

import shlex
from collections.abc import Sequence

from rich.console import Console

from runkeel.core.pauses import ALL_TENANTS
from runkeel.reports.text import utc
from runkeel.store.pause_listings import PauseSummary, PauseWithRuns
from runkeel_cli.terminal import count, from_now, print_line


def print_pauses(console: Console, pauses: Sequence[PauseSummary]) -> None:
    for index, pause in enumerate(pauses):
        if index:
            console.print()
        print_pause(console, pause)


def print_pause(console: Console, pause: PauseSummary) -> None:
    state = ("Resumed", "green") if pause.resumed_at else ("Paused", "yellow")
    facts = [pause.pause_id]
    if isinstance(pause, PauseWithRuns):
        facts.append(f"{count(pause.waiting_runs, 'run')} waiting")
    if pause.confirmed_at is None:
        facts.append("not yet confirmed")
    print_line(console, state, " ", (str(pause.target), "bold"), (f"  {' · '.join(facts)}", "dim"))
    _print_change(console, "paused", pause.paused_at, pause.by, pause.reason)
    if pause.resumed_at:
        _print_change(console, "resumed", pause.resumed_at, pause.resumed_by, pause.resume_reason)
    else:
        print_line(console, (f"  {resume_command(pause.tenant, pause.pause_id)}", "cyan"))


def resume_command(tenant: str, pause_id: str) -> str:
    """Return the command that ends one pause, quoted so that it can be pasted into a shell."""
    scope = [] if tenant == ALL_TENANTS else [f"--tenant={tenant}"]
    end_of_flags = ["--"] if pause_id.startswith("-") else []
    return shlex.join(["runkeel", "resume", *scope, "id", *end_of_flags, pause_id])


def _print_change(console: Console, verb: str, at: str, by: str | None, reason: str | None) -> None:
    when = (f" at {utc(at)} ({from_now(at)})", "dim")
    print_line(console, f"  {verb} by {by}", when, f": {reason}" if reason else "")
