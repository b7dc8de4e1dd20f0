"""A what-if beside the run that it went on from, step by step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy.ext.asyncio import AsyncConnection

from runkeel.errors import RunkeelError
from runkeel.reports.moments import Moment, MomentKind
from runkeel.reports.story import Story, read_story
from runkeel.store.reportable import Reportable

# How the model's two replies compare. Results are not compared, since a dry run makes some up.
Likeness = Literal["same", "other_text", "other_arguments", "other_tools", "one_side"]

_LIKENESS_IN_WORDS: dict[Likeness, str] = {
    "same": "the same reply",
    "other_text": "other words",
    "other_arguments": "other arguments",
    "other_tools": "other tools",
    "one_side": "",
}

_COMPARED: tuple[MomentKind, ...] = (
    "step",
    "call",
    "result",
    "settled",
    "handover",
    "check",
    "model_failed",
    "fallback",
    "retried",
    "stopped",
)


@dataclass(frozen=True, kw_only=True)
class StepPair(Reportable):
    """What each of the two runs did in one step."""

    step: int
    likeness: Likeness
    original: list[Moment]
    what_if: list[Moment]

    @property
    def differs(self) -> bool:
        """Whether both have a reply, and the replies differ."""
        return self.likeness not in ("same", "one_side")

    @property
    def likeness_in_words(self) -> str:
        return _LIKENESS_IN_WORDS[self.likeness]


@dataclass(frozen=True, kw_only=True)
class Comparison(Reportable):
    """Two runs that have all before `step` in common. The totals of both include that part."""

    step: int
    original: Story
    what_if: Story
    steps: list[StepPair]

    @property
    def first_difference(self) -> StepPair | None:
        return next((pair for pair in self.steps if pair.differs), None)

    @property
    def summary(self) -> str:
        """One sentence that says where the two part."""
        if pair := self.first_difference:
            return f"They first differ in step {pair.step}: {pair.likeness_in_words}."
        if not (self.what_if.finished_at and self.original.finished_at):
            return "No reply differs so far."
        if self.original.steps != self.what_if.steps:
            last = min(self.original.steps, self.what_if.steps)
            which = "the what-if" if self.what_if.steps > last else "the original"
            return f"Only {which} has a step {last + 1}."
        if (self.original.status, self.original.code) != (self.what_if.status, self.what_if.code):
            return "No reply differs, but they end in different ways."
        return "No reply differs."


async def read_comparison(connection: AsyncConnection, what_if: Story) -> Comparison:
    """Return a what-if beside its original, or raise `RunkeelError` if it cannot be compared."""
    if what_if.what_if_of is None:
        raise RunkeelError(f"the run {what_if.run_id!r} is not a what-if")
    original = await read_story(connection, what_if.tenant, what_if.what_if_of)
    assert original is not None  # The row of a run is never deleted.
    for story in (what_if, original):
        if story.erased:
            raise RunkeelError(f"the content of the run {story.run_id!r} was erased or purged")

    began = next((each for each in what_if.timeline if each.kind == "what_if"), None)
    if began is None:
        raise RunkeelError(f"the journal of the run {what_if.run_id!r} cannot be read")
    first = began.step + 1
    own_moments = what_if.timeline[what_if.timeline.index(began) :]
    theirs = _by_step([each for each in original.timeline if each.step >= first], first)
    ours = _by_step(own_moments, first)
    pairs = [
        _pair(step, theirs.get(step, []), ours.get(step, [])) for step in sorted({*theirs, *ours})
    ]
    return Comparison(step=first, original=original, what_if=what_if, steps=pairs)


def _by_step(moments: Sequence[Moment], first: int) -> dict[int, list[Moment]]:
    """Group moments by their step. What comes before the first reply goes with that reply."""
    steps: dict[int, list[Moment]] = {}
    for moment in moments:
        if moment.kind in _COMPARED:
            steps.setdefault(max(moment.step, first), []).append(moment)
    return steps


def _pair(step: int, original: list[Moment], what_if: list[Moment]) -> StepPair:
    return StepPair(
        step=step, likeness=_likeness(original, what_if), original=original, what_if=what_if
    )


def _likeness(original: Sequence[Moment], what_if: Sequence[Moment]) -> Likeness:
    def differ(kind: MomentKind, field: str) -> bool:
        return _values(original, kind, field) != _values(what_if, kind, field)

    if not (_values(original, "step", "text") and _values(what_if, "step", "text")):
        return "one_side"
    if differ("call", "tool"):
        return "other_tools"
    if differ("call", "arguments"):
        return "other_arguments"
    return "other_text" if differ("step", "text") else "same"


def _values(moments: Sequence[Moment], kind: MomentKind, field: str) -> list[Any]:
    return [getattr(moment, field) for moment in moments if moment.kind == kind]
