"""All that the next action depends on in an agent's definition, as plain values."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from runkeel.core.limits import Limits
from runkeel.core.money import nanos
from runkeel.core.times import SECOND

# The effects that a tool can declare. runkeel's own tools have a fifth, "local": they change
# nothing but the journal.
EFFECTS = ("read", "idempotent", "transactional", "write")


@dataclass(frozen=True, slots=True)
class ToolRule:
    """What the core needs to know of one tool."""

    effect: str
    fingerprint: str = ""  # A hash of its schema, its effect, its approvers and its quorum.
    retries: int = 2
    # False for a tool whose validation leaves nothing to journal, such as a read with no hooks.
    needs_validation: bool = True
    has_guards: bool = False  # It has a `check`, a `key` or an approval.
    reconciles: bool = False
    delegates: bool = False


@dataclass(frozen=True, slots=True)
class ModelRule:
    """What the core needs to know of one model."""

    name: str
    retries: int = 4
    may_act: bool = False  # One of its hosted tools can change something.
    context_window: int | None = None
    hosted_tools: tuple[str, ...] = ()  # Their types.


@dataclass(frozen=True, slots=True)
class Rules:
    """What the core needs to know of an agent."""

    limits: Limits = field(default_factory=Limits)
    tools: Mapping[str, ToolRule] = field(default_factory=dict)
    models: tuple[ModelRule, ...] = (ModelRule(name=""),)  # The model, then its fallbacks.
    patience: int | None = None  # How long to wait for models that are down, in microseconds.
    writes_instructions: bool = False  # Its instructions are a function.
    max_repairs: int = 2
    checks_input: bool = False
    checks_output: bool = False
    plans: bool = False
    state_schema: str | None = None  # A hash of the schema of its state.
    compact_at: int | None = None  # The size of prompt, in tokens, at which history is compacted.
    preamble_size: int = 0  # The characters that instructions and schemas add to every prompt.

    def model_at(self, index: int) -> ModelRule:
        """Return the rule of the model that a run has come to, where 0 is the agent's own.

        A deploy may have left the agent with fewer fallbacks than the run has already used.
        """
        return self.models[min(index, len(self.models) - 1)]

    @property
    def max_cost(self) -> int | None:
        """The limit on cost, in nano-dollars."""
        cap = self.limits.max_cost_usd
        return None if cap is None else nanos(str(cap))

    @property
    def max_work(self) -> int | None:
        """The limit on working time, in microseconds."""
        cap = self.limits.max_seconds
        return int(cap * SECOND) if isinstance(cap, int | float) else None
