"""Structured logs on standard error.

An exception's text may hold a secret or a run's content, so only `log_tracebacks` has it logged.
"""

import logging
import re
import sys
import warnings
from typing import Any

import structlog
from structlog.typing import EventDict, Processor

from runkeel.logs import error_fields, indent_traceback, log, log_tracebacks
from runkeel.worker.settings import Settings


def configure(settings: Settings) -> None:
    """Send the whole process's logs and warnings to standard error, as text or as JSON."""
    terminal = sys.stderr.isatty()
    as_text = settings.log_format == "text" or (settings.log_format == "auto" and terminal)
    # As its repr, a value cannot move the cursor or forge a line.
    console = structlog.dev.ConsoleRenderer(
        colors=terminal,
        repr_native_str=True,
        sort_keys=False,
        exception_formatter=structlog.dev.plain_traceback,
    )
    renderers: list[Processor] = (
        [indent_traceback, console] if as_text else [structlog.processors.JSONRenderer()]
    )
    log_tracebacks(settings.log_tracebacks)
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("%H:%M:%S" if as_text else "iso", utc=not as_text),
            _replace_exception_with_location,
            *renderers,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(settings.log_level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    # Only warnings, since libraries log prompts and keys for debugging. As the last resort it
    # gives way to any handler that the agents' module sets up.
    logging.lastResort = _LibraryLogHandler(logging.WARNING)
    warnings.showwarning = _show_warning


def _replace_exception_with_location(logger: Any, level: str, event: EventDict) -> EventDict:
    """Say no more of a library's exception than is said of any other."""
    exc_info = event.pop("exc_info", None)
    if not exc_info:
        return event
    # It is a triple from `sys.exc_info()`, an exception, or True for the one being handled.
    error = exc_info[1] if isinstance(exc_info, tuple) else exc_info
    if not isinstance(error, BaseException):
        error = sys.exception()
    if error is not None:
        event.update(error_fields(error))
    return event


class _LibraryLogHandler(logging.Handler):
    """A handler that passes libraries' records to structlog, less any exception's text."""

    def emit(self, record: logging.LogRecord) -> None:
        if isinstance(record.msg, BaseException):
            record.msg = type(record.msg).__name__
        if isinstance(record.args, tuple):
            record.args = tuple(
                type(argument).__name__ if isinstance(argument, BaseException) else argument
                for argument in record.args
            )
        try:
            message = record.getMessage()
        except (TypeError, ValueError, KeyError):
            message = str(record.msg)
        if record.name == "asyncio":  # It quotes the callback's arguments and the exception.
            message = re.split(r"[\n(<]", message)[0]
        write = log.error if record.levelno >= logging.ERROR else log.warning
        write(message, logger=record.name, exc_info=record.exc_info)


def _show_warning(
    message: Warning | str, category: type[Warning], filename: str, lineno: int, *_: Any, **__: Any
) -> None:
    """Log a warning's first line only: pydantic quotes the offending values on the others."""
    first_line = str(message).partition("\n")[0]
    log.warning(first_line, category=category.__name__, place=f"{filename}:{lineno}")
