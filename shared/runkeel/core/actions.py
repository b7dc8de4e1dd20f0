"""The closed set of things that `next_action` can tell an executor to do."""

from dataclasses import dataclass
from typing import Literal

from runkeel.core.calls import Call
from runkeel.core.entries import Entry, RunStopping, RunWaiting
from runkeel.core.run import Run
from runkeel.core.times import SECOND

# A shorter back-off is slept through. For a longer one the run gives up its slot.
LONG_WAIT = 2 * SECOND


@dataclass(slots=True)
class Note:
    """Add entries to the run now, and store them with whatever is committed next."""

    entries: list[Entry]


@dataclass(slots=True)
class Commit:
    """Store entries now. If a signal is unread they are dropped, and the signal is read first."""

    entries: list[Entry]


@dataclass(slots=True)
class Sleep:
    """Keep the slot, and go on at this time."""

    until: int


@dataclass(slots=True)
class StartRun:
    """Start the run, with the history and the state of its session if it has one."""


@dataclass(slots=True)
class OpenState:
    """Read the stored state under the schema that the agent has today."""


@dataclass(slots=True)
class CheckContent:
    """Put the input or the answer before the guardrails, and parse a typed answer."""

    stage: Literal["input", "output"]


@dataclass(slots=True)
class WriteInstructions:
    """Ask the agent's function for the instructions of this run."""


@dataclass(slots=True)
class CallModel:
    """Ask the model for the next step, or for a summary of the messages before an index."""

    summarise_before: int | None = None


@dataclass(slots=True)
class ValidateCall:
    """Validate a call's arguments, and run the tool's `check`, `key` and `when`."""

    call: Call


@dataclass(slots=True)
class AskGuards:
    """Run `available`, `check`, `key` and `when` again, for a call that is about to begin."""

    call: Call


@dataclass(slots=True)
class RecordLateEffect:
    """Let a tool's `on_done` change the state, for a call that was resolved after its run ended."""

    wait_id: str


@dataclass(slots=True)
class RunReads:
    """Run these calls to `read` tools side by side."""

    calls: list[Call]


@dataclass(slots=True)
class RunTool:
    """Run one call to a tool that is not a `read`."""

    call: Call


@dataclass(slots=True)
class Reconcile:
    """Ask the tool's `reconcile` hook what became of a call whose outcome is unknown."""

    call: Call


Action = (
    Note
    | Commit
    | Sleep
    | StartRun
    | OpenState
    | CheckContent
    | WriteInstructions
    | CallModel
    | ValidateCall
    | AskGuards
    | RecordLateEffect
    | RunReads
    | RunTool
    | Reconcile
)


def stop_run(code: str, message: str, *, retryable: bool = False) -> Note:
    """Return the action that makes a run fail with this code."""
    return Note([RunStopping(code=code, message=message, retryable=retryable)])


def wait_for(run: Run, reason: str, *times: int | None) -> Sleep | Commit:
    """Return the action that waits for a signal, the first of `times`, or the run's deadline."""
    waiting = waiting_entry(run, reason, *times)
    until = waiting.until
    if reason == "backoff" and until is not None and until - run.times.now <= LONG_WAIT:
        return Sleep(until)
    return Commit([waiting])


def waiting_entry(run: Run, reason: str, *times: int | None) -> RunWaiting:
    """Return the entry that gives up the slot until the first of `times` or the run's deadline."""
    deadline = None if run.ending.stop else run.request.deadline
    until = min((time for time in (*times, deadline) if time is not None), default=None)
    return RunWaiting(reason=reason, until=until)
