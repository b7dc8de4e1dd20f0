"""Putting a run's text together from deltas that may be repeated, stale, replaced or missing."""

import zlib
from dataclasses import dataclass, field
from typing import NamedTuple


class Piece(NamedTuple):
    """Some text of a step, with its place. `TextDelta` says what each field means."""

    step: int
    attempt: int
    offset: int
    text: str


class TextPosition(NamedTuple):
    """How much a reader has of its latest step. By the checksum, the rest is known to fit."""

    step: int = 0
    attempt: int = 0
    length: int = 0
    checksum: int = 0


@dataclass(slots=True)
class _Step:
    """What a reader has been given of one step's text."""

    attempt: int = 0
    length: int = 0
    checksum: int = 0
    # None if its beginning was given before a position, and so is not known here.
    parts: list[str] | None = field(default_factory=list)
    is_final: bool = False

    def start_over(self, attempt: int) -> None:
        self.attempt, self.length, self.checksum, self.parts = attempt, 0, 0, []

    def extend(self, text: str) -> None:
        self.length += len(text)
        self.checksum = _checksum(text, self.checksum)
        if self.parts is not None:
            self.parts.append(text)

    def is_beginning_of(self, text: str) -> bool:
        if self.parts is not None:
            return text.startswith("".join(self.parts))
        return len(text) >= self.length and _checksum(text[: self.length]) == self.checksum


class ReplyText:
    """The text of each of a run's steps.

    `add` takes a live delta, and `settle` takes what the record holds. Each returns what is new to
    the reader, if anything is. Those pieces need only one rule: at offset 0 a piece replaces its
    step's text, and otherwise it is appended.

    With `after`, it goes on for a reader that already has the text up to there.
    """

    def __init__(self, after: TextPosition | None = None) -> None:
        self.position = after or TextPosition()
        self._first_step = self.position.step
        self._steps: dict[int, _Step] = {}
        if self._first_step:
            _, attempt, length, checksum = self.position
            self._steps[self._first_step] = _Step(attempt, length, checksum, parts=None)

    @property
    def texts(self) -> dict[int, str]:
        """The steps that have text, in order."""
        steps = sorted(self._steps.items())
        return {number: "".join(step.parts) for number, step in steps if step.parts and step.length}

    def add(self, delta: Piece) -> Piece | None:
        step = self._steps.setdefault(delta.step, _Step())
        if step.is_final or delta.step < self._first_step or delta.attempt < step.attempt:
            return None
        replaces = delta.attempt > step.attempt and step.length > 0
        if delta.attempt > step.attempt:
            step.start_over(delta.attempt)
        # After a gap nothing fits any more, until the record or a later attempt comes.
        new_text = delta.text[step.length - delta.offset :] if delta.offset <= step.length else ""
        return self._give(delta.step, new_text) if new_text or replaces else None

    def settle(self, number: int, text: str) -> Piece | None:
        """Make this a step's text for good, whatever was shown before or is sent later."""
        step = self._steps.setdefault(number, _Step())
        replaces = not step.is_beginning_of(text)
        if replaces or not step.attempt:
            step.start_over(step.attempt + 1)
        step.is_final = True
        step.parts = [text[: step.length]]
        new_text = text[step.length :]
        piece = self._give(number, new_text) if new_text or replaces else None
        return piece if number >= self._first_step else None

    def _give(self, number: int, text: str) -> Piece:
        step = self._steps[number]
        piece = Piece(number, step.attempt, step.length, text)
        step.extend(text)
        if number >= self.position.step:
            self.position = TextPosition(number, step.attempt, step.length, step.checksum)
        return piece


def _checksum(text: str, so_far: int = 0) -> int:
    return zlib.crc32(text.encode(errors="surrogatepass"), so_far)
