"""The limits on what a run may spend, and the checks of a duration and of an amount of money."""

from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal, InvalidOperation
from typing import Annotated

from runkeel.errors import DefinitionError
from runkeel.field_checks import check_fields, whole_number

MAX_DOLLARS = 10**9  # Nano-dollars then fit a 64-bit column.
MAX_SECONDS = 10 * 366 * 86400

Duration = float | timedelta
Dollars = Decimal | str | float


def as_seconds(name: str, value: Duration) -> float:
    """Return a declared duration in seconds, or raise `DefinitionError` about `name`."""
    number = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise DefinitionError(f"{name} must be seconds or a timedelta, not {value!r}")
    if not 0 < number <= MAX_SECONDS:
        raise DefinitionError(f"{name} must be above 0 and at most ten years, not {value!r}")
    return number


def as_dollars(name: str, value: Dollars, *, may_be_zero: bool = False) -> Decimal:
    """Return a declared amount as a `Decimal`, or raise `DefinitionError` about `name`."""
    try:
        amount = Decimal(str(value))
        if 0 < amount <= MAX_DOLLARS or (may_be_zero and amount == 0):
            return amount
    except InvalidOperation:
        pass
    raise DefinitionError(f"{name} must be a positive amount such as '0.05', not {value!r}")


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Ceilings on one run, each checked before the spending that would pass it.

    Args:
        max_steps: Answered model calls.
        max_tool_calls: Calls that the model may make.
        max_seconds: Working time, which leaves out the queue and all waits.
        max_tokens: Input and output tokens, those of children included.
        max_cost_usd: Cost, that of children included.
        max_repeats: How often the same call may give the same result before it counts as a loop.
        max_children: Children that the run may start.
        max_depth: Generations of children below the run.
    """

    max_steps: Annotated[int, whole_number()] = 10
    max_tool_calls: Annotated[int | None, whole_number(or_none=True)] = None
    max_seconds: Duration | None = None
    max_tokens: Annotated[int | None, whole_number(or_none=True)] = None
    max_cost_usd: Dollars | None = None
    max_repeats: Annotated[int, whole_number()] = 3
    max_children: Annotated[int, whole_number()] = 20
    max_depth: Annotated[int, whole_number(at_least=0)] = 3

    def __post_init__(self) -> None:
        check_fields(self, Limits, "Limits.")
        # Each is kept in one form, so that two limits can be compared.
        if self.max_seconds is not None:
            seconds = as_seconds("Limits.max_seconds", self.max_seconds)
            object.__setattr__(self, "max_seconds", seconds)
        if self.max_cost_usd is not None:
            cost = as_dollars("Limits.max_cost_usd", self.max_cost_usd)
            object.__setattr__(self, "max_cost_usd", cost)
