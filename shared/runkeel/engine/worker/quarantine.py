"""Keeping a worker's writes apart from the code of runs that are suspected of killing workers.

A death costs most runs only time, since a model call, a read or an idempotent call is made again.
A `write` that is cut off needs a person. So writes wait while a suspect is on trial, and all else
goes on. `runkeel.store.suspicion` says how a run comes under suspicion.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum, auto

# After an ordinary crash every run of the dead worker is a suspect. So their trials and the writes
# hold each other up for this long at most, although one that takes longer is then unprotected.
_BRIEF_SECONDS = 5.0
_LOOK_AGAIN_SECONDS = 0.25


class Activity(StrEnum):
    """What a run is about to do with users' code."""

    ORDINARY = auto()  # A hook, or a tool that can run again after a crash.
    WRITE = auto()
    SHARED_TRIAL = auto()  # Beside other suspects, so a death narrows them down.
    SOLE_TRIAL = auto()  # Beside no other suspect.
    LAST_TRIAL = auto()  # Beside no tool or hook at all, since a death now ends the run.

    @property
    def is_trial(self) -> bool:
        return self not in (Activity.ORDINARY, Activity.WRITE)


_EXCLUDES = {
    Activity.ORDINARY: {Activity.LAST_TRIAL},
    Activity.WRITE: {Activity.SHARED_TRIAL, Activity.SOLE_TRIAL, Activity.LAST_TRIAL},
    Activity.SHARED_TRIAL: {Activity.WRITE, Activity.SOLE_TRIAL, Activity.LAST_TRIAL},
    Activity.SOLE_TRIAL: set(Activity) - {Activity.ORDINARY},
    Activity.LAST_TRIAL: set(Activity),
}
_EXCLUDE_BRIEFLY = {Activity.WRITE, Activity.SHARED_TRIAL}


@dataclass(eq=False, slots=True)
class Turn:
    """One run's place in the queue for one activity."""

    activity: Activity
    has_begun: bool = False
    # On the monotonic clock. A trial's time starts only once the database has recorded it.
    working_since: float = float("inf")
    _begun: asyncio.Event | None = field(default=None, repr=False)

    def start_clock(self) -> None:
        self.working_since = time.monotonic()

    def begin(self) -> None:
        self.has_begun = True
        if not self.activity.is_trial:
            self.start_clock()
        if self._begun:
            self._begun.set()

    async def wait(self) -> None:
        if not self.has_begun:
            self._begun = asyncio.Event()
            await self._begun.wait()


class CrashQuarantine:
    """The queue in which a worker's runs take turns, so that no two exclusive activities overlap.

    With no suspect in the worker, every turn begins at once. Otherwise the turn that has waited
    longest goes next, along with all that fit beside it. So writes and trials alternate.
    """

    def __init__(self) -> None:
        self._active: dict[Activity, set[Turn]] = {activity: set() for activity in Activity}
        self._waiting: list[Turn] = []
        self._timer: asyncio.TimerHandle | None = None
        self._writes_go_next = False

    @contextmanager
    def turn(self, activity: Activity) -> Iterator[Turn]:
        """Join the queue, and leave it when the block ends. The turn may not have begun yet."""
        turn = Turn(activity)
        if not self._waiting and self._fits(activity):
            self._begin(turn)
        else:
            self._waiting.append(turn)
            self._admit()
        try:
            yield turn
        finally:
            if turn.has_begun:
                self._active[activity].remove(turn)
            else:
                self._waiting.remove(turn)
            if self._waiting:
                self._admit()

    def _admit(self) -> None:
        """Begin every turn that can begin now."""
        queue = self._waiting
        if self._writes_go_next:  # Otherwise writes would wait for every queued sole trial.
            queue = sorted(queue, key=lambda turn: turn.activity is not Activity.WRITE)
        begun: set[Activity] = set()
        blocked: set[Activity] = set()
        held_back: set[Activity] = set()  # Those that would keep an earlier turn waiting for ever.
        for turn in queue:
            activity = turn.activity
            may_go = activity in begun or activity not in held_back
            if may_go and activity not in blocked and self._fits(activity):
                self._begin(turn)
                begun.add(activity)
            else:
                blocked.add(activity)
                held_back |= _EXCLUDES[activity]
        self._waiting = [turn for turn in self._waiting if not turn.has_begun]
        if self._waiting and self._timer is None:
            loop = asyncio.get_running_loop()
            self._timer = loop.call_later(_LOOK_AGAIN_SECONDS, self._look_again)

    def _look_again(self) -> None:
        self._timer = None
        self._admit()

    def _begin(self, turn: Turn) -> None:
        turn.begin()
        self._active[turn.activity].add(turn)
        if turn.activity is not Activity.ORDINARY:
            self._writes_go_next = turn.activity.is_trial

    def _fits(self, activity: Activity) -> bool:
        """Return whether an activity may begin beside all that has begun."""
        for other in _EXCLUDES[activity]:
            turns = self._active[other]
            if turns and ({activity, other} != _EXCLUDE_BRIEFLY or _any_is_recent(turns)):
                return False
        return True


def _any_is_recent(turns: set[Turn]) -> bool:
    since = time.monotonic() - _BRIEF_SECONDS
    return any(turn.working_since > since for turn in turns)
