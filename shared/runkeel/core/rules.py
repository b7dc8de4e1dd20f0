"""All that the next action depends on in an agent's definition, as plain values."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from runkeel.core.limits import Limits
from runkeel.core.money import nanos
from runkeel.core.times import SECOND

# "local" is the effect of runkeel's own tools, which change nothing but the journal.
EFFECTS = ("read", "idempotent", "transactional", "write")


@dataclass(frozen=True, slots=True)
class ToolRule:
    effect: str
    fingerprint: str = ""
    retries: int = 2
    vetted: bool = True  # False only for a read with no hooks, which has nothing to journal.
    hooked: bool = False  # Its `check`, `when` or `key` may depend on what other calls change.
    reconciles: bool = False
    delegates: bool = False


@dataclass(frozen=True, slots=True)
class Rules:
    limits: Limits = field(default_factory=Limits)
    tools: Mapping[str, ToolRule] = field(default_factory=dict)
    model_retries: tuple[int, ...] = (4,)  # The model's, then each fallback's.
    max_repairs: int = 2
    checks_input: bool = False
    checks_output: bool = False
    plans: bool = False
    state_shape: str | None = None
    compact_at: int | None = None

    @property
    def max_cost(self) -> int | None:
        cap = self.limits.max_cost_usd
        return None if cap is None else nanos(str(cap))

    @property
    def max_work(self) -> int | None:
        cap = self.limits.max_seconds
        return int(cap * SECOND) if isinstance(cap, int | float) else None
