"""The conversation as the model sees it, across a session's runs and after compaction."""

from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Literal, NamedTuple

from runkeel.core.jsontext import Json
from runkeel.core.request import InputAttachment, ToolCallSpec

CLEARED = "[This old result was removed to save space.]"
CUT_TO_FIT = "\n[Cut: the rest of this result does not fit in the context window.]"
SUMMARY = "Summary of the conversation so far:\n"
# What the journal holds in place of a summary that may have told of an erased turn.
ERASED_SUMMARY = "[The summary was erased.]"
# Heads the summary of the state and the plan, which is sent after the last message.
REMINDER = "[Notes kept for you, not a new request]"
# What the journal holds in place of a reminder that may have told of an erased turn.
ERASED_NOTES = f"{REMINDER}\n[The notes were erased.]"
_ATTACHMENT_WITHDRAWN = "\n[What was attached here is no longer available.]"

_SUMMARY_INDEX = -1
_SHORTEST_CLEARED_RESULT = 201  # Clearing a shorter one would save too little.
# Roughly the characters that a provider's framing adds.
_CHARACTERS_AROUND_CALL = 40
_CHARACTERS_AROUND_MESSAGE = 16


@dataclass(frozen=True, kw_only=True)
class HistoryObjection:
    """The parts of earlier messages that a provider says it cannot take."""

    # The extras, such as encrypted reasoning, of the replies that this endpoint gave.
    extras_by: str | None = None
    attachments: bool = False  # Those of the session's earlier turns.
    # The rest are explained in `core/refused_history.py`.
    form_of: Literal["earlier_turns", "all_turns"] | None = None  # Tool calls, and order of roles.
    unanswered: bool = False  # The content of what no model answered in an earlier turn.
    earlier_turns: bool = False  # The content of all of them.


class Withheld(NamedTuple):
    """How much of a conversation is kept from a provider that has refused it."""

    plain_before: int = 0  # Messages before this index are sent as plain text.
    unanswered_inputs: bool = False  # As `core/unanswered.py` explains.
    unanswered: bool = False
    earlier_turns: bool = False


@dataclass(slots=True)
class Message:
    """One message of the conversation."""

    role: Literal["user", "assistant", "tool"]
    text: str
    calls: list[ToolCallSpec] | None = None
    answers: str | None = None  # The wire id of the call that a tool message answers.
    attachments: list[InputAttachment] | None = None
    model: str | None = None
    extra: Json | None = None  # As in `ModelReplied`. Its `by` names the endpoint that gave it.
    index: int = 0  # Its place in the whole session.
    withdrawn: bool = False  # Its extras or its attachments were taken out.
    # The message as last sent, and to which endpoint, so that a step encodes only what is new.
    wire: tuple[object, bytes] | None = field(default=None, compare=False, repr=False)

    @property
    def is_summary(self) -> bool:
        return self.index == _SUMMARY_INDEX

    @property
    def size(self) -> int:
        calls = sum(len(call.arguments_text) + _CHARACTERS_AROUND_CALL for call in self.calls or ())
        return len(self.text) + calls + _CHARACTERS_AROUND_MESSAGE


@dataclass(slots=True)
class Transcript:
    """The messages that the next prompt will hold.

    A message keeps its index when others are summarised away, so entries can refer to it.
    """

    messages: list[Message] = field(default_factory=list)
    end: int = 0  # The index of the next message.
    size: int = 0  # In characters.
    request: int = 0  # The index of this run's input, which is never summarised away.
    summarised: int = 0  # Messages before this index are replaced by a summary.
    cleared: int = 0  # Long tool results before this index are replaced by a notice.
    # What erasure and retention have taken out of the messages that a run had when it began.
    turns_gone: int = 0
    summaries_gone: int = 0
    gone_before: int = 0  # All the turns before this index have gone.
    # The inputs that no reply has seen, by index.
    unanswered: set[int] = field(default_factory=set)
    wire_ids: set[str] = field(default_factory=set)  # Every id that a tool call has had.
    withheld: Withheld = field(default_factory=Withheld)

    def begin_turn(self, request: Message, index: int) -> None:
        self.end = self.request = index
        self.add(request)
        self.unanswered.add(index)

    def pass_over_turn(self, end: int) -> None:
        """Take note of a turn that was erased or purged. `end` follows its last message."""
        self.turns_gone += 1
        if not self.messages:
            self.gone_before = end

    def record_answer(self) -> None:
        """Take note that a model has replied to the messages that it was offered."""
        if self.withheld.unanswered_inputs:
            self.unanswered.discard(self.request)
        else:
            self.unanswered.clear()

    def unanswered_inputs(self) -> list[Message]:
        """Return the inputs of earlier turns that no model has replied to, or since."""
        earlier = (message for message in self.messages if message.index < self.request)
        return [message for message in earlier if message.index in self.unanswered]

    def leave_out_unanswered_inputs(self) -> None:
        self.withheld = self.withheld._replace(unanswered_inputs=True)

    def add(self, message: Message) -> None:
        message.index = self.end
        self.end += 1
        self.size += message.size
        self.messages.append(message)
        self.wire_ids.update(call.wire_id for call in message.calls or ())

    def take_back_results(self) -> list[Message]:
        """Remove all that follows the latest reply, and return those that were not its results."""
        removed = []
        while self.messages[-1].role != "assistant":
            removed.append(self.messages.pop())
        self.end -= len(removed)
        self.size -= sum(message.size for message in removed)
        return [message for message in reversed(removed) if message.role != "tool"]

    def clearable_before(self) -> int | None:
        """Return the index before which tool results are old, if clearing them saves anything."""
        not_results = (message for message in reversed(self.messages) if message.role != "tool")
        latest = next((message.index for message in not_results), 0)
        return latest if any(_is_old_result(message, latest) for message in self.messages) else None

    def clear_results(self, before: int) -> None:
        self.cleared = before
        self._replace_messages(
            [
                replace(each, text=CLEARED, wire=None) if _is_old_result(each, before) else each
                for each in self.messages
            ]
        )

    def fresh_results(self) -> list[Message]:
        """Return the tool results at the end, which the model has not answered yet."""
        results = list(takewhile(lambda message: message.role == "tool", reversed(self.messages)))
        return results[::-1]

    def cut_fresh_results(self, characters: int) -> None:
        for message in self.fresh_results():
            text = cut_to_fit(message.text, characters)
            self.size -= len(message.text) - len(text)
            message.text, message.wire = text, None

    def summary_ends(self) -> list[int]:
        """Return the indexes at which a summary may end: never between a call and its results."""
        ends: list[int] = []
        replaces_something = False
        for message in self.messages:
            if replaces_something and message.role != "tool":
                ends.append(message.index)
            if message.index >= self.summarised and message.index != self.request:
                replaces_something = True
        return ends

    def summarise(self, before: int, text: str) -> None:
        if text == ERASED_SUMMARY:
            # The messages stay, or the model would forget the calls that it has already made.
            self.summaries_gone += 1
            return
        self.summarised = before
        kept = [
            each for each in self.messages if each.index >= before or each.index == self.request
        ]
        self._replace_messages([Message("user", SUMMARY + text, index=_SUMMARY_INDEX), *kept])

    def can_withdraw(self, objection: HistoryObjection) -> bool:
        """Return whether any message still has a part that the provider objects to."""
        return any(self._is_objected_to(message, objection) for message in self.messages)

    def plain_before(self, objection: HistoryObjection) -> int:
        """Return the index before which a provider objects to the form of the messages."""
        return {None: 0, "earlier_turns": self.request, "all_turns": self.end}[objection.form_of]

    def offer_all_again(self) -> None:
        """Forget what was withheld, for another model or for a run that is retried."""
        self.withheld = Withheld()

    def withdraw(self, objection: HistoryObjection) -> None:
        self.withheld = self.withheld._replace(
            plain_before=max(self.withheld.plain_before, self.plain_before(objection)),
            unanswered=self.withheld.unanswered or objection.unanswered,
            earlier_turns=self.withheld.earlier_turns or objection.earlier_turns,
        )
        self._replace_messages(
            [
                with_parts_withdrawn(message)
                if self._is_objected_to(message, objection)
                else message
                for message in self.messages
            ]
        )

    def _is_objected_to(self, message: Message, objection: HistoryObjection) -> bool:
        if message.extra:
            return (
                objection.extras_by is not None and message.extra.get("by") == objection.extras_by
            )
        return objection.attachments and bool(message.attachments) and message.index < self.request

    def _replace_messages(self, messages: list[Message]) -> None:
        self.messages = messages
        self.size = sum(message.size for message in messages)


def cut_to_fit(text: str, characters: int) -> str:
    """Return a result in at most so many characters, with a mark if any of it is missing."""
    if len(text) <= characters:
        return text
    return text[: characters - len(CUT_TO_FIT)] + CUT_TO_FIT


def _is_old_result(message: Message, before: int) -> bool:
    is_long = len(message.text) >= _SHORTEST_CLEARED_RESULT
    return message.role == "tool" and message.index < before and is_long


def with_parts_withdrawn(message: Message) -> Message:
    """Return a copy of a message without its extras and its attachments."""
    text = message.text + _ATTACHMENT_WITHDRAWN if message.attachments else message.text
    return replace(message, text=text, extra=None, attachments=None, withdrawn=True, wire=None)
