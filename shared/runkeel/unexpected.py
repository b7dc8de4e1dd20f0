"""The one way out for an exception that users' code raised and that runkeel gives no meaning to.

It is logged, and handed to whoever listens for the run whose code raised it. The listener is in a
context variable, as the log's own `run` is, so it is found from any task or thread of that run.
"""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

from runkeel.logs import error_fields, log


@dataclass(frozen=True, kw_only=True)
class Unexpected:
    """An exception, and whose code raised it. `hook` is None for a tool's own function."""

    exception: BaseException
    tool: str | None = None  # None for code of the agent's own, such as a guardrail.
    hook: str | None = None  # Such as `check` or `guardrail`.
    call_id: str | None = None  # The step and the place in it, such as `2.1`.


Listener = Callable[[Unexpected], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


def listen(listener: Listener | None) -> None:
    """Hand over all that is reported from now on in this task, and in whatever it starts."""
    _listener.set(listener)


def report(
    message: str,
    exception: BaseException,
    *,
    tool: str | None = None,
    hook: str | None = None,
    call_id: str | None = None,
    **log_fields: str,
) -> None:
    """Log an exception under a message, and pass it on."""
    names = {name: value for name, value in {"tool": tool, "hook": hook}.items() if value}
    log.error(message, **names, **log_fields, **error_fields(exception))
    if listener := _listener.get():
        listener(Unexpected(exception=exception, tool=tool, hook=hook, call_id=call_id))
