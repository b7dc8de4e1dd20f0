"""A run's story on a terminal. Unless `full` is given, long text is shortened."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from rich.console import Console
from rich.text import Text

from runkeel.core.jsontext import Json
from runkeel.messages.events import RunFinished
from runkeel.reports import cancelling
from runkeel.reports.moments import Moment, MomentKind
from runkeel.reports.story import ChildRun, Story, WorkspaceFile
from runkeel.reports.text import duration, text_or_json, time_of_day, utc, visible_json
from runkeel.store.summaries import RunSummary
from runkeel_cli.terminal import (
    Part,
    count,
    describe_error,
    money,
    print_block,
    print_line,
    print_table,
    safe_line,
    shell_ids,
    status_label,
)
from runkeel_cli.views import pauses as pause_view
from runkeel_cli.views import waits as wait_view

_SHOWN_CHARACTERS = 600
_SHOWN_LINES = 8
_FEWEST_CHARACTERS_CUT = 60  # To cut fewer would save less than the note about it takes.

# A symbol and its style, for a kind of moment and for the status of an item of a plan.
_MOMENT_MARKS: dict[MomentKind, tuple[str, str]] = {
    "request": ("▸", "bold"),
    "step": ("●", "bold"),
    "call": ("→", "cyan"),
    "result": ("←", "green"),
    "asked": ("?", "yellow"),
    "voted": ("+", "yellow"),
    "settled": ("!", "yellow"),
    "finished": ("■", "bold green"),
}
_PLAN_MARKS = {"done": ("✓", "green"), "failed": ("✗", "red"), "open": ("○", "yellow")}
_PLAIN_MARK = ("·", "")
_MOMENT_MARGIN = safe_line((" " * 11 + "│ ", "dim"))


def print_story(console: Console, story: Story, *, full: bool) -> None:
    print_line(console, (story.run_id, "bold"), "  ", run_status(story))
    facts = {
        "agent": story.agent,
        "version": story.agent_version,
        "tenant": None if story.tenant == "default" else story.tenant,
        "session": story.session_id,
        "priority": (story.request or {}).get("priority"),
        "batch": story.batch,
        "child of": story.parent_run_id,
        "retry of": story.retry_of,
        "retried as": story.retried_as,
        "what-if of": story.what_if_of,
        "requested": utc(story.created_at),
        "requested by": (story.request or {}).get("requested_by"),
    }
    known_facts = [f"{name} {value}" for name, value in facts.items() if value]
    print_line(console, (" · ".join(known_facts), "dim"))
    console.print()
    if story.erased:
        print_line(console, "Its content was erased. Only its status and totals are kept.")
    print_timeline(console, story, full=full)
    print_outcome(console, story, full=full)
    if story.files:
        print_heading(console, "Files")
        print_files(console, story.files)
    if settled_waits := [wait for wait in story.waits if not wait.is_open]:
        print_heading(console, "Decisions")
        wait_view.print_record(console, settled_waits)
    wait_view.print_cards(console, story.open_waits)
    if story.pause:
        console.print()
        pause_view.print_pause(console, story.pause)
    console.print()
    print_totals(console, story)
    if advice := _advice(story):
        print_line(console, (advice, "yellow"))


def _advice(story: Story) -> str | None:
    """Return what a run that is being cancelled waits for, or what a retry of it would need."""
    if story.cancelling:
        return f"{cancelling.describe(story.cancel_waits_for)}."
    if story.retry is None or story.retried_as:
        return None
    if limit := story.retry.raise_limit:
        flag = f"--{limit.name.replace('_', '-')}={limit.suggested}"
        return f"To go on: runkeel retry {flag} {shell_ids(story.tenant, story.run_id)}"
    if story.retry.only_once:
        return f"A retry works only once {story.retry.only_once}."
    return story.retry.obstacle and f"A retry cannot work now: {story.retry.obstacle}."


def print_outcome(console: Console, story: Story, *, full: bool) -> None:
    """Print a run's plan, children, state and output, if it has them."""
    if story.plan:
        print_heading(console, "Plan")
        _print_plan(console, story.plan, safe_line("  "))
    if story.children:
        print_heading(console, "Children")
        print_table(console, ("agent", "status", "steps>", "cost>", "run"), _tree_rows(story))
    if story.state:
        print_heading(console, "State")
        print_state(console, story.state, full=full)
    if story.output is not None:
        print_heading(console, "Output")
        print_block(console, safe_line(("│ ", "dim")), text_or_json(story.output))


def print_heading(console: Console, title: str) -> None:
    console.print()
    print_line(console, (title, "bold underline"))


def print_timeline(console: Console, story: Story, *, start: int = 0, full: bool = False) -> None:
    """Print the moments from the index `start` on.

    The text of the final answer is left to `print_outcome`, and that of an open wait to its card.
    """
    steps = [index for index, moment in enumerate(story.timeline) if moment.kind == "step"]
    final_answer = steps[-1] if steps and story.output is not None else None
    open_wait_ids = {wait.id for wait in story.open_waits}
    for index, moment in enumerate(story.timeline[start:], start):
        is_shown_later = index == final_answer or moment.wait_id in open_wait_ids
        _print_moment(console, replace(moment, text=None) if is_shown_later else moment, full)


def mark_of(moment: Moment) -> tuple[str, str]:
    """Return the symbol that goes before a moment's headline, and the style of both."""
    symbol, style = _MOMENT_MARKS.get(moment.kind, _PLAIN_MARK)
    return symbol, "red" if moment.trouble else style


def _print_moment(console: Console, moment: Moment, full: bool) -> None:
    symbol, style = mark_of(moment)
    figures = " · ".join(_figures(moment))
    print_line(
        console,
        (f"{time_of_day(moment.at)} ", "dim"),
        (f"{symbol} {moment.headline}", style),
        (f"  {figures}" if figures else "", "dim"),
    )
    # When a call waits for a person, its arguments have been shown with the call itself.
    if moment.kind != "asked" and moment.arguments not in (None, {}):
        print_block(console, _MOMENT_MARGIN, shorten(visible_json(moment.arguments), full))
    if moment.text:
        print_block(console, _MOMENT_MARGIN, shorten(moment.text, full))
    if moment.state:
        state = shorten(visible_json(moment.state), full)
        print_block(console, _MOMENT_MARGIN, f"state: {state}", "dim")
    if moment.plan:
        _print_plan(console, moment.plan, _MOMENT_MARGIN)


def _figures(moment: Moment) -> Iterator[str]:
    """Yield a moment's duration, tokens and cost, as far as it has them."""
    if moment.seconds is not None:
        yield duration(moment.seconds)
    cost = money(moment.cost_usd)
    if moment.input_tokens or moment.output_tokens:
        cached = f" ({moment.cached_tokens:,} cached)" if moment.cached_tokens else ""
        yield f"{moment.input_tokens:,} in{cached}, {moment.output_tokens:,} out"
        yield f"{cost} estimated" if moment.estimated else cost
    elif moment.kind == "returned":
        yield cost


def shorten(text: str, full: bool, command: str = "show") -> str:
    """Return the start of a long text, with the command that prints all of it."""
    start = "\n".join(text[:_SHOWN_CHARACTERS].split("\n")[:_SHOWN_LINES])
    characters_cut = len(text) - len(start)
    if full or characters_cut < _FEWEST_CHARACTERS_CUT:
        return text
    return f"{start} … [{characters_cut:,} more characters: {command} --full]"


def _print_plan(console: Console, items: list[Json], margin: Text) -> None:
    for number, item in enumerate(items, 1):
        mark = _PLAN_MARKS.get(item["status"], _PLAIN_MARK)
        print_line(console, margin, mark, f" {number}. {item['title']}")
        if item.get("judgement"):
            print_block(console, safe_line(margin, "     "), item["judgement"], "dim")


def _tree_rows(run: Story | ChildRun, branch: str = "", indent: str = "") -> Iterator[list[Part]]:
    """Yield a row for a run, drawn after `branch`, and rows for its children, after `indent`."""
    agent = safe_line((branch, "dim"), run.agent)
    yield [agent, run_status(run), str(run.steps), run_cost(run), run.run_id]
    for child in run.children:
        if child is run.children[-1]:
            yield from _tree_rows(child, f"{indent}└─ ", f"{indent}   ")
        else:
            yield from _tree_rows(child, f"{indent}├─ ", f"{indent}│  ")


def print_state(console: Console, state: Json, *, full: bool) -> None:
    for name, value in state.items():
        if value is not None:
            print_block(console, safe_line("  "), f"{name}: {shorten(visible_json(value), full)}")


def print_files(console: Console, files: Sequence[WorkspaceFile]) -> None:
    print_table(console, ("path", "bytes>"), [(file.path, f"{file.size:,}") for file in files])


def run_status(run: RunSummary) -> Text:
    """Return a run's status, with what it waits for or why it failed."""
    details = []
    reason = run.waiting_on or run.code
    if reason and reason != run.status:
        details.append(reason)
    if run.failed_tool_calls:
        details.append(count(run.failed_tool_calls, "failed tool call"))
    if run.cancelling:
        details.append("cancelling")
    if run.retry_of:
        details.append("a retry")
    if run.retried_as:
        details.append("retried")
    if run.what_if_of:
        details.append("what-if")
    if run.erased:
        details.append("erased")
    return status_label(run.status, ", ".join(details))


def run_cost(run: RunSummary) -> str:
    """Return a run's cost, without that of a run it retries, or a dash if it called no model."""
    return money(run.own_cost_usd) if run.has_called_a_model else "-"


def print_totals(console: Console, run: Story | RunFinished[Any], *prefix: Part) -> None:
    """Print one line with a run's status and what it used."""
    usage = run.usage
    figures = [count(usage.steps, "step")]
    if usage.tool_calls:
        figures.append(count(usage.tool_calls, "tool call"))
    if usage.failed_tool_calls:
        figures.append(count(usage.failed_tool_calls, "failed tool call"))
    if usage.retries:
        figures.append(count(usage.retries, "retry", "retries"))
    if tokens := usage.input_tokens + usage.output_tokens:
        figures.append(count(tokens, "token"))
    cost = money(usage.cost_usd)
    figures.append(f"{cost} (partly estimated)" if usage.estimated else cost)
    reason = describe_error(run.error, run.tenant) if run.error else None
    print_line(console, *prefix, status_label(run.status, reason), " · ", " · ".join(figures))
