"""The journal's entries. A released entry only ever gains fields that have defaults."""

import json
from collections.abc import Iterable
from dataclasses import MISSING, dataclass, fields
from typing import Any, ClassVar, Literal, dataclass_transform

from runkeel.core.jsontext import Json, dumps

JOURNAL_VERSION = 1

WaitKind = Literal["approval", "question", "unknown"]
Outcome = Literal[
    "done",
    "failed",  # It ran, or tried to, and nothing happened.
    "unknown",
    "reused",  # Its business key already had a result.
    "simulated",
    "invalid",  # Refused before it ran: no such tool, bad arguments, or its check.
    "rejected",
    "expired",
    "interrupted",
    "skipped",  # The run ended first.
]

_KINDS: dict[str, type["Entry"]] = {}


@dataclass_transform(kw_only_default=True)
class _Recorded:
    kind: ClassVar[str]
    defaults: ClassVar[Json]

    def __init_subclass__(cls, kind: str) -> None:
        dataclass(kw_only=True)(cls)
        cls.kind = kind
        cls.defaults = {f.name: f.default for f in fields(cls)}  # type: ignore[arg-type]
        _KINDS[cls.kind] = cls  # type: ignore[assignment]


class Entry(_Recorded, kind="entry"):
    at: int = 0  # Rises strictly within a journal.


# The run


class RunRequested(Entry, kind="requested"):
    request: Json  # The `run` command, with times in microseconds.
    parent: Json | None = None  # Of a child: `id`, `run_id`, `call`, `root`, `root_run_id`
    awaits_turn: bool = False
    traceparent: str | None = None


class RunRetried(Entry, kind="retried"):
    """Follows a copy of a failed run's journal."""

    run_id: str
    limits: Json | None = None
    resolved: dict[str, str] | None = None  # The verdicts on its unknown outcomes, by call id.
    awaits_turn: bool = False
    by: str | None = None
    command_id: str | None = None


class RunResumed(Entry, kind="resumed"):
    """The time since the last entry was not working time."""

    reason: Literal["claim", "takeover", "delay"]
    worker: str | None = None


class TimePassed(Entry, kind="woke"):
    """Time has passed."""


class TurnCame(Entry, kind="turncame"):
    """The session's earlier runs have ended."""


class RunStarted(Entry, kind="started"):
    definition: str
    history: list[list[int]] | None = None  # The session's earlier turns: [run, end of messages]
    state: Json | None = None
    shape: str | None = None


class StateOpened(Entry, kind="stateopened"):
    state: Json
    shape: str


class ContentChecked(Entry, kind="checked"):
    stage: Literal["input", "output"]
    verdict: Literal["pass", "repair", "block"]
    code: str = "guardrail"
    message: str = ""
    output: Any = None  # The typed output, if it passed.


class PlanChanged(Entry, kind="planned"):
    items: list[Json]  # Each has `title`, `status` and, once judged, `judgement`.
    replan: bool = False


class HandedOver(Entry, kind="handedover"):
    agent: str
    limits: Json


class StepReported(Entry, kind="reported"):
    """A step's progress event."""


class RunWaiting(Entry, kind="parked"):
    reason: str
    until: int | None = None


class RunStopping(Entry, kind="stopped"):
    """The run is to end, once its open calls are closed."""

    code: str
    message: str
    retryable: bool = False
    command_id: str | None = None  # Of a `cancel`.


class RunEnded(Entry, kind="finished"):
    status: Literal["completed", "failed", "cancelled"]


# Model calls


class ModelCallReserved(Entry, kind="reserved"):
    """A model call is about to be paid for. This is what it costs if no answer says otherwise."""

    model: str
    input_tokens: int
    output_tokens: int
    cost: int | None = None
    period: str | None = None  # The tenant's budget that holds the reservation.
    lowered_by: str | None = None  # The limit that lowered the output cap.
    summarises: int | None = None  # Set if the call summarises the messages before this index.
    size: int = 0
    shape: int = 0
    retry: str | None = None


class ModelCallEnded(Entry, kind="charged"):
    model: str
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost: int | None = 0  # Nano-dollars; None for a model with no price.
    estimated: bool = False


class ModelReplied(ModelCallEnded, kind="replied"):
    text: str = ""
    calls: list[list[Any]] | None = None  # [id on the wire, tool, arguments as text, effect]
    ending: Literal["stop", "length", "refusal"] = "stop"
    extra: Json | None = None  # The rest of the provider's reply, which goes back unchanged.
    hosted: dict[str, int] | None = None  # Calls to the provider's own tools, by tool.


class ModelCallFailed(ModelCallEnded, kind="modelfailed"):
    reason: str
    message: str = ""
    retry_at: int = 0


class ModelFellBack(Entry, kind="fellback"):
    """Later calls go to the next model."""


class OldResultsCleared(Entry, kind="cleared"):
    """Tool results before this index are left out of later prompts."""

    before: int


# Tool calls


class ToolValidated(Entry, kind="vetted"):
    call: str
    arguments: Json
    fingerprint: str
    key: str | None = None
    gated: bool = False


class WaitOpened(Entry, kind="asked"):
    call: str
    wait: str
    topic: WaitKind
    details: Json
    expires_at: int | None = None


class DecisionReceived(Entry, kind="proposed"):
    """A `decide`, `answer` or `resolve`. It travels as a signal, and is judged, not journalled."""

    command: str
    wait: str
    body: Json


class WaitSettled(Entry, kind="settled"):
    call: str
    wait: str
    verdict: str
    by: str | None = None
    comment: str | None = None
    arguments: Json | None = None  # An edit.
    key: str | None = None  # The business key of the edit.
    digest: str | None = None  # Tells a repeated command from a different one.
    command_id: str | None = None
    signature: str | None = None


class DecisionRefused(Entry, kind="refused"):
    command: str
    ids: Json
    code: str
    message: str


class ToolStarted(Entry, kind="began"):
    call: str
    effect: str
    retry: str | None = None


class ToolAttemptFailed(Entry, kind="stumbled"):
    """An attempt ended with no result."""

    call: str
    reason: Literal["retryable", "timeout", "exception", "cut_off"]
    message: str = ""
    retry_at: int = 0


class ToolReconciled(Entry, kind="reconciled"):
    call: str
    retry: bool = False  # The attempt is known never to take effect.


class ChildStarted(Entry, kind="spawned"):
    call: str
    request: Json


class ChildCancelRequested(Entry, kind="recalled"):
    call: str


class ChildFinished(Entry, kind="returned"):
    call: str
    usage: Json
    effects: list[Json]
    worked: int = 0


class ToolFinished(Entry, kind="resulted"):
    call: str
    outcome: Outcome
    content: str
    state: Json | None = None  # The fields that the call changed.
    seconds: float | None = None


def encode_page(entries: Iterable[Entry]) -> str:
    return dumps([entry_as_json(entry) for entry in entries])


def entry_as_json(entry: Entry) -> Json:
    stored: Json = {"kind": entry.kind}
    for name, value in vars(entry).items():
        default = entry.defaults[name]
        if default is MISSING or value != default:
            stored[name] = value
    return stored


def decode_page(text: str) -> list[Entry]:
    return [_KINDS[stored.pop("kind")](**stored) for stored in json.loads(text)]


def retry_of(entry: Entry) -> tuple[str, str] | None:
    """The kind and reason of the retry that this entry starts, if it starts one."""
    if isinstance(entry, ModelCallReserved) and entry.retry:
        return "model", entry.retry
    if isinstance(entry, ToolStarted) and entry.retry:
        return "tool", entry.retry
    if isinstance(entry, ContentChecked) and entry.verdict == "repair":
        return "output", entry.code
    return None
