"""Entries about a run as a whole: its request, its start, its pauses and its end."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from runkeel.core.entries.base import Entry, stored_as
from runkeel.core.jsontext import Json
from runkeel.core.request import LimitOverrides, Parent, RunRequest
from runkeel.core.typed_json import stored_name

CANCELLING_CODES = ("cancelled", "interrupted")


class EarlierTurn(NamedTuple):
    """A pointer to a run whose messages are part of a session's history."""

    row: int
    messages_end: int  # The index, in the whole session, that follows its last message.


class History(NamedTuple):
    """A session's history at one moment. Each of its turns points at the one before."""

    last_turn: int  # A row.
    start: int  # Turns whose messages all come before this index are summarised, or gone.
    end: int  # The index of the next message.


@dataclass(frozen=True, kw_only=True)
class PlanItem:
    """One item of the plan that a model wrote."""

    title: str
    status: Literal["open", "done", "failed"]
    judgement: str | None = None


@stored_as("requested")
class RunRequested(Entry):
    """The request, which is the first entry of every journal."""

    added_fields: ClassVar[Mapping[str, int]] = {
        "root_digest": 2,
        "requested_by": 2,
        "priority": 2,
        "batch": 2,
        "stream": 2,
        "on_busy": 2,
        "joins_later": 2,
        "agent_version": 2,
        "what_if_of": 2,
    }

    request: RunRequest
    parent: Parent | None = None
    awaits_turn: bool = False  # Whether an earlier run of its session was still open.
    joins_later: bool = False  # It takes its place in its session only at its `not_before`.
    traceparent: str | None = None
    root_digest: str | None = None  # In a child: the digest of its root's request.
    what_if_of: str | None = None  # In a what-if and in its children: the id of the original.
    # The fields of the `run` command that came after `RunRequest` was released.
    requested_by: str | None = None
    priority: int = 0
    batch: str | None = None
    stream: bool = False
    on_busy: str | None = None
    agent_version: str | None = None

    @property
    def newer_fields(self) -> Json:
        """Those of the command's fields that were given, and that `request` cannot hold."""
        fields = {
            "requested_by": self.requested_by,
            "priority": self.priority,
            "batch": self.batch,
            "stream": self.stream,
            "on_busy": self.on_busy,
            "agent_version": self.agent_version,
        }
        return {name: value for name, value in fields.items() if value}

    @cached_property
    def callers_digest(self) -> str | None:
        """The digest of the request that a caller sent. A child that 0.1.0 began has none."""
        return self.root_digest if self.parent else self.request.digest(self.newer_fields)


@stored_as("retried")
class RunRetried(Entry):
    """A failed run goes on under a new id. This entry follows a copy of its journal."""

    run_id: str
    limits: LimitOverrides | None = None
    # The verdicts on the failed run's unknown outcomes, by the public id of each call.
    resolved: dict[str, str] | None = None
    awaits_turn: bool = False
    by: str | None = None
    command_id: str | None = None
    results: dict[str, str] | None = None  # The results that came with those verdicts.

    added_fields: ClassVar = {"results": 2}


@stored_as("whatif", added_in=2)
class WhatIfBegan(RunRetried):
    """A dry run goes on from here. This entry follows a copy of the start of another's journal."""

    agent_version: str | None = None  # Of the agent that has the conversation.
    # Those of the agents that the original was handed over to later, so that only one differs.
    later_versions: dict[str, str | None] | None = None


@stored_as("resumed")
class RunResumed(Entry):
    """A worker goes on with the run. The time since the last entry was not working time."""

    reason: Literal["claim", "takeover", "delay"]
    worker: str | None = None


@stored_as("woke")
class TimePassed(Entry):
    """Time has passed, as in a short sleep. The core has no clock, and learns it from entries."""


@stored_as("joined", added_in=2)
class SessionJoined(Entry):
    """The run's `not_before` has come, and it goes behind the turns that its session has now."""


@stored_as("turncame")
class TurnCame(Entry):
    """The earlier runs of the run's session have ended."""


@stored_as("takenup", added_in=2)
class EarlierInputChecked(Entry):
    """The verdict on the input of an earlier turn that ended before any model had answered it."""

    row: int
    passed: bool  # If so it joins the session's history, and otherwise it is dropped.


@stored_as("started")
class RunStarted(Entry):
    """The run starts, from the history and the state that its session has."""

    added_fields: ClassVar = {"session_versions": 2, "earlier": 2}

    definition: str  # A hash of the agent's definition.
    earlier: History | None = None
    # Turns that follow those: the inputs that a dry run took up. Release 0.1.0 listed all here.
    listed_turns: Annotated[list[EarlierTurn] | None, stored_name("history")] = None
    state: Json | None = None
    state_schema: Annotated[str | None, stored_name("shape")] = None  # A hash of the schema.
    session_versions: dict[str, str | None] | None = None  # By agent: what earlier turns had.

    @property
    def last_turn(self) -> int | None:
        """The row of the turn that the run follows."""
        if self.listed_turns:
            return self.listed_turns[-1].row
        return self.earlier.last_turn if self.earlier else None

    @property
    def first_index(self) -> int:
        """The index, in the whole session, of the run's input."""
        if self.listed_turns:
            return self.listed_turns[-1].messages_end
        return self.earlier.end if self.earlier else 0


@stored_as("stateopened")
class StateOpened(Entry):
    """The stored state was read under the agent's schema of today, or replaced as a whole."""

    state: Json
    state_schema: Annotated[str, stored_name("shape")]


@stored_as("checked")
class ContentChecked(Entry):
    """The verdict on the input or on an answer, by the guardrails and the output's type."""

    added_fields: ClassVar = {"is_null": 2}

    stage: Literal["input", "output"]
    verdict: Literal["pass", "repair", "block"]
    code: str = "guardrail"
    message: str = ""
    output: Any = None  # The typed output, if it passed.
    is_null: bool = False  # The typed output is None, which its type allows.


@stored_as("planned")
class PlanChanged(Entry):
    """The model wrote its plan, rewrote it, or judged one of its items."""

    items: list[PlanItem]
    replan: bool = False


@stored_as("handedover")
class HandedOver(Entry):
    """Another agent takes the conversation over, within the limits of those before it."""

    agent: str
    limits: LimitOverrides
    agent_version: str | None = None

    added_fields: ClassVar = {"agent_version": 2}


@stored_as("reported")
class StepReported(Entry):
    """A step is over, and its `step.finished` event is published."""


@stored_as("parked")
class RunWaiting(Entry):
    """The run gives up its slot until a signal comes, or until a time."""

    reason: str  # After a colon it may say which one of its kind the run waits for.
    until: int | None = None

    FOR_A_PAUSE: ClassVar = "pause"

    @property
    def is_for_a_pause(self) -> bool:
        return self.reason.partition(":")[0] == self.FOR_A_PAUSE


@stored_as("stopped")
class RunStopping(Entry):
    """The run is to fail or be cancelled, once each of its open calls has a result."""

    code: str
    message: str
    retryable: bool = False
    command_id: str | None = None  # Of the `cancel`, if that is the cause.
    interrupted_by: str | None = None  # The id of the later turn, if that is the cause.

    added_fields: ClassVar = {"interrupted_by": 2}

    @property
    def status(self) -> Literal["failed", "cancelled"]:
        """The status that the run will end with."""
        return "cancelled" if self.code in CANCELLING_CODES else "failed"


@stored_as("finished")
class RunEnded(Entry):
    """The run is over, and its `run.finished` event is published."""

    status: Literal["completed", "failed", "cancelled"]
