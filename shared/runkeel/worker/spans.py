"""The spans that journal entries stand for, in OpenTelemetry's GenAI conventions.

A span is described when its last entry is committed, from the journal alone. So a run can move
between workers or wait for a week, and no span is ever held open in memory.
"""

from dataclasses import dataclass, field
from typing import Any

from runkeel.core.calls import Call
from runkeel.core.entries import (
    Entry,
    ModelCallEnded,
    ModelCallFailed,
    ModelCallReserved,
    ModelReplied,
    RunEnded,
    RunResumed,
    RunStarted,
    ToolFinished,
    WaitSettled,
)
from runkeel.core.jsontext import Json, as_text, dumps
from runkeel.core.money import dollars
from runkeel.core.run import Run
from runkeel.core.times import SECOND
from runkeel.core.usage import Usage
from runkeel.engine.observer import StateBefore
from runkeel.engine.run.results import shorten
from runkeel.worker.metrics import tool_name

RUN = "run"
_CONTENT_CHARS = 8000
_FAILED_CALLS = ("failed", "unknown", "invalid", "interrupted")
_FINISH_REASONS = {"stop": "stop", "length": "length", "refusal": "content_filter"}


@dataclass(slots=True)
class Span:
    """A span that has ended, described without OpenTelemetry's own types."""

    name: str
    start: int
    attributes: Json = field(default_factory=dict)
    # `key` and `parent` name spans within the run. Only a span with children needs a key.
    key: str | None = None
    parent: str = RUN
    remote: bool = False  # A call to another service.
    error: str | None = None


def span_ended_by(run: Run, entry: Entry, before: StateBefore, content: bool) -> Span | None:
    match entry:
        case RunEnded():
            return _run(run, entry, content)
        case ModelReplied() | ModelCallFailed() if before.reservation:
            return _model_call(entry, before.reservation, content)
        case ToolFinished() if before.call:
            return _tool_call(run, entry, before.call, content)
        case WaitSettled() if wait := before.wait:
            attributes = {"runkeel.wait.id": entry.wait_id, "runkeel.wait.verdict": entry.verdict}
            return Span(
                f"wait {wait.subject.topic}", wait.opened_at, attributes, parent=entry.call_id
            )
        case RunStarted():
            return Span("queue", run.times.requested_at)
        case RunResumed(reason="takeover"):
            return Span("takeover", entry.at)
    return None


def _run(run: Run, entry: RunEnded, content: bool) -> Span:
    agent = run.request.agent
    attributes = _usage(run.usage) | {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.provider.name": "openai",
        "gen_ai.agent.name": agent,
        "gen_ai.conversation.id": run.request.session_id,
        "runkeel.status": entry.status,
        "runkeel.steps": run.usage.steps,
        "runkeel.retries": run.usage.retries,
    }
    if content:
        asked = {"role": "user", "parts": [_text(run.request.input)]}
        attributes["gen_ai.input.messages"] = dumps([asked])
        if run.ending.output is not None:
            attributes["gen_ai.output.messages"] = _answer([_text(run.ending.output)], "stop")
    error = run.ending.stop.code if run.ending.stop and entry.status == "failed" else None
    return Span(f"invoke_agent {agent}", run.times.requested_at, attributes, key=RUN, error=error)


def _model_call(entry: ModelCallEnded, reservation: ModelCallReserved, content: bool) -> Span:
    attributes = _usage(entry) | {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",  # The convention names the API that the client speaks.
        "gen_ai.request.model": entry.model,
    }
    if isinstance(entry, ModelReplied):
        calls = entry.calls or []
        reason = "tool_call" if calls and entry.ending == "stop" else _FINISH_REASONS[entry.ending]
        attributes["gen_ai.response.finish_reasons"] = [reason]
        if content:
            parts = [_text(entry.text)] if entry.text else []
            parts += [
                {
                    "type": "tool_call",
                    "id": _cut(call.wire_id),
                    "name": _cut(call.tool),
                    "arguments": _cut(call.arguments_text),
                }
                for call in calls
            ]
            attributes["gen_ai.output.messages"] = _answer(parts, reason)
    error = entry.reason if isinstance(entry, ModelCallFailed) else None
    return Span(f"chat {entry.model}", reservation.at, attributes, remote=True, error=error)


def _tool_call(run: Run, entry: ToolFinished, call: Call, content: bool) -> Span:
    tool = tool_name(call)
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": tool,
        "gen_ai.tool.type": "function",
        "gen_ai.tool.call.id": call.public_id,
        "runkeel.tool.effect": call.effect,
        "runkeel.tool.outcome": entry.outcome,
        "runkeel.tool.seconds": entry.seconds,
    }
    if content:
        arguments = call.clearance.arguments
        attributes["gen_ai.tool.call.arguments"] = _cut(
            call.spec.arguments_text if arguments is None else arguments
        )
        attributes["gen_ai.tool.call.result"] = _cut(entry.content)
    # A call that waited or was tried again spans all that, from the reply that asked for it.
    exchange = run.model.last_exchange
    start = exchange.reply.at if exchange else entry.at
    if entry.seconds is not None and not (call.waits_opened or call.attempts.failures):
        start = max(start, entry.at - int(entry.seconds * SECOND))
    error = entry.outcome if entry.outcome in _FAILED_CALLS else None
    return Span(f"execute_tool {tool}", start, attributes, key=call.id, error=error)


def _usage(spent: ModelCallEnded | Usage) -> Json:
    return {
        "gen_ai.usage.input_tokens": spent.input_tokens,
        "gen_ai.usage.cache_read.input_tokens": spent.cached_tokens,
        "gen_ai.usage.output_tokens": spent.output_tokens,
        "runkeel.cost_usd": None if spent.cost is None else dollars(spent.cost),
    }


def _answer(parts: list[Json], reason: str) -> str:
    return dumps([{"role": "assistant", "parts": parts, "finish_reason": reason}])


def _text(value: Any) -> Json:
    return {"type": "text", "content": _cut(value)}


def _cut(value: Any) -> str:
    # Protobuf refuses a lone surrogate, and the exporter would drop the whole batch for it.
    return shorten(as_text(value), _CONTENT_CHARS).encode(errors="replace").decode()
