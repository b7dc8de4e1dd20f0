"""The wait for another service to send the result of a job that a tool started."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import ConfigDict, StringConstraints, model_validator

from runkeel.core.entries import CallEntry, ToolAttemptFailed, ToolFinished, WaitSettled
from runkeel.core.jsontext import Json, as_text, digest
from runkeel.core.waits.base import CallResult
from runkeel.core.waits.postponed import PostponedResult
from runkeel.core.wire.commands import Command
from runkeel.core.wire.events import WaitEventData
from runkeel.core.wire.fields import IdempotencyKey, Jws, Name


class CompleteCommand(Command):
    """Give a deferred call its result."""

    model_config = ConfigDict(
        json_schema_extra={
            "oneOf": [
                {"required": [name], "properties": {name: {"not": {"type": "null"}}}}
                for name in ("result", "error")
            ]
        }
    )

    name = "complete"
    must_be_signed = True
    signed_by_hash: ClassVar = {"result": "result_hash", "error": "error_hash"}

    idempotency_key: IdempotencyKey
    """The call's `ctx.idempotency_key`."""
    result: Any = None
    """What the model is told: text, or any JSON."""
    error: Annotated[str, StringConstraints(min_length=1)] | None = None
    """In place of `result`, if it is certain that nothing happened."""
    by: Name | None = None
    signature: Jws | None = None

    @model_validator(mode="after")
    def _result_or_error(self) -> Self:
        if (self.result is None) == (self.error is None):
            raise ValueError("give exactly one of result and error")
        return self

    @property
    def content_hash(self) -> str:
        """A hash that is equal for a completion and its repeat, whoever sends them."""
        return digest([self.name, self.result, self.error])[:32]

    @property
    def call_result(self) -> CallResult:
        if self.error is None:
            return CallResult("done", as_text(self.result))
        return CallResult("failed", f"Error: {self.error}")

    def settlement(self, call_id: str, wait_id: str) -> WaitSettled:
        """Return the entry that records this completion as the end of a wait."""
        return WaitSettled(
            call_id=call_id,
            wait_id=wait_id,
            verdict=self.call_result.outcome,
            by=self.by,
            digest=self.content_hash,
            command_id=self.command_id,
            signature=self.signature,
        )


class CallDeferred(WaitEventData):
    """A call waits for a `complete`."""

    event_name = "call.deferred"

    tool: str
    idempotency_key: str
    expires_at: str


class CallSettled(WaitEventData):
    """A deferred call no longer waits for its `complete`."""

    event_name = "call.settled"

    tool: str
    idempotency_key: str
    verdict: Literal["done", "failed", "expired", "abandoned"]
    """After `expired` or `abandoned`, a call with an effect has an unknown outcome."""
    by: str | None = None


@dataclass(frozen=True, kw_only=True)
class DeferredWait(PostponedResult):
    """A call whose tool returned `Deferred`. `core.completions` says how a `complete` ends it."""

    topic = "deferred"
    noun = "deferred result"
    id_field = "idempotency_key"  # The wait's own id is of no use outside, and is not published.
    opened_event = CallDeferred
    settled_event = CallSettled

    tool: str
    idempotency_key: str

    def opened_fields(self) -> Json:
        return {"tool": self.tool, "idempotency_key": self.idempotency_key}

    def settled_fields(self, settled: WaitSettled) -> Json:
        return self.opened_fields()

    def after_expiry(self, call_id: str) -> CallEntry:
        problem = "its result did not come in time"
        if self.has_effect:
            return ToolAttemptFailed(call_id=call_id, reason="timeout", message=problem)
        return ToolFinished(call_id=call_id, outcome="expired", content=f"Error: {problem}.")

    def after_stop(self, call_id: str) -> CallEntry:
        problem = "the run ended before its result came"
        return ToolAttemptFailed(call_id=call_id, reason="cut_off", message=problem)
