"""Entries about tool calls, among them the calls that delegate to a child run."""

from typing import ClassVar, Literal

from runkeel.core.entries.base import CallEntry, stored_as
from runkeel.core.jsontext import Json
from runkeel.core.request import RunRequest
from runkeel.core.usage import EffectRecord, Usage

Outcome = Literal[
    "done",
    "failed",  # It ran, or tried to, and nothing happened.
    "unknown",  # It may or may not have had its effect.
    "reused",  # Its business key already had a result.
    "simulated",  # A dry run answered in its place.
    "invalid",  # Refused before it ran: no such tool, bad arguments, or its check.
    "rejected",  # A person said no.
    "expired",  # Nobody decided in time, or the deferred result of a read did not come.
    "interrupted",  # The run ended between two of its attempts.
    "skipped",  # The run ended before its first attempt.
]


@stored_as("vetted")
class ToolValidated(CallEntry):
    """A call's arguments are valid, and have passed the tool's `check`."""

    arguments: Json  # As they are shown. `definitions.arguments` explains their forms.
    fingerprint: str  # Of the tool's definition, to tell whether a deploy has changed it since.
    key: str | None = None  # A hash of the call's business key.
    gated: bool = False  # Whether the call needs approval.
    # JSON Pointers to what the model left out. None if release 0.1.0 wrote this entry.
    defaults: list[str] | None = None

    added_fields: ClassVar = {"defaults": 2}


@stored_as("guarded", added_in=2)
class GuardsPassed(CallEntry):
    """A call's guards let it run, when they were asked just before its first attempt."""

    key: str | None = None  # A hash of the business key that it has under today's code.
    key_failures: int = 0  # How many earlier calls with that key failed for certain.
    # What is stored with the key, if it is not simply the hash of the arguments' JSON.
    arguments_hash: str | None = None


@stored_as("heldback", added_in=2)
class ToolCallDelayed(CallEntry):
    """A call's next attempt has to wait, and its run takes no slot meanwhile."""

    # The time that the tool itself asked for. With None the call is in its tool's line, because
    # its `rate` or `max_concurrency` has no room.
    until: int | None = None


@stored_as("began")
class ToolStarted(CallEntry):
    """An attempt is about to begin. For a tool with an effect, this is committed first."""

    effect: str
    retry: str | None = None  # Why there is another attempt, if this is not the first.


@stored_as("unbegun", added_in=2)
class ToolStartWithdrawn(CallEntry):
    """A pause came between an attempt's commit and its tool, which never ran. It does not count."""


@stored_as("stumbled")
class ToolAttemptFailed(CallEntry):
    """An attempt ended with no result."""

    reason: Literal["retryable", "timeout", "exception", "cut_off"]
    message: str = ""
    retry_at: int = 0
    fatal: str | None = None  # As in `ToolFinished`, if an earlier attempt may have had its effect.

    added_fields: ClassVar = {"fatal": 2}


@stored_as("reconciled")
class ToolReconciled(CallEntry):
    """The tool's `reconcile` hook was asked what became of an attempt."""

    retry: bool = False  # The attempt is known never to take effect.


@stored_as("straggled", added_in=2)
class LateAttemptEnded(CallEntry):
    """An attempt that had timed out came to an end after all. Its result follows."""

    attempt: int
    state_basis: str | None = None  # What its change to the state assumes: see `core.late_state`.
    sleeps_until: int | None = None  # If it returned `Sleep`.


@stored_as("resulted")
class ToolFinished(CallEntry):
    """A call has its one result, which is what the model is told."""

    outcome: Outcome
    content: str
    state: Json | None = None  # The fields of the agent's state that the call changed.
    seconds: float | None = None
    hook_raised: bool = False  # It is invalid through a fault of the tool's, and not the model's.
    fatal: str | None = None  # The text of the `Fatal` for which the run is to stop.
    provisional: bool = False  # A retry of the run takes this back: see `core.fatal`.

    added_fields: ClassVar = {"hook_raised": 2, "fatal": 2, "provisional": 2}

    @property
    def is_hidden_from_first_release(self) -> bool:
        """Whether the result is provisional.

        The `Client` of release 0.1.0 cannot take a result back, and would raise on the call's
        entries in a retry.
        """
        return self.provisional

    @property
    def counts_as_failed(self) -> bool:
        """Whether the call is one of the run's `failed_tool_calls`."""
        return self.outcome == "failed" or self.hook_raised

    @property
    def counts_as_done(self) -> bool:
        """Whether the run goes on as one in which the action has happened."""
        return self.outcome in ("done", "reused", "simulated")


@stored_as("spawned")
class ChildStarted(CallEntry):
    """A call delegates to a child run, which is created in the same commit."""

    request: RunRequest
    agent_version: str | None = None  # Set if the parent's agent lists one particular version.

    added_fields: ClassVar = {"agent_version": 2}


@stored_as("recalled")
class ChildCancelRequested(CallEntry):
    """The run is stopping, and has told a child to stop too."""


@stored_as("returned")
class ChildFinished(CallEntry):
    """A child has ended. The call's `ToolFinished` follows."""

    usage: Usage
    effects: list[EffectRecord]
    worked: int = 0  # The child's working time.
    failed_tool_calls: int = 0  # The child's, with those of its own children.
    has_unlisted_effects: bool = False  # It may have, since it or a run below it was forced to end.

    added_fields: ClassVar = {"failed_tool_calls": 2, "has_unlisted_effects": 2}
