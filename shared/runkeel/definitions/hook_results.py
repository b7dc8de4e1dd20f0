"""Telling a hook's answer from a slip that only looks like one."""

import inspect
from collections.abc import Iterator


def is_clearly_true(result: object) -> bool:
    """Return whether a hook's result is true, and is not something that is true by accident.

    A coroutine that nobody awaited, an iterator, a method that was not called and an exception
    that was returned and not raised are all true in Python, whatever their author meant.
    """
    if inspect.iscoroutine(result):
        result.close()  # Or Python would warn that it was never awaited.
    is_a_slip = inspect.isawaitable(result) or isinstance(result, Iterator | BaseException)
    return not is_a_slip and not inspect.isroutine(result) and bool(result)
