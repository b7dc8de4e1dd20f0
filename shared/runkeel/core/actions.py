"""The closed set of things that an executor can be told to do."""

from dataclasses import dataclass
from typing import Literal

from runkeel.core import entries as e
from runkeel.core.calls import Call
from runkeel.core.run import Run

# A shorter wait is slept through; for a longer one the run gives up its slot.
LONG_WAIT = 2 * e.SECOND


@dataclass(slots=True)
class Note:
    """Add to the journal, with the next commit."""

    entries: list[e.Entry]


@dataclass(slots=True)
class Commit:
    """Add to the journal now, provided that no signal is unread."""

    entries: list[e.Entry]


@dataclass(slots=True)
class Sleep:
    until: int


@dataclass(slots=True)
class Start:
    """Read the session, if the run has one."""


@dataclass(slots=True)
class OpenState:
    """Read the stored state under today's schema."""


@dataclass(slots=True)
class Check:
    stage: Literal["input", "output"]


@dataclass(slots=True)
class AskModel:
    summarise_before: int | None = None


@dataclass(slots=True)
class Vet:
    """Validate the arguments, and run the tool's `check`, `key` and `when`."""

    call: Call


@dataclass(slots=True)
class Read:
    calls: list[Call]


@dataclass(slots=True)
class Execute:
    call: Call


@dataclass(slots=True)
class Reconcile:
    call: Call


Action = (
    Note | Commit | Sleep | Start | OpenState | Check | AskModel | Vet | Read | Execute | Reconcile
)


def stop(code: str, message: str, *, retryable: bool = False) -> Note:
    return Note([e.Stopped(code=code, message=message, retryable=retryable)])


def wait(run: Run, reason: str, *times: int | None) -> Sleep | Commit:
    """Wait for a signal, the first of `times`, or the run's deadline."""
    deadline = None if run.stop else run.request.get("deadline")
    until = min((time for time in (*times, deadline) if time is not None), default=None)
    if reason == "backoff" and until is not None and until - run.at <= LONG_WAIT:
        return Sleep(until)
    return Commit([e.Parked(reason=reason, until=until)])
