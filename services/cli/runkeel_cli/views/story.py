"""A run's story."""

from rich.console import Console
from rich.text import Text

from runkeel.core.jsontext import Json
from runkeel.reports.text import duration, in_full, json_source, utc
from runkeel_cli.terminal import Part, block, cause, count, line, money, say, status, table
from runkeel_cli.views import waits

_SHOWN_CHARS, _SHOWN_LINES = 600, 8
_LOOKS = {
    "request": ("▸", "bold"),
    "step": ("●", "bold"),
    "call": ("→", "cyan"),
    "result": ("←", "green"),
    "asked": ("?", "yellow"),
    "settled": ("!", "yellow"),
    "finished": ("■", "bold green"),
}
_MARKS = {"done": ("✓", "green"), "failed": ("✗", "red"), "open": ("○", "yellow")}
_MARGIN = line((" " * 11 + "│ ", "dim"))


def story(console: Console, told: Json, *, full: bool) -> None:
    say(console, (told["run_id"], "bold"), "  ", run_status(told))
    facts = {
        "agent": told["agent"],
        "tenant": told["tenant"] != "default" and told["tenant"],
        "session": told["session_id"],
        "child of": told["parent_run_id"],
        "retried as": told["retried_as"],
        "requested": utc(told["created_at"]),
    }
    say(console, (" · ".join(f"{name} {value}" for name, value in facts.items() if value), "dim"))
    console.print()
    if told["erased"]:
        say(console, "Its content was erased. Only its status and totals are kept.")
    timeline(console, told, full=full)
    outcome(console, told, full=full)
    if told["files"]:
        heading(console, "Files")
        files(console, told["files"])
    if settled := [wait for wait in told["waits"] if wait["verdict"]]:
        heading(console, "Decisions")
        waits.record_table(console, settled)
    waits.cards(console, [wait for wait in told["waits"] if not wait["verdict"]])
    console.print()
    totals(console, told)


def outcome(console: Console, told: Json, *, full: bool) -> None:
    if told["plan"]:
        heading(console, "Plan")
        plan(console, told["plan"], line("  "))
    if told["children"]:
        heading(console, "Children")
        table(console, ("agent", "status", "steps>", "cost>", "run"), _branches(told, "", ""))
    if told["state"]:
        heading(console, "State")
        state(console, told["state"], full=full)
    if told["output"] is not None:
        heading(console, "Output")
        block(console, line(("│ ", "dim")), in_full(told["output"]))


def heading(console: Console, title: str) -> None:
    console.print()
    say(console, (title, "bold underline"))


def timeline(console: Console, told: Json, start: int = 0, *, full: bool = False) -> None:
    """The text of the final answer is left to `outcome`, and that of an open wait to its card."""
    moments = told["timeline"]
    answer = max((n for n, m in enumerate(moments) if m["kind"] == "step"), default=None)
    waiting = {wait["id"] for wait in told["waits"] if not wait["verdict"]}
    for number, each in enumerate(moments[start:], start):
        later = (number == answer and told["output"] is not None) or each.get("wait_id") in waiting
        _moment(console, each | {"text": None} if later else each, full)


def _moment(console: Console, told: Json, full: bool) -> None:
    mark, style = _LOOKS.get(told["kind"], ("·", ""))
    style = "red" if told["trouble"] else style
    figures = [] if told["seconds"] is None else [duration(told["seconds"])]
    if told.get("input_tokens") or told.get("output_tokens"):
        figures += [_tokens(told), money(told["cost_usd"]) + " estimated" * told["estimated"]]
    elif told["kind"] == "returned":
        figures.append(money(told["cost_usd"]))
    say(
        console,
        (f"{told['at'][11:19]} ", "dim"),
        (f"{mark} {told['headline']}", style),
        (f"  {' · '.join(figures)}" if figures else "", "dim"),
    )
    # The arguments of a call were shown when it was made.
    if told["kind"] != "asked" and told.get("arguments") not in (None, {}):
        block(console, _MARGIN, _cut(json_source(told["arguments"]), full))
    if told["text"]:
        block(console, _MARGIN, _cut(told["text"], full))
    if told.get("state"):
        block(console, _MARGIN, f"state: {_cut(json_source(told['state']), full)}", "dim")
    if told.get("plan"):
        plan(console, told["plan"], _MARGIN)


def _cut(text: str, full: bool) -> str:
    start = "\n".join(text[:_SHOWN_CHARS].split("\n")[:_SHOWN_LINES])
    if full or len(text) - len(start) < 60:
        return text
    return f"{start} … [{len(text) - len(start):,} more characters: show --full]"


def plan(console: Console, items: list[Json], margin: Text) -> None:
    for number, item in enumerate(items, 1):
        mark = _MARKS.get(item["status"], ("·", ""))
        say(console, margin, mark, f" {number}. {item['title']}")
        if item.get("judgement"):
            block(console, line(margin, "     "), item["judgement"], "dim")


def _branches(run: Json, branch: str, below: str) -> list[tuple[Part, ...]]:
    name = line((branch, "dim"), run["agent"])
    rows: list[tuple[Part, ...]] = [
        (name, run_status(run), str(run["steps"]), cost(run), run["run_id"])
    ]
    for child in run["children"]:
        last = child is run["children"][-1]
        rows += _branches(child, below + ("└─ " if last else "├─ "), below + "│ "[last] + "  ")
    return rows


def state(console: Console, fields: Json, *, full: bool) -> None:
    for name, value in fields.items():
        if value is not None:
            block(console, line("  "), f"{name}: {_cut(json_source(value), full)}")


def files(console: Console, listed: list[Json]) -> None:
    table(console, ("path", "bytes>"), ((file["path"], f"{file['size']:,}") for file in listed))


def run_status(run: Json) -> Text:
    details = [run["waiting_on"] or run["code"], "erased" if run["erased"] else None]
    return status(run["status"], ", ".join(x for x in details if x and x != run["status"]))


def cost(run: Json) -> str:
    return money(run["cost_usd"]) if run["steps"] or run["cost_usd"] else "-"


def _tokens(usage: Json) -> str:
    cached = f" ({usage['cached_tokens']:,} cached)" if usage["cached_tokens"] else ""
    return f"{usage['input_tokens']:,} in{cached}, {usage['output_tokens']:,} out"


def totals(console: Console, run: Json, *before: Part) -> None:
    """Of a story, or of a `run.finished`."""
    usage, error = run["usage"], run["error"]
    figures = [count(usage["steps"], "step")]
    figures += [count(usage["tool_calls"], "tool call")] if usage["tool_calls"] else []
    figures += [count(usage["retries"], "retry", "retries")] if usage["retries"] else []
    tokens = usage["input_tokens"] + usage["output_tokens"]
    figures += [count(tokens, "token")] if tokens else []
    figures += [money(usage["cost_usd"]) + " (partly estimated)" * usage["estimated"]]
    why = cause(error, run["tenant"]) if error else None
    say(console, *before, status(run["status"], why), " · ", " · ".join(figures))
