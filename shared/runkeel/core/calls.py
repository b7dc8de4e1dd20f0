"""One tool call, as the journal describes it."""

import json
from dataclasses import dataclass, field

from runkeel.core.entries import (
    ChildCancelRequested,
    ChildStarted,
    Entry,
    Outcome,
    ToolAttemptFailed,
    ToolFinished,
    ToolReconciled,
    ToolStarted,
    ToolValidated,
    WaitOpened,
    WaitSettled,
)
from runkeel.core.jsontext import Json, digest


@dataclass(slots=True)
class Call:
    id: str  # "step.position"
    origin: tuple[str, str]  # The tenant and the run in which the model made it.
    wire_id: str
    tool: str
    text: str  # The arguments as the model wrote them.
    effect: str | None  # None if the agent has no such tool.
    vetted: ToolValidated | None = None
    arguments: Json | None = None  # As they will run: with defaults, and after any edit.
    key: str | None = None
    gated: bool = False  # Once a person was asked, no deploy lets the call run without a yes.
    stale: bool = False  # An earlier call of its reply has changed something since it was vetted.
    approval: WaitSettled | None = None
    wait: WaitOpened | None = None
    approvers: list[str] = field(default_factory=list)
    asks: int = 0
    attempts: int = 0
    failures: int = 0
    in_flight: bool = False
    stumble: ToolAttemptFailed | None = None
    in_doubt: bool = False  # An attempt may have had its effect.
    reconciles: int = 0
    child: ChildStarted | None = None
    spawned_after: int = 0  # The run's working time when the child was started.
    recalled: bool = False
    result: ToolFinished | None = None
    signature: str = field(init=False)  # Equal for two calls that ask for the same thing.

    def __post_init__(self) -> None:
        try:
            self.signature = digest([self.tool, json.loads(self.text)])
        except (ValueError, RecursionError):
            self.signature = digest([self.tool, self.text])

    def name(self, prefix: str, count: int) -> str:
        return f"{prefix}_{digest([*self.origin, self.id, count])[:24]}"

    @property
    def public_id(self) -> str:
        """Names the latest attempt, so that a repeated `resolve` cannot settle the next one."""
        return self.name("call", self.attempts)

    @property
    def holds_key(self) -> bool:
        return self.key is not None and self.attempts > 0

    def idempotency_key(self) -> str:
        if self.key is not None:
            return digest([self.origin[0], self.tool, self.key])[:32]
        return digest([*self.origin, self.id])[:32]

    def resulted(self, outcome: Outcome, content: str) -> ToolFinished:
        return ToolFinished(call=self.id, outcome=outcome, content=content)

    def apply(self, entry: Entry) -> None:
        match entry:
            case ToolFinished():
                self.result, self.in_flight = entry, False
            case ToolValidated():
                self.vetted, self.arguments, self.key = entry, entry.arguments, entry.key
                self.approval, self.gated = None, self.gated or entry.gated
                self.stale = False
            case WaitOpened():
                self.wait = entry
                self.approvers = entry.details.get("approvers", [])
                self.asks += 1
            case WaitSettled():
                self.wait = None
                if entry.verdict == "approve":
                    self.approval = entry
                    if entry.arguments is not None:
                        self.arguments, self.key = entry.arguments, entry.key
                elif entry.verdict == "withdrawn":
                    self.vetted = None
                elif entry.verdict == "retry":
                    self.stumble, self.in_doubt, self.failures = None, False, 0
            case ToolStarted():
                self.effect, self.stumble, self.reconciles = entry.effect, None, 0
                self.in_flight = entry.effect != "read"
                self.attempts += 1
            case ToolAttemptFailed():
                self.stumble, self.in_flight = entry, False
                self.failures += entry.reason != "cut_off"
                if entry.reason != "retryable" and self.effect in ("write", "idempotent"):
                    self.in_doubt = True
            case ToolReconciled():
                self.reconciles += 1
                self.in_doubt = self.in_doubt and not entry.retry
            case ChildStarted():
                self.child = entry
            case ChildCancelRequested():
                self.recalled = True
