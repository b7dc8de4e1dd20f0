"""All that the console does differently for an approval, a question and an unknown outcome.

Each kind's buttons are in its own template, under `templates/waits`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

from runkeel.core.jsontext import Json
from runkeel.core.waits import ApprovalWait, QuestionWait, UnknownOutcomeWait
from runkeel.store.summaries import WaitSummary
from runkeel_console import answer_form, form_fields
from runkeel_console.form_fields import FormField

ANY_WAIT = "approval, question or unknown outcome"


class Label(NamedTuple):
    """A few words for a page, with the CSS class that gives them their colour."""

    text: str
    tone: str


_VERDICTS_OF_ANY_KIND = {
    "expired": Label("Expired", "warn"),
    "withdrawn": Label("Withdrawn", "warn"),
}


class WaitKind(ABC):
    """How one kind of wait is shown in the inbox, and how its form is read."""

    topic: ClassVar[str]
    badge: ClassVar[Label]
    verdict_labels: ClassVar[Mapping[str, Label]]
    # What a decision with each verdict is called, before it is known to have taken effect.
    decision_names: ClassVar[Mapping[str, str]]
    controls_template: ClassVar[str]
    # Whether all that it needs is a yes, which the run's requester cannot give.
    only_asks_for_a_yes: ClassVar[bool] = False
    # The verdicts by which the person gives the call its result, and the heading of that.
    verdicts_that_give_the_result: ClassVar[tuple[str, ...]] = ()
    result_heading: ClassVar[str] = ""
    # What the person is told before they choose. The wait's `reason` is shown below it.
    advice: ClassVar[str | None] = None
    # Whether the page shows the tool and its arguments, and whether those can be edited.
    shows_call: ClassVar[bool] = True
    is_editable: ClassVar[bool] = False
    # What stands before the number of people, where one is not enough.
    quorum_label: ClassVar[str] = "Needs"

    @abstractmethod
    def headline(self, wait: WaitSummary) -> str | None:
        """Return what the person is asked."""

    def fields(self, wait: WaitSummary) -> Sequence[FormField]:
        """Return the form's fields, other than the comment."""
        return []

    @abstractmethod
    def read_reply(self, wait: WaitSummary, form: Mapping[str, str]) -> Json | None:
        """Return the person's part of the settling command, or None if the form has no choice.

        Raises `RunkeelError` for a field that cannot be read.
        """

    def verdict_label(self, verdict: str) -> Label:
        labels = {**_VERDICTS_OF_ANY_KIND, **self.verdict_labels}
        return labels.get(verdict, Label(verdict, "plain"))


class ApprovalKind(WaitKind):
    """A gated call, which a person approves, edits or rejects."""

    topic = ApprovalWait.topic
    badge = Label("Approval", "warn")
    verdict_labels: ClassVar = {
        "approve": Label("Approved", "good"),
        "reject": Label("Rejected", "plain"),
    }
    decision_names: ClassVar = {"approve": "Approval", "reject": "Rejection"}
    controls_template = "waits/approval.html"
    only_asks_for_a_yes = True
    is_editable = True

    def headline(self, wait: WaitSummary) -> str | None:
        return wait.summary

    def fields(self, wait: WaitSummary) -> Sequence[FormField]:
        return form_fields.argument_fields(wait.arguments or {})

    def read_reply(self, wait: WaitSummary, form: Mapping[str, str]) -> Json | None:
        choice = form.get("choice")
        if choice in ("approve", "reject"):
            return {"verdict": choice, "comment": _comment(form)}
        if choice == "edit":
            edited = {field.label: field.read(form) for field in self.fields(wait)}
            return {"verdict": "approve", "comment": _comment(form), "arguments": edited}
        return None


class QuestionKind(WaitKind):
    """An agent's question, which a person answers."""

    topic = QuestionWait.topic
    badge = Label("Question", "info")
    verdict_labels: ClassVar = {"answered": Label("Answered", "good")}
    decision_names: ClassVar = {"answered": "Answer"}
    controls_template = "waits/question.html"
    verdicts_that_give_the_result = ("answered",)
    result_heading = "The answer"
    shows_call = False

    def headline(self, wait: WaitSummary) -> str | None:
        return wait.question

    def fields(self, wait: WaitSummary) -> Sequence[FormField]:
        return answer_form.answer_fields(wait.schema)

    def read_reply(self, wait: WaitSummary, form: Mapping[str, str]) -> Json | None:
        if form.get("choice") != "answer":
            return None
        return {"answer": answer_form.read_answer(wait.schema, form)}


class UnknownOutcomeKind(WaitKind):
    """A call that may or may not have taken effect, of which a person says what became."""

    topic = UnknownOutcomeWait.topic
    badge = Label("Unknown outcome", "bad")
    verdict_labels: ClassVar = {
        "done": Label("Marked as done", "good"),
        "failed": Label("Marked as not done", "plain"),
        "retry": Label("Sent to run again", "good"),
    }
    decision_names: ClassVar = {
        "done": "“It happened”",
        "failed": "“It did not happen”",
        "retry": "“Run it again”",
    }
    controls_template = "waits/unknown_outcome.html"
    verdicts_that_give_the_result = ("done", "failed")
    result_heading = "What the agent was told"
    quorum_label = "To run again, needs"
    advice = (
        "The call was cut off, so it may or may not have happened. "
        "Look in the system that it acts on before you choose."
    )

    def headline(self, wait: WaitSummary) -> str | None:
        return f"Did {wait.tool} take effect?"

    def read_reply(self, wait: WaitSummary, form: Mapping[str, str]) -> Json | None:
        choice = form.get("choice")
        if choice not in self.verdict_labels:
            return None
        return {"outcome": choice, "result": _comment(form)}


def _comment(form: Mapping[str, str]) -> str | None:
    return form.get("comment", "").strip() or None


KINDS = {kind.topic: kind for kind in (ApprovalKind(), QuestionKind(), UnknownOutcomeKind())}


def kind_of(wait: WaitSummary) -> WaitKind:
    return KINDS[wait.topic]
