"""The events that journal entries and refusals give rise to."""

import json
from dataclasses import dataclass
from urllib.parse import quote

from runkeel.core.calls import Call
from runkeel.core.entries import (
    DecisionRefused,
    Entry,
    RunEnded,
    RunStarted,
    StepReported,
    WaitOpened,
    WaitSettled,
)
from runkeel.core.jsontext import Json, digest, dumps
from runkeel.core.money import dollars
from runkeel.core.run import Run
from runkeel.core.times import SECOND, timestamp

_ASKS = {
    "approval": ("approval.requested", "approval.decided", "approval_id"),
    "question": ("question.asked", "question.answered", "question_id"),
    "unknown": ("outcome.unknown", "outcome.resolved", "call_id"),
}


@dataclass(frozen=True, slots=True)
class EventDraft:
    name: str
    data: Json
    at: int
    about: str  # With the name, tenant and run, this fixes the event's id.
    reply_to: str | None = None
    traceparent: str | None = None

    @property
    def key(self) -> str:
        return f"{self.data['tenant']}/{self.data.get('run_id', '')}"

    def body(self, namespace: str) -> str:
        identity = [namespace, self.data["tenant"], self.data.get("run_id"), self.name, self.about]
        event = {
            "specversion": "1.0",
            "id": digest(identity)[:32],
            "source": f"/runkeel/{namespace}",
            "type": f"runkeel.{self.name}",
            "subject": self.data.get("run_id"),
            "time": timestamp(self.at),
            "sequence": f"{self.at:020d}",
            "traceparent": self.traceparent,
            "datacontenttype": "application/json",
            "data": self.data,
        }
        return dumps({name: value for name, value in event.items() if value is not None})


def event_for(run: Run, entry: Entry) -> EventDraft | None:
    """`run` is the state just before the entry."""
    match entry:
        case RunEnded():
            return finished(run, entry)
        case WaitOpened():
            name, _, id_field = _ASKS[entry.topic]
            data = {id_field: entry.wait, **entry.details}
            if "arguments" in data:
                data["arguments_hash"] = digest(data["arguments"])
            if entry.expires_at is not None:
                data["expires_at"] = timestamp(entry.expires_at)
            return _draft(run, entry, name, entry.wait, data | _as_root(run))
        case WaitSettled():
            call = run.open_calls[entry.call]
            assert call.wait is not None
            return settled(run, entry, call.wait.topic, call)
        case DecisionRefused():
            data = entry.ids | refusal(entry.command, entry.code, entry.message)
            return _draft(run, entry, "command.rejected", str(entry.at), data)
        case RunStarted() if run.request.get("progress"):
            return _draft(run, entry, "run.started", "", _echo(run))
        case StepReported():
            return _draft(run, entry, "step.finished", str(run.usage.steps), _step(run))
    return None


def finished(run: Run, entry: RunEnded) -> EventDraft:
    error = None
    if run.stop:
        error = {
            "code": run.stop.code,
            "message": run.stop.message,
            "retryable": run.stop.retryable,
        }
    data = _echo(run) | {
        "status": entry.status,
        "output": run.output,
        "error": error,
        "effects": run.effects,
        "usage": run.usage.public(),
    }
    if run.stop and run.stop.command_id:
        data = {"command_id": run.stop.command_id} | data
        data["cancel_command_id"] = run.stop.command_id
    if run.dry_run:
        data["dry_run"] = True
    if run.parent:
        data["parent_run_id"] = run.parent["run_id"]
    # A caller's reply subject gets one `run.finished`: that of the run which it asked for.
    return _draft(run, entry, "run.finished", "", data, reply=not run.parent)


def settled(run: Run, entry: WaitSettled, topic: str, call: Call | None = None) -> EventDraft:
    _, name, id_field = _ASKS[topic]
    data: Json = {id_field: entry.wait, "verdict": entry.verdict, "by": entry.by}
    if call and topic == "approval":
        arguments = call.arguments if entry.arguments is None else entry.arguments
        data |= {"tool": call.tool, "comment": entry.comment, "arguments": arguments}
    if entry.command_id:
        data["command_id"] = entry.command_id
    return _draft(run, entry, name, entry.wait, data | _as_root(run))


def refusal(command: str, code: str, message: str) -> Json:
    return {"command": command, "error": {"code": code, "message": message, "retryable": False}}


def _draft(
    run: Run, entry: Entry, name: str, about: str, data: Json, reply: bool = True
) -> EventDraft:
    known = {
        "tenant": run.tenant,
        "run_id": run.run_id,
        "agent": run.request["agent"],
        "metadata": run.request.get("metadata", {}),
    }
    reply_to = run.request.get("reply_to") if reply else None
    return EventDraft(name, known | data, entry.at, about, reply_to, run.traceparent)


def _echo(run: Run) -> Json:
    return {
        name: run.request[name] for name in ("command_id", "session_id") if run.request.get(name)
    }


def _as_root(run: Run) -> Json:
    return {"run_id": run.parent["root_run_id"], "child_run_id": run.run_id} if run.parent else {}


def _step(run: Run) -> Json:
    assert run.last is not None
    reservation, reply = run.last
    return {
        "step": run.usage.steps,
        "model": reply.model,
        "tools": [
            {"tool": call.tool, "outcome": call.result.outcome, "seconds": call.result.seconds}
            for call in run.calls
            if call.result
        ],
        "usage": run.usage.public(),
        "cost_usd": None if reply.cost is None else dollars(reply.cost),
        "seconds": (run.at - reservation.at) / SECOND,
        "plan": run.plan,
    }


def fit(body: str, max_bytes: int) -> str:
    """An event that the broker will take: large fields stay in the database, and are named."""
    if len(body) <= max_bytes:
        return body
    event = json.loads(body)
    data = event["data"]
    for name in sorted(data, key=lambda name: -len(dumps(data[name]))):
        del data[name]
        if name == "output":
            path = "/".join(quote(data[part], safe="") for part in ("tenant", "run_id"))
            data["output_ref"] = f"runkeel:{path}/output"
        else:
            data.setdefault("omitted", []).append(name)
        if len(body := dumps(event)) <= max_bytes:
            break
    return body
