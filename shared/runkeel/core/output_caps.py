"""How long a reply may be, before money is considered.

A model with no `max_output_tokens` needs an output cap only so that a budget can be kept. Such a
cap is our guess, so it must not decide the outcome: it goes up when it cuts a reply short, and down
when the server refuses it.
"""

from dataclasses import dataclass

from runkeel.core.entries import ModelCallEnded, ModelCallFailed
from runkeel.core.money import MIN_OUTPUT_TOKENS

# The reasons of two failed calls that are made again at once, with another cap, using no retry.
CAP_TOO_LOW = "cap_too_low"
CAP_TOO_HIGH = "cap_too_high"

# The first cap under a budget, for a model whose definition sets none.
DEFAULT_CAP = 4096
# A reasoning model's cap includes its reasoning, for which OpenAI advises this much room.
REASONING_CAP = 25_000
_HIGHEST_CAP = 100_000
_GROWTH_AFTER_CUT = 4

# Digits, code and JSON take more tokens than prose does, at about four bytes each.
CAUTIOUS_BYTES_PER_TOKEN = 3
# Compaction keeps a quarter of the window free by its estimate. Half of that is always asked for.
_LEAST_PART_OF_WINDOW = 8


@dataclass(slots=True)
class CapHistory:
    """What a run has learned about the room that its current model needs, and allows."""

    longest_reply: int = 0  # In tokens.
    highest_cut: int = 0  # The highest cap that has cut a reply short.
    lowest_refused: int | None = None  # The lowest cap that the server has refused.
    just_cut: bool = False  # A reply was cut short, and none has come since.

    def record(self, ended: ModelCallEnded) -> None:
        if not isinstance(ended, ModelCallFailed):
            self.just_cut = False
            if not ended.estimated:
                self.longest_reply = max(self.longest_reply, ended.output_tokens)
        elif ended.reason == CAP_TOO_LOW:
            self.just_cut = True
            self.highest_cut = max(self.highest_cut, ended.output_cap)
        elif ended.reason == CAP_TOO_HIGH:
            self.lowest_refused = ended.output_cap


@dataclass(frozen=True, slots=True)
class OutputLimits:
    """What a model's definition says about the length of its replies."""

    stated_cap: int | None = None
    context_window: int | None = None
    reasons: bool = False

    @property
    def safe_cap(self) -> int | None:
        """The cap up to which a refusal is not the cap's fault, or None if no refusal is."""
        if self.context_window is None:
            return None if self.stated_cap else DEFAULT_CAP
        least = max(self.context_window // _LEAST_PART_OF_WINDOW, MIN_OUTPUT_TOKENS)
        return min(least, DEFAULT_CAP)

    def wanted(self, history: CapHistory, prompt_tokens: int) -> int:
        """Return the cap that a call would have if money were no object."""
        cap = self.stated_cap
        if cap is None:
            first = REASONING_CAP if self.reasons else DEFAULT_CAP
            cap = min(max(first, history.highest_cut * _GROWTH_AFTER_CUT), _HIGHEST_CAP)
        if window := self.context_window:
            cap = min(cap, max(window - prompt_tokens, window // _LEAST_PART_OF_WINDOW))
        if history.lowest_refused and self.safe_cap:
            cap = min(cap, max(history.lowest_refused // 2, self.safe_cap))
        return cap
