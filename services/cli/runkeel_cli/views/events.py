"""Events, for a caller who follows the broker and not the database."""

from rich.console import Console

from runkeel.core.jsontext import Json
from runkeel.core.verdicts import TARGETS
from runkeel.messages.events import Event
from runkeel.reports.text import duration, json_source
from runkeel_cli.terminal import Part, cause, err, money, say, status
from runkeel_cli.views import story, waits

WAITS = {"approval.requested": "decide", "question.asked": "answer", "outcome.unknown": "resolve"}
_USUAL = ("tenant", "run_id", "agent", "metadata", "command_id")


def progress(event: Event) -> None:
    """For the runs that the caller waits for, whose ends are told with their results."""
    if event.name in WAITS:
        waits.cards(err, [_as_wait(event)])
    elif event.name != "run.finished":
        one_line(err, event)


def one_line(console: Console, event: Event) -> None:
    data = event.data
    whose = "" if data["tenant"] == "default" else f"{data['tenant']}/"
    start: list[Part] = [(f"{event.time[11:19]} ", "dim"), f"{whose}{event.subject or ''}  "]
    start.append((f"{event.name}  ", "yellow" if event.name in WAITS else "cyan"))
    if event.name == "run.finished":
        story.totals(console, data, *start)
    else:
        say(console, *start, *_about(event.name, data))


def _about(name: str, data: Json) -> list[Part]:
    if name in WAITS:
        subject = json_source(data.get("question") or data.get("arguments"))
        return [data[TARGETS[WAITS[name]][0]], " ", (data.get("tool", ""), "bold"), " ", subject]
    if name == "approval.decided":
        return [data["tool"], " ", status(data["verdict"], data["by"] and f"by {data['by']}")]
    if name == "step.finished":
        calls = [f"{call['tool']}: {call['outcome']}" for call in data["tools"]]
        figures = [duration(data["seconds"]), money(data["cost_usd"])]
        return [" · ".join([f"step {data['step']}", *calls, *figures])]
    if name == "command.rejected":
        return [(f"{data['command']}: {cause(data['error'], data['tenant'])}", "red")]
    rest = {field: value for field, value in data.items() if field not in _USUAL}
    return [json_source(rest) if rest else data.get("agent", "")]


def _as_wait(event: Event) -> Json:
    field, topic = TARGETS[WAITS[event.name]]
    absent = ("summary", "arguments", "question", "schema", "reason", "approvers", "expires_at")
    return dict.fromkeys(absent) | event.data | {"id": event.data[field], "topic": topic}
