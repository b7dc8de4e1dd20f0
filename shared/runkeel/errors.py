"""Errors whose text is written for the person who has to fix them."""

import traceback


class RunkeelError(Exception):
    """Something that a user can correct. The message names the cause and holds no secret."""


class DefinitionError(RunkeelError, ValueError):
    """An agent, tool, model or tenant is declared wrongly."""


class InvalidQuery(RunkeelError, ValueError):
    """A read was given a malformed id, filter or cursor. The message names it."""


class MissingExtra(RunkeelError, ImportError):
    """A feature is used whose optional dependencies are not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs runkeel's '{extra}' extra: "
            f"in a clone of runkeel, run pip install '.[{extra}]'"
        )


def error_location(error: BaseException) -> str:
    """Return an error's type and where it was raised, for a log.

    The error's own text is left out, because it may hold a secret.
    """
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = " < ".join(f"{frame.filename}:{frame.lineno}" for frame in reversed(frames))
    return f"{type(error).__name__} at {places}"


def safe_cause(error: BaseException) -> str:
    """Return the text of one of runkeel's own errors, and only the location of any other."""
    return str(error) if isinstance(error, RunkeelError) else error_location(error)
