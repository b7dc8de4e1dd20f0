"""What was said in a run, as far as its caller may see it.

This is not the model's transcript, which has tool results, summaries and rejected answers too. It
is read from the journal, so compaction takes nothing away.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from runkeel.core.entries import (
    Entry,
    ModelReplied,
    RunEnded,
    RunRequested,
    ToolFinished,
    WaitOpened,
    WaitSettled,
)
from runkeel.core.jsontext import as_text
from runkeel.core.run import Run
from runkeel.core.waits import QuestionWait

Kind = Literal["input", "text", "question", "answer"]


@dataclass(frozen=True, kw_only=True)
class ConversationMessage:
    """One message between a run's caller and an agent."""

    kind: Kind
    text: str
    step: int  # 0 for the input.
    agent: str  # The one that had the conversation.
    at: int
    question_id: str | None = None


def messages_in(entries: Iterable[Entry]) -> list[ConversationMessage]:
    """Return the messages in a journal, in order."""
    run = Run()
    messages: list[ConversationMessage] = []
    answered: dict[str, str] = {}  # The id of each question that was answered, by its call's.

    def add(kind: Kind, text: str, at: int, question_id: str | None = None) -> None:
        step, agent = run.usage.steps, run.agent
        messages.append(
            ConversationMessage(
                kind=kind, text=text, step=step, agent=agent, at=at, question_id=question_id
            )
        )

    for entry in entries:
        run.apply(entry)
        match entry:
            case RunRequested():
                add("input", as_text(entry.request.input), entry.at)
            case ModelReplied(may_be_shown=True):
                add("text", entry.text, entry.at)
            case WaitOpened(topic=QuestionWait.topic):
                add("question", entry.details["question"], entry.at, entry.wait_id)
            case WaitSettled(verdict="answered"):
                answered[entry.call_id] = entry.wait_id
            case ToolFinished() if entry.call_id in answered:
                add("answer", entry.content, entry.at, answered.pop(entry.call_id))
            # Only the run's end shows that an answer has passed every check.
            case RunEnded(status="completed") if run.ending.output not in (None, ""):
                add("text", as_text(run.ending.output), entry.at)
    return messages
