"""Naming the reason why a database cannot be used, for `/readyz`, the log and `doctor`."""

import sqlite3
import ssl
from collections.abc import Iterable
from enum import Enum

from sqlalchemy import exc

from runkeel.store.dialects.errors import cause_of, driver_error, sqlstate_of


class Trouble(Enum):
    """Why the database cannot be used. The text quotes nothing, so a probe may show it.

    They are listed in the order of `most_telling`.
    """

    DISK_FULL = "the database's disk is full"
    NO_CONNECTIONS = "the database has too many connections"
    LOGIN_REFUSED = "the database refuses the login"
    TLS = "the database cannot be reached with the TLS that is asked for"
    BAD_OPTION = "the database refuses an option in the URL"
    MISSING = "the database does not exist"
    DAMAGED = "the database is damaged"
    STORAGE = "the database cannot read or write its files"
    OUT_OF_MEMORY = "the database is out of memory"
    LOCKED = "the database is locked"
    RESTARTING = "the database is starting or stopping"
    SILENT = "the database does not answer"
    UNREACHABLE = "the database is unreachable"
    READ_ONLY = "the database is read-only"
    WRONG_KIND = "the database is not the kind of server that target_session_attrs asks for"
    POOL_IN_USE = "all of this process's connections to the database are in use"
    OTHER = "the database reports an error"


def most_telling(troubles: Iterable[Trouble]) -> Trouble:
    """Return the one of several troubles that says most about what to do."""
    return min(troubles, key=list(Trouble).index)


class CannotConnect(ConnectionError):
    """No connection could be opened, for a reason that has been worked out already."""

    def __init__(self, trouble: Trouble, detail: str) -> None:
        super().__init__(detail)
        self.trouble = trouble


# By PostgreSQL's SQLSTATE, or else by its class, which is the first two characters.
_BY_SQLSTATE = {
    "08": Trouble.UNREACHABLE,
    "25006": Trouble.READ_ONLY,
    "28": Trouble.LOGIN_REFUSED,
    "3D000": Trouble.MISSING,
    "53100": Trouble.DISK_FULL,
    "53200": Trouble.OUT_OF_MEMORY,
    "53300": Trouble.NO_CONNECTIONS,
    "55P03": Trouble.LOCKED,
    "57014": Trouble.SILENT,  # The server's own statement_timeout.
    "57P01": Trouble.UNREACHABLE,  # It ended this connection, and need not be stopping.
    "57P02": Trouble.RESTARTING,
    "57P03": Trouble.RESTARTING,
    "58": Trouble.STORAGE,
    "XX001": Trouble.DAMAGED,
    "XX002": Trouble.DAMAGED,
}

_BY_SQLITE_CODE = {
    sqlite3.SQLITE_BUSY: Trouble.LOCKED,
    sqlite3.SQLITE_CANTOPEN: Trouble.STORAGE,
    sqlite3.SQLITE_CORRUPT: Trouble.DAMAGED,
    sqlite3.SQLITE_FULL: Trouble.DISK_FULL,
    sqlite3.SQLITE_IOERR: Trouble.STORAGE,
    sqlite3.SQLITE_LOCKED: Trouble.LOCKED,
    sqlite3.SQLITE_NOMEM: Trouble.OUT_OF_MEMORY,
    sqlite3.SQLITE_NOTADB: Trouble.DAMAGED,
    sqlite3.SQLITE_PERM: Trouble.STORAGE,
    sqlite3.SQLITE_READONLY: Trouble.READ_ONLY,
}
_PRIMARY_SQLITE_CODE = 0xFF  # The bits above these only refine it.

# PgBouncer gives all its errors one code, and asyncpg gives its own errors none.
_BY_WORDS = {
    "no more connections allowed": Trouble.NO_CONNECTIONS,
    "query_wait_timeout": Trouble.NO_CONNECTIONS,
    "authentication failed": Trouble.LOGIN_REFUSED,
    "no such user": Trouble.LOGIN_REFUSED,
    "no such database": Trouble.MISSING,
    "unsupported startup parameter": Trouble.BAD_OPTION,
    "SSL required": Trouble.TLS,
    "rejected SSL upgrade": Trouble.TLS,
    "No space left on device": Trouble.DISK_FULL,
}


def trouble_of(error: BaseException) -> Trouble:
    """Return what an error of either database's driver says is wrong."""
    original = driver_error(error)
    if isinstance(original, CannotConnect):
        return original.trouble
    if isinstance(original, sqlite3.Error):
        code = getattr(original, "sqlite_errorcode", 0) & _PRIMARY_SQLITE_CODE
        return _BY_SQLITE_CODE.get(code, Trouble.OTHER)
    for words, trouble in _BY_WORDS.items():
        if words in cause_of(error):
            return trouble
    if state := sqlstate_of(error):
        return _BY_SQLSTATE.get(state) or _BY_SQLSTATE.get(state[:2], Trouble.OTHER)
    if isinstance(original, exc.TimeoutError):
        return Trouble.POOL_IN_USE
    if isinstance(original, TimeoutError):
        return Trouble.SILENT
    if isinstance(original, ssl.SSLError):
        return Trouble.TLS
    return Trouble.UNREACHABLE


def describe(error: BaseException) -> str:
    """Return the driver's words for an error, if it has any, and the trouble that they show."""
    trouble = trouble_of(error)
    return f"{cause_of(error)} ({trouble.value})" if str(error) else trouble.value
