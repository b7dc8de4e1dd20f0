"""One tool call, as the journal describes it so far."""

import json
from dataclasses import dataclass, field, replace

from runkeel.core.entries import (
    CallEntry,
    ChildCancelRequested,
    ChildStarted,
    GuardsPassed,
    Outcome,
    ToolAttemptFailed,
    ToolCallDelayed,
    ToolFinished,
    ToolReconciled,
    ToolStarted,
    ToolStartWithdrawn,
    ToolValidated,
    VoteCast,
    WaitOpened,
    WaitSettled,
)
from runkeel.core.jsontext import Json, digest
from runkeel.core.request import RunRequest, ToolCallSpec
from runkeel.core.terms import Terms
from runkeel.core.waits import ApprovalWait, PostponedResult, Wait, read_wait


@dataclass(slots=True)
class Clearance:
    """What a call has been cleared to run with, by validation and by an approver."""

    validated: ToolValidated | None = None
    arguments: Json | None = None  # As they are shown: parsed, and after any edit.
    edit: Json | None = None  # The JSON to parse in place of the model's, after an edit.
    is_edited: bool = False  # An edit that release 0.1.0 took has no such JSON.
    key: str | None = None  # A hash of the business key of those arguments.
    key_failures: int = 0  # As in `GuardsPassed`.
    arguments_hash: str | None = None  # As in `GuardsPassed`.
    gated: bool = False  # Once a person was asked, no deploy lets the call run without a yes.
    terms: Terms = field(default_factory=Terms)  # Those of its latest approval.
    approval: WaitSettled | None = None
    retry_allowed_by: list[str] = field(default_factory=list)  # After an unknown outcome.

    @property
    def approved_by(self) -> list[str]:
        return self.approval.yeses if self.approval else []

    def record_validation(self, validated: ToolValidated) -> None:
        self.validated = validated
        self.arguments = validated.arguments
        self.edit = None
        self.is_edited = False
        self.key = validated.key
        self.key_failures = 0
        self.arguments_hash = None
        self.gated = self.gated or validated.gated
        self.approval = None

    def record_guards(self, passed: GuardsPassed) -> None:
        self.key = passed.key
        self.key_failures = passed.key_failures
        self.arguments_hash = passed.arguments_hash

    def record_asking(self, terms: Terms) -> None:
        self.terms = terms
        self.approval = None

    def record_approval(self, approval: WaitSettled) -> None:
        self.approval = approval
        if approval.arguments is not None:
            self.record_edit(approval)
            # An edit ends its approval only if it needs no other yes.
            named = self.terms.approvers if approval.approvers is None else approval.approvers
            self.terms = replace(self.terms, quorum=1, approvers=named)

    def record_edit(self, edit: WaitSettled) -> None:
        self.arguments = edit.arguments
        self.edit = edit.given
        self.is_edited = True
        self.key = edit.key


@dataclass(slots=True)
class Attempts:
    """How the attempts to run a call have gone."""

    count: int = 0
    failures: int = 0  # Those that count against the tool's `retries`. Being cut off does not.
    in_flight: bool = False  # An attempt with an effect has begun, and has not ended.
    last_failure: ToolAttemptFailed | None = None  # Until the next attempt begins.
    in_doubt: bool = False  # An attempt may have had its effect.
    reconciles: int = 0  # How often `reconcile` has been asked about the latest attempt.
    written_off: bool = False  # A person or `reconcile` has said that the latest one did nothing.
    postponed: bool = False  # The latest one returned `Deferred` or `Sleep`.
    in_line: bool = False  # It was refused a place, and its run has not been resumed since.
    has_been_in_line: bool = False
    not_before: int = 0  # What the tool asked for with `Retryable(after=)`.
    before_latest: "Attempts | None" = None  # What to go back to if that one is withdrawn.
    was_withdrawn: bool = False  # The latest start was. If it was a retry, that has been counted.

    def record_delay(self, delay: ToolCallDelayed) -> None:
        if delay.until is None:
            self.in_line = self.has_been_in_line = True
        else:
            self.not_before = delay.until

    def record_start(self, started: ToolStarted) -> None:
        self.before_latest = replace(self, before_latest=None)
        self.was_withdrawn = False
        self.count += 1
        self.in_flight = started.effect != "read"
        self.last_failure = None
        self.reconciles = 0
        self.written_off = False
        self.postponed = False

    def record_postponement(self) -> None:
        """Take an attempt as ended well, although the call has no result yet."""
        self.postponed = True
        self.in_flight = False
        self.in_doubt = False
        self.last_failure = None
        self.reconciles = 0

    def record_failure(self, failure: ToolAttemptFailed, effect: str | None) -> None:
        self.last_failure = failure
        self.in_flight = False
        if failure.reason != "cut_off":
            self.failures += 1
        # A transactional tool is rolled back, and `Retryable` says that nothing happened.
        if failure.reason != "retryable" and effect in ("write", "idempotent"):
            self.in_doubt = True
        if self.postponed and effect == "transactional":  # It was committed with the wait.
            self.in_doubt = True

    def allow_another(self) -> None:
        """Forget the failures, because a person or `reconcile` says that running again is safe."""
        self.last_failure = None
        self.in_doubt = False
        self.written_off = True
        self.failures = 0

    def backing_off_until(self, now: int) -> int | None:
        """Return when the next attempt may begin, if that is still in the future."""
        until = max(self.last_failure.retry_at if self.last_failure else 0, self.not_before)
        return until if now < until else None


@dataclass(frozen=True, slots=True)
class OpenWait:
    """A wait that a call is in now."""

    id: str
    subject: Wait  # What it waits for.
    opened_at: int
    expires_at: int | None
    votes: tuple[VoteCast, ...] = ()  # The yeses so far.

    def has_expired(self, now: int) -> bool:
        return self.expires_at is not None and now >= self.expires_at


@dataclass(slots=True)
class Child:
    """The child run that a call delegates to."""

    request: RunRequest
    started_at: int
    parent_worked: int  # The parent's working time when the child was started.
    told_to_stop: bool = False
    failed_tool_calls: int = 0  # Known once it has ended.


@dataclass(slots=True)
class Call:
    """A tool call that the model made, from its reply to its one result."""

    id: str  # "step.position". Providers leave their own ids empty, or reuse them.
    tenant: str
    run_id: str  # Of the run in which the model made it, which a `retry` does not change.
    spec: ToolCallSpec
    effect: str | None  # As of its latest attempt. None if the agent has no such tool.
    clearance: Clearance = field(default_factory=Clearance)
    attempts: Attempts = field(default_factory=Attempts)
    wait: OpenWait | None = None
    waits_opened: int = 0
    child: Child | None = None
    result: ToolFinished | None = None
    content_hash: str = field(init=False)  # Equal for two calls that ask for the same thing.

    def __post_init__(self) -> None:
        try:
            self.content_hash = digest([self.tool, json.loads(self.spec.arguments_text)])
        except (ValueError, RecursionError):
            self.content_hash = digest([self.tool, self.spec.arguments_text])

    @property
    def tool(self) -> str:
        return self.spec.tool

    @property
    def step(self) -> int:
        return int(self.id.partition(".")[0])

    @property
    def has_effect(self) -> bool:
        return self.effect not in (None, "read", "local")

    @property
    def postponed_by(self) -> PostponedResult | None:
        """The sleep or the deferred result that the call is waiting out, if there is one."""
        subject = self.wait.subject if self.wait else None
        return subject if isinstance(subject, PostponedResult) else None

    def derived_id(self, prefix: str, number: int) -> str:
        """Return an id for a wait or a child of this call, which is the same after a crash."""
        return f"{prefix}_{digest([self.tenant, self.run_id, self.id, number])[:24]}"

    @property
    def public_id(self) -> str:
        """The id of the latest attempt, so that a repeated `resolve` cannot settle the next."""
        return self.derived_id("call", self.attempts.count)

    @property
    def holds_key(self) -> bool:
        """Whether the call has claimed its business key, which its first attempt does."""
        return self.clearance.key is not None and self.attempts.count > 0

    @property
    def counts_as_done(self) -> bool:
        return self.result is not None and self.result.counts_as_done

    def idempotency_key(self) -> str:
        """Return the key by which the tool's target can recognise a repeat of this action."""
        key, failures = self.clearance.key, self.clearance.key_failures
        if key is None:
            return digest([self.tenant, self.run_id, self.id])[:32]
        if failures:  # Under the key of a call that failed, the target would replay the failure.
            return digest([self.tenant, self.tool, key, failures])[:32]
        return digest([self.tenant, self.tool, key])[:32]

    def afresh(self, run_id: str) -> "Call":
        """Return the call as if the model had just made it in another run, with no yes and no key.

        Once a person was asked about it, one is asked again, whatever has been deployed since.
        """
        clearance = Clearance(gated=self.clearance.gated, terms=self.clearance.terms)
        return Call(self.id, self.tenant, run_id, self.spec, self.spec.effect, clearance)

    def finish(self, outcome: Outcome, content: str) -> ToolFinished:
        """Return the entry that gives this call its result."""
        return ToolFinished(call_id=self.id, outcome=outcome, content=content)

    def open_wait(self, subject: Wait, expires_at: int) -> WaitOpened:
        """Return the entry that makes this call wait, under an id that it has not used before."""
        wait_id = self.derived_id(subject.topic, self.waits_opened)
        return subject.opened(self.id, wait_id, expires_at)

    def apply(self, entry: CallEntry, run_worked: int) -> None:
        """Bring the call up to date with an entry. `run_worked` is the run's working time."""
        match entry:
            case ToolFinished():
                self.result = entry
                self.attempts.in_flight = False
            case ToolValidated():
                self.clearance.record_validation(entry)
            case GuardsPassed():
                self.clearance.record_guards(entry)
            case ToolCallDelayed():
                self.attempts.record_delay(entry)
            case ToolStarted():
                self.effect = entry.effect
                self.attempts.record_start(entry)
            case ToolStartWithdrawn():
                assert self.attempts.before_latest is not None
                self.attempts = replace(self.attempts.before_latest, was_withdrawn=True)
            case ToolAttemptFailed():
                self.attempts.record_failure(entry, self.effect)
            case ToolReconciled():
                self.attempts.reconciles += 1
                if entry.retry:
                    self.attempts.in_doubt = False
                    self.attempts.written_off = True
            case WaitOpened():
                subject = read_wait(entry.topic, entry.details)
                self.wait = OpenWait(entry.wait_id, subject, entry.at, entry.expires_at)
                self.waits_opened += 1
                if isinstance(subject, ApprovalWait):
                    self.clearance.record_asking(subject.terms)
                elif self.postponed_by:
                    self.attempts.record_postponement()
            case VoteCast():
                assert self.wait is not None
                self.wait = replace(self.wait, votes=(*self.wait.votes, entry))
            case WaitSettled():
                self._settle_wait(entry)
            case ChildStarted():
                self.child = Child(entry.request, entry.at, run_worked)
            case ChildCancelRequested():
                assert self.child is not None
                self.child.told_to_stop = True

    def _settle_wait(self, settled: WaitSettled) -> None:
        self.wait = None
        match settled.verdict:
            case "approve":
                self.clearance.record_approval(settled)
            case "withdrawn" if settled.replaced_by:
                self.clearance.record_edit(settled)
            case "withdrawn":
                self.clearance.validated = None
            case "retry":
                self.attempts.allow_another()
                self.clearance.retry_allowed_by = settled.yeses
