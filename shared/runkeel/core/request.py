"""What a run was asked to do, by a caller or by its parent, and what a model asks of a tool."""

from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple, Self

from runkeel.core.jsontext import Json, digest
from runkeel.core.limits import Limits
from runkeel.core.typed_json import stored_name, to_json


@dataclass(frozen=True, kw_only=True)
class LimitOverrides:
    """Limits set by a request, a parent or an earlier agent. Each applies only if it is tighter."""

    max_steps: int | None = None
    max_tool_calls: int | None = None
    max_seconds: int | float | None = None
    max_tokens: int | None = None
    max_cost_usd: str | None = None
    max_repeats: int | None = None
    max_children: int | None = None
    max_depth: int | None = None

    @classmethod
    def of(cls, limits: Limits) -> Self:
        """Return an agent's limits in the form in which they are stored."""
        values = dict(vars(limits))
        if limits.max_cost_usd is not None:
            values["max_cost_usd"] = str(limits.max_cost_usd)
        return cls(**values)

    def updated_with(self, newer: "LimitOverrides") -> Self:
        """Return these overrides, with each one that `newer` sets taking the place of ours."""
        return replace(self, **to_json(newer))


def tighten(limits: Limits, overrides: LimitOverrides | None) -> Limits:
    """Return `limits` with each one lowered to its override, where that is lower."""
    if overrides is None:
        return limits
    lowered: Json = {}
    for name, override in to_json(overrides).items():
        offered = Decimal(override) if isinstance(override, str) else override
        current = getattr(limits, name)
        if current is None or offered < current:
            lowered[name] = offered
    return replace(limits, **lowered)


@dataclass(frozen=True, kw_only=True)
class InputAttachment:
    """An image or a file that goes to the model with the run's input."""

    type: Literal["image", "file"]
    url: str
    filename: str | None = None


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    """A `run` command as the journal keeps it. `RunCommand` says what each field means."""

    tenant: str
    command_id: str | None = None
    run_id: str
    agent: str
    input: Any
    session_id: str | None = None
    attachments: list[InputAttachment] | None = None
    context: Json | None = None
    metadata: Json | None = None
    reply_to: str | None = None
    limits: LimitOverrides | None = None
    dry_run: bool = False
    progress: bool = False
    not_before: int | None = None
    deadline: int | None = None
    data_subject: str | None = None

    def digest(self, newer_fields: Json) -> str:
        """Return a hash that is equal for every sending of one request, with its newer fields."""
        return digest(to_json(replace(self, command_id=None)) | newer_fields)[:32]


@dataclass(frozen=True, kw_only=True)
class Parent:
    """The run and the call that started a child, and the root of their tree.

    A `row` is a run's number in the database, and a `run_id` is its name for callers.
    """

    row: Annotated[int, stored_name("id")]
    run_id: str
    call_id: Annotated[str, stored_name("call")]
    root_row: Annotated[int, stored_name("root")]
    root_run_id: str


class ToolCallSpec(NamedTuple):
    """A tool call as the model asked for it."""

    wire_id: str  # The id that the provider knows the call by.
    tool: str
    arguments_text: str  # As the model wrote them, which may not be valid JSON.
    effect: str | None  # None if the agent has no such tool.
