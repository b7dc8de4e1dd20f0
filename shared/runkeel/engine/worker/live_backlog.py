"""The live messages that a worker has yet to publish, joined and within a bound."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from runkeel.messages.live import LiveData, TextDelta
from runkeel.store.writes import RunName

MAX_WAITING_FOR_RUN = 256
MAX_CHARACTERS = 8 * 2**20
MAX_DELTA_CHARACTERS = 16 * 2**10  # At 12 bytes each as JSON, every broker still takes it.
_ENVELOPE_CHARACTERS = 512  # What a message counts for, beside its text.


@dataclass(slots=True)
class WaitingMessage:
    """One live message. A delta also holds the text of those that were joined to it."""

    data: LiveData
    reply_to: str
    request_digest: str | None
    at: int
    pieces: list[str] = field(default_factory=list)
    characters: int = 0

    def is_continued_by(self, delta: TextDelta) -> bool:
        first = self.data
        return (
            type(first) is TextDelta
            and delta.offset == first.offset + self.characters
            and (delta.step, delta.attempt) == (first.step, first.attempt)
        )

    def messages(self) -> Iterator[LiveData]:
        """Yield the message, or for a long text several deltas."""
        if not isinstance(self.data, TextDelta):
            yield self.data
            return
        text = "".join(self.pieces)
        for start in range(0, len(text) or 1, MAX_DELTA_CHARACTERS):
            part = text[start : start + MAX_DELTA_CHARACTERS]
            yield self.data.model_copy(update={"offset": self.data.offset + start, "text": part})


class LiveBacklog:
    """A queue of live messages for each run. What does not fit is dropped, and counted."""

    def __init__(self) -> None:
        self._queues: defaultdict[RunName, deque[WaitingMessage]] = defaultdict(deque)
        self._urgent: set[RunName] = set()  # The runs whose queue holds a first delta.
        self._characters = 0
        self._dropped = 0

    @property
    def is_empty(self) -> bool:
        return not self._queues and not self._dropped

    @property
    def is_urgent(self) -> bool:
        return bool(self._urgent)

    def add(self, data: LiveData, reply_to: str, request_digest: str | None, at: int) -> None:
        # This runs for every token, and `isinstance` is slow on pydantic's models.
        delta = data if type(data) is TextDelta else None
        text = delta.text if delta else getattr(data, "text", "")
        if self._characters + len(text) > MAX_CHARACTERS:
            self._dropped += 1
            return
        run = (data.tenant, data.run_id)
        queue = self._queues[run]
        if not (delta and queue and queue[-1].is_continued_by(delta)):
            queue.append(WaitingMessage(data, reply_to, request_digest, at))
            self._characters += _ENVELOPE_CHARACTERS
        queue[-1].pieces.append(text)
        queue[-1].characters += len(text)
        self._characters += len(text)
        if len(queue) > MAX_WAITING_FOR_RUN:
            self._release(queue.popleft())
            self._dropped += 1
        if delta and delta.offset == 0:
            self._urgent.add(run)

    def take(self, *, only_urgent: bool) -> list[WaitingMessage]:
        """Remove and return whole queues, so that each run's messages stay in order."""
        runs = list(self._urgent if only_urgent else self._queues)
        runs.sort(key=lambda run: run not in self._urgent)
        self._urgent.clear()
        taken = [waiting for run in runs for waiting in self._queues.pop(run)]
        for waiting in taken:
            self._release(waiting)
        return taken

    def take_count_of_dropped(self) -> int:
        dropped, self._dropped = self._dropped, 0
        return dropped

    def _release(self, waiting: WaitingMessage) -> None:
        self._characters -= waiting.characters + _ENVELOPE_CHARACTERS
