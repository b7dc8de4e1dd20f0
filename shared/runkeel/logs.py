"""The logger that all of runkeel writes to.

runkeel's own commands configure structlog. In someone else's process nothing may have, and
structlog would then print every line on standard output. There the lines go to the standard
library's logger `runkeel`, which the process's owner controls.
"""

import logging
import traceback
from contextvars import ContextVar
from typing import Any, cast

import structlog
from structlog.typing import EventDict, FilteringBoundLogger

from runkeel.errors import error_location

_NAME = "runkeel"
_MAX_TRACEBACK_CHARS = 20_000

# Not a global, since two workers in one process each have their own settings.
_logs_tracebacks: ContextVar[bool] = ContextVar("logs_tracebacks", default=False)


def log_tracebacks(is_on: bool) -> None:
    """Choose what is logged of an exception in this task, and in whatever it starts from now on."""
    _logs_tracebacks.set(is_on)


def error_fields(error: BaseException) -> dict[str, str]:
    """Return what a line says of an exception. Its text may hold a secret, so that is opt-in."""
    fields = {"error": error_location(error)}
    if _logs_tracebacks.get():
        text = "".join(traceback.format_exception(error)).rstrip()
        if len(text) > _MAX_TRACEBACK_CHARS:
            half = _MAX_TRACEBACK_CHARS // 2
            text = f"{text[:half]}\n[The middle is left out.]\n{text[-half:]}"
        fields["exception"] = text
    return fields


def indent_traceback(logger: Any, level: str, event: EventDict) -> EventDict:
    """Make a traceback safe to print as text: it can neither move the cursor nor forge a line."""
    if isinstance(text := event.get("exception"), str):
        event["exception"] = "\n".join(f"    {_printable(line)}" for line in text.split("\n"))
    return event


def _printable(line: str) -> str:
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)


_THROUGH_THE_STANDARD_LIBRARY = structlog.wrap_logger(
    logging.getLogger(_NAME),
    wrapper_class=structlog.stdlib.BoundLogger,
    processors=[
        structlog.stdlib.filter_by_level,
        structlog.contextvars.merge_contextvars,
        indent_traceback,
        # As its repr, a value cannot move the cursor or forge a line.
        structlog.dev.ConsoleRenderer(
            exception_formatter=structlog.dev.plain_traceback,
            colors=False,
            pad_event_to=0,
            repr_native_str=True,
            sort_keys=False,
        ),
    ],
)


class _Log:
    """Chooses where a line goes when it is written, since structlog may be configured late."""

    def __getattr__(self, name: str) -> Any:
        if structlog.is_configured():
            return getattr(structlog.get_logger(_NAME), name)  # noqa: TID251
        return getattr(_THROUGH_THE_STANDARD_LIBRARY, name)


log = cast(FilteringBoundLogger, _Log())
