"""What a run may spend."""

from dataclasses import dataclass, fields, replace
from datetime import timedelta
from decimal import Decimal, InvalidOperation

from runkeel.core.jsontext import Json
from runkeel.errors import DefinitionError

MAX_DOLLARS = 10**9  # Nano-dollars then fit a 64-bit column.
MAX_SECONDS = 10 * 366 * 86400

Duration = float | timedelta
Dollars = Decimal | str | float


def as_seconds(name: str, value: Duration) -> float:
    number = value.total_seconds() if isinstance(value, timedelta) else value
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise DefinitionError(f"{name} must be seconds or a timedelta, not {value!r}")
    if not 0 < number <= MAX_SECONDS:
        raise DefinitionError(f"{name} must be above 0 and at most ten years, not {value!r}")
    return number


def as_dollars(name: str, value: Dollars, *, may_be_zero: bool = False) -> Decimal:
    try:
        amount = Decimal(str(value))
        if 0 < amount <= MAX_DOLLARS or (may_be_zero and amount == 0):
            return amount
    except InvalidOperation:
        pass
    raise DefinitionError(f"{name} must be a positive amount such as '0.05', not {value!r}")


def as_count(name: str, value: int, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise DefinitionError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return value


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Ceilings on one run, each checked before the spending that would pass it.

    Args:
        max_steps: Answered model calls.
        max_tool_calls: Calls that the model may make.
        max_seconds: Working time, which leaves out the queue and waits for people.
        max_tokens: Input and output tokens, those of children included.
        max_cost_usd: Cost, that of children included.
        max_repeats: Times that one call may give one result before a further try is a loop.
        max_children: Children that the run may start.
        max_depth: Generations of children below the run.
    """

    max_steps: int = 10
    max_tool_calls: int | None = None
    max_seconds: Duration | None = None
    max_tokens: int | None = None
    max_cost_usd: Dollars | None = None
    max_repeats: int = 3
    max_children: int = 20
    max_depth: int = 3

    def __post_init__(self) -> None:
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if value is None and field.default is None:
                continue
            if name == "max_seconds":
                value = as_seconds(f"Limits.{name}", value)
            elif name == "max_cost_usd":
                value = as_dollars(f"Limits.{name}", value)
            else:
                as_count(f"Limits.{name}", value, 0 if name == "max_depth" else 1)
            object.__setattr__(self, name, value)


def tighten(limits: Limits, other: Json | None) -> Limits:
    if not other:
        return limits
    lower: Json = {}
    for name, value in other.items():
        mine, theirs = getattr(limits, name), Decimal(value) if isinstance(value, str) else value
        if mine is None or theirs < mine:
            lower[name] = theirs
    return replace(limits, **lower)


def limits_json(limits: Limits) -> Json:
    return {
        name: str(value) if isinstance(value, Decimal) else value
        for name, value in vars(limits).items()
        if value is not None
    }
