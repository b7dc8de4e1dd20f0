"""The closed set of things that an executor can be told to do."""

from dataclasses import dataclass
from typing import Literal

from runkeel.core.calls import Call
from runkeel.core.entries import Entry, RunStopping, RunWaiting
from runkeel.core.run import Run
from runkeel.core.times import SECOND

# A shorter wait is slept through; for a longer one the run gives up its slot.
LONG_WAIT = 2 * SECOND


@dataclass(slots=True)
class Note:
    """Add to the journal, with the next commit."""

    entries: list[Entry]


@dataclass(slots=True)
class Commit:
    """Add to the journal now, provided that no signal is unread."""

    entries: list[Entry]


@dataclass(slots=True)
class Sleep:
    until: int


@dataclass(slots=True)
class StartRun:
    """Read the session, if the run has one."""


@dataclass(slots=True)
class OpenState:
    """Read the stored state under today's schema."""


@dataclass(slots=True)
class CheckContent:
    stage: Literal["input", "output"]


@dataclass(slots=True)
class CallModel:
    summarise_before: int | None = None


@dataclass(slots=True)
class ValidateCall:
    """Validate the arguments, and run the tool's `check`, `key` and `when`."""

    call: Call


@dataclass(slots=True)
class RunReads:
    calls: list[Call]


@dataclass(slots=True)
class RunTool:
    call: Call


@dataclass(slots=True)
class Reconcile:
    call: Call


Action = (
    Note
    | Commit
    | Sleep
    | StartRun
    | OpenState
    | CheckContent
    | CallModel
    | ValidateCall
    | RunReads
    | RunTool
    | Reconcile
)


def stop_run(code: str, message: str, *, retryable: bool = False) -> Note:
    return Note([RunStopping(code=code, message=message, retryable=retryable)])


def wait_for(run: Run, reason: str, *times: int | None) -> Sleep | Commit:
    """Wait for a signal, the first of `times`, or the run's deadline."""
    deadline = None if run.stop else run.request.get("deadline")
    until = min((time for time in (*times, deadline) if time is not None), default=None)
    if reason == "backoff" and until is not None and until - run.at <= LONG_WAIT:
        return Sleep(until)
    return Commit([RunWaiting(reason=reason, until=until)])
