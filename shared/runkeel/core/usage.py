"""What a run has spent, and which effects it has had."""

from dataclasses import dataclass

from runkeel.core.jsontext import Json


@dataclass(slots=True)
class Usage:
    """A run's totals. Tokens and cost include those of its children, and the counts do not."""

    steps: int = 0
    tool_calls: int = 0
    retries: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0
    output_tokens: int = 0
    cost: int | None = 0  # In nano-dollars. None once a model with no price has been called.
    priced: int = 0  # The part of the cost that is known, which is what a cap goes by.
    estimated: bool = False

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def add_spending(self, spent: "Usage") -> None:
        """Add the tokens and the cost of a model call or of a child."""
        self.input_tokens += spent.input_tokens
        self.cached_tokens += spent.cached_tokens
        self.output_tokens += spent.output_tokens
        self.cost = None if self.cost is None or spent.cost is None else self.cost + spent.cost
        self.priced += spent.priced
        self.estimated |= spent.estimated


@dataclass(frozen=True, kw_only=True)
class EffectRecord:
    """How a call to a tool that can change something ended."""

    tool: str
    call_id: str  # The id that events and commands know the call by.
    outcome: str
    arguments: Json | None = None  # Only in a dry run, to show what would have been done.
