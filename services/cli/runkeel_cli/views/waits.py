"""Approvals, questions and unknown outcomes."""

import shlex

from rich.console import Console
from rich.text import Text

from runkeel.core.jsontext import Json
from runkeel.reports.text import json_source, utc
from runkeel_cli.terminal import block, count, line, say, status, table, when

_TITLES = {"approval": "Approval needed", "question": "Question", "unknown": "Outcome unknown"}
RECORD_TIMES = ("asked_at", "expires_at", "settled_at")
RECORD_COLUMNS = (
    *("asked_at", "tenant", "run_id", "child_run_id", "agent", "topic", "id", "tool", "summary"),
    *("question", "arguments", "arguments_hash", "approvers", "expires_at", "verdict", "by"),
    *("settled_at", "comment", "edited_arguments", "signature"),
)
_BAR = line(("│ ", "yellow"))


def card(console: Console, wait: Json) -> None:
    """All that a person needs in order to decide. No argument is ever cut."""
    tool = "" if wait["topic"] == "question" else f": {wait['tool']}"
    console.print()
    say(console, ("╭ ", "yellow"), (_TITLES[wait["topic"]] + tool, "bold yellow"))
    with console.capture() as body:
        _body(console, wait)
    console.print(Text.from_ansi(body.get().rstrip("\n")))
    if console.is_terminal and (rows := body.get().count("\n")) > console.height - 5:
        names = ", ".join(wait["arguments"] or ())
        warning = f"This is {count(rows, 'line')} long: scroll up to read it all."
        block(console, _BAR, f"{warning} Its arguments: {names}" if names else warning, "bold red")
    facts = [f"{wait['agent']}, run {wait['run_id']}"]
    facts += [f"tenant {wait['tenant']}"] if wait["tenant"] != "default" else []
    facts += [f"for {' or '.join(wait['approvers'])}"] if wait["approvers"] else []
    facts += [f"expires {when(wait['expires_at'])}"] if wait["expires_at"] else []
    say(console, ("╰ ", "yellow"), (" · ".join(facts), "dim"))


def _body(console: Console, wait: Json) -> None:
    if about := wait["summary"] or wait["question"]:
        block(console, _BAR, about)
    if wait["reason"] == "erased":
        block(console, _BAR, "It may or may not have taken effect. Its arguments were erased.")
        return
    if wait["reason"]:
        block(console, _BAR, f"It may or may not have taken effect: {wait['reason']}.")
    if wait["schema"]:
        block(console, _BAR, f"The answer must match {json_source(wait['schema'])}", "dim")
    if wait["topic"] == "question":
        return
    if wait["arguments"] is None:
        block(console, _BAR, "The arguments are not here: see `runkeel approvals`.", "bold red")
        return
    # A margin of their own, so that a summary cannot draw arguments that are not there.
    margin, folded = line(("├ ", "yellow")), line(_BAR, "  ")
    for name, value in wait["arguments"].items():
        block(console, folded, f"{json_source(name)}: {json_source(value)}", "bold", margin)
    if not wait["arguments"]:
        block(console, margin, "no arguments", "dim")


def how_to_reply(console: Console, wait: Json) -> None:
    words = [] if wait["tenant"] == "default" else [f"--tenant={wait['tenant']}"]
    words += ["--"] if wait["run_id"].startswith("-") else []
    ids = shlex.join([*words, wait["run_id"], wait["id"]])
    command = {
        "approval": f"approve {ids}   # or reject",
        "question": f"answer {ids} ANSWER",
        "unknown": f"resolve {ids} done|retry|failed",
    }[wait["topic"]]
    say(console, ("  runkeel " + command, "cyan"))


def cards(console: Console, waits: list[Json]) -> None:
    for wait in waits:
        card(console, wait)
        how_to_reply(console, wait)


def record_table(console: Console, waits: list[Json]) -> None:
    table(
        console,
        ("asked", "run", "topic", "tool", "verdict", "by", "settled", "arguments"),
        (
            (
                utc(wait["asked_at"]),
                wait["run_id"],
                wait["topic"],
                wait["tool"],
                status(wait["verdict"] or "open", "edited" if _edited(wait) else None),
                (wait["by"] or "") + " (signed)" * bool(wait["signature"]),
                utc(wait["settled_at"]) if wait["settled_at"] else "",
                _subject(wait),
            )
            for wait in waits
        ),
    )


def _edited(wait: Json) -> bool:
    return wait["edited_arguments"] is not None


def _subject(wait: Json) -> str:
    asked = json_source(wait["question"] or wait["arguments"])
    return f"{asked} → {json_source(wait['edited_arguments'])}" if _edited(wait) else asked
