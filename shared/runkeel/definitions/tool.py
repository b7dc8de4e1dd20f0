"""Tools and their approvals."""

import inspect
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from typing import Any, Literal, Protocol, TypedDict, Unpack, overload, runtime_checkable

from runkeel.core.calls import Call
from runkeel.core.entries import Entry
from runkeel.core.jsontext import Json, digest
from runkeel.core.limits import Duration, as_count, as_seconds
from runkeel.core.rules import EFFECTS, Rules, ToolRule
from runkeel.core.run import Run
from runkeel.definitions.context import Hook, ToolContext, refuse_async
from runkeel.definitions.signature import Signature
from runkeel.errors import DefinitionError

NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")

Effect = Literal["read", "idempotent", "transactional", "write"]
Local = Callable[[Run, Call, Rules, Json], list[Entry]]


@dataclass(frozen=True, kw_only=True)
class Approval:
    """A person must say yes before the call runs.

    Args:
        when: Decides from `(ctx, args)` whether this call needs it. By default every call does.
        approvers: The only names that may decide. By default anyone may.
        summary: Text for the approver, or a hook that writes it from `(ctx, args)`.
        expires_in: How long to wait. An expired call is not run, and the run goes on.
    """

    when: Hook | None = None
    approvers: Sequence[str] = ()
    summary: str | Hook | None = None
    expires_in: Duration = timedelta(days=1)

    def __post_init__(self) -> None:
        as_seconds("Approval.expires_in", self.expires_in)
        if isinstance(self.approvers, str) or not all(isinstance(n, str) for n in self.approvers):
            raise DefinitionError("Approval.approvers must be a list of names")
        if self.when is not None and not callable(self.when):
            raise DefinitionError("Approval.when must be a function of (ctx, args)")


class Options(TypedDict, total=False):
    effect: Effect
    approval: Approval | bool | None
    key: Hook | None
    reconcile: Hook | None
    check: Hook | None
    simulate: Hook | None
    timeout: Duration
    retries: int
    available: Callable[[Any], bool] | None
    max_result_chars: int


class Arguments(Protocol):
    """Both methods raise `ToolError` with what is wrong."""

    def parse(self, given: Json) -> Json:
        """The values that the tool and its hooks are called with."""

    def complete(self, given: Json) -> Json:
        """The JSON that is journalled, shown to approvers, and parsed when the tool runs."""


@dataclass(frozen=True, kw_only=True)
class Tool:
    """Something that an agent may call. Make one with `@tool`."""

    name: str
    description: str
    schema: Json
    arguments: Arguments = field(repr=False)
    run: Hook = field(repr=False)
    effect: Effect = "write"
    approval: Approval | bool | None = None
    key: Hook | None = None
    reconcile: Hook | None = None
    check: Hook | None = None
    simulate: Hook | None = None
    timeout: Duration = 60
    retries: int = 2
    available: Callable[[Any], bool] | None = None
    max_result_chars: int = 50_000
    function: Callable[..., Any] | None = field(default=None, repr=False)
    # One of runkeel's own tools, which only adds to the journal. It takes the place of `run`.
    local: Local | None = field(default=None, repr=False)
    delegates: bool = False

    def __post_init__(self) -> None:
        where = f"tool {self.name!r}"
        if not NAME.fullmatch(self.name):
            raise DefinitionError(f"{where}: a name is 1 to 64 letters, digits, '_' or '-'")
        if self.effect not in EFFECTS:
            raise DefinitionError(f"{where}: effect must be one of {', '.join(EFFECTS)}")
        if not isinstance(self.approval, Approval | bool | None):
            raise DefinitionError(f"{where}: approval must be True or an Approval")
        for hook in ("key", "reconcile", "check", "simulate", "available"):
            if getattr(self, hook) is not None and not callable(getattr(self, hook)):
                raise DefinitionError(f"{where}: {hook} must be a function")
        refuse_async(f"{where}: available", self.available)
        if self.effect == "transactional" and not inspect.iscoroutinefunction(self.run):
            raise DefinitionError(f"{where}: a transactional tool must be async")
        if self.effect == "read" and self.key:
            raise DefinitionError(f"{where}: a read has no effect for a key to name")
        if self.reconcile and self.effect in ("read", "transactional"):
            raise DefinitionError(f"{where}: a {self.effect} tool never needs reconcile")
        as_seconds(f"{where}: timeout", self.timeout)
        as_count(f"{where}: retries", self.retries, 0)
        as_count(f"{where}: max_result_chars", self.max_result_chars)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Call the plain function, as a unit test or another tool would."""
        return (self.function or self.run)(*args, **kwargs)

    @cached_property
    def approval_rule(self) -> Approval | None:
        return Approval() if self.approval is True else self.approval or None

    @cached_property
    def seconds(self) -> float:
        return as_seconds("timeout", self.timeout)

    @cached_property
    def rule(self) -> ToolRule:
        plain = self.local or (self.effect == "read" and not self.approval_rule and not self.check)
        approvers = sorted(self.approval_rule.approvers) if self.approval_rule else None
        return ToolRule(
            effect="local" if self.local else self.effect,
            # A new gate or approver counts as a change, so that an earlier call is vetted again.
            fingerprint=digest([_meaning(self.schema), self.effect, approvers])[:16],
            retries=self.retries,
            vetted=not plain,
            hooked=bool(self.check or self.key or (self.approval_rule and self.approval_rule.when)),
            reconciles=self.reconcile is not None,
            delegates=self.delegates,
        )


@runtime_checkable
class Toolkit(Protocol):
    """Tools that are known only once something has been started or reached."""

    def open(self) -> AbstractAsyncContextManager[Sequence[Tool]]: ...


@overload
def tool(function: Callable[..., Any], /, **options: Unpack[Options]) -> Tool: ...
@overload
def tool(**options: Unpack[Options]) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(
    function: Callable[..., Any] | None = None, /, **options: Unpack[Options]
) -> Tool | Callable[[Callable[..., Any]], Tool]:
    """Make a tool of a function. Its schema comes from the type hints and the docstring.

    Args:
        effect: What a repeat would do: `read`, `idempotent`, `transactional` or `write`.
        approval: `True` or an `Approval`, if a person must agree first.
        key: Names the business action, which then happens once across all runs.
        reconcile: Looks up what became of a call whose outcome is unknown.
        check: Vets the arguments, before approval and again after an edit.
        simulate: Answers in place of the tool in a dry run.
        timeout: For one attempt. 60 seconds by default.
        retries: Further attempts, where they are safe. 2 by default.
        available: Decides from the agent's state whether the tool is offered.
        max_result_chars: A longer result is cut, with a mark. 50,000 by default.
    """
    if function is None:
        return lambda function: tool(function, **options)
    name = getattr(function, "__name__", None)
    if not callable(function) or name is None:
        raise DefinitionError(f"@tool takes a named function, and options by name: {function!r}")
    where = f"tool {name!r}"
    if code := getattr(function, "__code__", None):
        where += f" ({code.co_filename}:{code.co_firstlineno})"
    if unknown := options.keys() - Options.__optional_keys__:
        raise DefinitionError(f"{where}: there is no option {min(unknown)!r}")
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise DefinitionError(f"{where}: a tool returns its result, and cannot yield")
    signature = Signature(function, where)
    return Tool(
        name=name,
        description=signature.description,
        schema=signature.schema,
        arguments=signature,
        run=_caller(function, signature.context_parameter),
        function=function,
        **options,
    )


def _caller(function: Callable[..., Any], context_parameter: str | None) -> Hook:
    def call(ctx: ToolContext, args: Json) -> Any:
        return function(**args, **({context_parameter: ctx} if context_parameter else {}))

    async def call_async(ctx: ToolContext, args: Json) -> Any:
        return await call(ctx, args)

    return call_async if inspect.iscoroutinefunction(function) else call


def _meaning(schema: Any) -> Any:
    """A schema without its prose, so that rewording a docstring voids no approval."""
    if isinstance(schema, list):
        return [_meaning(item) for item in schema]
    if isinstance(schema, dict):
        return {
            key: _meaning(value)
            for key, value in schema.items()
            if not (key in ("description", "title") and isinstance(value, str))
        }
    return schema
