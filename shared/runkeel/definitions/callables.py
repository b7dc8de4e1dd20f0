"""Reading a function, a method, a partial or a callable object, through any decorators."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Any

from annotated_types import Predicate

if sys.version_info >= (3, 14):
    from annotationlib import Format

    # There hints are evaluated when they are read, and one undefined name would hide them all.
    _signature_of = partial(inspect.signature, annotation_format=Format.FORWARDREF)
else:
    _signature_of = inspect.signature


@dataclass(frozen=True, kw_only=True)
class Unwrapped:
    """What is known of a callable once its decorators and partials are seen through."""

    name: str | None
    doc: str | None
    parameters: list[inspect.Parameter] = field(repr=False)  # Without those that are fixed.
    function: Any  # The innermost one, whose hints these parameters have.
    owner: type | None  # The class of which that is a method.
    is_async: bool
    is_generator: bool


def can_be_called_with(function: Callable[..., Any], *, arguments: int) -> bool:
    """Return whether a function takes this many arguments by position, and needs no other."""
    try:
        _signature_of(function).bind(*range(arguments))
    except TypeError:
        return False
    except ValueError:  # Some built-in functions do not say what they take.
        pass
    return True


def function_of(*, arguments: int) -> Any:
    """Return the type, for a `MustBe`, of the functions that take this many arguments."""
    takes_them = Predicate(partial(can_be_called_with, arguments=arguments))
    return Annotated[Callable[..., Any], takes_them]


def source_of(function: Callable[..., Any]) -> str:
    """Return a function's source text, or nothing if it has none, as in an interactive session."""
    try:
        return inspect.getsource(unwrap(function).function)
    except (OSError, TypeError, ValueError):
        return ""


def unwrap(outer: Callable[..., Any]) -> Unwrapped:
    """Return what a callable takes and does, or raise `TypeError` or `ValueError`."""
    name = getattr(outer, "__name__", None)
    # `inspect.signature` follows the `__wrapped__` of a partial, and so forgets what it has fixed.
    inner = inspect.unwrap(
        outer, stop=lambda each: isinstance(each, partial) or inspect.ismethod(each)
    )
    if isinstance(inner, partial):
        found = unwrap(inner.func)
        given = inspect.Signature(found.parameters).bind_partial(*inner.args, **inner.keywords)
        return replace(
            found,
            name=name or found.name,
            doc=found.doc
            if outer.__doc__ == partial.__doc__
            else inspect.getdoc(outer) or found.doc,
            parameters=[each for each in found.parameters if each.name not in given.arguments],
            is_async=found.is_async or inspect.iscoroutinefunction(outer),
        )

    body, doc = outer, inspect.getdoc(outer)
    if not inspect.isroutine(inner) and not inspect.isclass(inner):
        body = inner = inner.__call__
        doc = inspect.cleandoc(body.__doc__) if body.__doc__ else doc
    owner = getattr(inner, "__self__", None) if inspect.ismethod(inner) else None
    return Unwrapped(
        name=name,
        doc=doc,
        parameters=list(_signature_of(outer).parameters.values()),
        function=inspect.unwrap(getattr(inner, "__func__", inner)),
        owner=owner if owner is None or isinstance(owner, type) else type(owner),
        is_async=inspect.iscoroutinefunction(body),
        is_generator=inspect.isgeneratorfunction(body) or inspect.isasyncgenfunction(body),
    )
