"""Tools as their authors declare them: `@tool`, `Tool` and `Approval`."""

import inspect
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Annotated, Any, Literal, Protocol, TypedDict, Unpack, overload, runtime_checkable

from pydantic import Field

from runkeel.core.calls import Call
from runkeel.core.entries import Entry
from runkeel.core.jsontext import Json, digest
from runkeel.core.limits import Duration, as_seconds
from runkeel.core.rules import EFFECTS, Rules, ToolRule
from runkeel.core.run import Run
from runkeel.core.terms import MAX_QUORUM, different_people
from runkeel.core.tool_limits import Rate, ToolLimit
from runkeel.definitions.arguments.base import Arguments
from runkeel.definitions.callables import unwrap
from runkeel.definitions.context import Hook, ToolContext, refuse_async
from runkeel.definitions.declared_values import rereadable, set_fields
from runkeel.definitions.signature import Signature
from runkeel.errors import DefinitionError
from runkeel.field_checks import MustBe, check_fields, whole_number

_TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")

Effect = Literal["read", "idempotent", "transactional", "write"]
OnDone = Callable[[ToolContext, Json, str], Any]
# The body of one of runkeel's own tools, which returns entries for the journal.
Local = Callable[[Run, Call, Rules, Json], list[Entry]]


_NAMES = MustBe("a list of names, or a function of (ctx, args)", accepts=list[str])
_QUORUM = MustBe(
    f"a whole number from 1 to {MAX_QUORUM}, or a function of (ctx, args)",
    accepts=Annotated[int, Field(ge=1, le=MAX_QUORUM)],
    shows_value=True,
)
_FUNCTION = MustBe("a function")


@dataclass(frozen=True, kw_only=True)
class Approval:
    """One or more people must say yes before the call runs.

    Args:
        when: Decides from `(ctx, args)` whether this call needs it. By default every call does.
        approvers: The only names that may decide, or a hook that lists them from `(ctx, args)`.
            By default anyone may.
        quorum: How many different people must say yes, or a hook that counts them from
            `(ctx, args)`. Any no rejects the call.
        summary: Text for the approver, or a hook that writes it from `(ctx, args)`.
        expires_in: How long to wait. An expired call is not run, and the run goes on.
    """

    when: Annotated[Hook | None, MustBe("a function of (ctx, args)")] = None
    approvers: Sequence[str] | Hook = ()
    quorum: int | Hook = 1
    summary: str | Hook | None = None
    expires_in: Duration = timedelta(days=1)

    def __post_init__(self) -> None:
        as_seconds("Approval.expires_in", self.expires_in)
        check_fields(self, Approval, "Approval.")
        if not callable(self.quorum):
            _QUORUM.check("Approval.quorum", self.quorum)
        # An enum of names can be both called and listed. It is meant to be listed.
        if isinstance(self.approvers, Iterable) or not callable(self.approvers):
            self._check_names(self.approvers)

    def _check_names(self, given: Any) -> None:
        names = rereadable(given)
        set_fields(self, approvers=names)
        # One name is not taken for a list of letters.
        is_listed = isinstance(given, Iterable) and not isinstance(given, str)
        _NAMES.check("Approval.approvers", list(names) if is_listed else given)
        if isinstance(given, Iterator) and not names:
            problem = "is an empty or used iterator, which would let anyone decide"
            raise DefinitionError(f"Approval.approvers {problem}")
        people = len(different_people(names))
        if not callable(self.quorum) and 0 < people < self.quorum:
            problem = f"is {self.quorum}, which is more people than approvers names ({people})"
            raise DefinitionError(f"Approval.quorum {problem}")


def relies_on_names(approval: Approval | None) -> bool:
    """Return whether a gate is only as good as the proof of who decides."""
    return approval is not None and (bool(approval.approvers) or approval.quorum != 1)


def _terms_as_hashed(approval: Approval | None) -> list[Any]:
    """Return an approval's part of its tool's fingerprint. A quorum of one adds nothing to it.

    What a function would say cannot be hashed, so it is asked again just before the call runs.
    """
    if approval is None:
        return [None]
    approvers, quorum = approval.approvers, approval.quorum
    hashed: list[Any] = [sorted(approvers) if isinstance(approvers, Iterable) else "a function"]
    if quorum != 1:
        hashed.append("a function" if callable(quorum) else quorum)
    return hashed


class Options(TypedDict, total=False):
    """The keywords of `@tool`, which toolkits take too."""

    name: str
    description: str
    effect: Effect
    approval: Approval | bool | None
    key: Hook | None
    reconcile: Hook | None
    check: Hook | None
    simulate: Hook | None
    on_done: OnDone | None
    timeout: Duration
    retries: int
    available: Callable[[Any], bool] | None
    max_result_chars: int
    rate: str | None
    max_concurrency: int | None


@dataclass(frozen=True, kw_only=True)
class Tool:
    """Something that an agent may call. Make one with `@tool`."""

    name: str
    description: Annotated[str, MustBe("text")]
    schema: Json
    arguments: Arguments = field(repr=False)
    run: Hook = field(repr=False)
    effect: Annotated[Effect, MustBe(f"one of {', '.join(EFFECTS)}")] = "write"
    approval: Annotated[Approval | bool | None, MustBe("True or an Approval")] = None
    key: Annotated[Hook | None, _FUNCTION] = None
    reconcile: Annotated[Hook | None, _FUNCTION] = None
    check: Annotated[Hook | None, _FUNCTION] = None
    simulate: Annotated[Hook | None, _FUNCTION] = None
    on_done: Annotated[OnDone | None, _FUNCTION] = None
    timeout: Duration = 60
    retries: Annotated[int, whole_number(at_least=0)] = 2
    available: Annotated[Callable[[Any], bool] | None, _FUNCTION] = None
    max_result_chars: Annotated[int, whole_number()] = 50_000
    rate: str | None = None
    max_concurrency: Annotated[int | None, whole_number(or_none=True)] = None
    function: Callable[..., Any] | None = field(default=None, repr=False)
    # One of runkeel's own tools, which only adds to the journal. It takes the place of `run`.
    local: Local | None = field(default=None, repr=False)
    delegates: bool = False  # Whether a call starts a child run.

    def __post_init__(self) -> None:
        where = f"tool {self.name!r}"
        if not isinstance(self.name, str) or not _TOOL_NAME.fullmatch(self.name):
            raise DefinitionError(f"{where}: a name is 1 to 64 letters, digits, '_' or '-'")
        check_fields(self, Tool, f"{where}: ")
        as_seconds(f"{where}: timeout", self.timeout)
        if self.rate is not None:
            Rate.parse(f"{where}: rate", self.rate)
        refuse_async(f"{where}: available", self.available)
        if self.effect == "transactional" and not inspect.iscoroutinefunction(self.run):
            raise DefinitionError(f"{where}: a transactional tool must be async")
        if self.effect == "read" and self.key:
            raise DefinitionError(f"{where}: a read has no effect for a key to name")
        if self.effect == "read" and self.on_done:
            raise DefinitionError(f"{where}: a read has no effect for on_done to record")
        if self.reconcile and self.effect in ("read", "transactional"):
            raise DefinitionError(f"{where}: a {self.effect} tool never needs reconcile")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Call the plain function, as a unit test or another tool would."""
        return (self.function or self.run)(*args, **kwargs)

    @cached_property
    def approval_rule(self) -> Approval | None:
        """`approval`, with `True` spelt out and `False` as None."""
        return Approval() if self.approval is True else self.approval or None

    @cached_property
    def seconds(self) -> float:
        """`timeout`, in seconds."""
        return as_seconds("timeout", self.timeout)

    @cached_property
    def limit(self) -> ToolLimit | None:
        """`rate` and `max_concurrency`, if it has either."""
        if self.rate is None and self.max_concurrency is None:
            return None
        rate = Rate.parse("rate", self.rate) if self.rate else None
        return ToolLimit(self.name, rate, self.max_concurrency)

    @cached_property
    def rule(self) -> ToolRule:
        """What the core needs to know of this tool to decide a call's next action."""
        approval = self.approval_rule
        is_plain_read = self.effect == "read" and not approval and not self.check
        terms = _terms_as_hashed(approval)
        return ToolRule(
            effect="local" if self.local else self.effect,
            # A new approval or approver counts as a change, so an earlier call is validated again.
            fingerprint=digest([_without_prose(self.schema), self.effect, *terms])[:16],
            retries=self.retries,
            needs_validation=not (self.local or is_plain_read),
            has_guards=bool(self.check or self.key or approval),
            reconciles=self.reconcile is not None,
            delegates=self.delegates,
        )


@runtime_checkable
class Toolkit(Protocol):
    """Tools that are known only once something has been started or reached."""

    def open(self) -> AbstractAsyncContextManager[Sequence[Tool]]:
        """Start what the tools need, and yield them for as long as the worker runs."""


@overload
def tool(function: Callable[..., Any], /, **options: Unpack[Options]) -> Tool: ...
@overload
def tool(**options: Unpack[Options]) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None, /, **options: Unpack[Options]
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Make a tool of a function. Its schema comes from the type hints and the docstring.

    A method, a `functools.partial` or a callable object will do too.

    Args:
        name: What the model calls it, in place of the function's own name.
        description: What the model is told of it, in place of the docstring's text.
        effect: Whether it is safe to repeat: `read`, `idempotent`, `transactional` or `write`.
        approval: `True` or an `Approval`, if a person must agree first.
        key: Names the business action, which then happens once across all runs.
        reconcile: Looks up what became of a call whose outcome is unknown.
        check: Checks the arguments, before approval and again just before the call runs.
        simulate: Answers in place of the tool in a dry run.
        on_done: Changes `ctx.state` from `(ctx, args, result)` whenever a call counts as done, also
            if that was found out by `reconcile`, a person or a business key.
        timeout: For one attempt. 60 seconds by default.
        retries: Further attempts, where they are safe. 2 by default.
        available: Decides from the agent's state whether the tool is offered.
        max_result_chars: A longer result is cut, with a mark. 50,000 by default.
        rate: The most attempts that begin in any second, minute or hour, such as `"5/s"`,
            `"30/m"` or `"1000/h"`. It holds for all workers, agents and tenants together.
        max_concurrency: The most attempts that run at once, likewise.
    """
    if function is None:
        return lambda function: tool(function, **options)
    if not callable(function):
        raise DefinitionError(f"@tool takes a named function, and options by name: {function!r}")
    try:
        unwrapped = unwrap(function)
    except (TypeError, ValueError) as error:
        kind = type(function).__name__
        raise DefinitionError(f"@tool cannot read the parameters of this {kind}: {error}") from None
    name = options.get("name", unwrapped.name)
    if name is None:
        raise DefinitionError(f"@tool needs name= for a {type(function).__name__} object")
    where = f"tool {name!r}"
    if code := getattr(unwrapped.function, "__code__", None):
        where += f" ({code.co_filename}:{code.co_firstlineno})"
    if unknown := options.keys() - Options.__optional_keys__:
        raise DefinitionError(f"{where}: there is no option {min(unknown)!r}")
    if unwrapped.is_generator:
        raise DefinitionError(f"{where}: a tool returns its result, and cannot yield")
    signature = Signature(unwrapped, where)
    defaults: Options = {"name": name, "description": signature.description}
    return Tool(
        schema=signature.schema,
        arguments=signature,
        run=_as_hook(function, signature, is_async=unwrapped.is_async),
        function=function,
        **(defaults | options),
    )


def _as_hook(function: Callable[..., Any], signature: Signature, *, is_async: bool) -> Hook:
    """Return a tool's function in the form of a hook, async if the function is."""

    def call(ctx: ToolContext, args: Json) -> Any:
        return signature.call(function, ctx, args)

    async def call_async(ctx: ToolContext, args: Json) -> Any:
        return await call(ctx, args)

    return call_async if is_async else call


def _without_prose(schema: Any) -> Any:
    """Return a schema without descriptions, so that rewording a docstring voids no approval."""
    if isinstance(schema, list):
        return [_without_prose(item) for item in schema]
    if isinstance(schema, dict):
        return {
            key: _without_prose(value)
            for key, value in schema.items()
            if not (key in ("description", "title") and isinstance(value, str))
        }
    return schema
