"""What one trial of a case did, as read from the journals of its runs."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.calls import Call
from runkeel.core.entries import (
    Entry,
    ModelCallFailed,
    ModelReplied,
    ToolFinished,
    ToolValidated,
    WaitOpened,
    WaitSettled,
)
from runkeel.core.jsontext import Json, parse
from runkeel.core.run import Run, fold
from runkeel.store import journal, tables

Journal = list[Entry]


class MadeCall(BaseModel):
    tool: str
    arguments: Any
    """As the model gave them, with their defaults, and before any edit."""
    outcome: str | None = None
    result: str | None = None
    simulated: bool = False
    asked_approval: bool = False
    verdict: str | None = None
    edit: Json | None = None


class Trial(BaseModel):
    failures: list[str] = Field(default_factory=list)
    started_at: str = ""
    seconds: float = 0
    models: list[str] = Field(default_factory=list)
    status: str
    error: Json | None = None
    answer: Any = None
    calls: list[MadeCall] = Field(default_factory=list)
    questions: list[str] = Field(default_factory=list)
    waits_for: list[str] = Field(default_factory=list)
    model_errors: list[str] = Field(default_factory=list)
    steps: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: str | None = None
    estimated: bool = False


async def read_family(connection: AsyncConnection, row: int) -> list[Journal]:
    """The journal of a run, then those of all its descendants."""
    journals, generation = [], [row]
    while generation:
        journals += [await journal.read(connection, each) for each in generation]
        runs = tables.runs.c
        children = select(runs.id).where(runs.root.is_not(None), runs.parent.in_(generation))
        generation = list(await connection.scalars(children.order_by(runs.id)))
    return journals


def observe(family: Sequence[Journal]) -> Trial:
    """The behaviour of a run and its descendants, with their calls in the order of asking."""
    run = fold(family[0])
    trial = Trial(status=run.finished.status if run.finished else "waiting", answer=run.output)
    if run.stop:
        trial.error = {"code": run.stop.code, "message": run.stop.message}
    timed = [each for entries in family for each in _calls(entries, trial)]
    trial.calls = [call for _, call in sorted(timed, key=lambda each: each[0])]
    trial.steps = run.usage.steps
    return trial


def _calls(entries: Journal, trial: Trial) -> list[tuple[int, MadeCall]]:
    run = Run()
    found: dict[str, tuple[int, MadeCall]] = {}
    for entry in entries:
        run.apply(entry)
        made = found[name][1] if (name := getattr(entry, "call", "")) else None
        match entry:
            case ModelReplied():
                found |= {c.id: (entry.at, _as_asked(c)) for c in run.open_calls.values()}
                trial.models += [entry.model] * (entry.model not in trial.models)
            case ModelCallFailed():
                trial.model_errors.append(f"{entry.model}: {entry.reason}: {entry.message}")
            case ToolValidated() if made:
                made.arguments = entry.arguments
            case WaitOpened(topic="approval") if made:
                made.asked_approval = True
            case WaitOpened(topic="question"):
                trial.questions.append(entry.details["question"])
            case WaitSettled(verdict="approve" | "reject") if made:
                made.verdict, made.edit = entry.verdict, entry.arguments
            case ToolFinished() if made:
                made.outcome, made.result = entry.outcome, entry.content
    waiting = [call for call in run.open_calls.values() if call.wait]
    trial.waits_for += [f"{call.tool} ({call.wait.topic})" for call in waiting if call.wait]
    return list(found.values())


def _as_asked(call: Call) -> MadeCall:
    return MadeCall(tool=call.tool, arguments=json_or_text(call.text))


def json_or_text(text: str) -> Any:
    try:
        return parse(text)
    except ValueError:
        return text
