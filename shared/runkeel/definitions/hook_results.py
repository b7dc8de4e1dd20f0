"""Telling a hook's answer from a slip that only looks like one."""

import inspect
from collections.abc import AsyncIterable, Iterator

# A query, a statement or an expression, and the rows of one, before any has been read.
_SQLALCHEMY_CLASSES = frozenset({"Query", "ClauseElement", "Result", "FilterResult"})


def is_clearly_true(result: object) -> bool:
    """Return whether a hook's result is true, and is not something that is true by accident.

    A coroutine that nobody awaited, an iterator, a query or a cursor that was not read, a method
    that was not called and an exception that was returned and not raised are all true in Python,
    whatever their author meant.
    """
    if inspect.iscoroutine(result):
        result.close()  # Or Python would warn that it was never awaited.
    is_a_slip = (
        inspect.isawaitable(result)
        or inspect.isroutine(result)
        or isinstance(result, Iterator | AsyncIterable | BaseException)
        or _is_unread_query(type(result))
    )
    return not is_a_slip and bool(result)


def _is_unread_query(kind: type) -> bool:
    """Return whether a class is that of a query, a cursor or a result that has not been read.

    SQLAlchemy's classes are known by name, since it is slow to import.
    """
    is_cursor = hasattr(kind, "fetchone")
    return is_cursor or any(
        base.__name__ in _SQLALCHEMY_CLASSES and base.__module__.startswith("sqlalchemy.")
        for base in kind.__mro__
    )
