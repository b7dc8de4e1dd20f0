"""Runs, sessions and dead letters on a terminal."""

from collections.abc import Callable, Mapping, Sequence, Sized
from typing import TypeVar

from runkeel.core.versions import label_of
from runkeel.reports.story import SessionStory
from runkeel.reports.text import text_or_json, utc
from runkeel.store.summaries import DeadLetter, RunSummary, SessionSummary
from runkeel_cli.terminal import (
    Part,
    count,
    from_now,
    money,
    print_block,
    print_line,
    print_table,
    safe_line,
    stderr,
    stdout,
)
from runkeel_cli.views import story as story_view

_SHOWN_OF_DEAD_LETTER = 300

Item = TypeVar("Item", RunSummary, SessionSummary)
# For each heading, what gives an item's cell.
Columns = Mapping[str, Callable[[Item], Part]]


def print_runs(runs: Sequence[RunSummary], limit: int) -> None:
    columns: Columns[RunSummary] = {
        "run": lambda run: run.run_id,
        "agent": lambda run: label_of(run.agent, run.agent_version),
        "status": story_view.run_status,
        "steps>": lambda run: str(run.steps),
        "cost>": story_view.run_cost,
        "requested": lambda run: from_now(run.created_at),
    }
    _print_items(runs, columns)
    _print_footnote(runs, limit, "runs")


def print_sessions(sessions: Sequence[SessionSummary], limit: int) -> None:
    columns: Columns[SessionSummary] = {
        "session": lambda session: session.session_id,
        "turns>": lambda session: f"{session.runs:,}",
        "cost>": lambda session: money(session.cost_usd) if session.cost_usd else "-",
        "used": lambda session: from_now(session.updated_at),
    }
    _print_items(sessions, columns)
    _print_footnote(sessions, limit, "sessions")


def _print_items(items: Sequence[Item], columns: Columns[Item]) -> None:
    """Print a table, with a column for the tenant unless every item is of the default one."""
    if not items:
        return
    if any(item.tenant != "default" for item in items):
        columns = {"tenant": lambda item: item.tenant, **columns}
    rows = [[cell_of(item) for cell_of in columns.values()] for item in items]
    print_table(stdout, list(columns), rows)


def _print_footnote(items: Sized, limit: int, plural_noun: str) -> None:
    """Say so if a list is empty, or if the limit may have cut it short."""
    if not items:
        print_line(stderr, f"No {plural_noun}.")
    elif len(items) == limit:
        print_line(stderr, (f"These are the latest {limit:,}. For all, give --limit 0.", "dim"))


def print_session(session: SessionStory) -> None:
    """Print one session's turns and its state."""
    totals = f"  {count(session.runs, 'turn')} · {money(session.cost_usd)}"
    print_line(stdout, (session.session_id, "bold"), (totals, "dim"))
    if left_out := session.runs - len(session.turns):
        note = f"{count(left_out, 'earlier turn')} left out. For all, give --limit 0."
        print_line(stdout, (note, "dim"))
    for turn in session.turns:
        stdout.print()
        time_and_id = f"{utc(turn.created_at)}  {turn.run_id}  "
        print_line(stdout, (time_and_id, "dim"), story_view.run_status(turn))
        if turn.input is not None:
            print_block(stdout, safe_line(("▸ ", "bold")), text_or_json(turn.input))
        if turn.output is not None:
            print_block(stdout, safe_line(("│ ", "green")), text_or_json(turn.output))
    if session.state:
        story_view.print_heading(stdout, "State")
        story_view.print_state(stdout, session.state, full=True)


def print_dead_letters(letters: Sequence[DeadLetter], limit: int) -> None:
    for letter in letters:
        print_line(
            stdout,
            (f"{utc(letter.at)}  ", "dim"),
            (letter.command, "bold"),
            f"  {letter.tenant}/{letter.run_id or ''}".removesuffix("/"),
            (f"  {letter.code}", "red"),
        )
        print_block(stdout, safe_line("  "), letter.message)
        body = letter.body[:_SHOWN_OF_DEAD_LETTER]
        if letter.size > _SHOWN_OF_DEAD_LETTER:
            body += f" … [{letter.size:,} bytes in all]"
        print_block(stdout, safe_line(("  │ ", "dim")), body, "dim")
    _print_footnote(letters, limit, "dead letters")
