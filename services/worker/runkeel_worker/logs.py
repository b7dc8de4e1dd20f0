"""Structured logs on standard error. An exception's text never enters: it may hold anything."""

import logging
import re
import sys
import warnings
from typing import Any

import structlog
from structlog.typing import EventDict

from runkeel.errors import error_location
from runkeel_worker.settings import Settings

log = structlog.get_logger()


def configure(settings: Settings) -> None:
    terminal = sys.stderr.isatty()
    text = settings.log_format == "text" or (settings.log_format == "auto" and terminal)
    # As its repr, a value cannot move the cursor or forge a line.
    console = structlog.dev.ConsoleRenderer(colors=terminal, repr_native_str=True, sort_keys=False)
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("%H:%M:%S" if text else "iso", utc=not text),
            _place_exception,
            console if text else structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(settings.log_level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    # Only warnings, since libraries log prompts and keys for debugging. As the last resort it
    # gives way to any handler that the agents' module sets up.
    logging.lastResort = _Libraries(logging.WARNING)
    warnings.showwarning = _show_warning


def _place_exception(logger: Any, level: str, event: EventDict) -> EventDict:
    if given := event.pop("exc_info", None):
        error = given[1] if isinstance(given, tuple) else given
        if error := error if isinstance(error, BaseException) else sys.exception():
            event["error"] = error_location(error)
    return event


class _Libraries(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if isinstance(record.msg, BaseException):
            record.msg = type(record.msg).__name__
        if isinstance(record.args, tuple):
            record.args = tuple(
                type(each).__name__ if isinstance(each, BaseException) else each
                for each in record.args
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
    # pydantic quotes the offending values on the later lines.
    first_line = str(message).partition("\n")[0]
    log.warning(first_line, category=category.__name__, place=f"{filename}:{lineno}")
