"""The wait for the answer to a question that the model asked."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from pydantic import Field

from runkeel.core.jsontext import Json, as_text
from runkeel.core.waits.answer_schemas import answer_problem
from runkeel.core.waits.base import CallResult, Decision, DecisionCommand, Wait
from runkeel.core.wire.events import WaitEventData
from runkeel.core.wire.fields import Id, Jws, Name


class AnswerCommand(DecisionCommand):
    """Answer an agent's question."""

    name = "answer"
    signed_by_hash: ClassVar = {"answer": "answer_hash"}

    question_id: Id
    answer: Any
    by: Name | None = None
    signature: Jws | None = None

    @property
    def decision(self) -> Decision:
        return Decision(
            wait_id=self.question_id,
            verdict="answered",
            by=self.by,
            signature=self.signature,
            value=self.answer,
        )


class QuestionAsked(WaitEventData):
    """The agent waits for an `answer`."""

    event_name = "question.asked"

    question_id: str
    question: str
    answer_schema: Json | None = Field(default=None, alias="schema")
    expires_at: str


class QuestionAnswered(WaitEventData):
    """A question is no longer open."""

    event_name = "question.answered"

    question_id: str
    verdict: Literal["answered", "expired", "withdrawn"]
    by: str | None = None


@dataclass(frozen=True, kw_only=True)
class QuestionWait(Wait):
    """A call to the `ask` tool, whose result is the caller's answer."""

    topic = "question"
    noun = "question"
    command = AnswerCommand
    id_field = "question_id"
    verdicts = ("answered",)
    opened_event = QuestionAsked
    settled_event = QuestionAnswered

    question: str
    schema: Json | None = None  # A JSON Schema that the answer must match.

    def problem_with(self, decision: Decision) -> str | None:
        return answer_problem(self.schema, decision.value) if self.schema else None

    def result_of(self, decision: Decision) -> CallResult:
        return CallResult("done", as_text(decision.value))
