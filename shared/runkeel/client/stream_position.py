"""A reader's place in a run's stream, as a short string that it can come back with."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from runkeel.client.reply_text import TextPosition
from runkeel.errors import InvalidQuery
from runkeel.messages.events import Event

_WRITTEN = re.compile(r"[0-9]{1,20}(-[0-9]{1,20}){5}")


class EventPosition(NamedTuple):
    """How many of a run's own events a reader has had, and the highest `sequence` among them."""

    total: int = 0
    sequence: int = 0

    def after(self, event: Event) -> "EventPosition":
        if event.requestdigest is None:  # It is no part of the run's record.
            return self
        return EventPosition(self.total + 1, max(self.sequence, int(event.sequence)))

    def covers(self, events: Sequence[Event]) -> list[Event]:
        """Return those of a run's events that the reader is sure to have had.

        Children commit side by side, so an event can appear behind a later one. If one has, it is
        not known which, and so none is covered.
        """
        earlier = [event for event in events if int(event.sequence) <= self.sequence]
        return earlier if len(earlier) <= self.total else []


class StreamPosition(NamedTuple):
    """What a reader has had of a run's events and of its text."""

    events: EventPosition = EventPosition()
    text: TextPosition = TextPosition()

    def __str__(self) -> str:
        return "-".join(map(str, (*self.events, *self.text)))

    @classmethod
    def parse(cls, written: str | None) -> Self:
        if not written:
            return cls()
        if not _WRITTEN.fullmatch(written):
            raise InvalidQuery("after: it must be the `position` of an earlier stream of the run")
        total, sequence, *text = map(int, written.split("-"))
        return cls(EventPosition(total, sequence), TextPosition(*text))
