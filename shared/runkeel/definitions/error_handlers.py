"""`@on_error`: a function that is given the exceptions of tools and hooks."""

from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from runkeel.definitions.callables import can_be_called_with
from runkeel.definitions.context import ToolContext
from runkeel.errors import DefinitionError

ErrorFunction = Callable[[ToolContext[Any], Any], object]


@dataclass(frozen=True, eq=False)
class ErrorHandler:
    """A function that `on_error` has marked. It can still be called."""

    function: ErrorFunction

    def __call__(self, ctx: ToolContext[Any], exception: BaseException) -> object:
        return self.function(ctx, exception)


def on_error(function: ErrorFunction) -> ErrorHandler:
    """Mark a function of `(ctx, exception)`, sync or async, at a module's top level.

    It gets every unexpected exception of a tool or a hook. It runs beside the run, which neither
    waits for it nor is changed by it.
    """
    if isinstance(function, ErrorHandler):
        return function
    if not (callable(function) and can_be_called_with(function, arguments=2)):
        raise DefinitionError("on_error takes a function of (ctx, exception)")
    return ErrorHandler(function)


def error_handlers_in(module: ModuleType) -> list[ErrorHandler]:
    """Return those at a module's top level. One that has two names there is returned once."""
    found = (value for value in vars(module).values() if isinstance(value, ErrorHandler))
    return list(dict.fromkeys(found))


def as_error_handlers(function: ErrorFunction | None) -> list[ErrorHandler]:
    """Return what the `on_error` parameter of a worker or a harness stands for."""
    return [] if function is None else [on_error(function)]
