"""All that the console does differently for an approval, a question and an unknown outcome.

Each kind's buttons are in its own template, under `templates/waits`.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

from runkeel.core.jsontext import Json
from runkeel.core.waits import ApprovalWait, QuestionWait, UnknownOutcomeWait
from runkeel.store.summaries import WaitSummary
from runkeel_console import form_fields
from runkeel_console.form_fields import FormField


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
    controls_template: ClassVar[str]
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

    def fields(self, wait: WaitSummary) -> list[FormField]:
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
    controls_template = "waits/approval.html"
    is_editable = True

    def headline(self, wait: WaitSummary) -> str | None:
        return wait.summary

    def fields(self, wait: WaitSummary) -> list[FormField]:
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
    controls_template = "waits/question.html"
    shows_call = False

    def headline(self, wait: WaitSummary) -> str | None:
        return wait.question

    def fields(self, wait: WaitSummary) -> list[FormField]:
        return form_fields.answer_fields(wait.schema)

    def read_reply(self, wait: WaitSummary, form: Mapping[str, str]) -> Json | None:
        if form.get("choice") != "answer":
            return None
        return {"answer": form_fields.read_answer(wait.schema, form)}


class UnknownOutcomeKind(WaitKind):
    """A call that may or may not have taken effect, of which a person says what became."""

    topic = UnknownOutcomeWait.topic
    badge = Label("Unknown outcome", "bad")
    verdict_labels: ClassVar = {
        "done": Label("Marked as done", "good"),
        "failed": Label("Marked as not done", "plain"),
        "retry": Label("Sent to run again", "good"),
    }
    controls_template = "waits/unknown_outcome.html"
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
        return {"outcome": choice, "result": None if choice == "retry" else _comment(form)}


def _comment(form: Mapping[str, str]) -> str | None:
    return form.get("comment", "").strip() or None


_KINDS = {kind.topic: kind for kind in (ApprovalKind(), QuestionKind(), UnknownOutcomeKind())}


def kind_of(wait: WaitSummary) -> WaitKind:
    return _KINDS[wait.topic]
