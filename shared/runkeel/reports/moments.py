"""A moment: one line of a run's timeline."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from runkeel.core.jsontext import Json
from runkeel.store.reportable import Reportable

# These names are public, because `runkeel show --json` prints them.
MomentKind = Literal[
    # The run as a whole.
    "request",
    "takeover",
    "retried",
    "what_if",
    "check",
    "instructions",
    "plan",
    "handover",
    "version",
    "waiting",
    "refused",
    "stopped",
    "finished",
    # The model.
    "step",
    "model_failed",
    "fallback",
    "compacted",
    "repriced",
    # One call.
    "call",
    "result",
    "asked",  # A wait for a person was opened.
    "voted",  # A yes that leaves the wait open for more.
    "settled",
    "stumbled",  # An attempt ended with no result.
    "retry",
    "reconciled",
    "late_result",
    "child",
    "returned",  # A child ended.
]

_FIELDS_OF_EVERY_KIND = ("at", "step", "kind", "headline", "text", "seconds", "cost_usd", "trouble")
# In JSON, any other field is left out when it is None, but for these.
_NULLABLE_FIELDS: dict[MomentKind, tuple[str, ...]] = {
    "call": ("arguments", "effect"),
    "result": ("state",),
    "settled": ("by",),
    "retried": ("by",),
}


@dataclass(frozen=True)
class Moment(Reportable):
    """Something that happened in a run, told for a person.

    Every moment has the fields up to `trouble`, so a reader can show one of a kind that it does
    not know. The other fields are None unless the kind has them.
    """

    # `retell` fills in these two, once the entry has been applied.
    at: str = field(default="", kw_only=True)
    step: int = field(default=0, kw_only=True)

    kind: MomentKind
    headline: str
    text: str | None = None
    _: KW_ONLY
    seconds: float | None = None
    cost_usd: str | None = None
    trouble: bool = False

    # Of a model call.
    model: str | None = None
    input_tokens: int | None = None
    cached_tokens: int | None = None
    output_tokens: int | None = None
    estimated: bool | None = None

    # Of a call's result.
    outcome: str | None = None
    state: Json | None = None

    # Of a wait. A retry has `by` too.
    wait_id: str | None = None
    verdict: str | None = None
    by: str | None = None

    arguments: Any = None  # The model's own text, if that is not valid JSON.
    child_run_id: str | None = None
    plan: list[Json] | None = None

    # Of every moment that is about one call. Only the call itself has `effect`.
    call: str | None = None
    tool: str | None = None
    effect: str | None = None

    def as_json(self) -> Json:
        always_given = _FIELDS_OF_EVERY_KIND + _NULLABLE_FIELDS.get(self.kind, ())
        return {
            name: value
            for name, value in super().as_json().items()
            if value is not None or name in always_given
        }
