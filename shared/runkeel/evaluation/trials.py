"""What one trial of a case did, as read from the journals of its runs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel, Field
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.core.entries import (
    CallEntry,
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
from runkeel.core.waits import ApprovalWait, QuestionWait, read_wait
from runkeel.store import journal, tables

Journal = list[Entry]


class MadeCall(BaseModel):
    """A tool call that the model made during a trial."""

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
    """One run of a case, as a report shows it."""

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
    """Return the journal of a run, then those of all its descendants."""
    journals, generation = [], [row]
    while generation:
        journals += [await journal.read(connection, each) for each in generation]
        runs = tables.runs.c
        children = select(runs.id).where(runs.root.is_not(None), runs.parent.in_(generation))
        generation = list(await connection.scalars(children.order_by(runs.id)))
    return journals


def observe(family: Sequence[Journal]) -> Trial:
    """Return what a run and its descendants did, with their calls in the order of asking."""
    run = fold(family[0])
    ending = run.ending
    trial = Trial(
        status=ending.finished.status if ending.finished else "waiting",
        answer=ending.output,
        steps=run.usage.steps,
    )
    if ending.stop:
        trial.error = {"code": ending.stop.code, "message": ending.stop.message}
    calls = [call for entries in family for call in _observe_journal(entries, trial)]
    trial.calls = [each.call for each in sorted(calls, key=lambda each: each.asked_at)]
    return trial


class _TimedCall(NamedTuple):
    """A call, with the time of the reply that asked for it."""

    asked_at: int
    call: MadeCall


def _observe_journal(entries: Journal, trial: Trial) -> list[_TimedCall]:
    """Add one run's models, errors, questions and open waits to the trial, and return its calls."""
    run = Run()
    calls: dict[str, _TimedCall] = {}
    for entry in entries:
        run.apply(entry)
        match entry:
            case ModelReplied():
                for call in run.calls.open.values():
                    arguments = json_or_text(call.spec.arguments_text)
                    made = MadeCall(tool=call.tool, arguments=arguments)
                    calls[call.id] = _TimedCall(entry.at, made)
                if entry.model not in trial.models:
                    trial.models.append(entry.model)
            case ModelCallFailed():
                trial.model_errors.append(f"{entry.model}: {entry.reason}: {entry.message}")
            case CallEntry():
                _observe_call(entry, calls[entry.call_id].call, trial)
    for call in run.calls.open.values():
        if call.wait:
            trial.waits_for.append(f"{call.tool} ({call.wait.subject.topic})")
    return list(calls.values())


def _observe_call(entry: CallEntry, made: MadeCall, trial: Trial) -> None:
    match entry:
        case ToolValidated():
            made.arguments = entry.arguments
        case WaitOpened():
            wait = read_wait(entry.topic, entry.details)
            if isinstance(wait, ApprovalWait):
                made.asked_approval = True
            elif isinstance(wait, QuestionWait):
                trial.questions.append(wait.question)
        case WaitSettled() if entry.replaced_by:
            made.edit = entry.arguments
        case WaitSettled() if entry.verdict in ApprovalWait.verdicts:
            made.verdict = entry.verdict
            if entry.arguments is not None:
                made.edit = entry.arguments
        case ToolFinished():
            made.outcome, made.result = entry.outcome, entry.content


def json_or_text(text: str) -> Any:
    try:
        return parse(text)
    except ValueError:
        return text
