"""All that the command line does differently for an approval, a question and an unknown outcome.

A reply is the part of a settling command that the person supplies, such as `{"answer": 4}`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

from runkeel.core.jsontext import Json, pointer
from runkeel.core.waits import ApprovalWait, QuestionWait, UnknownOutcomeWait, Wait
from runkeel.errors import RunkeelError
from runkeel.reports.text import visible_json
from runkeel.store.summaries import WaitSummary
from runkeel_cli import inputs
from runkeel_cli.prompts import ask, choose, confirm
from runkeel_cli.terminal import print_line, stderr

ShowCard = Callable[[WaitSummary], None]


class WaitKind(ABC):
    """How one kind of wait is shown on a terminal, and how a person is asked to settle it."""

    wait_type: ClassVar[type[Wait]]
    title: ClassVar[str]
    # The command line that settles it, with `{ids}` for the run's id and the wait's.
    usage: ClassVar[str]
    # Whether the card shows the tool and its arguments.
    shows_call: ClassVar[bool] = True
    # Whether `ask` and `reply_for_demo` make use of a suggestion.
    takes_suggestion: ClassVar[bool] = False

    @abstractmethod
    async def ask(self, wait: WaitSummary, suggestion: Any, show_card: ShowCard) -> Json | None:
        """Ask about a wait whose card is on the screen. Return the reply, or None to skip it."""

    @abstractmethod
    def reply_for_demo(
        self, wait: WaitSummary, suggestion: Any, *, yes: bool, tell: Callable[[str], None]
    ) -> Json:
        """Return the reply that `runkeel demo` gives when no person does."""


class ApprovalKind(WaitKind):
    """A gated call, which a person approves, edits or rejects."""

    wait_type = ApprovalWait
    title = "Approval needed"
    usage = "approve {ids}   # or reject"

    async def ask(self, wait: WaitSummary, suggestion: Any, show_card: ShowCard) -> Json | None:
        while True:
            choice = await choose("Approve?", "yes", "no", "edit")
            if choice is None:
                return None
            if choice == "yes":
                return {"verdict": "approve"}
            if choice == "no":
                comment = await ask("Why (the model is told):")
                return {"verdict": "reject", "comment": comment or None}
            edited = await self._edit(wait.arguments or {})
            untouched = {
                pointer((name,))
                for name, value in (wait.arguments or {}).items()
                if edited[name] == value
            }
            defaults = [each for each in wait.defaults if f"/{each.split('/')[1]}" in untouched]
            show_card(
                replace(wait, arguments=edited, defaults=defaults, summary="With your changes:")
            )
            if await confirm("Approve it like this?"):
                return {"verdict": "approve", "arguments": edited}
            show_card(wait)

    async def _edit(self, arguments: Json) -> Json:
        advice = "Enter keeps a value. Type text as it is, and anything else as JSON."
        print_line(stderr, (advice, "dim"))
        edited = dict(arguments)
        for name, value in arguments.items():
            if typed := await ask(f"{name} [{visible_json(value)}]:"):
                is_plain_text = isinstance(value, str) and not typed.startswith('"')
                edited[name] = typed if is_plain_text else inputs.edit_value(name, typed)
        return edited

    def reply_for_demo(
        self, wait: WaitSummary, suggestion: Any, *, yes: bool, tell: Callable[[str], None]
    ) -> Json:
        if yes:
            return {"verdict": "approve", "comment": "Given --yes."}
        tell("Nobody said yes, so it is rejected. To approve it, give --yes.")
        return {"verdict": "reject", "comment": "Nobody said yes."}


class QuestionKind(WaitKind):
    """An agent's question, which a person answers."""

    wait_type = QuestionWait
    title = "Question"
    usage = "answer {ids} ANSWER"
    shows_call = False
    takes_suggestion = True

    async def ask(self, wait: WaitSummary, suggestion: Any, show_card: ShowCard) -> Json | None:
        default = "skip" if suggestion is None else visible_json(suggestion)
        typed = await ask(f"Your answer (Enter for {default}):")
        answer = inputs.typed_answer(typed, wait.schema) if typed else suggestion
        return None if answer is None else {"answer": answer}

    def reply_for_demo(
        self, wait: WaitSummary, suggestion: Any, *, yes: bool, tell: Callable[[str], None]
    ) -> Json:
        return {"answer": "I don't know." if suggestion is None else suggestion}


class UnknownOutcomeKind(WaitKind):
    """A call that may or may not have taken effect, of which a person says what became."""

    wait_type = UnknownOutcomeWait
    title = "Outcome unknown"
    usage = "resolve {ids} done|retry|failed"

    async def ask(self, wait: WaitSummary, suggestion: Any, show_card: ShowCard) -> Json | None:
        print_line(stderr, ("Look in the system that the tool acts on before you say.", "dim"))
        outcome = await choose("What became of it?", "done", "failed", "retry")
        if outcome is None:
            return None
        result = None if outcome == "retry" else await ask("What is the model told (optional):")
        return {"outcome": outcome, "result": result or None}

    def reply_for_demo(
        self, wait: WaitSummary, suggestion: Any, *, yes: bool, tell: Callable[[str], None]
    ) -> Json:
        raise RunkeelError(f"only a person can say what became of {wait.tool}")


_KINDS = (ApprovalKind(), QuestionKind(), UnknownOutcomeKind())
KINDS_BY_TOPIC = {kind.wait_type.topic: kind for kind in _KINDS}
KINDS_BY_OPENED_EVENT = {kind.wait_type.opened_event.event_name: kind for kind in _KINDS}
