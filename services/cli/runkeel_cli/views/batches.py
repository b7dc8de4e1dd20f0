"""A batch on a terminal: how far it has come, and what to do about how it ended."""

import shlex
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from runkeel.store.batches import BatchTotals
from runkeel_cli.terminal import count, money, print_line, safe_line, stderr

_BAR_CELLS = 24
_SPINNER_CELLS = 3


def progress_bar(done: int, total: int, *details: str) -> Text:
    """Return a bar with its figures, cut to one line so that the next one can replace it."""
    filled = _BAR_CELLS * done // max(total, 1)
    line = safe_line(
        ("█" * filled, "green"),
        ("░" * (_BAR_CELLS - filled), "dim"),
        " ",
        " · ".join([f"{done:,} of {total:,}", *details]),
    )
    line.truncate(stderr.width - _SPINNER_CELLS, overflow="ellipsis")
    return line


def bar_of(totals: BatchTotals) -> Text:
    """Return the bar of a batch, with what is most urgent first in case the line is cut."""
    counts = {
        "failed": totals.failed,
        "waiting for a person": totals.needs_person,
        "running": totals.running,
    }
    details = [f"{number:,} {what}" for what, number in counts.items() if number]
    return progress_bar(totals.ended, totals.runs, *details, *_cost(totals))


def print_totals(console: Console, totals: BatchTotals) -> None:
    """Print one line with how many of a batch's requests have each status, and their cost."""
    codes = ", ".join(f"{number:,} {code}" for code, number in totals.codes.items())
    counts = {
        "completed": totals.completed,
        f"failed ({codes})": totals.failed,
        "cancelled": totals.cancelled,
        "running": totals.running,
        "waiting": totals.waiting,
        "queued": totals.queued,
    }
    figures = [f"{number:,} {status}" for status, number in counts.items() if number]
    summary = " · ".join([count(totals.runs, "run"), *figures, *_cost(totals)])
    print_line(console, (f"Batch {totals.batch}: ", "bold"), summary)


def print_next_steps(totals: BatchTotals, tenant: str | None) -> None:
    """Print the command for each thing about a batch that needs attention."""
    chosen = flags_for(totals.batch, tenant)
    if totals.needs_person:
        runs = count(totals.needs_person, "run")
        print_line(stderr, f"{runs} waiting for a person: runkeel runs {chosen} --needs-person")
    if totals.completed_with_failed_tool_calls:
        runs = count(totals.completed_with_failed_tool_calls, "run")
        command = f"runkeel runs {chosen} --status completed --failed-tool-calls"
        print_line(stderr, (f"{runs} completed although a tool call failed: ", "yellow"), command)
    if totals.failed:
        print_line(stderr, f"To continue those that failed: runkeel retry {chosen}")


def flags_for(batch: str, tenant: str | None) -> str:
    """Return the flags that choose a batch, quoted so that they can be pasted into a shell."""
    return shlex.join([f"--batch={batch}", *([f"--tenant={tenant}"] if tenant else [])])


def _cost(totals: BatchTotals) -> Iterator[str]:
    if totals.cost_usd is not None:
        yield money(totals.cost_usd)
