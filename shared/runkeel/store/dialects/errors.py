"""Sorting the errors of both databases' drivers by what the caller should do about them."""

import sqlite3

from sqlalchemy import exc

# PostgreSQL's SQLSTATE classes that say the statement is wrong, however often it is sent.
_PERMANENT_CLASSES = ("0A", "21", "22", "23", "42", "54")
_ROLLBACK_CLASS = "40"
_INSUFFICIENT_PRIVILEGE = "42501"


def is_passing(error: BaseException) -> bool:
    """Return whether the same statement may work later."""
    if state := sqlstate_of(error):
        return not state.startswith(_PERMANENT_CLASSES)
    original = driver_error(error)
    if isinstance(original, sqlite3.OperationalError):
        return original.sqlite_errorcode != sqlite3.SQLITE_ERROR  # The code for faulty SQL.
    if isinstance(original, sqlite3.Error):
        return False
    if isinstance(error, OSError | exc.DBAPIError | exc.TimeoutError):
        return True
    return type(error).__module__.startswith("asyncpg")


def is_conflict(error: BaseException) -> bool:
    """Return whether a transaction was undone for another's sake, as in a deadlock."""
    return sqlstate_of(error).startswith(_ROLLBACK_CLASS)


def is_denied(error: BaseException) -> bool:
    """Return whether the database's user lacks a right."""
    return sqlstate_of(error) == _INSUFFICIENT_PRIVILEGE


def is_unusable(error: BaseException) -> bool:
    """Return whether the database cannot be used now: it is away, or its file cannot be read."""
    wraps_file_error = isinstance(error, exc.StatementError) and isinstance(
        error.orig, sqlite3.Error
    )
    return wraps_file_error or is_passing(error)


def cause_of(error: BaseException) -> str:
    """Return the driver's first line, which holds no statement and no values."""
    original = driver_error(error)
    first_line = str(original).partition("\n")[0]
    # SQLAlchemy puts "<class 'asyncpg...'>: " before the message.
    message = first_line.rpartition("'>: ")[2]
    return message or type(original).__name__


def driver_error(error: BaseException) -> BaseException:
    """Return the error that SQLAlchemy has wrapped, or else the error itself."""
    if isinstance(error, exc.StatementError) and error.orig is not None:
        return error.orig
    return error


def sqlstate_of(error: BaseException) -> str:
    """Return PostgreSQL's code for the error, or "" for an error from anywhere else."""
    return getattr(driver_error(error), "sqlstate", None) or ""
