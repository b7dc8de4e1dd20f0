"""What a session's state would be if its erased turns had not changed it.

A `Rollback` follows the session's turns in order and keeps two states side by side: the one that
was stored, and the one that is to take its place. An erased turn changes only the first. Any other
turn changes both, so what it wrote stands.
"""

from dataclasses import dataclass, field
from typing import Any

from runkeel.core.jsontext import ABSENT, Json

# Put before the hash of a state's schema. No agent has such a schema, so the state is opened, and
# thereby validated, before it is used again. The worker that erases may not know the agent.
_ROLLED_BACK = "rolled back:"


def mark_rolled_back(schema: str | None) -> str:
    """Return what is stored as the schema of a state that an erasure has changed."""
    return _ROLLED_BACK + (schema or "").removeprefix(_ROLLED_BACK)


def was_rolled_back(schema: str | None) -> bool:
    return schema is not None and schema.startswith(_ROLLED_BACK)


@dataclass
class Rollback:
    """The state at one point of a session, with and without what the erased turns wrote."""

    stored: Json = field(default_factory=dict)
    kept: Json = field(default_factory=dict)
    # An erased turn's journal is gone, so anything in the next state may have come from it.
    lost_track: bool = False

    @property
    def differs(self) -> bool:
        return self.kept != self.stored

    def start_from(self, state: Json) -> None:
        """Follow the state that a turn started from, or that the session has now."""
        self.kept = {} if self.lost_track else _carry_over(self.kept, self.stored, state)
        self.stored, self.lost_track = state, False

    def reopen(self, state: Json) -> None:
        """Follow a state into another schema.

        An upgrade may have copied an erased value into any field that it changed, so those go.
        """
        if self.differs:
            unchanged = [name for name in state if state[name] == self.stored.get(name, ABSENT)]
            self.kept = {name: self.kept[name] for name in unchanged if name in self.kept}
        else:
            self.kept = state
        self.stored = state

    def write(self, changes: Json, *, erased: bool) -> None:
        """Follow the fields that a call changed."""
        state = self.stored | changes
        if not erased:
            self.kept = _carry_over(self.kept, self.stored, state)
        self.stored = state


def _carry_over(kept: Any, before: Any, after: Any) -> Any:
    """Return `kept` with the change from `before` to `after` made to it.

    A turn that adds to a list or an object stores all of it again. That does not make the erased
    turn's part of it its own.
    """
    if kept == before:
        return after
    if after == before:
        return kept
    if isinstance(before, dict) and isinstance(after, dict):
        kept = kept if isinstance(kept, dict) else {}
        merged = {
            name: _carry_over(kept.get(name, ABSENT), before.get(name, ABSENT), value)
            for name, value in after.items()
        }
        if before.keys() <= after.keys():  # It was added to, and not replaced.
            merged = {name: kept[name] for name in kept if name not in before} | merged
        return {name: value for name, value in merged.items() if value is not ABSENT}
    if isinstance(before, list) and isinstance(after, list):
        kept = kept if isinstance(kept, list) else []
        if after[: len(before)] == before:
            return kept + after[len(before) :]
        was_added_to = not _without(before, after)
        removed_by_erased = _without(kept, before + after) if was_added_to else []
        return _without(after, _without(before, kept)) + removed_by_erased
    return after


def _without(items: list[Any], unwanted: list[Any]) -> list[Any]:
    """Return a list with one equal item taken out for each of the unwanted ones."""
    left = list(items)
    for item in unwanted:
        if item in left:
            left.remove(item)
    return left
