"""The conversation as the model sees it, across a session's runs and after compaction."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from runkeel.core.jsontext import Json

CLEARED = "[This old result was removed to save space.]"
SUMMARY = "Summary of the conversation so far:\n"


@dataclass(slots=True)
class Message:
    role: Literal["user", "assistant", "tool"]
    text: str
    calls: list[list[Any]] | None = None  # As in `ModelReplied`.
    answers: str | None = None  # The wire id of the call that a tool message answers.
    attachments: list[Json] | None = None
    model: str | None = None
    extra: Json | None = None
    index: int = 0  # Its place in the whole session.
    # The message as last sent, and to which model, so that a step encodes only what is new.
    wire: tuple[object, bytes] | None = field(default=None, compare=False, repr=False)

    @property
    def size(self) -> int:
        return len(self.text) + sum(len(call[2]) + 40 for call in self.calls or ()) + 16


@dataclass(slots=True)
class Transcript:
    messages: list[Message] = field(default_factory=list)
    end: int = 0  # The index of the next message.
    size: int = 0  # In characters.
    request: int = 0  # The index of this run's input, which is never summarised away.
    summarised: int = 0  # Messages before this index are replaced by a summary.
    cleared: int = 0
    wire_ids: set[str] = field(default_factory=set)

    def add(self, message: Message) -> None:
        message.index = self.end
        self.end += 1
        self.size += message.size
        self.messages.append(message)
        self.wire_ids.update(call[0] for call in message.calls or ())

    def clearable(self) -> int | None:
        """The index before which tool results are old, if clearing them would save anything."""
        latest = next((m.index for m in reversed(self.messages) if m.role != "tool"), 0)
        return latest if any(_clears(m, latest) for m in self.messages) else None

    def clear(self, before: int) -> None:
        self.cleared = before
        self._keep(
            [
                replace(m, text=CLEARED, wire=None) if _clears(m, before) else m
                for m in self.messages
            ]
        )

    def cuts(self) -> list[int]:
        """Indexes at which a summary may end: never between a call and its results."""
        found: list[int] = []
        gains = False
        for message in self.messages:
            if gains and message.role != "tool":
                found.append(message.index)
            gains = gains or (message.index >= self.summarised and message.index != self.request)
        return found

    def summarise(self, before: int, text: str) -> None:
        self.summarised = before
        kept = [m for m in self.messages if m.index >= before or m.index == self.request]
        self._keep([Message("user", SUMMARY + text, index=-1), *kept])

    def _keep(self, messages: list[Message]) -> None:
        self.messages = messages
        self.size = sum(message.size for message in messages)


def _clears(message: Message, before: int) -> bool:
    return message.role == "tool" and message.index < before and len(message.text) > 200
